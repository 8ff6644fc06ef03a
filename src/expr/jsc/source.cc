#include "expr/jsc/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace millrace {
namespace jsc {
namespace {

bool Parses(JSContextRef context, std::string_view program) {
  return Api().CheckScriptSyntax(context, String(program), nullptr, 1, nullptr);
}

}  // namespace

std::string AsFunction(std::string_view parameters, std::string_view body) {
  return fmt::format("(function ({}) {{{}\n}})", parameters, body);
}

// Tries the last few semicolons as the start of the last statement, and lets the parser judge. One inside a string, a
// comment or a block leaves the added parenthesis unmatched. Only an expression can have ", 0" after it, which rules
// out a block or a declaration that would read as an expression in parentheses.
std::optional<std::string> AsFunctionBody(JSContextRef context, std::string_view program) {
  constexpr int kMostTries = 16;
  program = program.substr(0, program.find_last_not_of("; \t\r\n") + 1);
  size_t cut = program.size();
  for (int tries = 0; tries < kMostTries && cut != std::string_view::npos && cut > 0; ++tries) {
    cut = program.rfind(';', cut - 1);
    const std::string_view before = program.substr(0, cut + 1);
    const std::string_view last = program.substr(before.size());
    std::string body = fmt::format("{}return ({}\n);", before, last);
    if (Parses(context, before) && Parses(context, fmt::format("{}\n, 0", last)) &&
        Parses(context, AsFunction("", body))) {
      return body;
    }
  }
  return std::nullopt;
}

std::string AsRepeatableProgram(std::string_view program) { return fmt::format("{{{}\n}}", program); }

}  // namespace jsc

std::optional<ScriptMistake> CheckSyntax(const Script& script) {
  const jsc::Context context;
  const bool is_program = script.form == Script::Form::kProgram;
  const jsc::String source(is_program ? script.text : jsc::AsFunction(script.parameters, script.text));
  JSValueRef error = nullptr;
  if (jsc::Api().CheckScriptSyntax(context, source, nullptr, 1, &error)) return std::nullopt;

  // An unclosed bracket is noticed only in what was wrapped around the text.
  const std::string_view text = std::string_view(script.text).substr(0, script.text.find_last_not_of(" \t\r\n"));
  const int64_t last_line = std::ranges::count(text, '\n') + 1;
  const int64_t line = ParseInteger(jsc::ToText(context, jsc::Property(context, error, "line"))).value_or(1);
  const bool ran_out = !is_program && line > last_line;
  return ScriptMistake{
      static_cast<int>(std::min(line, last_line)) + script.first_line - 1,
      ran_out ? "SyntaxError: the script ends too soon, or its brackets do not match" : jsc::ToText(context, error)};
}

}  // namespace millrace
