#include <fmt/core.h>

#include <array>
#include <cstdlib>
#include <random>

#include "base/checksum.h"
#include "base/error.h"
#include "base/java.h"
#include "base/names.h"
#include "base/system.h"
#include "config/spec.h"
#include "dialects/camel/language/dates.h"
#include "dialects/camel/language/language.h"
#include "dialects/camel/language/navigation.h"
#include "dialects/camel/language/queries.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/language/tokenize.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"
#include "expr/letter_case.h"
#include "format/repair.h"

namespace millrace::camel {
namespace {

using Rest = std::string_view;
using Type = Object::Type;

// What is in the brackets after a function's name, and the path after them.
struct Bracketed {
  Bracketed(Rest rest, size_t fewest, size_t most) {
    const size_t end = rest.starts_with('(') ? std::min(FindOutside(rest, ")", 1), rest.rfind(')')) : rest.npos;
    if (end != rest.npos) {
      inside = rest.substr(1, end - 1);
      arguments = SplitArguments(inside);
    }
    path = rest.substr(end + 1);
    if (arguments.size() < fewest || arguments.size() > most) {
      throw Error(Fault::kUsage, fmt::format("it does not take {} arguments", arguments.size()));
    }
  }

  std::string_view Word(size_t i, std::string_view fallback = {}) const {
    return i < arguments.size() ? Unquoted(arguments[i]) : fallback;
  }

  Formula At(size_t i, std::string_view fallback = "${body}") const { return CompileSimple(Word(i, fallback)); }

