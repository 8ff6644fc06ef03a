#include "engine/run.h"

#include "engine/session.h"

namespace millrace {

Outcome RunFlow(const Flow& flow, StateStore& store, const RunOptions& options, const Stop& stop) {
  Run run{flow, options, stop, &store};
  RunSessions(run, [&] { RunSession(run); });
  return run.outcome();
}

}  // namespace millrace
