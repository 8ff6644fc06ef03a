#pragma once

// Each command takes its arguments, and returns the exit status or throws an Error.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "base/stop.h"
#include "dialects/flume/options.h"

namespace millrace {

enum ExitStatus { kAllWell = 0, kFailure = 1, kBadUsage = 2, kSomeRejected = 3 };

struct RunArguments {
  std::vector<std::string> flows;
  std::string state;
  std::string listen;
  FlumeOptions flume;
  bool once = false;
  size_t threads = 0;  // 0 chooses.
};

struct ConvertArguments {
  std::string in;
  std::string out;
  std::string to;
  std::map<std::string, std::string> read;    // Keys of the `read:` section; the types as "a=integer,b=number".
  std::map<std::string, std::string> unpack;  // Likewise, these two; a list has commas between its items.
  std::map<std::string, std::string> pgp;
  std::string filter;
  std::string rejects;
  std::vector<std::string> connection;  // "key=value".
  bool escape_formulas = false;
  size_t threads = 0;
};

struct InspectArguments {
  std::string file;
  std::map<std::string, std::string> read;  // These four as for `convert`.
  std::map<std::string, std::string> unpack;
  std::map<std::string, std::string> pgp;
  std::vector<std::string> connection;
};

ExitStatus RunCommand(const RunArguments& arguments, const Stop& stop);
ExitStatus ConvertCommand(const ConvertArguments& arguments, const Stop& stop);
ExitStatus InspectCommand(const InspectArguments& arguments, const Stop& stop);
ExitStatus CheckCommand(const RunArguments& arguments, bool connect, const Stop& stop);
ExitStatus TestCommand(const std::string& flow_path, const Stop& stop);
ExitStatus StatusCommand(const std::string& flow_path, const RunArguments& arguments, bool json, const Stop& stop);
ExitStatus ReplayCommand(const std::string& flow_path, const std::string& rejects, const RunArguments& arguments,
                         const Stop& stop);
ExitStatus ForgetCommand(const std::string& flow_path, const RunArguments& arguments, const std::string& file,
                         const Stop& stop);

}  // namespace millrace
