#include "steps/js/digits.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

#include "data/json.h"

namespace millrace {
namespace {

std::optional<double> AsDouble(Cell number) {
  double value = 0;
  if (std::from_chars(number.data, number.data + number.size, value).ec != std::errc()) return std::nullopt;
  return value;
}

}  // namespace

Cell RestoreDigits(Cell before, Cell after, Arena& arena) {
  if (before.kind != after.kind || before.text() == after.text()) return after;
  if (after.kind == Kind::kNumber) {
    const bool is_fraction = before.text().find_first_of(".eE") != std::string_view::npos;
    return is_fraction && AsDouble(before) == AsDouble(after) ? Cell::Copy(Kind::kNumber, before.text(), arena) : after;
  }
  if (after.kind != Kind::kJson || before.is_array() != after.is_array()) return after;

  // The items of an array all have the same, empty name, and keep their order.
  using Member = std::pair<std::string_view, Cell>;
  std::vector<Member> old;
  for (JsonCursor cursor(before, arena); cursor.Next();) old.emplace_back(cursor.name(), cursor.value());
  if (before.is_object()) std::ranges::sort(old, {}, &Member::first);
  JsonBuilder builder;
  after.is_array() ? builder.StartArray() : builder.StartObject();
  size_t index = 0;
  for (JsonCursor cursor(after, arena); cursor.Next(); ++index) {
    if (after.is_object()) index = std::ranges::lower_bound(old, cursor.name(), {}, &Member::first) - old.begin();
    const bool was_there = index < old.size() && old[index].first == cursor.name();
    builder.Add(cursor.name(), was_there ? RestoreDigits(old[index].second, cursor.value(), arena) : cursor.value());
  }
  return builder.Finish(arena);
}

}  // namespace millrace
