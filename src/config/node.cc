#include "config/node.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"

namespace millrace {
namespace {

std::string_view LineAt(const Place& place) {
  if (!place.file) return {};
  const std::vector<std::string_view> lines = Split(place.file->text, '\n');
  if (place.line < 1 || static_cast<size_t>(place.line) > lines.size()) return {};
  const std::string_view line = lines[place.line - 1];
  return line.substr(0, line.find('\r'));
}

// A mistake may be reported before the option beside it is known to be a secret, so such lines are never shown.
bool MayHoldSecret(std::string_view line) {
  const std::string lower = AsciiLower(line);
  return MaskSecrets(line) != line ||
         std::ranges::any_of(std::initializer_list<std::string_view>{"pass", "secret", "token", "bearer", "authoriz"},
                             [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

// The line around `place`, with a caret under it.
std::string Excerpt(const Place& place) {
  constexpr size_t kContext = 60;
  const std::string_view line = LineAt(place);
  const auto at = static_cast<size_t>(place.column - 1);
  if (line.empty() || at > line.size() || MayHoldSecret(line)) return {};
  const size_t start = at - std::min(at, kContext);
  const std::string before = Printable(line.substr(start, at - start));
  const auto width = CountCharacters(before);
  return fmt::format("\n  {}{}\n  {}^", before, Printable(line.substr(at, kContext)), std::string(width, ' '));
}

}  // namespace

ConfigNode ConfigNode::Scalar(std::string text, Place place) {
  return {.type = Type::kScalar, .text = std::move(text), .place = std::move(place)};
}

ConfigNode ConfigNode::Map(Place place) { return {.type = Type::kMap, .place = std::move(place)}; }

ConfigNode ConfigNode::List(Place place) { return {.type = Type::kList, .place = std::move(place)}; }

ConfigNode& ConfigNode::Add(std::string name, ConfigNode value) {
  value.key = std::move(name);
  if (!value.key_place.file) value.key_place = value.place;
  children.push_back(std::move(value));
  return *this;
}

ConfigNode& ConfigNode::Add(std::string name, std::string scalar) {
  return Add(std::move(name), Scalar(std::move(scalar), place));
}

const ConfigNode* ConfigNode::Find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &ConfigNode::key);
  return type == Type::kMap && found != children.end() ? &*found : nullptr;
}

Place ConfigNode::PlaceOf(size_t offset) const {
  if (!place.file) return place;
  // Follow the text through the file, stepping over quotes, escapes and folded lines.
  const std::string_view all = place.file->text;
  const std::string_view line = LineAt(place);
  if (line.empty()) return place;
  size_t at = static_cast<size_t>(line.data() - all.data()) + place.column - 1;
  Place spot = place;
  if (quoted && at < all.size()) {
    ++at;
    ++spot.column;
  }
  for (size_t matched = 0; at < all.size(); ++at) {
    const bool matches =
        matched < text.size() && (all[at] == text[matched] || (all[at] == '\n' && text[matched] == ' '));
    if (matched == offset && (matches || offset >= text.size())) return spot;
    matched += matches ? 1 : 0;
    spot.line += all[at] == '\n' ? 1 : 0;
    spot.column = all[at] == '\n' ? 1 : spot.column + 1;
  }
  return offset >= text.size() ? spot : place;
}

Value ConfigNode::ToValue() const {
  if (type == Type::kNull) return {};
  if (type == Type::kScalar) {
    if (quoted || text.find_first_of("-0123456789tf") != 0) return text;
    try {
      return Value::Parse(text);
    } catch (const Error&) {
      return text;
    }
  }
  Value value = type == Type::kList ? Value::Array() : Value::Object();
  for (const ConfigNode& child : children) {
    type == Type::kList ? value.Append(child.ToValue()) : value.Set(child.key, child.ToValue());
  }
  return value;
}

void Problems::Add(const Place& place, std::string_view message, std::string_view hint) {
  std::string text = place.file ? fmt::format("{}:{}:{}: ", place.file->name, place.line, place.column) : "";
  text.append(message).append(Excerpt(place));
  if (!hint.empty()) text.append("\n  try: ").append(hint);
  Entry entry{place.file ? place.file->name : "", place.line, place.column, std::move(text)};
  const auto after = std::ranges::lower_bound(reports_, entry);
  if (after == reports_.end() || *after != entry) reports_.insert(after, std::move(entry));
}

std::string Problems::Report() const {
  std::vector<std::string_view> texts;
  texts.reserve(reports_.size());
  for (const Entry& entry : reports_) texts.push_back(entry.text);
  return MaskSecrets(Join(texts, "\n"));
}

void Problems::ThrowIfAny() const {
  if (!empty()) throw Error(Fault::kUsage, Report());
}

}  // namespace millrace
