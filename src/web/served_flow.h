#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/run.h"
#include "web/lookout.h"

namespace millrace::web {

// One flow of this process, as the page, the API and the metrics see it. Thread-safe.
class ServedFlow {
 public:
  virtual ~ServedFlow() = default;

  virtual const Flow& flow() const = 0;
  virtual Monitor& monitor() const = 0;
  virtual Progress progress() const = 0;
  virtual Outlook outlook() const = 0;

  virtual std::unique_ptr<StateStore> View() const = 0;  // Null if it has no state yet.
  virtual std::vector<LaneStatus> Lanes() const = 0;     // Empty unless it is in a cluster.

  // Returns at once, and false if a replay is under way. `replay` tells how the last one went, or is null.
  virtual bool StartReplay(const std::string& reject_file) = 0;
  virtual Value replay() const = 0;
};

using ServedFlows = std::vector<std::shared_ptr<ServedFlow>>;

std::string_view PhaseName(Monitor::Phase phase);

}  // namespace millrace::web
