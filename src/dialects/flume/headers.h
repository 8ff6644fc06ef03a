#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "expr/context.h"

namespace millrace::flume {

using Headers = std::map<std::string, std::string>;

// The headers that one source gives its events. None depends on a body, so the events of a batch share theirs, a batch
// stays plain lines, and whoever needs the headers works them out.
class HeaderRecipe {
 public:
  // Without a value, it is the time.
  void Set(std::string name, std::optional<std::string> value, bool preserve_existing);

  Headers For(const FileFacts& file) const;

 private:
  std::map<std::string, std::optional<std::string>> added_;
};

// In the order in which Java's HashMap would list them, which is how they appear in Flume's output.
std::vector<std::pair<std::string, std::string>> InJavaOrder(const Headers& headers);

// This machine's, as the resolver has them. Each is the host's name if it does not resolve.
std::string HostAddress();
std::string CanonicalHostName();

}  // namespace millrace::flume