  std::string_view inside;
  std::vector<std::string_view> arguments;
  std::string_view path;
};

int64_t IntegerOf(const Object& value) { return ParseInteger(JavaClass("Long").Convert(value).text()).value_or(0); }

// A function with no arguments.
template <Object (*kRead)(const Exchange&)>
Formula Reading(Rest rest) {
  return Navigate(kRead, rest.substr(rest.starts_with("()") ? 2 : 0));
}

template <Bag Exchange::* kBag>
Formula Named(Rest rest) {
  return NavigateFrom(kBag, rest);
}

template <Bag Exchange::* kBag>
Object Sorted(const Exchange& exchange) {
  std::vector<Bag::Entry> entries = (exchange.*kBag).entries;
  std::ranges::sort(entries, {}, [](const Bag::Entry& entry) { return AsciiLower(entry.name); });
  std::vector<std::string> keys;
  std::vector<Object> items;
  for (Bag::Entry& entry : entries) {
    keys.push_back(std::move(entry.name));
    items.push_back(std::move(entry.value));
  }
  return Object::Map(std::move(keys), std::move(items));
}

template <Bag Exchange::* kBag>
Formula NamedOrAll(Rest rest) {
  const bool is_all = rest.empty() || rest == ".size" || rest == ".size()" || rest == ".keySet()";
  return is_all ? Navigate(Sorted<kBag>, rest) : NavigateFrom(kBag, rest);
}

template <Bag Exchange::* kBag>
Formula NamedAs(Rest rest) {
  const Bracketed call(rest, 2, 2);
  return Navigate([name = call.At(0), type = JavaClass(call.Word(1))](
                      const Exchange& exchange) { return type.Convert((exchange.*kBag).Get(name(exchange).ToText())); },
                  call.path);
}

template <bool kMandatory>
Formula BodyAs(Rest rest) {
  const Bracketed call(rest, 1, 1);
  const auto convert = [type = JavaClass(call.Word(0))](const Exchange& exchange) {
    if (kMandatory && exchange.body.is_null()) Raise("InvalidPayloadException", "No body available");
    return type.Convert(exchange.body);
  };
  return Navigate(convert, call.path);
}

Object ExceptionOf(const Exchange& exchange) {
  return exchange.exception.is_null() ? exchange.properties.Get(kCaughtProperty) : exchange.exception;
}

Formula ExceptionPart(Rest rest) {
  if (rest != ".stacktrace") return Navigate(ExceptionOf, rest);
  return [](const Exchange& exchange) {
    const Object exception = ExceptionOf(exchange);
    return exception.type() == Type::kException ? Object::String(StackTrace(exception)) : Object();
  };
}

Object BodyOneLine(const Exchange& exchange) {
  return Object::String(ReplaceAll(ReplaceAll(exchange.body.ToText(), "\r", ""), "\n", ""));
}

Formula Pretty(Rest rest) {
  return [value = Bracketed(rest, 0, 1).At(0)](const Exchange& exchange) {
    const std::string text = value(exchange).ToText();
    const std::string_view trimmed = Trim(text);
    if (trimmed.starts_with('<')) return Object::String(IndentedXml(trimmed).value_or(text));
    Object pretty = Object::String(text);
    Catching([&] {  // What is not JSON stays as it is.
      Arena arena;
      const Cell json = AsJson(pretty, arena);
      if (json.kind == Kind::kJson) {
        pretty = Object::String(Object::FromJson(json, arena).ToJson(Object::Layout::kIndented));
      }
    });
    return pretty;
  };
}

template <Formula (*kCompile)(std::string_view, Formula)>
Formula Query(Rest rest) {
  if (!rest.starts_with('(') || !rest.ends_with(')')) throw Error(Fault::kUsage, "its query goes in brackets");
  std::string_view query = rest.substr(1, rest.size() - 2);
  const size_t comma = query.find(',');
  const Formula source = comma == query.npos ? nullptr : SourceNamed(Trim(query.substr(0, comma)));
  if (source) query.remove_prefix(comma + 1);
  return kCompile(ReplaceAll(Trim(query), "\\}", "}"), source ? source : TheBody());
}

Formula Replace(Rest rest) {
  const Bracketed call(rest, 2, 3);
  const auto text = [&](size_t i) {
    return CompileSimple(
        ReplaceAll(ReplaceAll(ReplaceAll(call.Word(i), "&quot;", "\""), "&apos;", "'"), "&empty;", ""));
  };
  const auto replace = [from = text(0), to = text(1), value = call.At(2)](const Exchange& exchange) {
    Object subject = value(exchange);
    const std::string old = from(exchange).ToText();
    if (subject.is_null() || old.empty()) return subject;
    return Object::String(ReplaceAll(subject.ToText(), old, to(exchange).ToText()));
  };
  return Navigate(replace, call.path);
}

Formula Random(Rest rest) {
  const Bracketed call(rest, 1, 2);
  const size_t last = call.arguments.size() - 1;
  return [least = call.At(last == 0 ? 1 : 0, "0"), bound = call.At(last)](const Exchange& exchange) {
    const int64_t low = IntegerOf(least(exchange));
    const int64_t high = IntegerOf(bound(exchange));
    if (low >= high) Raise("IllegalArgumentException", "bound must be greater than origin");
    thread_local std::mt19937_64 generator(std::random_device{}());
    return Object::Integer(std::uniform_int_distribution(low, high - 1)(generator));
  };
}

Formula Uuid(Rest rest) {
  const std::string_view style = Bracketed(rest, 0, 1).Word(0);
  return [is_short = style == "short", is_random = style == "random"](const Exchange& /*exchange*/) {
    return Object::String(is_random ? RandomUuid() : is_short ? RandomToken() : NewExchangeId());
  };
}

Formula Environment(Rest rest) {
  if (rest.size() < 2) throw Error(Fault::kUsage, "a name is missing");
  const std::string name(rest.substr(1, rest.size() - (rest.starts_with('[') ? 2 : 1)));
  const std::string shouted = UpperCase(ReplaceAll(ReplaceAll(name, "-", "_"), ".", "_"));
  const char* value = std::getenv(std::getenv(name.c_str()) != nullptr ? name.c_str() : shouted.c_str());
  return Constant(value == nullptr ? Object() : Object::String(RepairUtf8(value)));
}

Formula SystemProperty(Rest rest) {
  return Constant(rest == ".line.separator"   ? Object::String("\n")
                  : rest == ".file.separator" ? Object::String("/")
                                              : Object());
}

Formula PropertyDefault(Rest rest) {
  const size_t colon = rest.find(':', 1);
  if (colon == rest.npos) throw Error(Fault::kUsage, "there is no file of properties, so it needs a default");
  return CompileSimple(rest.substr(colon + 1));
}

Formula JoinItems(Rest rest) {
  const Bracketed call(rest, 0, 3);
  return [separator = call.At(0, ","), prefix = call.At(1, ""), value = call.At(2)](const Exchange& exchange) {
    std::string text;
    const std::vector<Object> parts = PartsOf(value(exchange), ",");
    for (const Object& part : parts) {
      text += (&part == parts.data() ? "" : separator(exchange).ToText()) + prefix(exchange).ToText() + part.ToText();
    }
    return Object::String(text);
  };
}

Formula Collate(Rest rest) {
  return [size = Bracketed(rest, 1, 1).At(0)](const Exchange& exchange) {
    const int64_t count = IntegerOf(size(exchange));
    if (count < 1) Raise("IllegalArgumentException", "a group has at least one item");
    const std::vector<Object> parts = PartsOf(exchange.body, ",");
    std::vector<Object> groups;
    for (auto next = parts.begin(); next != parts.end(); next += std::ssize(groups.back().items())) {
      groups.push_back(Object::List({next, next + std::min(count, parts.end() - next)}));
    }
    return Object::List(std::move(groups));
  };
}

Formula Skip(Rest rest) {
  return [count = Bracketed(rest, 1, 1).At(0)](const Exchange& exchange) {
    const std::vector<Object> parts = PartsOf(exchange.body, ",");
    return Object::List(
        {parts.begin() + std::clamp<int64_t>(IntegerOf(count(exchange)), 0, std::ssize(parts)), parts.end()});
  };
}

Formula Hash(Rest rest) {
  const Bracketed call(rest, 0, 2);
  const std::string name(call.Word(1, "SHA-256"));
  if (HexDigest(name.c_str(), "").empty()) {
    throw Error(Fault::kUsage, "there is no algorithm " + Quoted(name), "MD5, SHA-1, SHA-256 or SHA-512");
  }
  const auto hash = [value = call.At(0), name](const Exchange& exchange) {
    const Object subject = value(exchange);
    return subject.is_null() ? Object() : Object::String(HexDigest(name.c_str(), subject.ToBytes()));
  };
  return Navigate(hash, call.path);
}

Formula Empty(Rest rest) {
  const std::string kind = AsciiLower(Bracketed(rest, 1, 1).Word(0));
  if (kind != "string" && kind != "list" && kind != "map") throw Error(Fault::kUsage, "there is no such kind");
  return Constant(Object(kind == "string" ? Type::kString : kind == "list" ? Type::kList : Type::kMap, ""));
}

Object Body(const Exchange& exchange) { return exchange.body; }
Object ExchangeId(const Exchange& exchange) { return Object::String(exchange.trip->id); }
Object RouteId(const Exchange& exchange) { return Object::String(exchange.trip->program.id); }
Object Started(const Exchange& exchange) { return {Type::kLong, std::to_string(EpochMillis(exchange.trip->started))}; }
Object Host(const Exchange& /*exchange*/) { return Object::String(HostName()); }
Object OwnName(const Exchange& /*exchange*/) { return Object::String("millrace"); }
Object Null(const Exchange& /*exchange*/) { return {}; }

constexpr SimpleFunction kFunctions[] = {
    {"body", "body", "The body.", Reading<Body>},
    {"bodyAs", "bodyAs(Type)", "The body, converted.", BodyAs<false>},
    {"mandatoryBodyAs", "mandatoryBodyAs(Type)", "The same, but null is a fault.", BodyAs<true>},
    {"bodyOneLine", "bodyOneLine", "The body without its line ends.", Reading<BodyOneLine>},
    {"pretty prettyBody", "pretty(e)", "JSON or XML, indented. By default the body.", Pretty},
    {"header", "header.n", "A header.", Named<&Exchange::headers>},
    {"headers", "headers[.n]", "A header, or a map of them all.", NamedOrAll<&Exchange::headers>},
    {"exchangeProperty", "exchangeProperty.n", "A property.", Named<&Exchange::properties>},
    {"variable variables", "variable[.n]", "A variable, or a map of them all.", NamedOrAll<&Exchange::variables>},
    {"headerAs", "headerAs(n,Type)", "A header, converted.", NamedAs<&Exchange::headers>},
    {"exchangePropertyAs", "exchangePropertyAs(n,Type)", "A property, converted.", NamedAs<&Exchange::properties>},
    {"variableAs", "variableAs(n,Type)", "A variable, converted.", NamedAs<&Exchange::variables>},
    {"exception", "exception[.message]", "The exception, raised or caught. Also `.stacktrace`.", ExceptionPart},
    {"date", "date:now-24h:PATTERN", "Now, or `header.n` and the like, in local time.", CompileDate},
    {"date-with-timezone", "date-with-timezone:now:ZONE:PATTERN", "The same in a zone.", CompileDateInZone},
    {"jsonpath", "jsonpath([header:n,]p)", "A query of the body, or of a header, property or variable.",
     Query<JsonPathOf>},
    {"jq", "jq([header:n,]p)", "Likewise.", Query<Jq>},
    {"xpath", "xpath([header:n,]p)", "Likewise, as text.", Query<XPathText>},
    {"replace", "replace(from,to[,e])", "`&quot;`, `&apos;` and `&empty;` stand for those texts.", Replace},
    {"join", "join([separator[,prefix[,e]]])", "The items of a list as one text.", JoinItems},
    {"collate", "collate(n)", "The items of the body in lists of n.", Collate},
    {"skip", "skip(n)", "The items of the body after the first n.", Skip},
    {"hash", "hash(e[,algorithm])", "In hexadecimal. SHA-256 by default.", Hash},
    {"empty", "empty(kind)", "An empty `string`, `list` or `map`.", Empty},
    {"random", "random([min,]max)", "An integer below max.", Random},
    {"uuid", "uuid[(style)]", "A new id. The style `random` is a standard UUID.", Uuid},
    {"exchangeId id", "exchangeId", "The id of the message.", Reading<ExchangeId>},
    {"routeId", "routeId", "The id of the route.", Reading<RouteId>},
    {"messageTimestamp", "messageTimestamp", "When it came, in milliseconds.", Reading<Started>},
    {"env sysenv", "env.NAME", "An environment variable.", Environment},
    {"sys", "sys.n", "Null, but for `line.separator` and `file.separator`.", SystemProperty},
    {"properties", "properties:key:default", "The default.", PropertyDefault},
    {"hostname", "hostname", "This machine's name.", Reading<Host>},
    {"camelId threadName", "camelId", "`millrace`.", Reading<OwnName>},
    {"null", "null", "Null.", Reading<Null>},
};

}  // namespace

std::span<const SimpleFunction> SimpleFunctions() { return kFunctions; }

Formula CompileFunction(std::string_view text) {
  const std::string_view call = text.substr(text.starts_with("in.") ? 3 : 0);
  const std::string_view name = call.substr(0, call.find_first_of(".[(:? "));
  std::vector<std::string_view> known;
  for (const SimpleFunction& function : kFunctions) {
    for (const std::string_view alias : Split(function.names, ' ')) {
      try {
        if (alias == name) return function.compile(call.substr(name.size()));
      } catch (const Error& error) {
        throw Error(Fault::kUsage, fmt::format("in ${{{}}}: {}", Printable(text), error.what()),
                    error.hint().empty() ? fmt::format("${{{}}}", function.usage) : error.hint());
      }
      known.push_back(alias);
    }
  }
  if (IsOneOf(name, {"bean", "ref", "type", "camelContext", "exchange"})) {
    throw Error(Fault::kUsage, fmt::format("the function {} needs a JVM", name));
  }
  throw Error(Fault::kUsage, "Simple has no function " + Quoted(name), SuggestName(name, known));
}

}  // namespace millrace::camel
