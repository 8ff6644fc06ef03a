#include "cli/flow_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/units.h"
#include "dialects/conduit/flow.h"
#include "dialects/native/flow.h"
#include "dialects/wso2/flow.h"
#include "storage/local.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

ConfigFile ReadConfig(const std::string& path, const Location& location) {
  constexpr size_t kLargest = 4 << 20;
  ConfigFile file{.name = path};
  try {
    file.text = ReadRange(location, 0, kLargest + 1);
  } catch (const Error& error) {
    throw Error(Fault::kUsage, error.what(), "name a flow file");
  }
  if (file.text.size() > kLargest) {
    throw Error(Fault::kUsage, fmt::format("{} is over {}, too large for a flow", path, FormatSize(kLargest)),
                "to read a data file without a flow, use millrace convert");
  }
  return file;
}

}  // namespace

std::string Absolute(const std::string& path) { return AbsolutePath(std::filesystem::current_path().string(), path); }

std::vector<std::string> FlowPaths(const std::vector<std::string>& given) {
  constexpr std::array kEndings{".yaml", ".yml", ".xml", ".properties"};
  const std::shared_ptr<Storage> disk = MakeLocalStorage();
  std::vector<std::string> paths;
  for (const std::string& path : given) {
    if (!disk->Stat(Absolute(path)).value_or(FileStat()).is_folder) {
      paths.push_back(path);
      continue;
    }
    const size_t count = paths.size();
    for (const FileStat& entry : disk->List(Absolute(path))) {
      const bool is_flow = std::ranges::count(kEndings, ExtensionOf(entry.name)) > 0 && !entry.name.starts_with('.');
      if (is_flow && !entry.is_folder) paths.push_back(JoinPath(path, entry.name));
    }
    if (paths.size() == count) throw Error(Fault::kUsage, path + " holds no flow", "put a .yaml file there");
    std::sort(paths.begin() + count, paths.end());
  }
  return paths;
}

FlowFile::FlowFile(const std::string& path, const Stop& stop, const FlumeOptions& flume)
    : folder_(ParentOf(Absolute(path))), locator_(folder_, MakeLocalStorage(), stop) {
  const ConfigFile file = ReadConfig(path, locator_.Local(Absolute(path)));
  Problems problems;
  if (IsXmlConfig(file)) {
    flows_.push_back(LoadWso2Endpoint(file, locator_, stop, problems));
  } else if (IsFlumeConfig(file)) {
    FlumeAgent agent = LoadFlumeAgent(file, flume, locator_, stop, problems);
    flows_ = std::move(agent.flows);
    state_folders_ = std::move(agent.state_folders);
    metrics_ = std::move(agent.metrics);
  } else if (IsConduitConfig(file)) {
    flows_ = LoadConduitPipelines(file, locator_, stop, problems);
  } else {
    flows_.push_back(LoadNativeFlow(file, folder_, locator_, stop, problems, &tests_));
  }
  problems.ThrowIfAny();
}

std::string FlowFile::StateFolderOf(const Flow& flow) const {
  const auto named = state_folders_.find(flow.name);
  return named != state_folders_.end() ? named->second : JoinPath(folder_, ".millrace");
}

}  // namespace millrace
