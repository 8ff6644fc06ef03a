#include "base/error.h"

#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace millrace {

std::string Error::Describe() const { return hint_.empty() ? what() : fmt::format("{} (try: {})", what(), hint_); }

Error SystemError(int code, std::string_view action, std::string_view path) {
  const std::string message = fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(code));
  switch (code) {
    case ENOENT:
      return {Fault::kNotFound, message};
    case EEXIST:
      return {Fault::kExists, message};
    case EACCES:
    case EPERM:
    case EROFS:
      return {Fault::kDenied, message, "give the user that runs millrace access to it"};
    case ENOSPC:
    case EDQUOT:
      return {Fault::kUnavailable, message, "free some space; the run goes on from its last commit"};
    case ENOTDIR:
      return {Fault::kUnavailable, message, "move away the file that stands where a folder should be"};
    default:
      return {Fault::kUnavailable, message};
  }
}

void InvariantBroken(const char* condition, const char* file, int line) {
  fmt::print(stderr, "millrace: internal error at {}:{}: {} does not hold. Committed work is safe.\n", file, line,
             condition);
  std::abort();
}

}  // namespace millrace
