#pragma once

#include <string>
#include <string_view>

namespace millrace {

// What `flume-ng agent` takes on its command line.
struct FlumeOptions {
  std::string agent;            // May be empty if the file has only one.
  bool bare_variables = false;  // ${NAME} in a value stands for an environment variable.
  bool serves_counters = false;
  std::string counters_address = "41414";

  // Takes the NAME=VALUE of a -D flag. Throws Fault::kUsage if it asks for what is not supported.
  void Define(std::string_view definition);
};

}  // namespace millrace
