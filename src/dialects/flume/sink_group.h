#pragma once

#include <string>
#include <vector>

#include "engine/sink.h"

namespace millrace::flume {

// Sinks that stand in for one another. None may have transactions of its own, since no commit can go without those.
struct SinkGroup {
  struct Member {
    std::string name;
    SinkPlan plan;
  };

  std::vector<Member> members;  // The preferred one first.
  bool balances = false;        // All that work get a share. Otherwise the first that works gets everything.
  Duration longest_rest{};      // Before a member that failed is tried again.
};

// A member that fails rests for a while. What it had not committed goes to the others. What it had stays its own: its
// receipt is kept, and it publishes when it is back.
SinkPlan PlanSinkGroup(SinkGroup group);

}  // namespace millrace::flume
