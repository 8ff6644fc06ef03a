#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/spec.h"
#include "engine/flow.h"

namespace millrace {

// One item of a flow's `tests:`.
struct FlowTest {
  std::string name;
  std::string file_name;
  std::string content;
  bool is_records = false;                             // The content is JSON Lines, whatever the flow reads.
  std::map<std::string, std::vector<Value>> expected;  // By sink.
  uint64_t rejected = 0;
  bool fails = false;
};

const Spec& TestSpec();
std::vector<FlowTest> ReadTests(const ConfigNode& list, const Flow& flow, Problems& problems);

// Runs the test's input through the flow's own reader and steps, in memory, and returns how the outcome differs from
// what was expected.
std::vector<std::string> RunTest(Flow flow, const FlowTest& test, const Stop& stop);

}  // namespace millrace
