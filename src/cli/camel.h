#pragma once

#include <string>
#include <vector>

#include "cli/commands.h"

namespace millrace {

struct CamelArguments {
  std::string route;
  bool flowfile = false;
  bool ignore_input_body = false;
  bool ignore_output_body = false;
  bool list = false;
  std::string listen;
  std::vector<std::string> attributes;  // "name=value".
  std::string max_record = "64MiB";
  size_t threads = 0;
};

ExitStatus CamelCommand(const CamelArguments& arguments, const Stop& stop);

}  // namespace millrace
