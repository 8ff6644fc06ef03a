#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"

namespace millrace {

enum class Kind : uint8_t {
  kAbsent,   // The record has no such field. Reads as null; is not written.
  kNull,     // The text is "null".
  kBoolean,  // The text is "true" or "false".
  kNumber,   // The text is a JSON number, with the digits that it came with.
  kJson,     // The text is an object or an array in canonical JSON (see json.h).
  kText,     // The text is the string itself: valid UTF-8, not escaped.
  kBytes,    // Any bytes. JSON shows them as a base64 string.
};

// One value of a batch, as a view of its text. Nothing is decoded until something asks, and most values travel from
// the input buffer to the output without ever being decoded.
//
// The text must be followed by kPadding readable bytes, so it lives in a Buffer or an Arena, never in a std::string.
struct Cell {
  const char* data;
  uint32_t size;
  Kind kind;

  static Cell Of(Kind kind, std::string_view padded) {
    return {padded.data(), static_cast<uint32_t>(padded.size()), kind};
  }
  static Cell Copy(Kind kind, std::string_view text, Arena& arena) { return Of(kind, arena.Copy(text)); }
  static Cell Absent() { return {kLiterals, 0, Kind::kAbsent}; }
  static Cell Null() { return {kLiterals, 4, Kind::kNull}; }
  static Cell Boolean(bool value) { return {kLiterals + (value ? 4 : 8), value ? 4U : 5U, Kind::kBoolean}; }

  std::string_view text() const { return {data, size}; }
  bool is_null() const { return kind <= Kind::kNull; }
  bool is_true() const { return kind == Kind::kBoolean && size == 4; }
  bool is_object() const { return kind == Kind::kJson && *data == '{'; }
  bool is_array() const { return kind == Kind::kJson && *data == '['; }

 private:
  static constexpr char kLiterals[16 + kPadding] = "nulltruefalse";
};

}  // namespace millrace
