#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flow_state.h"
#include "engine/run.h"
#include "engine/upkeep.h"
#include "storage/path.h"

namespace millrace {
namespace {

// The name that `status` shows for a file's path, as the shell completes it.
std::string NameInSource(const Flow& flow, const std::string& file) {
  const std::string folder = flow.source.folders.at(0).Uri();
  const std::string path = file.starts_with(folder) ? file : Absolute(file);
  if (path.starts_with(folder + "/")) return path.substr(folder.size() + 1);
  return path == folder ? std::string(NameOf(path)) : file;
}

bool Remembers(StateStore& store, const std::string& name) {
  std::optional<LedgerEntry> file = store.Latest(name);
  while (file && file->is_tombstone()) file = store.Latest(name, file->id);
  return file.has_value();
}

}  // namespace

ExitStatus ForgetCommand(const std::string& flow_path, const RunArguments& arguments, const std::string& file,
                         const Stop& stop) {
  const FlowFile loaded(flow_path, stop, arguments.flume);
  std::vector<std::pair<std::unique_ptr<StateStore>, std::string>> owners;  // Each with its name for the file.
  for (const Flow& flow : loaded.flows()) {
    std::unique_ptr<StateStore> store = FlowState(loaded, flow, arguments.state, stop).Open();
    std::string name = Remembers(*store, file) ? file : NameInSource(flow, file);
    if (Remembers(*store, name)) owners.emplace_back(std::move(store), std::move(name));
  }
  if (owners.size() > 1 && owners[0].second == file) {
    throw Error(Fault::kUsage, "several sources remember a file " + Quoted(file), "give its whole path or URI");
  }
  for (const auto& [store, name] : owners) ForgetFile(*store, name);
  if (owners.empty()) {
    const std::string& who = loaded.flows().size() == 1 ? loaded.flows()[0].name : flow_path;
    throw Error(Fault::kNotFound, fmt::format("{} remembers no file {}", who, Quoted(file)),
                "give a name that millrace status shows");
  }
  LogInfo("{} is forgotten, and will be read again if it is in the source", file);
  return kAllWell;
}

}  // namespace millrace
