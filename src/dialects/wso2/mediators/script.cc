#include <fmt/core.h>

#include <algorithm>

#include "config/spec.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/script_host.h"

namespace millrace::wso2 {
namespace {

// Calls `visit(groups, offset)` for each match of `pattern` that is not in a string or a comment.
template <typename Visit>
void ForEachInCode(std::string_view pattern, std::string_view text, Visit visit) {
  constexpr std::string_view kNotCode =
      R"((?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|//.*|/\*[\s\S]*?\*/)(*SKIP)(*F))";
  const Regex regex(fmt::format("{}|{}", kNotCode, pattern));
  Regex::Groups groups;
  for (std::string_view rest = text; regex.Search(rest, &groups); rest = {groups[0].end(), rest.end()}) {
    visit(groups, static_cast<size_t>(groups[0].data() - text.data()));
  }
}

// Under Rhino a property is a Java string, whose length is a method.
std::string WithoutLengthCalls(const std::string& text) {
  std::string changed = text;
  ForEachInCode(R"(\.length\K\(\))", text, [&](const Regex::Groups&, size_t at) { changed.replace(at, 2, "  "); });
  return changed;
}

// Refuses what only Rhino could run, and errors of syntax. `start` is where the text begins.
void CheckScript(const std::string& text, const Place& start, Compiler& compiler) {
  if (!compiler.checking()) return;
  const auto place_of = [&](size_t at) {
    const size_t line_start = text.rfind('\n', at) + 1;
    return Place{start.file, start.line + static_cast<int>(std::count(text.data(), text.data() + at, '\n')),
                 line_start == 0 ? start.column : static_cast<int>(at - line_start) + 1};
  };
  constexpr std::string_view kJava =
      R"((?<![\w.$])(?:(?:Packages|javax?\.[a-z]+|(?:org|com|net)(?:\.[a-z]\w*)+(?=\.[A-Z]))\.[\w.]+)"
      R"(|importPackage|importClass|JavaImporter|JavaAdapter|Java\.type)\b)";
  ForEachInCode(kJava, text, [&](const Regex::Groups& found, size_t at) {
    compiler.Refuse(place_of(at), fmt::format("{} needs a JVM", found[0]), "do it in JavaScript");
  });
  ForEachInCode(R"(\bnew\s+(?:XML|XMLList|Namespace|QName)\b)", text, [&](const Regex::Groups& found, size_t at) {
    compiler.Refuse(place_of(at), fmt::format("{} is E4X, which is not supported", found[0]), "XPath, or <xslt>");
  });
  ForEachInCode(R"((?<![\w.$])mc\.(\w+))", text, [&](const Regex::Groups& found, size_t at) {
    const std::vector<std::string_view>& methods = ScriptHost::Methods();
    if (std::ranges::find(methods, found[1]) != methods.end()) return;
    compiler.Refuse(
        place_of(at), fmt::format("{} is not supported", found[0]),
        found[1].ends_with("XML") ? "read the XML into properties with XPath" : SuggestName(found[1], methods));
  });
  if (const std::optional<ScriptMistake> mistake = CheckSyntax({.text = text, .first_line = start.line})) {
    compiler.Refuse({start.file, mistake->line, 1}, mistake->message,
                    "standard JavaScript, without XML literals or \"for each\"");
  }
}

std::string LoadScript(const ConfigNode& key, Compiler& compiler) {
  const auto file = std::make_shared<const ConfigFile>(ConfigFile{key.text, compiler.Resource(key)});
  CheckScript(file->text, {file, 1, 1}, compiler);
  return file->text;
}

// The script, then what it includes, then the call of its function.
Script StoredScript(const Element& element, const ConfigNode& key, Compiler& compiler) {
  std::string text = LoadScript(key, compiler);
  for (const Element& include : element.children) {
    if (include.name == "include") text += "\n;" + LoadScript(compiler.Required(include, "key"), compiler);
  }
  text += fmt::format("\n;{}(mc);", element.Attribute("function", "mediate"));
  return {.text = WithoutLengthCalls(text), .file = key.text};
}

}  // namespace

Mediator CompileScript(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {"language", "key", "function"}, {"include"});
  const size_t mistakes = compiler.problems().size();
  compiler.Choice(element, "language", {"js", "nashornJs", "rhinoJs", "javascript"});
  if (compiler.problems().size() > mistakes) return {};

  ScriptHost& host = compiler.Local<ScriptHost>();
  if (element.Find("key") != nullptr) {
    const auto load = [&](const ConfigNode& key) { return host.Compile(StoredScript(element, key, compiler)); };
    return [&host, script = compiler.Keyed<JavaScript::Handle>(element, load)](Message& message) {
      return host.Run(script(message), message);
    };
  }
  if (const Element* include = element.Child("include")) {
    compiler.Refuse(include->place, "only a script with a key can include another", "move the code to a local entry");
  }
  CheckScript(element.text, {element.place.file, element.text_line, element.place.column}, compiler);
  const JavaScript::Handle script = host.Compile(
      {.text = WithoutLengthCalls(element.text), .file = element.place.file->name, .first_line = element.text_line});
  return [&host, script](Message& message) { return host.Run(script, message); };
}

}  // namespace millrace::wso2
