#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "dialects/wso2/inbound/failed_moves.h"
#include "dialects/wso2/inbound/locks.h"
#include "engine/source.h"

namespace millrace::wso2 {

// The customs of a folder that WSO2 nodes may be polling too.
struct Customs {
  std::optional<LockPolicy> locking;
  FailedMoves failed_moves;
  bool suspended = false;
  uint64_t largest_file = UINT64_MAX;  // That can be read. A larger one is not at fault, so it waits.
};

// Adds lock files and the records of failed moves to a folder.
std::unique_ptr<Source> MakeSharedFolder(std::unique_ptr<Source> folder, Customs customs);

}  // namespace millrace::wso2
