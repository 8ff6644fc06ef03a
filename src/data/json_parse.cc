// Any JSON text to canonical text, on simdjson.
//
// simdjson's DOM refuses numbers that do not fit 64 bits, so this uses On-Demand. That checks only what is consumed,
// so every value is visited.

#include <fmt/core.h>
#include <simdjson.h>

#include "base/text.h"
#include "data/json.h"
#include "data/json_scan.h"

namespace millrace {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(kPadding >= simdjson::SIMDJSON_PADDING);

// What one thread keeps from one text to the next.
struct Workspace {
  ondemand::parser parser;
  Buffer decoded;
  Buffer escaped;
};

// What people and lenient writers put in JSON, if that is what stands at the fault.
std::optional<std::string_view> KnownMistake(std::string_view json, size_t at) {
  const std::string_view before = Trim(json.substr(0, at));
  const std::string_view rest = Trim(json.substr(at));
  if (rest.starts_with('\'')) return "strings need double quotes";
  if (rest.starts_with('/') || rest.starts_with('#')) return "comments are not allowed";
  if (rest.starts_with("NaN") || rest.starts_with("Infinity") || rest.starts_with("-Infinity")) {
    return "NaN and Infinity are not allowed; write null or a string";
  }
  if (before.ends_with(',') && (rest.empty() || rest.starts_with('}') || rest.starts_with(']'))) {
    return "no value follows the last comma";
  }
  if (before.ends_with('}') && rest.starts_with('{')) return "a second object follows with no comma or line end";
  return std::nullopt;
}

// The text is parsed inside brackets of our own, so that a scalar is no special case, and before a byte that fits
// nowhere in JSON, because On-Demand looks one token past the end of a text that is cut short.
//
// Canonical text is never longer than its source, so it is written over the part that has been read.
class Canonicalizer {
 public:
  Canonicalizer(std::string_view json, Arena& arena, Workspace& workspace)
      : json_(json), wrapped_(arena.Allocate(json.size() + 3)), out_(wrapped_), workspace_(workspace) {
    wrapped_[0] = '[';
    json.copy(wrapped_ + 1, json.size());
    wrapped_[json.size() + 1] = ']';
    wrapped_[json.size() + 2] = '\0';
  }

  // Returns a canonical array of the one value.
  Cell Run() {
    const size_t size = json_.size() + 2;
    ondemand::parser& parser = workspace_.parser;
    if (size > parser.capacity()) CheckWholeText(parser.allocate(size + size / 2, kMaxNesting + 4));
    CheckWholeText(parser.iterate(wrapped_, size, size + kPadding).get(document_));

    size_t count = 0;
    for (auto item : Checked(document_.get_array())) {
      ondemand::value value = Checked(item);
      if (++count > 1) FailHere("more follows the value");
      ++out_;
      CopyValue(value, 0);
    }
    if (document_.current_location().error() == simdjson::SUCCESS) FailHere("a bracket closes nothing");
    if (count == 0) throw JsonError(0, "not valid JSON: it is empty");
    *out_++ = ']';
    return Cell::Of(Kind::kJson, {wrapped_, out_});
  }

 private:
  void CopyValue(ondemand::value value, size_t depth) {
    const std::string_view token = value.raw_json_token();
    if (token.empty()) FailHere("a value is missing");
    if (token[0] == '"') {
      CopyString(Checked(value.get_raw_json_string()));
    } else if (token[0] != '{' && token[0] != '[') {
      CopyWord(token);
    } else if (depth == kMaxNesting) {
      throw JsonError(Offset(&token.front()), fmt::format("JSON nesting is deeper than {} levels", kMaxNesting));
    } else if (token[0] == '{') {
      CopyObject(Checked(value.get_object()), depth + 1);
    } else {
      CopyArray(Checked(value.get_array()), depth + 1);
    }
  }

  void CopyObject(ondemand::object object, size_t depth) {
    *out_++ = '{';
    const char* first = out_;
    for (auto member : object) {
      ondemand::field field = Checked(member);
      if (out_ != first) *out_++ = ',';
      CopyString(field.key());
      *out_++ = ':';
      CopyValue(field.value(), depth);
    }
    *out_++ = '}';
  }

