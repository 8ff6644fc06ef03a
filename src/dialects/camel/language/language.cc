#include "dialects/camel/language/language.h"

#include <fmt/core.h>

#include "base/error.h"
#include "config/report.h"
#include "dialects/camel/language/queries.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/language/tokenize.h"

namespace millrace::camel {
namespace {

using enum OptionType;

constexpr std::string_view kRefused[] = {"csimple", "datasonnet", "groovy", "hl7terser", "java",     "joor",
                                         "js",      "language",   "method", "mvel",      "ognl",     "python",
                                         "ref",     "spel",       "wasm",   "xquery",    "xtokenize"};

Spec LanguageSpec(std::string_view name, std::string_view summary, std::vector<Option> options = {},
                  std::string_view shorthand = "expression") {
  options.insert(options.end(),
                 {{"expression", kText}, {"resultType", kText}, {"trim", kBoolean, "", "true"}, {"id", kText}});
  return {.name = name, .summary = summary, .options = std::move(options), .shorthand = shorthand};
}

std::vector<Option> WithSource(std::vector<Option> options) {
  options.insert(options.end(), {{"source", kText}, {"headerName", kText}});
  return options;
}

Formula Lookup(Bag Exchange::* bag, std::string_view name) {
  return [bag, name = std::string(name)](const Exchange& exchange) { return (exchange.*bag).Get(name); };
}

template <Bag Exchange::* kBag>
Formula CompileLookup(const Phrase& phrase) {
  return Lookup(kBag, phrase.text);
}

Formula InputOf(const Spec& spec, const Settings& settings) {
  if (spec.Find("source") == nullptr) return TheBody();
  if (settings.Has("headerName")) return Lookup(&Exchange::headers, settings.Text("headerName"));
  const std::string source = settings.Text("source");
  if (source.empty() || source == "body") return TheBody();
  const Formula named = SourceNamed(source);
  return named ? named : Lookup(&Exchange::variables, source);
}

Formula Compile(const Language& language, const ConfigNode& node, Use use, Problems& problems) {
  const Settings settings(language.spec, node, problems);
  const ConfigNode source = settings.Node("expression");

  std::optional<JavaClass> result;
  Reporting(settings.Node("resultType").place, problems, [&] {
    if (settings.Has("resultType")) result.emplace(settings.Text("resultType"));
  });
  if (result && result->type() == Object::Type::kBoolean && language.spec.name == "simple") use = Use::kPredicate;

  Formula formula;
  Reporting(source.place, problems, [&] {
    const std::string_view text = settings.Boolean("trim") ? Trim(source.text) : source.text;
    formula = language.compile({text, settings, use, InputOf(language.spec, settings)});
  });
  if (!result) return formula;
  return [formula, type = *result](const Exchange& exchange) { return type.Convert(formula(exchange)); };
}

}  // namespace

const std::vector<Language>& Languages() {
  static const std::vector<Language> languages{
      {LanguageSpec("simple", "Text with `${...}` functions, or a predicate."),
       [](const Phrase& phrase) {
         return phrase.use == Use::kValue ? CompileSimple(phrase.text) : CompileSimplePredicate(phrase.text);
       }},
      {LanguageSpec("constant", "The text itself."),
       [](const Phrase& phrase) { return Constant(Object::String(phrase.text)); }},
      {LanguageSpec("header", "The header of that name, or null."), &CompileLookup<&Exchange::headers>},
      {LanguageSpec("exchangeProperty", "The property of that name, or null."), &CompileLookup<&Exchange::properties>},
      {LanguageSpec("property", "An older name of `exchangeProperty`."), &CompileLookup<&Exchange::properties>},
      {LanguageSpec("variable", "The variable of that name, or null."), &CompileLookup<&Exchange::variables>},
      {LanguageSpec("jsonpath", "A [JSONPath](json.md) over JSON, a map or a list.",
                    WithSource({{"suppressExceptions", kBoolean},
                                {"writeAsString", kBoolean},
                                {"unpackArray", kBoolean},
                                {"allowSimple", kBoolean, "", "true"},
                                {"allowEasyPredicate", kBoolean, "", "true"}})),
       &CompileJsonPath},
      {LanguageSpec("xpath",
                    "XPath 1.0. It gives a list of nodes unless it computes a value or `resultType` asks for one.",
                    WithSource({{"namespace", kAny}})),
       &CompileXPath},
      {LanguageSpec("jq", "A jq 1.6 program, with `header(n)`, `property(n)`, `variable(n)`, `constant(v)` and `body`.",
                    WithSource({})),
       [](const Phrase& phrase) { return Jq(phrase.text, phrase.input); }},
      {LanguageSpec("tokenize", "The parts between separators, between two tokens, or the XML elements of a name.",
                    WithSource({{"token", kText, "the separator", "", true},
                                {"endToken", kText},
                                {"includeTokens", kBoolean},
                                {"regex", kBoolean},
                                {"xml", kBoolean},
                                {"group", kText},
                                {"groupDelimiter", kText},
                                {"skipFirst", kBoolean}}),
                    "token"),
       &CompileTokenize},
  };
  return languages;
}

bool IsLanguage(std::string_view name) {
  return std::ranges::find(kRefused, name) != std::end(kRefused) ||
         std::ranges::any_of(Languages(), [&](const Language& language) { return language.spec.name == name; });
}

Formula CompileExpression(const ConfigNode& holder, Problems& problems, Use use) {
  if (holder.text == "true" || holder.text == "false") return Constant(Object::String(holder.text));
  const ConfigNode* found = nullptr;
  for (const ConfigNode& entry : holder.children) {
    if (entry.key != "expression" && !IsLanguage(entry.key)) continue;
    if (found != nullptr) problems.Add(entry.key_place, "this is a second expression", "keep one of them");
    found = &entry;
  }
  if (found == nullptr) {
    problems.Add(holder.key_place.file ? holder.key_place : holder.place, "an expression is missing here",
                 "add one under the name of its language, such as simple or constant");
    return nullptr;
  }
  if (found->key == "expression") return CompileExpression(*found, problems, use);
  for (const Language& language : Languages()) {
    if (language.spec.name == found->key) return Compile(language, *found, use, problems);
  }
  problems.Add(found->key_place, fmt::format("the language {} needs a JVM", found->key),
               "use simple, jsonpath, xpath or jq");
  return nullptr;
}

Predicate CompilePredicate(const ConfigNode& holder, Problems& problems) {
  return [formula = CompileExpression(holder, problems, Use::kPredicate)](const Exchange& exchange) {
    return formula(exchange).IsTrue();
  };
}

ConfigNode WithoutExpression(ConfigNode holder) {
  std::erase_if(holder.children, [](const auto& entry) { return entry.key == "expression" || IsLanguage(entry.key); });
  return holder;
}

Formula SourceNamed(std::string_view source) {
  const size_t colon = source.find(':');
  if (colon == std::string_view::npos) return nullptr;
  const std::string_view kind = source.substr(0, colon);
  const std::string_view name = source.substr(colon + 1);
  if (kind == "header") return Lookup(&Exchange::headers, name);
  if (kind == "property" || kind == "exchangeProperty") return Lookup(&Exchange::properties, name);
  return kind == "variable" ? Lookup(&Exchange::variables, name) : nullptr;
}

Formula TheBody() {
  return [](const Exchange& exchange) { return exchange.body; };
}

std::string WithEscapes(std::string_view text) {
  return ReplaceAll(ReplaceAll(ReplaceAll(text, "\\n", "\n"), "\\r", "\r"), "\\t", "\t");
}

}  // namespace millrace::camel
