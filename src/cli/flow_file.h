#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "dialects/flume/agent.h"
#include "dialects/native/tests.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// A config file in any dialect, and the flows that it comes to.
class FlowFile {
 public:
  // Throws Fault::kUsage with every mistake in it. `stop` must outlive it.
  FlowFile(const std::string& path, const Stop& stop, const FlumeOptions& flume = {});

  const std::vector<Flow>& flows() const { return flows_; }      // None if all are switched off.
  const std::vector<FlowTest>& tests() const { return tests_; }  // Of the first.
  const std::string& folder() const { return folder_; }
  std::string StateFolderOf(const Flow& flow) const;                  // Unless --state names another.
  const std::function<Value()>& metrics() const { return metrics_; }  // Unset, except for a Flume agent.

 private:
  std::string folder_;
  Locator locator_;
  std::vector<Flow> flows_;
  std::map<std::string, std::string> state_folders_;
  std::function<Value()> metrics_;
  std::vector<FlowTest> tests_;
};

// A folder stands for the flow files directly in it.
std::vector<std::string> FlowPaths(const std::vector<std::string>& given);

// From the working folder.
std::string Absolute(const std::string& path);

}  // namespace millrace
