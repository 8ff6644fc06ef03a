#pragma once

#include <vector>

#include "dialects/gingester/command_line.h"

namespace millrace::gingester {

struct Wiring {
  circuit::Plan plan;
  std::vector<circuit::NodeId> reported;
};

// Links the loose nodes to the seed, and puts bridges where types do not fit. Throws Fault::kUsage.
Wiring Wire(CommandLine line, const Stop& stop);

}  // namespace millrace::gingester
