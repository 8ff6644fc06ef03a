#pragma once

#include <exception>
#include <memory>
#include <mutex>

#include "engine/committer.h"
#include "engine/intake.h"

namespace millrace {

// The start of the line: cuts one file after another into parcels, and decides which of them are barriers.
class Feed {
 public:
  Feed(Run& run, const Pacing& pacing, Intake& intake, Authority& authority, Conveyor& conveyor, Committer& committer);
  ~Feed();

  // Any worker may call it. Null once the closing parcel has been sent.
  Parcel* Next();

  // An error of the source does not halt the session: it ends it in good order, with a commit, and is thrown here.
  void RethrowError() const;

 private:
  struct Reading;

  bool IsBarrier(const Parcel& parcel) const;
  void Fill(Parcel& parcel);
  bool OpenNextFile(Parcel& parcel);
  void Read(Parcel& parcel);

  Run& run_;
  Intake& intake_;
  Authority& authority_;
  Conveyor& conveyor_;
  Committer& committer_;
  const BlockLimits limits_;
  const Duration commit_every_;
  const bool only_between_files_;  // A destination must get each file in one transaction.

  std::mutex mutex_;
  std::unique_ptr<Reading> reading_;
  Instant last_barrier_ = Now();
  size_t files_since_barrier_ = 0;
  bool uncommitted_ = false;  // Something was read since the last barrier.
  bool closed_ = false;
  std::exception_ptr error_;
};

}  // namespace millrace
