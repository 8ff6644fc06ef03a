#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace millrace {

// What went wrong, told by what the caller can do about it.
enum class Fault {
  kUsage,        // A command line or a config is wrong. Nothing was touched.
  kBadRecord,    // One record cannot be processed: reject it and go on.
  kBadFile,      // The input file is at fault: fail it and go on with the next.
  kNotFound,     // The path does not exist.
  kExists,       // The path exists and was not to be replaced.
  kDenied,       // A login, a host key or a permission was refused. Asking again at once will not help.
  kUnavailable,  // A disk, a link or a server failed. It may come back.
  kInterrupted,  // A connection that was working broke. Starting again from the last commit is likely to work.
  kFenced,       // Another process has taken over, and this one can commit nothing more.
  kChanged,      // A file changed while it was being read.
  kCorrupt,      // State and output disagree. Going on could lose or repeat records, so a person must look.
};

// The one exception type. The message says where and why; the hint says what to try. Neither may hold a secret.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, std::string hint = {})
      : std::runtime_error(message), fault_(fault), hint_(std::move(hint)) {}

  Fault fault() const { return fault_; }
  const std::string& hint() const { return hint_; }

  // The message and the hint on one line.
  std::string Describe() const;

 private:
  Fault fault_;
  std::string hint_;
};

// "cannot ACTION PATH: the system's reason", with the fault and the hint that fit an errno value.
Error SystemError(int code, std::string_view action, std::string_view path);

[[noreturn]] void InvariantBroken(const char* condition, const char* file, int line);

}  // namespace millrace

// Stops the process when our own reasoning is wrong, in release builds too. Input must never be able to trip it.
#define MILLRACE_CHECK(condition) \
  ((condition) ? static_cast<void>(0) : ::millrace::InvariantBroken(#condition, __FILE__, __LINE__))
