#include "engine/restart.h"

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "engine/session.h"

namespace millrace {
namespace {

// Returns false if a stop comes first. An errand ends the wait too, as only a session can run it.
bool AwaitResumption(const Run& run) {
  Monitor& monitor = run.monitor();
  while (monitor.paused() && !monitor.has_errands()) {
    monitor.SetPhase(Monitor::Phase::kPaused);
    if (!run.stop.Sleep(std::chrono::milliseconds(100))) return false;
  }
  return !run.stop.requested();
}

// For `status`, which sees only the state. Null says that the pause is over.
void NotePause(StateStore* store, const Value& reason) {
  try {
    if (store == nullptr) return;
    if (!reason.is_null() || !store->Slot(kPauseSlot).is_null()) store->Apply({.slots = {{kPauseSlot, reason}}});
  } catch (const Error& error) {
    LogDebug("cannot note the pause: {}", error.what());  // The state may be what is out of order.
  }
}

}  // namespace

void RunSessions(Run& run, const std::function<void()>& session) {
  const std::string& name = run.flow.name;
  StateStore* const own_store = run.store;  // A node of a cluster has one only during a session.
  bool interrupted = false;                 // The server was there a moment ago, so even `once` waits for it a little.
  for (int failures = 0;;) {
    const uint64_t commits_before = run.commits_of_files;
    Duration pause = std::chrono::milliseconds(100);
    try {
      run.yielded = false;
      NotePause(own_store, {});
      session();
      if (!run.yielded || !AwaitResumption(run)) return;
      continue;
    } catch (const Error& error) {
      const Fault fault = error.fault();
      if (fault == Fault::kCorrupt || fault == Fault::kUsage || fault == Fault::kFenced) throw;
      if (run.commits_of_files > commits_before) failures = 0;
      interrupted = fault == Fault::kInterrupted || (interrupted && failures > 0 && fault == Fault::kUnavailable);
      if (fault == Fault::kChanged) {
        LogInfo("{}: {}", name, error.Describe());
      } else if (run.stop.requested()) {
        LogWarning("{}: {}; the next run goes on from the last commit", name, error.what());
      } else if (run.options.once && (!interrupted || failures >= run.options.restart.retries)) {
        throw;
      } else {
        pause = run.options.restart.DelayAfter(++failures);
        LogError("{} is paused for {}, and loses nothing: {}", name, FormatDuration(pause), error.Describe());
        run.monitor().SetPhase(Monitor::Phase::kRetrying, error.Describe());
        NotePause(own_store, AsUtf8(MaskSecrets(error.Describe())));
      }
    }
    if (!run.stop.Sleep(pause)) return;
  }
}

}  // namespace millrace
