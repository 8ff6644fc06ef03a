#include "expr/jsc/watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "base/units.h"

namespace millrace::jsc {
namespace {

// Long, because JavaScriptCore 2.50 can abort when two of its watchdog's timers fire together (a race in
// VMTraps::requestThreadStopIfNeeded), and they are a slice apart.
constexpr Duration kSlice = std::chrono::milliseconds(250);
constexpr Duration kBetweenMemoryChecks = std::chrono::milliseconds(10);

Duration ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

uint64_t ResidentBytes() {
  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

Watchdog::Watchdog(JSContextRef context, ScriptLimits limits) : context_(context), limits_(limits) { Arm(); }

void Watchdog::Enter() {
  Api().Lock(context_);
  started_.reset();
}

void Watchdog::Leave() {
  CheckMemory();  // Many short runs can pile up as much as one long one.
  Api().Unlock(context_);
}

void Watchdog::Arm() {
  Api().ContextGroupSetExecutionTimeLimit(Api().ContextGetGroup(context_), Seconds(kSlice), &OnSlice, this);
}

bool Watchdog::OnSlice(JSContextRef /*context*/, void* self) {
  auto& watchdog = *static_cast<Watchdog*>(self);
  watchdog.CheckTime();
  watchdog.CheckMemory();
  watchdog.Arm();
  return watchdog.verdict_.has_value();
}

void Watchdog::CheckTime() {
  const Duration now = ThreadTime();
  if (!started_) started_ = now - kSlice;
  if (!verdict_ && now - *started_ >= limits_.time) {
    verdict_ = "the script ran for longer than its limit of " + FormatDuration(limits_.time);
  }
}

// Measuring the heap means walking it, so that is done only when the whole process is large and has grown.
void Watchdog::CheckMemory() {
  if (verdict_ || Now() < next_memory_check_) return;
  next_memory_check_ = Now() + kBetweenMemoryChecks;
  const uint64_t resident = ResidentBytes();
  resident_when_measured_ = std::min(resident_when_measured_, resident);
  if (resident < std::max(limits_.memory, resident_when_measured_ + limits_.memory / 4)) return;
  resident_when_measured_ = resident;
  const JSValueRef heap = Property(context_, Api().GetMemoryUsageStatistics(context_), "heapCapacity");
  if (Api().ValueToNumber(context_, heap, nullptr) > static_cast<double>(limits_.memory)) {
    verdict_ = "the script took more memory than its limit of " + FormatSize(limits_.memory);
  }
}

}  // namespace millrace::jsc
