#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/cell.h"
#include "data/json_path.h"

namespace millrace {

// A JSON value whose parts are shared and can be changed in place, so that everyone who holds a part sees the change.
// A container stays canonical text until something looks inside it. Any number of threads may read a tree that none is
// changing.
class JsonTree {
 public:
  enum class Type : uint8_t { kNull, kBoolean, kNumber, kText, kBytes, kArray, kObject };
  using Ptr = std::shared_ptr<JsonTree>;

  struct Child {
    std::string name;  // Empty in an array.
    Ptr value;
  };

  JsonTree(Type type, std::string text);
  ~JsonTree();

  // `text` is a scalar's, as in a Cell. A container is empty, or else `text` is all of it in canonical JSON.
  static Ptr Make(Type type, std::string text = {});
  static Ptr Of(Cell cell);

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::kNull; }
  bool is_text() const { return type_ == Type::kText; }
  bool is_array() const { return type_ == Type::kArray; }
  bool is_object() const { return type_ == Type::kObject; }
  bool is_container() const { return type_ >= Type::kArray; }

  const std::string& text() const { return text_; }  // Of a scalar.
  const std::vector<Child>& children() const;
  Ptr Find(std::string_view name) const;  // Null unless this is an object with that member.

  void Set(std::string name, Ptr value);  // In an object: in place if it is there, else at the end.
  void Append(Ptr item);
  void SetAt(size_t index, Ptr value);
  void Remove(const JsonTree& child);
  std::vector<Child> TakeChildren();

  Ptr Copy() const;
  bool Contains(const JsonTree& part) const;  // At any depth, itself included.

  // These throw Fault::kBadRecord if it is nested deeper than kMaxNesting.
  std::string ToJson() const;
  Cell ToCell(Arena& arena) const;

  // The order of an object's members does not count.
  bool operator==(const JsonTree& other) const;
  size_t Hash() const;

 private:
  enum class Form : uint8_t { kText, kOpening, kOpen };
  struct Index;

  static Ptr Build(Cell cell, Arena& arena);
  void Fill(Cell container, Arena& arena) const;
  void Put(std::string name, Ptr value) const;
  size_t IndexOf(std::string_view name) const;
  void Write(Buffer& out, size_t depth) const;
  bool is_open() const { return form_.load(std::memory_order_acquire) == Form::kOpen; }

  const Type type_;
  mutable std::atomic<Form> form_;
  const std::string text_;
  mutable std::vector<Child> children_;
  mutable std::unique_ptr<Index> index_;  // Of a large object.
};

struct JsonMatch {
  JsonTree::Ptr value;
  JsonTree::Ptr parent;  // Null for the root.
  std::string place;     // As in $.a[0], if the start had a place.
};

// What JsonPath::Select finds, as the parts themselves. No segment may be a function.
std::vector<JsonMatch> SelectParts(JsonMatch start, std::span<const JsonPath::Segment> segments);

// `place` followed by one step.
std::string PlaceOfMember(std::string_view place, std::string_view name);
std::string PlaceOfItem(std::string_view place, size_t index);

}  // namespace millrace
