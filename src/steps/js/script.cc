#include "steps/js/script.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "expr/regex.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

Script ReadScript(const Settings& settings, const Locator& locator) {
  constexpr size_t kLongestScript = 16 << 20;
  if (settings.Has("script") == settings.Has("file")) {
    settings.problems().Add(settings.place(), "js needs either script or file", "js: return record.quantity > 0");
    return {};
  }
  if (settings.Has("script")) {
    const ConfigNode node = settings.Node("script");
    const Place start = node.PlaceOf(0);
    return {.text = node.text, .file = start.file ? start.file->name : "script", .first_line = std::max(start.line, 1)};
  }
  const std::string path = settings.Text("file");
  try {
    std::string text = ReadRange(locator.Local(path), 0, kLongestScript + 1);
    if (text.size() <= kLongestScript && IsUtf8(text)) return {.text = std::move(text), .file = path};
    settings.Refuse("file", Quoted(path) + " is not a script", "save it as UTF-8, in at most 16 MiB");
  } catch (const Error& error) {
    settings.Refuse("file", error.what(), "a relative path starts at the flow's folder");
  }
  return {};
}

// Other tools take a function or a condition for a script. Here either would pass every record on, unchanged.
void ReportIfIdle(const Script& script, const Settings& settings) {
  const Regex function(R"(^\s*((async\s+)?function\b|(\w+|\([\w\s,{}]*\))\s*=>))");
  const Regex effect(R"([(`]|\+\+|--|(^|[^=!<>]|<<|>>)=(?!=)|\b(delete|new)\b)");
  const std::string_view text = Trim(script.text);
  const std::string expression = fmt::format("({}\n)", text.substr(0, text.find_last_not_of(';') + 1));
  if (CheckSyntax({.text = expression})) return;
  const std::string_view option = settings.Has("file") ? "file" : "script";
  if (function.Search(text)) {
    settings.Refuse(option, "the script defines a function, and never calls it", "give the function's body alone");
  } else if (!effect.Search(text)) {
    settings.Refuse(option, "the script computes a value, and does nothing with it", "put return before it");
  }
}

void ReportMistakes(const Script& script, const Settings& settings) {
  const auto mistake = CheckSyntax(script);
  if (!mistake) return ReportIfIdle(script, settings);
  if (settings.Has("file")) {
    return settings.Refuse("file", fmt::format("{}:{}: {}", script.file, mistake->line, mistake->message));
  }
  size_t offset = 0;
  for (int line = script.first_line; line < mistake->line; ++line) offset = script.text.find('\n', offset) + 1;
  settings.problems().Add(settings.Node("script").PlaceOf(offset), mistake->message);
}

}  // namespace

Script ReadFunctionBody(const Settings& settings, const Locator& locator, std::string parameters) {
  Script script = ReadScript(settings, locator);
  script.form = Script::Form::kFunctionBody;
  script.parameters = std::move(parameters);
  ReportMistakes(script, settings);
  return script;
}

}  // namespace millrace
