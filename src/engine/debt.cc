#include "engine/debt.h"

#include <algorithm>

#include "base/bytes.h"

namespace millrace {
namespace {

void SetIfAny(Value& object, std::string_view name, const std::vector<std::string>& texts) {
  if (!texts.empty()) object.Set(name, Value::Array({texts.begin(), texts.end()}));
}

std::vector<std::string> TextsOf(const Value& array) {
  std::vector<std::string> texts;
  texts.reserve(array.items().size());
  for (const Value& item : array.items()) texts.push_back(item.text());
  return texts;
}

// Whether they are all the rows that one step made of the record.
bool AreAll(const Parts& parts) {
  if (parts.empty()) return true;
  const Value::Member& first = parts[0].members().at(0);
  if (first.value.items().at(1).uint64() != parts.size()) return false;
  std::vector<bool> seen(parts.size());
  for (const Value& part : parts) {
    const std::vector<Value>& place = part[first.name].items();
    if (part.members().size() != 1 || place.empty() || place[0].uint64() >= seen.size()) return false;
    seen[place[0].uint64()] = true;
  }
  return std::ranges::count(seen, false) == 0;
}

}  // namespace

Value Route::Save() const {
  Value saved = Value::Object();
  SetIfAny(saved, "to", to);
  SetIfAny(saved, "past", past);
  if (!from.empty()) saved.Set("from", from);
  return saved;
}

Route Route::Load(const Value& saved) { return {TextsOf(saved["to"]), TextsOf(saved["past"]), saved["from"].text()}; }

Value Debt::Save() const {
  Value saved = route.Save();
  if (!AreAll(parts)) saved.Set("parts", Value::Array(parts));
  SetIfAny(saved, "rows", rows);
  return saved;
}

Debt Debt::Load(const Value& saved) { return {Route::Load(saved), saved["parts"].items(), TextsOf(saved["rows"])}; }

Value TracedRecord::Save() const {
  Value saved = Value::Array({number, line, offset, is_text, is_text ? raw : Base64(raw)});
  Value more;
  if (!parts.empty()) more.Set("parts", Value::Array(parts));
  if (detached) more.Set("detached", true);
  if (original) more.Set("original", *original);
  if (!more.is_null()) saved.Append(std::move(more));
  return saved;
}

TracedRecord TracedRecord::Load(const Value& saved) {
  const std::vector<Value>& field = saved.items();
  const bool is_text = field[3].boolean();
  TracedRecord record{{field[0].uint64(), field[1].uint64(), field[2].uint64(),
                       is_text ? field[4].text() : FromBase64(field[4].text()).value_or(""), is_text}};
  if (field.size() == 5) return record;
  const Value& more = field[5];
  record.parts = more["parts"].items();
  record.detached = more["detached"].boolean();
  if (!more["original"].is_null()) record.original = more["original"].uint64();
  return record;
}

Parts Intersect(const Parts& parts, const Value& part) {
  if (part.is_null()) return parts;
  if (parts.empty()) return {part};
  Parts common;
  for (const Value& other : parts) {
    const auto agrees = [&](const Value::Member& at) { return other[at.name].is_null() || other[at.name] == at.value; };
    if (!std::ranges::all_of(part.members(), agrees)) continue;
    Value& both = common.emplace_back(other);
    for (const Value::Member& at : part.members()) both.Set(at.name, at.value);
  }
  return common;
}

void Unite(Parts& parts, Parts more) {
  if (parts.empty() || more.empty()) return parts.clear();
  std::ranges::move(more, std::back_inserter(parts));
}

void AddDebt(std::vector<Debt>& debts, Debt debt) {
  const auto same = std::ranges::find(debts, debt.route, &Debt::route);
  if (same == debts.end()) return debts.push_back(std::move(debt));
  Unite(same->parts, std::move(debt.parts));
  std::ranges::move(debt.rows, std::back_inserter(same->rows));
}

}  // namespace millrace
