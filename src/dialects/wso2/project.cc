#include "dialects/wso2/project.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "config/report.h"
#include "dialects/wso2/message/charset.h"
#include "expr/regex.h"
#include "format/java_properties.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace::wso2 {
namespace {

constexpr std::array kArtifactFolders{"sequences", "endpoints", "local-entries"};
constexpr uint64_t kLargestFile = 16 << 20;

bool Exists(const Location& location) { return location.storage->Stat(location.path).has_value(); }

// Whether the path, which is absolute, leads through folders to a name that a file could have. Asking the system about
// any other is an error, which would stop the flow at the same record every time.
bool CanBeAFile(const Location& file) {
  std::string folder = "/";
  for (const std::string_view name : Split(file.path, '/')) {
    if (name.size() > NAME_MAX || name.find('\0') != std::string_view::npos) return false;
    if (!file.storage->Stat(folder).value_or(FileStat()).is_folder) return false;
    folder = JoinPath(folder, name);
  }
  return true;
}

}  // namespace

Project::Project(const Element& endpoint, Locator& locator, const Stop& stop, Problems& problems)
    : locator_(locator), stop_(stop) {
  const std::string_view up = Exists(locator.Local("sequences")) || !Exists(locator.Local("../sequences")) ? "" : "../";
  home_ = locator.Local(fmt::format("{}.", up)).path;
  const std::string& given = endpoint.place.file->name;
  const std::string shown = fmt::format("{}{}", given.substr(0, given.rfind('/') + 1), up);
  for (const char* folder : kArtifactFolders) DeployFolder(folder, shown, problems);
  ReadFileProperties(shown);
}

void Project::DeployFolder(std::string_view name, const std::string& shown_home, Problems& problems) {
  const Location folder = locator_.Local(JoinPath(home_, name));
  if (!Exists(folder)) return;
  std::vector<FileStat> files = folder.storage->List(folder.path);
  std::ranges::sort(files, {}, &FileStat::name);
  for (const FileStat& file : files) {
    if (file.is_folder || file.name.starts_with('.') || !EqualsIgnoringCase(ExtensionOf(file.name), ".xml")) continue;
    ConfigFile config{fmt::format("{}{}/{}", shown_home, name, file.name),
                      ReadFile(JoinPath(folder.path, file.name)).value_or("")};
    if (std::optional<Element> root = ParseElement(std::move(config), problems)) Deploy(std::move(*root), problems);
  }
}

// Java's own tools save such a file in ISO-8859-1. It may serve other endpoints too, so its faults are only warnings.
void Project::ReadFileProperties(const std::string& shown_home) {
  constexpr const char* kName = "conf/file.properties";
  const std::string bytes = ReadFile(JoinPath(home_, kName)).value_or("");
  const auto file = std::make_shared<const ConfigFile>(
      ConfigFile{shown_home + kName, DecodeText(bytes, IsUtf8(bytes) ? "" : "ISO-8859-1")});
  const std::vector<std::string_view> lines = Split(file->text, '\n');
  const Regex stray_backslash(R"((?<!\\)(?:\\\\)*\\[^\\:=#! u\r])");
  Problems faults;
  for (const ConfigNode& entry : ParseJavaProperties(file, faults)) {
    file_properties_[entry.key] = entry.text;
    const auto line = static_cast<size_t>(entry.place.line);
    if (line <= lines.size() && stray_backslash.Search(lines[line - 1])) {
      WarnAt(entry.place,
             fmt::format("a backslash in {} starts an escape, as in Java; write \\\\ for one", Quoted(entry.key)));
    }
  }
  if (!faults.empty()) LogWarning("{}", faults.Report());
}

void Project::Deploy(Element artifact, Problems& problems) {
  if (artifact.name == "definitions") {
    for (Element& child : artifact.children) Deploy(std::move(child), problems);
    return;
  }
  const Key key(artifact.name, artifact.Attribute(artifact.name == "localEntry" ? "key" : "name"));
  if (key.second.empty()) {
    return WarnAt(artifact.place, fmt::format("this <{}> has no name and is not used", key.first));
  }
  if (const Element* first = Find(key.first, key.second)) {
    problems.Add(artifact.place, fmt::format("there is another {} named {}", key.first, Quoted(key.second)),
                 fmt::format("rename this one, or the one at {}", FileAndLine(first->place)));
  }
  artifacts_.emplace(key, std::move(artifact));
}

