#pragma once

#include "cli/commands.h"
#include "engine/run.h"

namespace millrace {

// Options that show progress on standard error: as a bar on a terminal, and as a log line now and then elsewhere.
RunOptions OptionsForRun(bool once, size_t threads, const std::string& spool_folder);

ExitStatus StatusOf(const Outcome& outcome);

// Tells the user of an error that ends a command.
ExitStatus Report(const Error& error);

}  // namespace millrace
