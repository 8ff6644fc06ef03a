#include "data/json_tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "base/bytes.h"
#include "data/json.h"
#include "data/json_path_filter.h"
#include "data/json_path_segment.h"

namespace millrace {
namespace {

using Filter = JsonPath::Filter;
using Segment = JsonPath::Segment;

constexpr size_t kMostSearchedInTurn = 32;

JsonTree::Type TypeOf(Cell cell) {
  using enum JsonTree::Type;
  if (cell.kind == Kind::kText) return kText;
  if (cell.kind == Kind::kJson) return cell.is_object() ? kObject : kArray;
  if (cell.kind == Kind::kNumber) return kNumber;
  return cell.is_null() ? kNull : cell.kind == Kind::kBytes ? kBytes : kBoolean;
}

class PartWalker {
 public:
  explicit PartWalker(JsonTree::Ptr root) : root_(std::move(root)) {}

  void Follow(const Segment& segment, const JsonMatch& from, std::vector<JsonMatch>& out) {
    Pick(segment, Picker{*this, from, out});
    if (!segment.deep) return;
    const auto& children = from.value->children();
    for (size_t i = 0; i < children.size(); ++i) {
      if (children[i].value->is_container()) Follow(segment, ChildOf(from, i), out);
    }
  }

 private:
  static JsonMatch ChildOf(const JsonMatch& from, size_t index) {
    const JsonTree::Child& child = from.value->children()[index];
    if (from.place.empty()) return {child.value, from.value};
    return {child.value, from.value,
            from.value->is_array() ? PlaceOfItem(from.place, index) : PlaceOfMember(from.place, child.name)};
  }

  struct Picker {
    bool is_object() const { return from.value->is_object(); }
    bool is_array() const { return from.value->is_array(); }
    int64_t size() const { return std::ssize(from.value->children()); }
    bool Passes(const Filter& filter) const { return walker.Passes(filter, *from.value); }
    bool ChildPasses(const Filter& filter, size_t at) const {
      return walker.Passes(filter, *from.value->children()[at].value);
    }
    void Take() const { out.push_back(from); }
    void TakeChild(size_t at) const { out.push_back(ChildOf(from, at)); }
    void TakeMember(std::string_view name) const {
      JsonTree::Ptr member = from.value->Find(name);
      if (member)
        out.push_back({std::move(member), from.value, from.place.empty() ? "" : PlaceOfMember(from.place, name)});
    }

    PartWalker& walker;
    const JsonMatch& from;
    std::vector<JsonMatch>& out;
  };

  bool Passes(const Filter& filter, const JsonTree& tested) {
    if (!root_cell_) root_cell_ = root_->ToCell(arena_);
    return filter.Accepts(tested.ToCell(arena_), *root_cell_, arena_);
  }

