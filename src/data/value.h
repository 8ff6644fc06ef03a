#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/cell.h"

namespace millrace {

// A JSON value that owns its content: for checkpoints, and for steps that take one record at a time. Numbers keep
// their digits and objects keep the order of their members.
class Value {
 public:
  enum class Type : uint8_t { kNull, kBoolean, kNumber, kText, kArray, kObject };
  struct Member;

  // The implicit conversions let a document be written as Value::Object({{"name", name}, {"size", 3}}).
  Value();
  Value(bool boolean);
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  template <std::integral Integer>
  Value(Integer integer) : Value(Number(std::to_string(integer))) {}
  static Value Number(std::string json_number);
  static Value Array(std::vector<Value> items = {});
  static Value Object();
  static Value Object(std::vector<Member> members);

  // Defined out of line, which keeps the code of every caller small.
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  // Throws Fault::kBadRecord if `json` is not one valid JSON value. Needs no padding. Text that is not UTF-8 can be
  // held and written, but not parsed back.
  static Value Parse(std::string_view json);
  static Value ParseOrNull(std::string_view json);  // For a reply or a message that may be anything.
  std::string ToJson() const;                       // Canonical; see json.h.

  // The adapter to batches. Absent becomes null, and bytes become base64 text.
  static Value FromCell(Cell cell);
  Cell ToCell(Arena& arena) const;

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::kNull; }

  // Each gives false, zero or nothing for a value of another type, so that an optional member needs no test.
  bool boolean() const;
  int64_t int64() const;
  uint64_t uint64() const;
  const std::string& text() const { return text_; }  // Also the JSON of a number or a boolean.
  const std::vector<Value>& items() const { return items_; }
  const std::vector<Member>& members() const { return members_; }
  const Value& operator[](std::string_view name) const;  // Null if there is no such member.

  void Append(Value item);                       // To an array, which null becomes.
  void Set(std::string_view name, Value value);  // Likewise in an object: in place if it is there, else at the end.

  bool operator==(const Value& other) const;

 private:
  Type type_ = Type::kNull;
  std::string text_;
  std::vector<Value> items_;
  std::vector<Member> members_;
};

struct Value::Member {
  std::string name;
  Value value;

  bool operator==(const Member&) const = default;
};

}  // namespace millrace
