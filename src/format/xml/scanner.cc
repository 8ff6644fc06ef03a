#include "format/xml/scanner.h"

#include <fmt/core.h>
#include <unicode/utf8.h>

#include <charconv>
#include <cstdint>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

using Token = XmlToken::Kind;

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kComment = "<!--";
constexpr std::string_view kCData = "<![CDATA[";
constexpr std::string_view kDoctype = "<!DOCTYPE";

[[noreturn]] void Malformed(std::string_view cause, std::string hint = {}) {
  throw Error(Fault::kBadFile, fmt::format("not valid XML: {}", cause), std::move(hint));
}

size_t SkipName(std::string_view text, size_t at) {
  while (at < text.size() && IsXmlNameByte(text[at])) ++at;
  return at;
}

size_t SkipSpace(std::string_view text, size_t at) {
  while (at < text.size() && IsXmlSpace(text[at])) ++at;
  return at;
}

XmlToken ScanStartTag(std::string_view text) {
  const size_t name_end = SkipName(text, 1);
  if (name_end == 1) Malformed("a < starts no tag", "write it as &lt;");
  const std::string_view name = text.substr(1, name_end - 1);
  char quote = '\0';
  for (size_t at = name_end; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '<') {
      Malformed(fmt::format("the tag {} has a < in it", Quoted(name)),
                "look for a missing > or quote, and write < in a value as &lt;");
    }
    if (quote != '\0') {
      if (byte == quote) quote = '\0';
    } else if (byte == '"' || byte == '\'') {
      quote = byte;
    } else if (byte == '>') {
      const bool is_empty = text[at - 1] == '/';
      return {is_empty ? Token::kEmpty : Token::kStart, at + 1, name,
              text.substr(name_end, at - name_end - (is_empty ? 1 : 0))};
    }
  }
  return {};
}

XmlToken ScanEndTag(std::string_view text) {
  const size_t name_end = SkipName(text, 2);
  const size_t end = SkipSpace(text, name_end);
  if (end == text.size()) return {};
  const std::string_view name = text.substr(2, name_end - 2);
  if (text[end] != '>' || name.empty()) Malformed(fmt::format("the end tag {} is damaged", Quoted(name)));
  return {Token::kEnd, end + 1, name};
}

XmlToken ScanBetween(Token kind, std::string_view text, std::string_view opener, std::string_view closer) {
  const size_t end = text.find(closer, opener.size());
  if (end == kNone) return {};
  return {kind, end + closer.size(), {}, text.substr(opener.size(), end - opener.size())};
}

// XML forbids any -- in a comment. Rules of dashes do no harm, but a comment that was left open would hide records.
XmlToken ScanComment(std::string_view text) {
  const XmlToken token = ScanBetween(Token::kRemark, text, kComment, "-->");
  if (token.body.find(kComment) != kNone) Malformed("a comment is not closed before the next one starts");
  return token;
}

// It ends at the first > that is outside quotes, comments and the brackets of its declarations.
XmlToken ScanDoctype(std::string_view text) {
  bool in_brackets = false;
  for (size_t at = kDoctype.size(); at < text.size(); ++at) {
    const std::string_view rest = text.substr(at);
    if (rest[0] == '"' || rest[0] == '\'') {
      at = text.find(rest[0], at + 1);
      if (at == kNone) break;
    } else if (rest.starts_with(kComment) || rest.starts_with("<?")) {
      const size_t size = ScanXml(rest).size;
      if (size == 0) break;
      at += size - 1;
    } else if (rest[0] == '[' || rest[0] == ']') {
      in_brackets = rest[0] == '[';
    } else if (rest[0] == '>' && !in_brackets) {
      return {Token::kDoctype, at + 1, {}, text.substr(0, at + 1)};
    }
  }
  return {};
}

