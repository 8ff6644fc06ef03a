#include "state/ledger.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/error.h"
#include "base/utf8.h"
#include "state/saved_time.h"

namespace millrace {
namespace {

constexpr std::array<std::string_view, 4> kStatusNames{"running", "completed", "failed", "skipped"};

// Each member of the saved detail, named once for both directions.
template <typename Entry, typename Visit>
void ForEachDetail(Entry& entry, Visit visit) {
  visit("size", entry.stat.size);
  visit("modified", entry.stat.modified);
  visit("identity", entry.stat.identity);
  visit("version", entry.stat.version);
  visit("offset", entry.position.offset);
  visit("line", entry.position.line);
  visit("records", entry.position.records);
  visit("context", entry.position.context);
  visit("head", entry.fingerprint.head);
  visit("tail", entry.fingerprint.tail);
  visit("whole", entry.fingerprint.whole);
  visit("delivered", entry.totals.delivered);
  visit("filtered", entry.totals.filtered);
  visit("rejected", entry.totals.rejected);
  visit("rejected_at_parse", entry.totals.rejected_at_parse);
  visit("rejected_results", entry.totals.rejected_results);
  visit("withdrawn", entry.totals.withdrawn);
  visit("written", entry.totals.written);
  visit("held", entry.held);
  visit("resumed_from_byte", entry.resumed_from_byte);
  visit("resumed_from_record", entry.resumed_from_record);
  visit("started", entry.started);
  visit("finished", entry.finished);
  visit("error", entry.error);
  visit("read_signature", entry.read_signature);
  visit("moved_to", entry.moved_to);
  visit("key", entry.key);
  visit("notes", entry.notes);
  visit("marker", entry.marker);
  visit("vanished", entry.vanished);
  visit("role", entry.role);
  visit("first_name", entry.first_name);
}

using Counts = std::map<std::string, uint64_t>;

Value Save(uint64_t number) { return number; }
Value Save(Role role) { return static_cast<int>(role); }
Value Save(bool flag) { return flag; }
Value Save(WallTime time) { return SaveTime(time); }
Value Save(const std::string& text) { return SaveName(text); }
Value Save(const Value& value) { return value; }
Value Save(const Counts& counts) {
  Value saved = Value::Object();
  for (const auto& [name, count] : counts) saved.Set(name, count);
  return saved;
}

void Load(const Value& saved, uint64_t& number) { number = saved.uint64(); }
void Load(const Value& saved, Role& role) { role = static_cast<Role>(saved.int64()); }
void Load(const Value& saved, bool& flag) { flag = saved.boolean(); }
void Load(const Value& saved, WallTime& time) { time = LoadTime(saved); }
void Load(const Value& saved, std::string& text) { text = LoadName(saved); }
void Load(const Value& saved, Value& value) { value = saved; }
void Load(const Value& saved, Counts& counts) {
  for (const Value::Member& member : saved.members()) counts[member.name] = member.value.uint64();
}

}  // namespace

std::string_view StatusName(FileStatus status) { return kStatusNames[static_cast<size_t>(status)]; }

FileStatus StatusNamed(std::string_view name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  if (found == kStatusNames.end()) throw Error(Fault::kCorrupt, fmt::format("a file has the status {}", name));
  return static_cast<FileStatus>(found - kStatusNames.begin());
}

Value SaveName(const std::string& name) {
  return IsUtf8(name) ? Value(name) : Value::Object({{"base64", Base64(name)}});
}

std::string LoadName(const Value& saved) {
  return saved.type() == Value::Type::kObject ? FromBase64(saved["base64"].text()).value_or("") : saved.text();
}

std::string LedgerEntry::EncodeDetail() const {
  std::vector<Value::Member> detail;
  ForEachDetail(*this, [&](const char* label, const auto& field) { detail.push_back({label, Save(field)}); });
  return Value::Object(std::move(detail)).ToJson();
}

void LedgerEntry::DecodeDetail(std::string_view json) {
  const Value detail = Value::Parse(json);
  ForEachDetail(*this, [&](const char* label, auto& field) { Load(detail[label], field); });
}

}  // namespace millrace
