#pragma once

// Standard output, and the log on standard error. Thread-safe.

#include <string>
#include <string_view>

#include "base/log.h"

namespace millrace::gingester {

// Buffered, and never split by another thread's. If nobody reads the output any more, the process ends.
void Print(std::string_view text, std::string_view end = {});

// Returns false if any output has been lost.
bool FlushOutput();

// "WAR 2025-03-04T09:30:00.250Z - message", with secrets masked and control characters escaped.
std::string LogLine(LogLevel level, std::string_view message);

void Say(LogLevel level, std::string_view message);  // Nothing below kInfo is shown.
void SayOnlyWarnings();                              // And errors, from now on.
void SayRaw(std::string_view lines);

}  // namespace millrace::gingester
