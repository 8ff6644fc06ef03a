#include "dialects/gingester/template/scanner.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace millrace::gingester {
namespace {

bool IsNameByte(char byte) {
  return std::isalnum(static_cast<uint8_t>(byte)) != 0 || byte == '_' || byte == '$' || byte == '@' ||
         (byte & 0x80) != 0;
}

}  // namespace

void Scanner::SkipSpace() { at = std::min(text.find_first_not_of(" \t\r\n", at), text.size()); }

bool Scanner::Sees(std::string_view token) {
  SkipSpace();
  return rest().starts_with(token);
}

bool Scanner::Accept(std::string_view token) {
  if (!Sees(token)) return false;
  if (IsNameByte(token.back()) && rest().size() > token.size() && IsNameByte(rest()[token.size()])) return false;
  at += token.size();
  return true;
}

void Scanner::Require(std::string_view token) {
  if (!Accept(token)) Mistake(fmt::format("{} is due here", token));
}

std::string Scanner::Name() {
  SkipSpace();
  std::string name;
  if (rest().find_first_of("0123456789") == 0) return name;
  for (; at < text.size(); name += text[at++]) {
    if (rest().starts_with("\\-") || rest().starts_with("\\:")) {
      ++at;
    } else if (!IsNameByte(text[at])) {
      break;
    }
  }
  return name;
}

std::string Scanner::RequireName() {
  std::string name = Name();
  if (name.empty()) Mistake("a name is due here");
  return name;
}

void Scanner::Mistake(std::string_view message, std::string hint) const {
  const std::string_view before = text.substr(0, at);
  Refuse(fmt::format("template, line {}, column {}, at {}: {}", std::ranges::count(before, '\n') + 1,
                     at - (before.rfind('\n') + 1) + 1, rest().empty() ? "its end" : Quoted(rest().substr(0, 20)),
                     message),
         std::move(hint));
}

}  // namespace millrace::gingester
