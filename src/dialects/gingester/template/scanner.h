#pragma once

#include <string>
#include <string_view>

#include "dialects/gingester/template/template.h"

namespace millrace::gingester {

// Reads a template's text from front to back.
class Scanner {
 public:
  Scanner(std::string_view whole, Template::Syntax how) : text(whole), syntax(how) {}

  std::string_view rest() const { return text.substr(at); }
  void SkipSpace();
  bool Sees(std::string_view token);    // After any space, like the rest.
  bool Accept(std::string_view token);  // A word must not go on.
  void Require(std::string_view token);
  std::string Name();  // Empty if none is next.
  std::string RequireName();
  [[noreturn]] void Mistake(std::string_view message, std::string hint = {}) const;

  const std::string_view text;
  const Template::Syntax syntax;
  size_t at = 0;
  size_t depth = 0;  // Of nesting, in expressions and directives together.
};

}  // namespace millrace::gingester
