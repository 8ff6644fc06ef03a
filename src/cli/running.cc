#include "cli/running.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/json_log.h"
#include "storage/local.h"

namespace millrace {
namespace {

size_t DefaultThreads() {
  constexpr int kMostUseful = 8;  // Past this, the ordered ends of the line set the pace.
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::min(CPU_COUNT(&allowed), kMostUseful) : 1;
}

class ProgressDisplay {
 public:
  void operator()(const Progress& progress) {
    if (progress.file != first_.file) {
      first_ = progress;
      since_ = logged_ = Now();
    }
    const bool has_rate = progress.offset > first_.offset;
    winsize terminal{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0) {
      SetStatusLine(has_rate ? Bar(progress, terminal.ws_col == 0 ? 80 : terminal.ws_col) : "");
    } else if (has_rate && Now() - logged_ >= std::chrono::seconds(10)) {
      logged_ = Now();
      LogInfo("{}: {}", progress.name, Figures(progress));
    }
  }

 private:
  static double Share(const Progress& progress) {
    return static_cast<double>(progress.offset) / static_cast<double>(std::max(progress.size, progress.offset));
  }

  std::string Figures(const Progress& progress) const {
    const double rate = static_cast<double>(progress.offset - first_.offset) / Seconds(Now() - since_);
    std::string pace = fmt::format("{} records, {}/s", progress.records, FormatSize(static_cast<uint64_t>(rate)));
    if (progress.size < progress.offset) return pace;  // A stream has no size.
    const std::chrono::seconds left(static_cast<int64_t>(static_cast<double>(progress.size - progress.offset) / rate) +
                                    1);
    return fmt::format("{:.0f}%, {}, {} left", 100 * Share(progress), pace, FormatDuration(left));
  }

  // One row at most: a line that wraps could not be erased.
  std::string Bar(const Progress& progress, size_t columns) const {
    constexpr size_t kWidth = 20;
    const std::string filled(progress.size == 0 ? 0 : static_cast<size_t>(Share(progress) * kWidth), '#');
    const std::string line =
        fmt::format("[{:<{}}] {}  {}", filled, kWidth, Figures(progress), Printable(progress.name));
    return std::string(FirstBytes(line, columns - 1));
  }

  Progress first_;
  Instant since_;
  Instant logged_;
};

}  // namespace

RunOptions OptionsForRun(bool once, size_t threads, const std::string& spool_folder) {
  return {.once = once,
          .threads = threads == 0 ? DefaultThreads() : threads,
          .spool = {MakeLocalStorage(), spool_folder},
          .on_progress = ProgressDisplay()};
}

ExitStatus Report(const Error& error) {
  const bool is_usage = error.fault() == Fault::kUsage;
  if (is_usage && !LogsAsJson()) {
    const std::string hint = error.hint().empty() ? "" : "\n  try: " + error.hint();
    fmt::print(stderr, "{}\n", MaskSecrets(error.what() + hint));
  } else {
    LogError("{}", error.Describe());
  }
  return is_usage ? kBadUsage : kFailure;
}

ExitStatus StatusOf(const Outcome& outcome) {
  return outcome.failed || outcome.cut_short ? kFailure : outcome.rejected ? kSomeRejected : kAllWell;
}

}  // namespace millrace