  void CopyArray(ondemand::array array, size_t depth) {
    *out_++ = '[';
    const char* first = out_;
    for (auto item : array) {
      const ondemand::value value = Checked(item);
      if (out_ != first) *out_++ = ',';
      CopyValue(value, depth);
    }
    *out_++ = ']';
  }

  void CopyWord(std::string_view token) {
    while (IsJsonSpace(token.back())) token.remove_suffix(1);
    if (!IsJsonNumber(token) && token != "true" && token != "false" && token != "null") {
      Fail(&token.front(), "expected a string, a number, an object, an array, true, false or null");
    }
    Write(token);
  }

  // The parser must be past the string, since moving it may write over its opening quote.
  void CopyString(ondemand::raw_json_string content) {
    const char* quote = content.raw() - 1;
    if (const char* end = SkipPlainText(content.raw()); *end == '"') return Write({quote, end + 1});
    uint8_t* room = reinterpret_cast<uint8_t*>(workspace_.decoded.Room(json_.size() - Offset(quote)));
    auto decoded = workspace_.parser.unescape(content, room);
    if (decoded.error() != simdjson::SUCCESS) Fail(quote, "a string has a bad escape or half of a surrogate pair");
    workspace_.escaped.Clear();
    AppendJsonString(decoded.value_unsafe(), workspace_.escaped);
    Write(workspace_.escaped.view());
  }

  void Write(std::string_view text) {
    if (out_ != text.data()) std::memmove(out_, text.data(), text.size());
    out_ += text.size();
  }

  template <typename T>
  T Checked(simdjson::simdjson_result<T> result) {
    if (result.error() != simdjson::SUCCESS) FailHere("a comma, a colon, a quote or a bracket is missing or misplaced");
    return result.value_unsafe();
  }

  // For the first pass over the text, which does not say where.
  static void CheckWholeText(simdjson::error_code code) {
    if (code == simdjson::SUCCESS) return;
    if (code == simdjson::MEMALLOC) throw std::bad_alloc();
    const char* cause = code == simdjson::UNCLOSED_STRING ? "a string is never closed"
                        : code == simdjson::UNESCAPED_CHARS
                            ? "a string holds a raw line break, tab or control character"
                        : code == simdjson::UTF8_ERROR ? "it is not UTF-8"
                                                       : simdjson::error_message(code);
    throw JsonError(0, fmt::format("not valid JSON: {}", cause));
  }

  size_t Offset(const char* place) const { return std::min<size_t>(place - wrapped_ - 1, json_.size()); }

  [[noreturn]] void FailHere(std::string_view cause) {
    auto place = document_.current_location();
    Fail(place.error() == simdjson::SUCCESS ? place.value_unsafe() : wrapped_ + json_.size() + 1, cause);
  }

  [[noreturn]] void Fail(const char* place, std::string_view cause) const {
    const size_t at = Offset(place);
    const std::string where = at == json_.size() ? "its end" : Quoted(json_.substr(at));
    throw JsonError(at, fmt::format("not valid JSON near {}: {}", where, KnownMistake(json_, at).value_or(cause)));
  }

  std::string_view json_;
  char* wrapped_;
  char* out_;
  Workspace& workspace_;
  ondemand::document document_;
};

}  // namespace

Cell ParseJson(std::string_view json, Arena& arena) {
  constexpr size_t kLargestKept = 1 << 20;
  thread_local Workspace kept;
  std::optional<Workspace> passing;
  Workspace& workspace = json.size() > kLargestKept ? passing.emplace() : kept;

  const Cell wrapped = Canonicalizer(json, arena, workspace).Run();
  const std::string_view value = wrapped.text().substr(1, wrapped.size - 2);
  return value[0] == '{' || value[0] == '[' ? Cell::Of(Kind::kJson, value) : JsonItem(wrapped, 0, arena);
}

}  // namespace millrace
