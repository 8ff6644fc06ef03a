#pragma once

// JSON text. Inside millrace it is always canonical: no white space, numbers digit for digit, non-ASCII as plain
// UTF-8, and only the escapes that JSON requires, in their short form where one exists. Canonical text is known to be
// valid, so it can be walked without checks and copied to the output as it is.

#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "data/cell.h"

namespace millrace {

inline constexpr size_t kMaxNesting = 1024;

bool IsUtf8(std::string_view bytes);

std::string Base64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// Checks any JSON text and returns it as a cell in `arena`. Throws Fault::kBadRecord with the cause.
Cell ParseJson(std::string_view json, Arena& arena);

// In quotes. `text` needs no padding.
void AppendJsonString(std::string_view text, Buffer& out);

// An absent cell is written as null.
void AppendJson(Cell cell, Buffer& out);

// Walks the members of an object or the items of an array, in order. Strings with escapes are decoded into `arena`.
class JsonCursor {
 public:
  JsonCursor(Cell container, Arena& arena);

  // Moves to the next member or item. False after the last.
  bool Next();

  std::string_view name() const { return name_; }  // Empty in an array.
  Cell value() const { return value_; }

 private:
  const char* next_;
  const char* end_;
  bool is_object_;
  Arena& arena_;
  std::string_view name_;
  Cell value_ = Cell::Absent();
};

// Absent if there is none, or if the cell is not an object or not an array. Of repeated names, the last counts.
Cell JsonMember(Cell object, std::string_view name, Arena& arena);
Cell JsonItem(Cell array, size_t index, Arena& arena);

}  // namespace millrace