XmlToken ScanDeclaration(std::string_view text) {
  if (text.starts_with(kComment)) return ScanComment(text);
  if (text.starts_with(kCData)) return ScanBetween(Token::kCData, text, kCData, "]]>");
  if (text.starts_with(kDoctype)) return ScanDoctype(text);
  if (kComment.starts_with(text) || kCData.starts_with(text) || kDoctype.starts_with(text)) return {};
  Malformed("<! starts no comment, CDATA section or DOCTYPE");
}

// `number` is what stands between &# and the semicolon.
void AppendCharacter(std::string_view number, Buffer& out) {
  const bool is_hex = number.starts_with('x');
  const std::string_view digits = number.substr(is_hex ? 1 : 0);
  uint32_t character = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), character, is_hex ? 16 : 10);
  if (error != std::errc() || end != digits.end() || character == 0 || character > 0x10FFFF ||
      U_IS_SURROGATE(character)) {
    Malformed(fmt::format("{} is no character", Quoted(fmt::format("&#{};", number))));
  }
  char* bytes = out.Room(U8_MAX_LENGTH);
  size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, character);
  out.Extend(size);
}

char Predefined(std::string_view name) {
  constexpr std::pair<std::string_view, char> kEntities[] = {
      {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};
  for (const auto& [entity, character] : kEntities) {
    if (name == entity) return character;
  }
  return '\0';
}

}  // namespace

XmlToken ScanXml(std::string_view text) {
  if (!text.starts_with('<')) {
    const std::string_view body = text.substr(0, text.find('<'));
    return {body.empty() ? Token::kUnfinished : Token::kText, body.size(), {}, body};
  }
  if (text.size() == 1) return {};
  switch (text[1]) {
    case '/':
      return ScanEndTag(text);
    case '?':
      return ScanBetween(Token::kRemark, text, "<?", "?>");
    case '!':
      return ScanDeclaration(text);
    default:
      return ScanStartTag(text);
  }
}

bool TakeXmlAttribute(std::string_view& body, XmlAttribute& attribute) {
  const size_t name = SkipSpace(body, 0);
  if (name == body.size()) return false;
  const size_t name_end = SkipName(body, name);
  const size_t equals = SkipSpace(body, name_end);
  const size_t open = equals < body.size() && body[equals] == '=' ? SkipSpace(body, equals + 1) : kNone;
  size_t close = kNone;
  if (open < body.size() && (body[open] == '"' || body[open] == '\'')) {
    for (close = open + 1; close < body.size() && body[close] != body[open];) ++close;
  }
  if (name_end == name || close >= body.size()) {
    Malformed(fmt::format("{} is no attribute", Quoted(body.substr(name))), "write it as name=\"value\"");
  }
  attribute = {body.substr(name, name_end - name), body.substr(open + 1, close - open - 1)};
  body.remove_prefix(close + 1);
  return true;
}

std::string_view DecodeXml(std::string_view& text, XmlPlace place, Buffer& out) {
  const bool in_attribute = place == XmlPlace::kAttribute;
  const auto is_plain = [&](char byte) {
    return byte == '&' ? place == XmlPlace::kCData : byte != '\r' && !(in_attribute && (byte == '\n' || byte == '\t'));
  };
  for (;;) {
    size_t plain = 0;
    while (plain < text.size() && is_plain(text[plain])) ++plain;
    out.Append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) return {};
    if (text[0] != '&') {
      out.Append(in_attribute ? ' ' : '\n');
      text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
      continue;
    }
    const size_t end = SkipName(text, text.starts_with("&#") ? 2 : 1);
    if (end == 1 || end == text.size() || text[end] != ';') Malformed("an & starts no reference", "write it as &amp;");
    const std::string_view name = text.substr(1, end - 1);
    text.remove_prefix(end + 1);
    if (name[0] == '#') {
      AppendCharacter(name.substr(1), out);
    } else if (const char character = Predefined(name)) {
      out.Append(character);
    } else {
      return name;
    }
  }
}

}  // namespace millrace
