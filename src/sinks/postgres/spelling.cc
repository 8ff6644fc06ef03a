#include "sinks/postgres/spelling.h"

#include "base/bytes.h"
#include "base/text.h"
#include "data/json.h"

namespace millrace::pg {
namespace {

using Input = Column::Input;

std::string_view AsJson(Cell value, Arena& arena) {
  if (value.kind != Kind::kText && value.kind != Kind::kBytes) return value.text();
  Buffer json;
  AppendJson(value, json);
  return arena.Copy(json.view());
}

bool IsBlank(Cell value) {
  return value.kind == Kind::kText && (value.size == 0 || (*value.data <= ' ' && Trim(value.text()).empty()));
}

std::optional<std::string_view> SpellScalar(Cell value, Input input, Arena& arena) {
  if (value.is_null() || (input != Input::kText && IsBlank(value))) return std::nullopt;
  const std::string_view text = value.text();
  if (input == Input::kBytes) {
    return value.kind == Kind::kText && text.starts_with("\\x") ? text : arena.Copy(SpellBytea(text));
  }
  if (input == Input::kJson) {
    const bool is_document = value.kind == Kind::kText && (Trim(text).starts_with('{') || Trim(text).starts_with('['));
    return is_document ? text : AsJson(value, arena);
  }
  return value.kind == Kind::kBytes ? arena.Copy(Base64(text)) : text;
}

void AppendArray(Cell array, Input input, Arena& arena, std::string& out) {
  out += '{';
  for (JsonCursor item(array, arena); item.Next();) {
    if (out.back() != '{') out += ',';
    const Cell value = item.value();
    if (value.is_array() && input != Input::kJson) {
      AppendArray(value, input, arena, out);
    } else if (const std::optional<std::string_view> text = SpellScalar(value, input, arena)) {
      out += '"' + ReplaceAll(ReplaceAll(*text, "\\", "\\\\"), "\"", "\\\"") + '"';
    } else {
      out += "NULL";
    }
  }
  out += '}';
}

// A CSV cell may hold a JSON array. Anything else is left for the server to read as an array of its own.
Cell ParsedIfJsonArray(Cell value, Arena& arena) {
  if (value.kind != Kind::kText || !Trim(value.text()).starts_with('[')) return value;
  try {
    return ParseJson(value.text(), arena);
  } catch (const JsonError&) {
    return value;
  }
}

}  // namespace

std::optional<std::string_view> Spell(Cell value, const Column& column, Arena& arena) {
  if (!column.is_array) return SpellScalar(value, column.input, arena);
  value = ParsedIfJsonArray(value, arena);
  if (!value.is_array()) return SpellScalar(value, Input::kOther, arena);
  std::string array;
  AppendArray(value, column.input, arena, array);
  return arena.Copy(array);
}

bool StartsWithDayOrMonth(std::string_view text) {
  const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text.size() < 5 || !is_digit(text[0])) return false;
  const size_t mark = is_digit(text[1]) ? 2 : 1;
  return std::string_view("/.- ").find(text[mark]) != std::string_view::npos && is_digit(text[mark + 1]);
}

}  // namespace millrace::pg
