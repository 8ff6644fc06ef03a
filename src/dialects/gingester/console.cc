#include "dialects/gingester/console.h"

#include <fmt/chrono.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace millrace::gingester {
namespace {

std::atomic<LogLevel> lowest_said = LogLevel::kInfo;

void EndIfUnread() {
  if (errno == EPIPE) std::_Exit(128 + SIGPIPE);
}

}  // namespace

void Print(std::string_view text, std::string_view end) {
  flockfile(stdout);
  const size_t written = fwrite_unlocked(text.data(), 1, text.size(), stdout) +
                         (end.empty() ? 0 : fwrite_unlocked(end.data(), 1, end.size(), stdout));
  funlockfile(stdout);
  if (written == text.size() + end.size()) return;
  EndIfUnread();
  throw SystemError(errno, "write", "standard output");
}

bool FlushOutput() {
  if (std::fflush(stdout) != 0) EndIfUnread();
  return std::ferror(stdout) == 0;
}

std::string LogLine(LogLevel level, std::string_view message) {
  const WallTime now = WallNow();
  return fmt::format("{} {:%FT%T}.{:03}Z - {}\n",
                     level == LogLevel::kInfo      ? "INF"
                     : level == LogLevel::kWarning ? "WAR"
                                                   : "ERR",
                     fmt::gmtime(now), now.time_since_epoch() / std::chrono::milliseconds(1) % 1000,
                     Printable(MaskSecrets(message)));
}

void Say(LogLevel level, std::string_view message) {
  if (level >= lowest_said) SayRaw(LogLine(level, message));
}

void SayOnlyWarnings() { lowest_said = LogLevel::kWarning; }

void SayRaw(std::string_view lines) { std::fwrite(lines.data(), 1, lines.size(), stderr); }

}  // namespace millrace::gingester
