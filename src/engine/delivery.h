#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "engine/committer.h"
#include "engine/debt_book.h"
#include "engine/tally.h"
#include "engine/walker.h"

namespace millrace {

// The end of the line, which sees every parcel in order: writes to the sinks and the reject files, keeps the open
// file's ledger entry, and starts a commit at each barrier.
class Delivery {
 public:
  Delivery(Run& run, Graph& graph, Authority& authority, Committer& committer)
      : run_(run), graph_(graph), authority_(authority), committer_(committer), debts_(run.flow) {}

  // `walker` is the calling worker's.
  void Deliver(Parcel& parcel, Walker& walker);

  Progress progress();  // Thread-safe.

 private:
  void Begin(const std::shared_ptr<OpenFile>& file);
  void Write(Parcel& parcel, size_t first_shipment);
  void Advance(const Parcel& parcel);
  void Finish(Parcel& parcel, Walker& walker);
  void CloseArchive(std::shared_ptr<OpenFile> archive);
  void StartCommit(Parcel& barrier);

  Run& run_;
  Graph& graph_;
  Authority& authority_;
  Committer& committer_;

  const DebtBook debts_;

  std::shared_ptr<OpenFile> file_;
  std::shared_ptr<OpenFile> archive_;  // From its first member until it is closed.
  Tally tally_;
  std::vector<std::shared_ptr<OpenFile>> finished_;  // These two since the last barrier.
  Commit commit_;

  std::mutex progress_mutex_;
  Progress progress_;
};

}  // namespace millrace
