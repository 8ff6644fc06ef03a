#pragma once

#include <memory>
#include <optional>

#include "engine/intake.h"
#include "engine/replay.h"
#include "format/rereader.h"

namespace millrace {

// Admits the jobs of the replay queue between the files of `inputs`.
std::unique_ptr<Intake> AddReplays(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                   Authority& authority);

// Does for a job what BlockReader does for an input, and leaves out the lines that were replayed before.
class ReplayReader {
 public:
  ReplayReader(const Run& run, const OpenFile& file, BlockLimits limits);

  void Next(Parcel& parcel);

 private:
  void Fill(Parcel& parcel);
  std::string ObstacleTo(const TracedRecord& record) const;

  const Flow& flow_;
  const ReplayJob& job_;
  const BlockLimits limits_;
  Position position_;
  SpentLines spent_;
  LineReader lines_;
  std::optional<Rereader> rereader_;
};

}  // namespace millrace
