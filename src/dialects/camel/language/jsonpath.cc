#include <fmt/core.h>

#include "base/error.h"
#include "data/json.h"
#include "data/json_path.h"
#include "dialects/camel/language/queries.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"
#include "expr/java_regex.h"

namespace millrace::camel {
namespace {

struct PathOptions {
  bool allow_simple = true;
  bool suppress_exceptions = false;
  bool write_as_string = false;
  bool unpack_array = false;
};

JsonPath ParsePath(std::string_view text) {
  return JsonPath::Parse(text, [](const std::string& pattern) {
    return [regex = JavaRegex(pattern)](std::string_view subject) { return regex.Matches(subject); };
  });
}

// "order.total > 50" is "$.order[?(@.total > 50)]", and so is "$.order.total > 50".
std::string SpellOutPredicate(std::string_view text) {
  static const Regex easy(
      R"((?s)(\$\S*?\.|[^$@\s]\S*?\.|)([^$@\s.][^\s.]*)\s+((?:[=!]=|=~|[<>]=?|n?in|size|empty)\s.*))");
  Regex::Groups found;
  if (text.find("[?") != text.npos || !easy.Matches(text, &found)) return std::string(text);
  std::string parent(found[1].empty() ? "$.." : found[1].substr(0, found[1].size() - 1));
  if (!parent.starts_with('$')) parent.insert(0, "$.");
  if (found[1].ends_with("..")) parent += '.';
  return fmt::format("{}[?(@.{} {})]", parent, found[2], found[3]);
}

Object Present(Object value, const PathOptions& options) {
  if (options.unpack_array && value.is_list() && value.items().size() == 1) value = Object(value.items()[0]);
  if (!options.write_as_string) return value;
  const auto written = [](const Object& item) {
    return item.is_map() || item.is_list() ? Object::String(item.ToJson()) : item;
  };
  if (!value.is_list()) return written(value);
  std::vector<Object> items = value.items();
  std::ranges::transform(items, items.begin(), written);
  return Object::List(std::move(items));
}

Formula PathFormula(std::string_view text, Formula input, PathOptions options) {
  const Formula spelling = CompileQueryText(options.allow_simple ? text : "");
  const bool varies = options.allow_simple && HasFunction(text);
  return [=, input = std::move(input), fixed = ParsePath(varies ? "$" : text),
          text = std::string(text)](const Exchange& exchange) {
    const JsonPath& path = varies ? ParsePath(spelling(exchange).text()) : fixed;
    Arena arena;
    Cell found = Cell::Absent();
    const Object failure = Catching([&] { found = path.Evaluate(AsJson(input(exchange), arena), arena); });
    if (found.kind != Kind::kAbsent) return Present(Object::FromJson(found, arena), options);
    if (options.suppress_exceptions) return Object();
    throw Raised{failure.is_null() ? NewException("PathNotFoundException", "No results for path: " + text) : failure};
  };
}

}  // namespace

Formula CompileJsonPath(const Phrase& phrase) {
  const Settings& settings = phrase.settings;
  const bool may_be_easy = phrase.use == Use::kPredicate && settings.Boolean("allowEasyPredicate");
  return PathFormula(may_be_easy ? SpellOutPredicate(phrase.text) : std::string(phrase.text), phrase.input,
                     {settings.Boolean("allowSimple"), settings.Boolean("suppressExceptions"),
                      settings.Boolean("writeAsString"), settings.Boolean("unpackArray")});
}

Formula JsonPathOf(std::string_view path, Formula input) { return PathFormula(path, std::move(input), {}); }

}  // namespace millrace::camel
