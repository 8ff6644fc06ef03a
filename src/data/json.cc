#include "data/json.h"

#include "base/bytes.h"
#include "data/json_scan.h"

namespace millrace {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

// How many bytes from the start can stand in a JSON string as they are.
size_t PlainLength(std::string_view text) {
  size_t length = 0;
  while (length + sizeof(uint64_t) <= text.size() && BytesThatNeedJsonEscape(LoadWord(&text[length])) == 0) {
    length += sizeof(uint64_t);
  }
  while (length < text.size() && !NeedsJsonEscape(text[length])) ++length;
  return length;
}

// Reads the canonical escape at `at`, and moves past it.
char TakeEscape(const char*& at) {
  const char letter = at[1];
  at += 2;
  switch (letter) {
    case 'b':
      return '\b';
    case 'f':
      return '\f';
    case 'n':
      return '\n';
    case 'r':
      return '\r';
    case 't':
      return '\t';
    case 'u':
      at += 4;
      return static_cast<char>(kHexDigits.find(at[-2]) * 16 + kHexDigits.find(at[-1]));
    default:
      return letter;
  }
}

// From anywhere in a string but the middle of an escape.
const char* ClosingQuote(const char* at) {
  for (at = SkipPlainText(at); *at != '"';) at = SkipPlainText(at + 2);
  return at;
}

// Reads the string that opens at `at`, and moves past it.
std::string_view TakeString(const char*& at, Arena& arena) {
  const char* begin = at + 1;
  const char* end = SkipPlainText(begin);
  if (*end == '"') {
    at = end + 1;
    return {begin, end};
  }
  end = ClosingQuote(end);
  at = end + 1;
  char* decoded = arena.Allocate(end - begin);
  char* out = decoded;
  while (begin < end) *out++ = *begin == '\\' ? TakeEscape(begin) : *begin++;
  return {decoded, out};
}

const char* SkipContainer(const char* at) {
  size_t depth = 0;
  do {
    const char byte = *at++;
    if (byte == '"') at = ClosingQuote(at) + 1;
    if (byte == '{' || byte == '[') ++depth;
    if (byte == '}' || byte == ']') --depth;
  } while (depth > 0);
  return at;
}

// Reads the member or item that starts at `at`, and moves past it.
Cell TakeValue(const char*& at, Arena& arena) {
  const char* begin = at;
  switch (*at) {
    case '"':
      return Cell::Of(Kind::kText, TakeString(at, arena));
    case '{':
    case '[':
      at = SkipContainer(at);
      return Cell::Of(Kind::kJson, {begin, at});
    case 'n':
      at += 4;
      return Cell::Null();
    case 't':
      at += 4;
      return Cell::Boolean(true);
    case 'f':
      at += 5;
      return Cell::Boolean(false);
    default:
      while (*at != ',' && *at != '}' && *at != ']') ++at;
      return Cell::Of(Kind::kNumber, {begin, at});
  }
}

}  // namespace

bool IsJsonNumber(std::string_view text) {
  const char* end = text.data() + text.size();
  return !text.empty() && SkipJsonNumber(text.data(), end) == end;
}

char* WriteJsonEscape(char byte, char* out) {
  constexpr std::string_view kControlLetters = "uuuuuuuubtnufruuuuuuuuuuuuuuuuuu";
  const char letter = byte < ' ' ? kControlLetters[byte] : byte;
  *out++ = '\\';
  *out++ = letter;
  if (letter != 'u') return out;
  for (const char digit : {'0', '0', kHexDigits[byte / 16], kHexDigits[byte % 16]}) *out++ = digit;
  return out;
}

void AppendJsonString(std::string_view text, Buffer& out) {
  out.Append('"');
  for (;;) {
    const size_t plain = PlainLength(text);
    out.Append(text.substr(0, plain));
    if (plain == text.size()) break;
    char* room = out.Room(kLongestEscape);
    out.Extend(WriteJsonEscape(text[plain], room) - room);
    text.remove_prefix(plain + 1);
  }
  out.Append('"');
}

void AppendJson(Cell cell, Buffer& out) {
  if (cell.kind == Kind::kText) {
    AppendJsonString(cell.text(), out);
  } else if (cell.kind == Kind::kBytes) {
    out.Append('"');
    AppendBase64(cell.text(), out);
    out.Append('"');
  } else {
    out.Append(cell.is_null() ? "null" : cell.text());
  }
}

void JsonBuilder::Start(char bracket) {
  text_.Clear();
  text_.Append(bracket);
}

void JsonBuilder::Add(std::string_view name, Cell value) {
  if (value.kind == Kind::kAbsent) return;
  if (text_.size() > 1) text_.Append(',');
  if (*text_.data() == '{') {
    AppendJsonString(name, text_);
    text_.Append(':');
  }
  AppendJson(value, text_);
}

Cell JsonBuilder::Finish(Arena& arena) {
  text_.Append(*text_.data() == '{' ? '}' : ']');
  const Cell cell = Cell::Copy(Kind::kJson, text_.view(), arena);
  text_.ClearAndTrim(1 << 20);
  return cell;
}

JsonCursor::JsonCursor(Cell container, Arena& arena)
    : next_(container.data), end_(container.data), is_object_(container.is_object()), arena_(arena) {
  if (container.kind != Kind::kJson) return;
  next_ += 1;
  end_ += container.size - 1;
}

bool JsonCursor::Next() {
  if (next_ >= end_) return false;
  if (is_object_) {
    name_ = TakeString(next_, arena_);
    ++next_;  // The colon.
  }
  value_ = TakeValue(next_, arena_);
  ++next_;  // The comma or the closing bracket.
  return true;
}

Cell JsonMember(Cell object, std::string_view name, Arena& arena) {
  Cell found = Cell::Absent();
  if (!object.is_object()) return found;
  for (JsonCursor member(object, arena); member.Next();) {
    if (member.name() == name) found = member.value();
  }
  return found;
}

Cell JsonItem(Cell array, size_t index, Arena& arena) {
  if (!array.is_array()) return Cell::Absent();
  for (JsonCursor item(array, arena); item.Next();) {
    if (index-- == 0) return item.value();
  }
  return Cell::Absent();
}

size_t JsonSize(Cell container, Arena& arena) {
  size_t size = 0;
  for (JsonCursor child(container, arena); child.Next();) ++size;
  return size;
}

}  // namespace millrace
