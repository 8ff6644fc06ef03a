#include "expr/lexer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace millrace::expr {
namespace {

using Kind = Token::Kind;

// Longer ones first.
constexpr std::string_view kSymbols[] = {"<=", ">=", "<>", "!=", "==", "||", "::", "<", ">", "=", "+", "-", "*",
                                         "/",  "%",  "(",  ")",  "[",  "]",  "{",  "}", ",", ".", ":", "$"};

// What other languages, and word processors, lead people to type.
constexpr std::pair<std::string_view, const char*> kForeign[] = {
    {"&", "write and"},
    {"|", "write or"},
    {"!", "write not"},
    {"?", "write if(condition, x, y)"},
    {"^", "write power(x, exponent)"},
    {"~", "write regexp_matches(text, pattern)"},
    {"${", "name the field alone: ${...} is for templates"},
    {"\u2018", "use straight quotes"},
    {"\u2019", "use straight quotes"},
    {"\u201c", "use straight quotes"},
    {"\u201d", "use straight quotes"},
    {"\u00a0", "type a plain space in place of this no-break one"},
};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

const std::pair<std::string_view, const char*>* FindForeign(std::string_view rest) {
  const auto* found = std::ranges::find_if(kForeign, [&](const auto& entry) { return rest.starts_with(entry.first); });
  return found != std::end(kForeign) && !rest.starts_with("||") && !rest.starts_with("!=") ? found : nullptr;
}

size_t SkipName(std::string_view source, size_t at) {
  for (; at < source.size(); ++at) {
    const char c = source[at];
    const bool is_letter =
        (c & 0x80) != 0 ? FindForeign(source.substr(at)) == nullptr : (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    if (!is_letter && !IsDigit(c) && c != '_') break;
  }
  return at;
}

size_t SkipSpaceAndComments(std::string_view source, size_t at) {
  for (;; at = source.find('\n', at)) {
    at = std::min(source.find_first_not_of(" \t\r\n", at), source.size());
    if (!source.substr(at).starts_with("-- ")) return at;
  }
}

// A quote inside is written twice.
Token ReadQuoted(std::string_view source, size_t begin) {
  const char quote = source[begin];
  Token token{quote == '\'' ? Kind::kString : Kind::kQuotedName, {}, begin, begin};
  for (;;) {
    const size_t close = source.find(quote, token.end + 1);
    if (close == std::string_view::npos) {
      throw Mistake(begin, "this quote is never closed", fmt::format("write {0}{0} for a {0} inside it", quote));
    }
    token.text += source.substr(token.end + 1, close - token.end - 1);
    token.end = close + 1;
    if (token.end == source.size() || source[token.end] != quote) return token;
    token.text += quote;
  }
}

Token ReadNumber(std::string_view source, size_t begin) {
  size_t end = SkipName(source, std::min(source.find_first_not_of("0123456789.", begin), source.size()));
  const bool signed_exponent = (source[end - 1] | 0x20) == 'e' && source.find_first_of("+-", end) == end;
  if (signed_exponent) end = SkipName(source, end + 1);
  return {Kind::kNumber, std::string(source.substr(begin, end - begin)), begin, end};
}

}  // namespace

bool Token::Is(std::string_view spelling) const {
  return (kind == Kind::kSymbol || kind == Kind::kName) && EqualsIgnoringCase(text, spelling);
}

Token ReadToken(std::string_view source, size_t from) {
  const size_t begin = SkipSpaceAndComments(source, from);
  const std::string_view rest = source.substr(begin);
  if (rest.empty()) return {Kind::kEnd, {}, from, from};
  if (const auto* foreign = FindForeign(rest)) {
    throw Mistake(begin, fmt::format("{} means nothing in an expression", Quoted(foreign->first)), foreign->second);
  }
  if (rest[0] == '\'' || rest[0] == '"' || rest[0] == '`') return ReadQuoted(source, begin);
  if (IsDigit(rest[0]) || (rest.size() > 1 && rest[0] == '.' && IsDigit(rest[1]))) return ReadNumber(source, begin);
  if (const size_t end = SkipName(source, begin); end > begin) {
    return {Kind::kName, std::string(source.substr(begin, end - begin)), begin, end};
  }
  for (const std::string_view symbol : kSymbols) {
    if (rest.starts_with(symbol)) return {Kind::kSymbol, std::string(symbol), begin, begin + symbol.size()};
  }
  throw Mistake(begin, fmt::format("{} means nothing in an expression", Quoted(rest.substr(0, 1))),
                "put text in 'single quotes', and a field with an unusual name in \"double quotes\"");
}

}  // namespace millrace::expr
