#pragma once

#include <string>
#include <vector>

namespace millrace::gingester {

// Runs a Gingester command line, and returns the exit status that the original would. It takes over SIGINT and SIGTERM.
int Run(const std::vector<std::string>& arguments);

}  // namespace millrace::gingester
