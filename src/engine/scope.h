#pragma once

#include <cstdint>
#include <string>

#include "expr/context.h"

namespace millrace {

// One input file on its way through a flow. It opens, carries records, and finishes, clean or flawed. Files follow one
// another: ordered steps and sinks never have two open at once.
struct FileScope {
  int64_t id = 0;  // In the ledger.
  FileFacts facts;
  bool resumed = false;  // It was opened by an earlier run, whose commits cover its start.

  std::string reject_file;  // For a replay: where its rejects are appended, below the reject folder.
};

enum class Ending {
  kCompleted,
  kFailed,     // What was delivered before the fault stands.
  kWithdrawn,  // It failed under `commit: file`: everything made from it must vanish.
};

}  // namespace millrace
