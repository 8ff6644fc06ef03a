#pragma once

#include <optional>
#include <string>

#include "dialects/gingester/key.h"

namespace millrace::gingester {

// The exception that a handler gets, and the frame that goes with it.
Item DescribeFailure(const circuit::Failure& failure, Stash& stash);

// What a handler is visited with, on one line: "Node: Exception: message".
std::string SummaryOfFailure(const Visit& visit);

// Writes an entry for each failure to the log, or to the stream that is stashed under a key. It never fails.
Behaviour ErrorLog(std::optional<Key> stream = std::nullopt);

}  // namespace millrace::gingester
