#include "data/json_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <set>
#include <span>
#include <utility>

#include "data/json.h"
#include "data/json_path_filter.h"
#include "data/json_path_segment.h"

namespace millrace {
namespace {

using Filter = JsonPath::Filter;
using Segment = JsonPath::Segment;

// Where a value is: the text of its container, which is always a view of the document's, and its index there.
using Place = std::pair<const char*, size_t>;
constexpr Place kRootPlace{nullptr, 0};

struct Node {
  Cell value;
  Place place;
  std::string_view name;
};

using Nodes = std::vector<Node>;

Nodes ChildrenOf(Cell container, Arena& arena) {
  Nodes children;
  for (JsonCursor child(container, arena); child.Next();) {
    children.push_back({child.value(), {container.data, children.size()}, child.name()});
  }
  return children;
}

// Of repeated names, the last counts.
const Node* FindMember(const Nodes& members, std::string_view name) {
  const auto found =
      std::find_if(members.rbegin(), members.rend(), [&](const Node& node) { return node.name == name; });
  return found != members.rend() ? &*found : nullptr;
}

// Follows segments from a value to the places that they select.
class Walker {
 public:
  Walker(Cell root, Arena& arena) : root_(root), arena_(arena) {}

  Nodes Walk(Cell start, std::span<const Segment> segments) const {
    Nodes nodes{{start, kRootPlace}};
    for (const Segment& segment : segments) {
      for (const Node& node : std::exchange(nodes, {})) Follow(segment, node, nodes);
    }
    return nodes;
  }

 private:
  struct Picker {
    bool is_object() const { return node.value.is_object(); }
    bool is_array() const { return node.value.is_array(); }
    int64_t size() const { return std::ssize(children); }
    bool Passes(const Filter& filter) const { return walker.Passes(filter, node); }
    bool ChildPasses(const Filter& filter, size_t at) const { return walker.Passes(filter, children[at]); }
    void Take() const { out.push_back(node); }
    void TakeChild(size_t at) const { out.push_back(children[at]); }
    void TakeMember(std::string_view name) const {
      if (const Node* member = FindMember(children, name)) out.push_back(*member);
    }

    const Walker& walker;
    const Node& node;
    const Nodes& children;
    Nodes& out;
  };

  void Follow(const Segment& segment, const Node& node, Nodes& out) const {
    const Nodes children = ChildrenOf(node.value, arena_);
    Pick(segment, Picker{*this, node, children, out});
    if (!segment.deep) return;
    for (const Node& child : children) Follow(segment, child, out);
  }

  bool Passes(const Filter& filter, const Node& tested) const { return filter.Accepts(tested.value, root_, arena_); }

  Cell root_;
  Arena& arena_;
};

// Copies a document, with the values at some places changed.
class Rewriter {
 public:
  Rewriter(const Nodes& selected, const std::function<Cell(Cell)>& change, Arena& arena)
      : change_(change), arena_(arena) {
    for (const Node& node : selected) places_.insert(node.place);
  }

  Cell Rewrite(const Node& node) const {
    const Cell value = HasPlaceInside(node.value) ? Rebuild(node.value) : node.value;
    return places_.contains(node.place) ? change_(value) : value;
  }

 private:
  bool HasPlaceInside(Cell value) const {
    if (value.kind != Kind::kJson) return false;
    return places_.lower_bound({value.data, 0}) != places_.lower_bound({value.data + value.size, 0});
  }

  Cell Rebuild(Cell container) const {
    const Nodes children = ChildrenOf(container, arena_);
    std::set<std::string_view> changed_names;
    for (const Node& child : children) {
      if (container.is_object() && places_.contains(child.place)) changed_names.insert(child.name);
    }
    JsonBuilder builder;
    container.is_object() ? builder.StartObject() : builder.StartArray();
    for (const Node& child : children) {
      // An earlier member of the same name goes, or removing the last would bring it to light.
      if (places_.contains(child.place) || !changed_names.contains(child.name)) builder.Add(child.name, Rewrite(child));
    }
    return builder.Finish(arena_);
  }

