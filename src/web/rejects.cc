#include "web/rejects.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/utf8.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace::web {
namespace {

constexpr std::string_view kEnding = ".rejects.jsonl";

void Collect(const Location& root, const std::string& below, std::vector<FileStat>& files) {
  constexpr int kDeepest = 8;
  for (FileStat& entry : root.storage->List((below.empty() ? root : root / below).path)) {
    entry.name = below.empty() ? entry.name : JoinPath(below, entry.name);
    if (!entry.is_folder && entry.name.ends_with(kEnding)) files.push_back(entry);
    if (entry.is_folder && std::ranges::count(entry.name, '/') < kDeepest) Collect(root, entry.name, files);
  }
}

// Flows in one folder share their reject folder by default. The end of each line names the flow.
bool IsOfAnotherFlow(const Flow& flow, const FileStat& file) {
  constexpr uint64_t kTail = 512;
  constexpr std::string_view kKey = R"("replay":{"flow":)";
  const Location& folder = flow.reject_folders[0];
  if (!folder.storage->is_local()) return false;  // Not worth a request for each.
  try {
    const std::string tail = ReadRange(folder / file.name, file.size - std::min(file.size, kTail), kTail);
    return tail.find(kKey) != tail.npos && tail.find(std::string(kKey) + Value(flow.name).ToJson()) == tail.npos;
  } catch (const Error&) {
    return false;  // Opening it will say what is wrong.
  }
}

// `column q: "12x" is not an integer` becomes `column q: "…" is not an integer`.
std::string KindOf(std::string_view reason) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  std::string kind;
  for (size_t at = 0; at < reason.size(); ++at) {
    if (reason[at] == '"') {
      kind += "\"…\"";
      for (++at; at < reason.size() && reason[at] != '"'; ++at) at += reason[at] == '\\' ? 1 : 0;
    } else if (is_digit(reason[at]) && (kind.empty() || kind.back() == ' ' || kind.back() == '(')) {
      kind += "N";
      while (at + 1 < reason.size() && (is_digit(reason[at + 1]) || reason[at + 1] == '.')) ++at;
    } else {
      kind += reason[at];
    }
  }
  return kind;
}

Value Example(const Value& reject) {
  constexpr size_t kLongest = 500;
  const std::string& raw = reject[reject["raw"].is_null() ? "raw_base64" : "raw"].text();
  const std::string shown(FirstBytes(raw, kLongest));
  return Value::Object({{"line", reject["line"]},
                        {"reason", reject["reason"]},
                        {"raw", shown + (shown.size() < raw.size() ? "…" : "")}});
}

}  // namespace

Value ListRejectFiles(const Flow& flow) {
  constexpr size_t kMost = 200;
  std::vector<FileStat> files;
  const bool has_folder = !flow.reject_folders.empty() && IsFolder(flow.reject_folders[0]);
  if (has_folder) Collect(flow.reject_folders[0], "", files);
  std::ranges::stable_sort(files, std::greater(), &FileStat::modified);
  Value listed = Value::Array();
  size_t count = files.size();
  for (const FileStat& file : files) {
    if (listed.items().size() == kMost) break;
    if (IsOfAnotherFlow(flow, file)) {
      --count;
      continue;
    }
    const int64_t modified = std::chrono::system_clock::to_time_t(file.modified);
    listed.Append(Value::Object({{"name", AsUtf8(file.name)}, {"size", file.size}, {"modified", modified}}));
  }
  return Value::Object({{"files", std::move(listed)}, {"count", count}});
}

Location LocateRejectFile(const Flow& flow, const std::string& name) {
  if (!flow.reject_folders.empty() && name.ends_with(kEnding) && std::ranges::all_of(Split(name, '/'), IsPlainName)) {
    Location file = flow.reject_folders[0] / name;
    if (file.storage->Stat(file.path)) return file;
  }
  throw Error(Fault::kNotFound, "there is no reject file " + Quoted(name));
}

Value GroupRejects(const Location& file) {
  constexpr size_t kMostBytes = 32 << 20;
  constexpr size_t kMostGroups = 50;
  constexpr size_t kExamples = 3;
  struct Group {
    uint64_t count = 0;
    Value examples;
  };
  const std::string text = ReadRange(file, 0, kMostBytes);
  std::map<std::pair<std::string, std::string>, Group> groups;  // By place and kind.
  for (const std::string_view line : Split(std::string_view(text).substr(0, text.rfind('\n') + 1), '\n')) {
    if (Trim(line).empty()) continue;
    const Value reject = Value::Parse(line);
    std::pair key(reject[reject["at"].is_null() ? "stage" : "at"].text(), KindOf(reject["reason"].text()));
    if (groups.size() >= kMostGroups && !groups.contains(key)) key = {"", "other reasons"};
    Group& group = groups[key];
    if (group.count++ < kExamples) group.examples.Append(Example(reject));
  }
  std::vector<Value> listed;
  listed.reserve(groups.size());
  for (const auto& [key, group] : groups) {
    listed.push_back(Value::Object(
        {{"at", key.first}, {"reason", key.second}, {"count", group.count}, {"examples", group.examples}}));
  }
  std::ranges::stable_sort(listed, std::greater(), [](const Value& group) { return group["count"].uint64(); });
  return Value::Object({{"groups", Value::Array(std::move(listed))}, {"partial", text.size() == kMostBytes}});
}

}  // namespace millrace::web
