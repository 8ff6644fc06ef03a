#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/packing.h"
#include "data/cell.h"

namespace millrace::camel {

// What a body or a header holds: a value of one of the Java types that a route can tell apart. It never changes, and
// copies share it.
class Object {
 public:
  // Saved in checkpoints, so new ones go last.
  enum class Type : uint8_t {
    kNull,
    kBoolean,  // From here to kNode, the value is in text().
    kInteger,
    kLong,
    kDouble,  // It keeps the digits that it came with.
    kDate,    // Milliseconds since 1970.
    kString,  // Valid UTF-8.
    kBytes,
    kStream,
    kContent,  // A FlowFile's own, as the route gets it. It is not an InputStream.
    kNode,     // The XML of an element, or the value of any other node.
    kNodeList,
    kList,
    kMap,
    kEntry,      // Of a map: one key and one item.
    kException,  // See exception.h.
  };

  Object() = default;
  Object(Type type, std::string text, std::vector<Object> items = {}, std::vector<std::string> keys = {});

  static Object String(std::string_view utf8) { return {Type::kString, std::string(utf8)}; }
  static Object Boolean(bool value) { return {Type::kBoolean, value ? "true" : "false"}; }
  static Object Integer(int64_t value) { return Number(std::to_string(value)); }
  static Object Number(std::string json_number);  // Of the narrowest type that holds it.
  static Object List(std::vector<Object> items) { return {Type::kList, "", std::move(items)}; }
  // A key that repeats has its first place and its last item.
  static Object Map(std::vector<std::string> keys, std::vector<Object> items);

  // With `as_tree`, its maps and lists are Jackson's nodes, whose text is JSON.
  static Object FromJson(Cell json, Arena& arena, bool as_tree = false);

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::kNull; }
  bool is_number() const { return type_ >= Type::kInteger && type_ <= Type::kDouble; }
  bool is_binary() const { return type_ >= Type::kBytes && type_ <= Type::kContent; }
  bool is_list() const { return type_ == Type::kList || type_ == Type::kNodeList; }
  bool is_map() const { return type_ == Type::kMap; }
  bool is_tree() const { return is_tree_; }

  const std::string& text() const;
  const std::vector<Object>& items() const;
  const std::vector<std::string>& keys() const;
  Object Get(std::string_view key) const;  // Null if the map lacks it.

  // Java's text for it, as in "{a=[1, 2]}"; empty for null. Bytes are read as UTF-8, with U+FFFD for what is not.
  std::string ToText() const;
  std::string ToBytes() const { return is_binary() ? text() : ToText(); }

  enum class Layout { kCompact, kJackson, kIndented };
  std::string ToJson(Layout layout = Layout::kCompact) const;

  // Whether it holds as a predicate.
  bool IsTrue() const;

  std::string_view ClassName() const;

  void PackInto(Packer& out) const;
  static Object Unpack(Unpacker& in);

 private:
  struct Data;

  Type type_ = Type::kNull;
  bool is_tree_ = false;
  std::shared_ptr<const Data> data_;
};

// A class that a route names, to convert to it or to test for it.
class JavaClass {
 public:
  explicit JavaClass(std::string_view name);  // With or without its package. Throws Fault::kUsage.

  bool Holds(const Object& value) const;
  Object Convert(const Object& value) const;  // Null stays null. Raises a TypeConversionException.

  std::optional<Object::Type> type() const { return type_; }  // Nothing for Object and Number.

 private:
  std::string_view name_;
  std::optional<Object::Type> type_;
};

// A JSON body, or a map or a list, as a cell. Raises a JsonParseException.
Cell AsJson(const Object& body, Arena& arena);

}  // namespace millrace::camel
