#pragma once

#include <cstdint>
#include <string>

#include "base/clock.h"
#include "data/batch.h"

namespace millrace {

// The input file that records come from. The same before and after a crash.
struct FileFacts {
  std::string name;  // Its path below the source's folder.
  std::string uri;   // Without a password.
  uint64_t size = 0;
  WallTime modified;
  WallTime started;  // When millrace first opened it.
  std::string key;   // Tells this delivery of the file from every other, in any flow.

  bool is_replay = false;  // These are only some of its records, which were rejected before.
};

// What an expression can know besides the fields of a batch.
class RecordContext {
 public:
  virtual const FileFacts& file() const = 0;

  // The number, from 1, of the input record that a row came from; of the first, if from several; 0 if from none.
  virtual uint64_t RecordNumber(Origin origin) const = 0;

  // The same for users. In a replay it differs: it is the number that the record had in its own file.
  virtual uint64_t NumberInFile(Origin origin) const { return RecordNumber(origin); }

  // How many input records precede the block in hand. A row from one of those was held back by a step.
  virtual uint64_t RecordsBeforeBlock() const { return 0; }

 protected:
  ~RecordContext() = default;
};

// For rows that come from no record.
class FileContext final : public RecordContext {
 public:
  explicit FileContext(const FileFacts& file) : file_(file) {}

  const FileFacts& file() const override { return file_; }
  uint64_t RecordNumber(Origin /*origin*/) const override { return 0; }

 private:
  const FileFacts& file_;
};

}  // namespace millrace
