#pragma once

// JSON text. Inside millrace it is always canonical: no white space, numbers digit for digit, non-ASCII as plain
// UTF-8, and only the escapes that JSON requires, in their short form where one exists. Canonical text is known to be
// valid, so it can be walked without checks and copied to the output as it is.

#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/error.h"
#include "data/cell.h"

namespace millrace {

inline constexpr size_t kMaxNesting = 1024;

// A Fault::kBadRecord that knows the byte of the text at which it was found.
class JsonError : public Error {
 public:
  JsonError(size_t at, const std::string& message) : Error(Fault::kBadRecord, message), at_(at) {}

  size_t at() const { return at_; }

 private:
  size_t at_;
};

// Checks any JSON text and returns it as a cell in `arena`. Needs no padding. Throws a JsonError with the cause.
Cell ParseJson(std::string_view json, Arena& arena);

// By JSON's grammar, whatever its size.
bool IsJsonNumber(std::string_view text);

// Spells a quote, a backslash or a control character, in at most kLongestEscape bytes, and returns the end.
inline constexpr size_t kLongestEscape = 6;
char* WriteJsonEscape(char byte, char* out);

// In quotes. `text` needs no padding.
void AppendJsonString(std::string_view text, Buffer& out);

// An absent cell is written as null.
void AppendJson(Cell cell, Buffer& out);

// Builds an object or an array in canonical JSON. Absent cells are left out.
class JsonBuilder {
 public:
  void StartObject() { Start('{'); }
  void StartArray() { Start('['); }

  void Add(std::string_view name, Cell value);  // The name is ignored in an array.
  void Add(Cell item) { Add({}, item); }

  // The builder can then be started again, and keeps its memory.
  Cell Finish(Arena& arena);

 private:
  void Start(char bracket);

  Buffer text_;
};

// Walks the members of an object or the items of an array, in order; any other cell has none. Strings with escapes are
// decoded into `arena`.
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

// How many members or items it has.
size_t JsonSize(Cell container, Arena& arena);

}  // namespace millrace
