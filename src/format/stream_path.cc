#include "format/stream_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"
#include "format/splitter.h"

namespace millrace {
namespace {

using Segment = JsonPath::Segment;

// Keys are remembered only for a message, and travel with every checkpoint until a record is found.
constexpr size_t kMostKeysShown = 12;
constexpr size_t kLongestKeyShown = 60;

template <typename Range, typename T>
bool Contains(const Range& range, const T& value) {
  return std::ranges::find(range, value) != range.end();
}

// A step can be streamed if it can be decided before the value is read.
bool CanStream(const Segment& step) {
  if (step.deep || std::ranges::any_of(step.indexes, [](int64_t index) { return index < 0; })) return false;
  return step.type == Segment::Type::kWildcard || step.keys.size() + step.indexes.size() == 1;
}

std::vector<Segment> StepsOf(std::string_view path) {
  std::vector<Segment> steps = JsonPath::Parse(path.empty() ? "$[*]" : path).segments();
  if (std::ranges::all_of(steps, CanStream)) return steps;
  throw Error(
      Fault::kUsage, fmt::format("records cannot be streamed at the path {}", Quoted(path)),
      "use only keys, [*], .* and indexes from 0, as in $.orders[*], and choose among records with a filter step");
}

// Unlike JSONPath at large, [*] takes only an array. A lone object where a list was expected would otherwise be
// delivered as one record for each of its members.
bool Applies(const Segment& step, char first) {
  if (step.type == Segment::Type::kKeys) return first == '{';
  return first == '[' || (first == '{' && !step.in_brackets);
}

std::string_view KindStartingWith(char first) {
  switch (first) {
    case '{':
      return "an object";
    case '[':
      return "an array";
    case '"':
      return "a string";
    case 'n':
      return "null";
    case 't':
    case 'f':
      return "a boolean";
    default:
      return "a number";
  }
}

std::string HintAmong(const std::vector<std::string>& keys, std::string_view wanted) {
  if (keys.empty()) return "check the path against the file";
  if (const auto closest = ClosestMatch(wanted, {keys.begin(), keys.end()})) {
    return fmt::format("did you mean {}?", Quoted(*closest));
  }
  std::string hint = "the keys there include";
  for (const std::string& key : keys) hint += (&key == keys.data() ? " " : ", ") + Quoted(key);
  return hint;
}

}  // namespace

std::string CheckStreamPath(std::string_view path) {
  try {
    StepsOf(path);
    return {};
  } catch (const Error& error) {
    return error.Describe();
  }
}

void RequireSamePath(std::string_view saved, std::string_view now) {
  if (saved == now) return;
  throw Error(Fault::kUsage,
              fmt::format("the file is partly read at the path {}, which is now {}", Quoted(saved), Quoted(now)),
              "put the path back until the file is done, or use `millrace forget` to read it again from the top");
}

StreamPath::StreamPath(std::string text, const Value& saved) : text_(std::move(text)), steps_(StepsOf(text_)) {
  if (saved.is_null()) return;
  RequireSamePath(saved["path"].text(), text_);
  for (const Value& count : saved["seen"].items()) seen_.push_back(count.int64());
  key_fits_ = saved["key_fits"].boolean();
  const Value& furthest = saved["furthest"];
  has_selected_ = furthest.is_null();
  furthest_ = {furthest["steps"].uint64(), static_cast<char>(furthest["found"].int64()), furthest["entered"].boolean()};
  for (const Value& key : furthest["keys"].items()) furthest_.keys.push_back(key.text());
}

Value StreamPath::Save() const {
  Value saved =
      Value::Object({{"path", text_}, {"seen", Value::Array({seen_.begin(), seen_.end()})}, {"key_fits", key_fits_}});
  if (has_selected_) return saved;
  saved.Set("furthest", Value::Object({{"steps", furthest_.steps},
                                       {"found", int{furthest_.found}},
                                       {"entered", furthest_.entered},
                                       {"keys", Value::Array({furthest_.keys.begin(), furthest_.keys.end()})}}));
  return saved;
}

bool StreamPath::IndexFits() const {
  const Segment& step = steps_[seen_.size() - 1];
  return step.indexes.empty() || step.indexes.front() == seen_.back();
}

void StreamPath::OnKey(std::string_view open, std::string_view key) {
  if (open.size() != seen_.size()) return;
  const Segment& step = steps_[open.size() - 1];
  key_fits_ = step.keys.empty() || step.keys.front() == key;
  if (has_selected_ || open.size() != furthest_.steps + 1) return;
  if (furthest_.keys.size() < kMostKeysShown && key.size() <= kLongestKeyShown && !Contains(furthest_.keys, key)) {
    furthest_.keys.emplace_back(key);
  }
}

void StreamPath::OnValue(std::string_view open, char first) {
  const size_t depth = open.size();
  const bool reaches = Reaches(open);
  if (depth > 0 && depth == seen_.size()) ++seen_.back();
  if (!reaches) return;
  if (EndsAt(depth, first)) {
    has_selected_ = true;
    return;
  }
  const bool enters = Applies(steps_[depth], first);
  if (enters) seen_.push_back(0);
  if (furthest_.found == '\0' || std::tie(depth, enters) > std::tie(furthest_.steps, furthest_.entered)) {
    furthest_ = {depth, first, enters};
  }
}

void StreamPath::OnClose(std::string_view open) {
  if (open.size() == seen_.size()) seen_.pop_back();
}

std::optional<Error> StreamPath::Miss() const {
  if (has_selected_ || is_default()) return std::nullopt;
  const auto miss = [&](std::string_view cause, std::string hint) {
    return Error(Fault::kBadFile, fmt::format("the path {} matches nothing: {}", Quoted(text_), cause),
                 std::move(hint));
  };
  if (furthest_.found == '\0') return miss("the file is empty", {});
  const Segment& step = steps_[furthest_.steps];
  const std::string place = FirstSteps(furthest_.steps);
  const bool wants_key = step.type == Segment::Type::kKeys;
  if (!furthest_.entered) {
    const std::string cause =
        fmt::format("{} is {}, not {}", place, KindStartingWith(furthest_.found), wants_key ? "an object" : "an array");
    if (furthest_.found == '[') return miss(cause, fmt::format("{}[*] reads each of its items", place));
    if (furthest_.found != '{') return miss(cause, {});
    return miss(cause, fmt::format("{0} reads it as one record, {0}.* each of its members, and {0}.KEY[*] a list in it",
                                   place));
  }
  if (step.type == Segment::Type::kWildcard) return std::nullopt;
  if (!wants_key) return miss(fmt::format("{} has no item {}", place, step.indexes.front()), "indexes count from 0");
  return miss(fmt::format("{} has no key {}", place, Quoted(step.keys.front())),
              HintAmong(furthest_.keys, step.keys.front()));
}

std::string StreamPath::FirstSteps(size_t count) const {
  std::string path = "$";
  for (size_t index = 0; index < count; ++index) {
    const Segment& step = steps_[index];
    const std::string inside = !step.keys.empty()      ? Printable(step.keys.front())
                               : !step.indexes.empty() ? std::to_string(step.indexes.front())
                                                       : "*";
    if (!step.in_brackets) {
      path += "." + inside;
    } else {
      path += step.keys.empty() ? "[" + inside + "]" : "['" + inside + "']";
    }
  }
  return path;
}

}  // namespace millrace
