#pragma once

#include <string>
#include <vector>

#include "dialects/flume/sinks.h"
#include "engine/flow.h"

namespace millrace::flume {

// An agent's channels, with the sinks and the sink groups that take from them. A channel is only a name for those: no
// event is acknowledged before a sink has it, so there is nothing to hold.
class Channels {
 public:
  Channels(const Properties& agent, Locator& locator, const Stop& stop);

  // Adds what takes from a channel to the flow of a source.
  Links AddTo(Flow& flow, const ConfigNode& channel, const HeaderRecipe& headers) const;

 private:
  // One sink, or several that stand in for one another.
  struct Taker {
    std::string name;
    std::string channel;
    std::vector<std::pair<std::string, SinkMaker>> sinks;  // By name. The preferred one first.
    bool balances = false;
    Duration longest_rest{};
  };

  void ReadGroup(const ConfigNode& name, std::vector<ConfigNode>& ungrouped);
  Taker ReadSinkNamed(const ConfigNode& name, bool has_stand_in) const;
  static NodeId AddTaker(Flow& flow, const Taker& taker, const HeaderRecipe& headers);

  const Properties agent_;
  Locator& locator_;
  const Stop& stop_;
  const std::vector<ConfigNode> names_;
  std::vector<Taker> takers_;
};

}  // namespace millrace::flume