  std::set<Place> places_;
  const std::function<Cell(Cell)>& change_;
  Arena& arena_;
};

Cell ArrayOf(const std::vector<Cell>& items, Arena& arena) {
  JsonBuilder array;
  array.StartArray();
  for (const Cell item : items) array.Add(item);
  return array.Finish(arena);
}

// Jayway computes in doubles and prints a whole one as 6.0. What is not a number is left out.
Cell Aggregate(Segment::Function function, const Nodes& items, Arena& arena) {
  std::vector<double> numbers;
  for (const Node& item : items) {
    if (item.value.kind != Kind::kNumber) continue;
    numbers.push_back(std::strtod(std::string(item.value.text()).c_str(), nullptr));
  }
  if (numbers.empty()) return Cell::Absent();
  double result = std::accumulate(numbers.begin(), numbers.end(), 0.0);
  if (function == Segment::Function::kAverage) result /= static_cast<double>(numbers.size());
  if (function == Segment::Function::kMin) result = std::ranges::min(numbers);
  if (function == Segment::Function::kMax) result = std::ranges::max(numbers);
  if (!std::isfinite(result)) return Cell::Absent();
  std::string text = fmt::format("{}", result);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return Cell::Copy(Kind::kNumber, text, arena);
}

Cell Call(Segment::Function function, const Nodes& children, Arena& arena) {
  if (function == Segment::Function::kLength) return Cell::Copy(Kind::kNumber, std::to_string(children.size()), arena);
  if (function != Segment::Function::kKeys) return Aggregate(function, children, arena);
  std::vector<Cell> keys;
  for (const Node& child : children) {
    if (child.name.data() != nullptr) keys.push_back(Cell::Of(Kind::kText, child.name));
  }
  return ArrayOf(keys, arena);
}

// What a function is given after a search such as $..price: the matches together, with the arrays among them opened.
Nodes Pool(const Nodes& matches, Arena& arena) {
  Nodes pool;
  for (const Node& match : matches) {
    const Nodes parts = match.value.kind == Kind::kJson ? ChildrenOf(match.value, arena) : Nodes{match};
    pool.insert(pool.end(), parts.begin(), parts.end());
  }
  return pool;
}

// The members of `object` that have these keys, in the order of the keys.
Cell Project(Cell object, const std::vector<std::string>& keys, Arena& arena) {
  if (!object.is_object()) return Cell::Absent();
  JsonBuilder members;
  members.StartObject();
  for (const std::string& key : keys) members.Add(key, JsonMember(object, key, arena));
  return members.Finish(arena);
}

bool IsFunction(const Segment& segment) { return segment.type == Segment::Type::kFunction; }
bool IsProjection(const Segment& segment) { return segment.keys.size() > 1 && !segment.deep; }
bool IsPooled(const std::vector<Segment>& segments) { return segments.front().deep && IsFunction(segments.back()); }

// What `make` gives for each node, unless that is absent.
template <typename Make>
std::vector<Cell> Collect(const Nodes& nodes, Make make) {
  std::vector<Cell> cells;
  for (const Node& node : nodes) {
    if (const Cell cell = make(node.value); cell.kind != Kind::kAbsent) cells.push_back(cell);
  }
  return cells;
}

std::span<const Segment> WithoutLast(std::span<const Segment> segments) { return segments.first(segments.size() - 1); }

}  // namespace

bool JsonPath::is_definite() const {
  if (segments_.empty() || IsPooled(segments_)) return true;
  return std::ranges::all_of(segments_, [&](const Segment& segment) {
    if (&segment == &segments_.back() && IsProjection(segment)) return true;
    return !segment.deep && (IsFunction(segment) || segment.keys.size() + segment.indexes.size() == 1);
  });
}

std::vector<Cell> JsonPath::Select(Cell root, Arena& arena) const { return Select(root, root, arena); }

std::vector<Cell> JsonPath::Select(Cell start, Cell root, Arena& arena) const {
  const Walker walker(root, arena);
  if (segments_.empty() || !IsFunction(segments_.back())) {
    return Collect(walker.Walk(start, segments_), std::identity());
  }
  const Segment::Function function = segments_.back().function;
  const Nodes arguments = walker.Walk(start, WithoutLast(segments_));
  if (IsPooled(segments_)) return Collect({{Call(function, Pool(arguments, arena), arena)}}, std::identity());
  return Collect(arguments, [&](Cell argument) {
    return argument.kind == Kind::kJson ? Call(function, ChildrenOf(argument, arena), arena) : Cell::Absent();
  });
}

Cell JsonPath::Evaluate(Cell root, Arena& arena) const { return Evaluate(root, root, arena); }

Cell JsonPath::Evaluate(Cell start, Cell root, Arena& arena) const {
  const auto project = [&](Cell object) { return Project(object, segments_.back().keys, arena); };
  const std::vector<Cell> values = !segments_.empty() && IsProjection(segments_.back())
                                       ? Collect(Walker(root, arena).Walk(start, WithoutLast(segments_)), project)
                                       : Select(start, root, arena);
  if (!is_definite()) return ArrayOf(values, arena);
  return values.empty() ? Cell::Absent() : values.front();
}

Cell JsonPath::Replace(Cell root, const std::function<Cell(Cell)>& change, Arena& arena) const {
  return Rewriter(Walker(root, arena).Walk(root, segments_), change, arena).Rewrite({root, kRootPlace});
}

Cell JsonPath::Remove(Cell root, Arena& arena) const {
  return Replace(root, [](Cell) { return Cell::Absent(); }, arena);
}

}  // namespace millrace
