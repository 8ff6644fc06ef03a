#pragma once

#include <string>
#include <vector>

#include "dialects/native/tests.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// A flow in any dialect, loaded from its file.
class FlowFile {
 public:
  // Throws Fault::kUsage with every mistake in it. `stop` must outlive it.
  FlowFile(const std::string& path, const Stop& stop);

  const Flow& flow() const { return flow_; }
  const std::vector<FlowTest>& tests() const { return tests_; }
  const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
  Locator locator_;
  Flow flow_;
  std::vector<FlowTest> tests_;
};

// From the working folder.
std::string Absolute(const std::string& path);

}  // namespace millrace