  JsonTree::Ptr root_;
  Arena arena_;
  std::optional<Cell> root_cell_;
};

}  // namespace

struct JsonTree::Index : std::unordered_map<std::string, size_t> {};

JsonTree::JsonTree(Type type, std::string text)
    : type_(type), form_(is_container() && !text.empty() ? Form::kText : Form::kOpen), text_(std::move(text)) {}

JsonTree::~JsonTree() = default;

JsonTree::Ptr JsonTree::Make(Type type, std::string text) {
  return std::make_shared<JsonTree>(type, type == Type::kNull ? "null" : std::move(text));
}

JsonTree::Ptr JsonTree::Of(Cell cell) { return Make(TypeOf(cell), std::string(cell.text())); }

JsonTree::Ptr JsonTree::Build(Cell cell, Arena& arena) {
  if (cell.kind != Kind::kJson) return Of(cell);
  Ptr tree = Make(TypeOf(cell));
  tree->Fill(cell, arena);
  return tree;
}

void JsonTree::Fill(Cell container, Arena& arena) const {
  for (JsonCursor child(container, arena); child.Next();) Put(std::string(child.name()), Build(child.value(), arena));
}

const std::vector<JsonTree::Child>& JsonTree::children() const {
  if (is_open()) return children_;
  if (Form expected = Form::kText; form_.compare_exchange_strong(expected, Form::kOpening)) {
    thread_local Arena arena;
    Fill(Cell::Copy(Kind::kJson, text_, arena), arena);
    arena.Reset();
    form_.store(Form::kOpen, std::memory_order_release);
  }
  while (!is_open()) std::this_thread::yield();
  return children_;
}

size_t JsonTree::IndexOf(std::string_view name) const {
  if (!index_) return std::ranges::find(children_, name, &Child::name) - children_.begin();
  const auto found = index_->find(std::string(name));
  return found == index_->end() ? children_.size() : found->second;
}

void JsonTree::Put(std::string name, Ptr value) const {
  if (is_object()) {
    if (const size_t at = IndexOf(name); at < children_.size()) return children_[at].value.swap(value);
    if (!index_ && children_.size() >= kMostSearchedInTurn) {
      index_ = std::make_unique<Index>();
      for (const Child& child : children_) index_->emplace(child.name, index_->size());
    }
    if (index_) index_->emplace(name, children_.size());
  }
  children_.push_back({std::move(name), std::move(value)});
}

JsonTree::Ptr JsonTree::Find(std::string_view name) const {
  if (!is_object()) return nullptr;
  const size_t size = children().size();
  const size_t at = IndexOf(name);
  return at < size ? children_[at].value : nullptr;
}

void JsonTree::Set(std::string name, Ptr value) {
  children();
  Put(is_object() ? std::move(name) : std::string(), std::move(value));
}

void JsonTree::Append(Ptr item) { Set({}, std::move(item)); }

void JsonTree::SetAt(size_t index, Ptr value) {
  children();
  children_[index].value = std::move(value);
}

void JsonTree::Remove(const JsonTree& child) {
  children();
  const auto found = std::ranges::find(children_, &child, [](const Child& each) { return each.value.get(); });
  if (found != children_.end()) children_.erase(found);
  index_.reset();
}

std::vector<JsonTree::Child> JsonTree::TakeChildren() {
  children();
  index_.reset();
  return std::exchange(children_, {});
}

JsonTree::Ptr JsonTree::Copy() const { return Make(type_, is_container() ? ToJson() : text_); }

bool JsonTree::Contains(const JsonTree& part) const {
  if (this == &part) return true;
  return is_open() && std::ranges::any_of(children_, [&](const Child& child) { return child.value->Contains(part); });
}

void JsonTree::Write(Buffer& out, size_t depth) const {
  if (type_ == Type::kText) return AppendJsonString(text_, out);
  if (type_ == Type::kBytes) return AppendJsonString(Base64(text_), out);
  if (!is_container() || !is_open()) return out.Append(text_);
  if (depth == kMaxNesting) {
    throw Error(Fault::kBadRecord, fmt::format("JSON nesting is deeper than {} levels", kMaxNesting));
  }
  out.Append(is_object() ? '{' : '[');
  for (const Child& child : children_) {
    if (&child != children_.data()) out.Append(',');
    if (is_object()) {
      AppendJsonString(child.name, out);
      out.Append(':');
    }
    child.value->Write(out, depth + 1);
  }
  out.Append(is_object() ? '}' : ']');
}

std::string JsonTree::ToJson() const {
  if (!is_open()) return text_;
  thread_local Buffer json;
  json.ClearAndTrim(1 << 20);
  Write(json, 0);
  return std::string(json.view());
}

Cell JsonTree::ToCell(Arena& arena) const {
  if (is_container()) return Cell::Copy(Kind::kJson, ToJson(), arena);
  if (type_ == Type::kNull) return Cell::Null();
  if (type_ == Type::kBoolean) return Cell::Boolean(text_ == "true");
  return Cell::Copy(type_ == Type::kNumber ? Kind::kNumber : is_text() ? Kind::kText : Kind::kBytes, text_, arena);
}

bool JsonTree::operator==(const JsonTree& other) const {
  if (type_ != other.type_) return false;
  if (!is_container()) return text_ == other.text_;
  if (children().size() != other.children().size()) return false;
  for (size_t i = 0; i < children_.size(); ++i) {
    const Ptr theirs = is_object() ? other.Find(children_[i].name) : other.children_[i].value;
    if (!theirs || *theirs != *children_[i].value) return false;
  }
  return true;
}

size_t JsonTree::Hash() const {
  const std::hash<std::string> hash;
  if (!is_container()) return hash(text_);
  size_t sum = 0;
  for (const Child& child : children()) sum = sum * (is_array() ? 31 : 1) + (hash(child.name) ^ child.value->Hash());
  return sum;
}

std::vector<JsonMatch> SelectParts(JsonMatch start, std::span<const JsonPath::Segment> segments) {
  PartWalker walker(start.value);
  std::vector<JsonMatch> matches;
  matches.push_back(std::move(start));
  for (const Segment& segment : segments) {
    for (const JsonMatch& match : std::exchange(matches, {})) walker.Follow(segment, match, matches);
  }
  return matches;
}

std::string PlaceOfMember(std::string_view place, std::string_view name) { return fmt::format("{}.{}", place, name); }
std::string PlaceOfItem(std::string_view place, size_t index) { return fmt::format("{}[{}]", place, index); }

}  // namespace millrace