const Element* Project::Find(std::string_view kind, const std::string& name) const {
  const auto found = artifacts_.find(Key(kind, name));
  return found == artifacts_.end() ? nullptr : &found->second;
}

std::vector<std::string_view> Project::Names(std::string_view kind) const {
  std::vector<std::string_view> names;
  for (const auto& [key, artifact] : artifacts_) {
    if (key.first == kind) names.push_back(key.second);
  }
  return names;
}

std::optional<std::string> Project::ReadFile(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (const auto known = files_.find(path); known != files_.end()) return known->second;
  const Location file = locator_.Local(path);
  const std::optional<FileStat> stat = file.storage->Stat(file.path);
  if (!stat || stat->is_folder) return std::nullopt;
  if (stat->size > kLargestFile) {
    throw Error(Fault::kUsage, fmt::format("{} is over 16 MiB, too large for config", path));
  }
  return files_[path] = WithoutByteOrderMark(ReadRange(file, 0, stat->size));
}

std::optional<std::string> Project::ReadRegistry(std::string_view key) {
  const bool governance = key.starts_with("gov:");
  if (!governance && !key.starts_with("conf:")) return std::nullopt;
  // A key may be computed from a record, so it is resolved as if the registry were the root.
  const std::string inside = AbsolutePath("/", key.substr(key.find(':') + 1));
  const std::string path = JoinPath(home_, governance ? "registry/governance" : "registry/config") + inside;
  return files_.contains(path) || CanBeAFile(locator_.Local(path)) ? ReadFile(path) : std::nullopt;
}

std::optional<std::string> Project::Resource(const std::string& key) {
  if (const Element* entry = Find("localEntry", key)) {
    const ConfigNode* source = entry->Find("src");
    if (source == nullptr) return entry->children.empty() ? std::string(Trim(entry->text)) : entry->Content();
    std::string_view path = source->text;
    if (path.starts_with("file:")) path.remove_prefix(std::string_view("file:").size());
    return ReadFile(AbsolutePath(home_, path));
  }
  const std::lock_guard lock(mutex_);
  const auto laid_over = overlay_.find(key);
  return laid_over == overlay_.end() ? ReadRegistry(key) : laid_over->second;
}

void Project::SetResource(const std::string& key, std::optional<std::string> text) {
  const std::lock_guard lock(mutex_);
  overlay_[key] = std::move(text);
}

const Element* Project::Resolve(std::string_view kind, const std::string& key, Problems& problems) {
  if (const Element* deployed = Find(kind, key)) return deployed;
  const std::lock_guard lock(mutex_);
  if (!parsed_.contains(key)) {
    const std::optional<std::string> text = Resource(key);
    std::optional<Element> root = text ? ParseElement({key, *text}, problems) : std::nullopt;
    if (!root) return nullptr;
    parsed_.emplace(key, std::move(*root));
  }
  return parsed_[key].name == kind ? &parsed_[key] : nullptr;
}

std::optional<std::string> Project::FileProperty(const std::string& name) const {
  const auto found = file_properties_.find(name);
  return found == file_properties_.end() ? std::nullopt : std::optional(found->second);
}

ConfigNode Project::Substitute(ConfigNode value, Problems& problems) {
  const std::string name = value.text.substr(value.text.find(':') + 1);
  if (value.text.starts_with("$SYSTEM:")) {
    const char* variable = std::getenv(name.c_str());
    if (variable == nullptr) problems.Add(value.place, fmt::format("the environment has no {}", name), "set it");
    value.text = variable == nullptr ? "" : variable;
  } else if (value.text.starts_with("$FILE:")) {
    const std::optional<std::string> property = FileProperty(name);
    if (!property) problems.Add(value.place, fmt::format("conf/file.properties has no {}", name), "add it");
    value.text = property.value_or("");
  } else if (value.text.find("vault-lookup(") != std::string::npos) {
    problems.Add(value.place, "the secure vault is not supported", "put the value in the environment, as $SYSTEM:NAME");
  }
  return value;
}

}  // namespace millrace::wso2
