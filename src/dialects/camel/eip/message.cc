// The steps that change a message, or only look at it.

#include <fmt/core.h>
#include <unicode/unistr.h>

#include "base/error.h"
#include "base/log.h"
#include "config/report.h"
#include "dialects/camel/eip/compiler.h"
#include "dialects/camel/format/data_format.h"
#include "dialects/camel/message/exception.h"
#include "expr/java_regex.h"
#include "format/charset.h"

namespace millrace::camel {
namespace {

using enum OptionType;
using Type = Object::Type;

const Option kName{"name", kText, "which one", "", true};
const Option kType{"type", kText, "such as java.io.InputStream", "", true};

Action SetBody(const Clause& clause) {
  return [value = clause.Value()](Exchange& exchange) { exchange.body = value(exchange); };
}

template <Bag Exchange::* kBag>
Action Set(const Clause& clause) {
  return [name = clause.Simple("name"), value = clause.Value()](Exchange& exchange) {
    (exchange.*kBag).Set(name(exchange).ToText(), value(exchange));
  };
}

template <Bag Exchange::* kBag>
Action SetEach(const Clause& clause) {
  static const Eip one{{"an item", "", {kName}}, true};
  std::vector<Action> actions;
  for (const ConfigNode& item : clause.settings.Node(kBag == &Exchange::headers ? "headers" : "variables").children) {
    actions.push_back(Set<kBag>(clause.compiler.Read(one, item)));
  }
  return [actions](Exchange& exchange) {
    for (const Action& action : actions) action(exchange);
  };
}

template <Bag Exchange::* kBag>
Action Remove(const Clause& clause) {
  return [name = clause.settings.Text("name")](Exchange& exchange) { (exchange.*kBag).Remove(name); };
}

// A name, a prefix and a star, or a regular expression. As in Camel, one that does not compile is just a name.
std::function<bool(std::string_view)> NameTest(const std::string& pattern) {
  std::optional<Regex> regex;
  Catching([&] { regex = JavaRegex("(?i)" + pattern); });
  return [regex, lower = AsciiLower(pattern)](std::string_view name) {
    const bool has_prefix = lower.ends_with('*') && AsciiLower(name).starts_with(lower.substr(0, lower.size() - 1));
    return has_prefix || EqualsIgnoringCase(name, lower) || (regex && regex->Matches(name));
  };
}

template <Bag Exchange::* kBag>
Action RemoveMatching(const Clause& clause) {
  const Settings& settings = clause.settings;
  return [goes = NameTest(settings.Text("pattern")),
          stays = NameTest(settings.Text("excludePattern"))](Exchange& exchange) {
    std::erase_if((exchange.*kBag).entries,
                  [&](const Bag::Entry& entry) { return goes(entry.name) && !stays(entry.name); });
  };
}

// Text that is to be bytes gets the charset, and bytes that are to be anything else are read in it.
Object Recoded(const Object& value, bool to_binary, const std::string& charset) {
  if (charset.empty() || value.is_null() || value.is_binary() == to_binary) return value;
  std::string text = value.ToBytes();
  if (!to_binary) {
    const icu::UnicodeString wide(text.data(), static_cast<int32_t>(text.size()), charset.c_str());
    text.clear();
    return Object::String(wide.toUTF8String(text));
  }
  const icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
  text.resize(wide.extract(0, wide.length(), nullptr, 0, charset.c_str()));
  wide.extract(0, wide.length(), text.data(), text.size(), charset.c_str());
  return {Type::kBytes, std::move(text)};
}

std::function<Object(const Object&)> Converter(const Settings& settings) {
  std::optional<JavaClass> type;
  Reporting(settings.Node("type").place, settings.problems(), [&] {
    if (settings.Has("type")) type.emplace(settings.Text("type"));
  });
  const std::string charset = settings.Text("charset");
  if (settings.Has("charset") && !IsKnownCharset(charset)) {
    settings.Refuse("charset", "unknown charset " + Quoted(charset));
  }
  return [type, charset](const Object& value) {
    return type->Convert(Recoded(value, type->type() == Type::kBytes || type->type() == Type::kStream, charset));
  };
}

Action ConvertBody(const Clause& clause) {
  return [convert = Converter(clause.settings)](Exchange& exchange) { exchange.body = convert(exchange.body); };
}

Action ConvertHeader(const Clause& clause) {
  return [name = clause.settings.Text("name"), convert = Converter(clause.settings)](Exchange& exchange) {
    exchange.headers.Set(name, convert(exchange.headers.Get(name)));
  };
}

template <Action Conversions::* kWay>
Action Convert(const Clause& clause) {
  Problems& problems = clause.settings.problems();
  const ConfigNode given = clause.settings.Node("format");
  if (given.children.size() != 1) {
    problems.Add(clause.node.key_place, clause.node.key + " takes one data format", "such as json: {}");
    return nullptr;
  }
  const ConfigNode& entry = given.children[0];
  std::vector<std::string_view> names;
  for (const DataFormat& format : DataFormats()) {
    names.push_back(format.spec.name);
    if (format.spec.name != entry.key) continue;
    const Eip part{format.spec};
    return [convert = format.compile(clause.compiler.Read(part, entry).settings).*kWay](Exchange& exchange) {
      if (!exchange.body.is_null()) convert(exchange);
    };
  }
  problems.Add(entry.key_place, fmt::format("the data format {} is not supported", Quoted(entry.key)),
               SuggestName(entry.key, names));
  return nullptr;
}

Action LogMessage(const Clause& clause) {
  const std::string name = clause.settings.Text("loggingLevel");
  if (name == "OFF") return [](Exchange& /*exchange*/) {};
  const LogLevel level = name == "ERROR"  ? LogLevel::kError
                         : name == "WARN" ? LogLevel::kWarning
                         : name == "INFO" ? LogLevel::kInfo
                                          : LogLevel::kDebug;
  return [level, message = clause.Simple("message"), log = clause.settings.Text("logName")](Exchange& exchange) {
    Log(level, fmt::format("{}: {}", log.empty() ? exchange.trip->program.id : log, message(exchange).ToText()));
  };
}

}  // namespace

std::vector<Eip> MessageEips() {
  const std::vector<Option> patterns{{"pattern", kText, "a name, a prefix and *, or a regex", "", true},
                                     {"excludePattern", kText}};
  const Option level{.name = "loggingLevel",
                     .type = kChoice,
                     .fallback = "INFO",
                     .choices = {"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF"}};
  return {
      {{"setBody", "Replaces the body."}, true, SetBody},
      {{"transform", "The same."}, true, SetBody},
      {{"setHeader", "Keeps the type of the value.", {kName}}, true, Set<&Exchange::headers>},
      {{"setProperty", "Likewise.", {kName}}, true, Set<&Exchange::properties>},
      {{"setVariable", "Likewise.", {kName}}, true, Set<&Exchange::variables>},
      {{"setHeaders", "Sets several, in order.", {{"headers", kList}}, "headers"}, false, SetEach<&Exchange::headers>},
      {{"setVariables", "Likewise.", {{"variables", kList}}, "variables"}, false, SetEach<&Exchange::variables>},
      {{"removeHeader", "An attribute that came with the FlowFile stays.", {kName}, "name"},
       false,
       Remove<&Exchange::headers>},
      {{"removeProperty", "Removes one.", {kName}, "name"}, false, Remove<&Exchange::properties>},
      {{"removeVariable", "Likewise.", {kName}, "name"}, false, Remove<&Exchange::variables>},
      {{"removeHeaders", "By name, `prefix*` or regular expression.", patterns, "pattern"},
       false,
       RemoveMatching<&Exchange::headers>},
      {{"removeProperties", "Likewise.", patterns, "pattern"}, false, RemoveMatching<&Exchange::properties>},
      {{"convertBodyTo", "To a stream, bytes, text, a number or a boolean.", {kType, {"charset", kText}}, "type"},
       false,
       ConvertBody},
      {{"convertHeaderTo", "Likewise.", {kName, kType, {"charset", kText}}}, false, ConvertHeader},
      {{"marshal", "Writes the body as bytes in a data format.", {{"format", kMap}}, "format"},
       false,
       Convert<&Conversions::marshal>},
      {{"unmarshal", "Reads it.", {{"format", kMap}}, "format"}, false, Convert<&Conversions::unmarshal>},
      {{"log",
        "Logs a Simple text.",
        {{"message", kText, "what to log", "", true}, level, {"logName", kText}},
        "message"},
       false,
       LogMessage},
  };
}

}  // namespace millrace::camel
