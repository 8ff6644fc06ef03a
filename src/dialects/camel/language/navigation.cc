#include "dialects/camel/language/navigation.h"

#include <fmt/core.h>
#include <unicode/unistr.h>

#include <cctype>
#include <optional>
#include <span>

#include "base/error.h"
#include "config/spec.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/language/tokenize.h"
#include "dialects/camel/message/exception.h"
#include "expr/java_regex.h"
#include "expr/letter_case.h"

namespace millrace::camel {
namespace {

using Type = Object::Type;

struct Call {
  const Object& self;
  std::vector<Object> arguments;

  std::string text() const { return self.ToText(); }
  std::string text(size_t i) const { return arguments[i].ToText(); }
  int64_t integer(size_t i) const {
    return ParseInteger(JavaClass("Integer").Convert(arguments[i]).text()).value_or(0);
  }
  bool is_container() const { return self.is_list() || self.is_map(); }

  // Java counts in UTF-16.
  icu::UnicodeString wide() const { return icu::UnicodeString::fromUTF8(text()); }
  icu::UnicodeString wide(size_t i) const { return icu::UnicodeString::fromUTF8(text(i)); }
};

Object Narrow(const icu::UnicodeString& wide) {
  std::string text;
  return Object::String(wide.toUTF8String(text));
}

Object Size(const Call& call) {
  if (call.is_container()) return Object::Integer(std::ssize(call.self.items()));
  return Object::Integer(call.self.is_binary() ? std::ssize(call.self.text()) : call.wide().length());
}

Object Substring(const Call& call, int64_t begin, std::optional<int64_t> until) {
  const icu::UnicodeString wide = call.wide();
  const int64_t end = until.value_or(wide.length());
  if (begin < 0 || begin > end || end > wide.length()) {
    Raise("StringIndexOutOfBoundsException", fmt::format("begin {}, end {}, length {}", begin, end, wide.length()));
  }
  return Narrow(wide.tempSubStringBetween(static_cast<int32_t>(begin), static_cast<int32_t>(end)));
}

Object Item(const Object& container, const std::string& key, bool is_safe) {
  if (container.is_map()) return container.Get(key);
  const int64_t size = std::ssize(container.items());
  std::optional<int64_t> index = ParseInteger(key);
  if (key.starts_with("last")) {
    const auto back = key == "last" ? 0 : ParseInteger(ReplaceAll(key.substr(4), " ", ""));
    if (back && *back <= 0) index = size - 1 + std::max(*back, -size - 1);
  }
  if (container.is_list() && index && *index >= 0 && *index < size) return container.items()[*index];
  if (!is_safe || !container.is_list()) {
    Raise("IndexOutOfBoundsException", fmt::format("a {} of {} items has no [{}]", container.ClassName(), size, key));
  }
  return {};
}

Object Contains(const Call& call) {
  const std::string wanted = call.text(0);
  if (!call.is_container()) return Object::Boolean(call.text().find(wanted) != std::string::npos);
  return Object::Boolean(
      std::ranges::any_of(call.self.items(), [&](const Object& item) { return item.ToText() == wanted; }));
}

Object Strings(const std::vector<std::string>& texts) {
  std::vector<Object> items;
  items.reserve(texts.size());
  for (const std::string& text : texts) items.push_back(Object::String(text));
  return Object::List(std::move(items));
}

Object SplitText(const Call& call) {
  std::vector<std::string> parts = SplitAtPattern(call.text(), JavaRegex(call.text(0)));
  while (parts.size() > 1 && parts.back().empty()) parts.pop_back();
  return Strings(parts);
}

Object ReplaceMatches(const Call& call) {
  const Regex regex = JavaRegex(call.text(0));
  return Object::String(regex.Replace(call.text(), JavaReplacement(call.text(1), regex.group_count())));
}

Object ClassOf(const Call& call) {
  const std::string_view name = call.self.ClassName();
  return Object::Map({"name", "simpleName"},
                     {Object::String(name), Object::String(name.substr(name.find_last_of(".$") + 1))});
}

struct Method {
  std::string_view name;
  size_t fewest;
  size_t most;
  Object (*call)(const Call&);
  std::optional<Type> of;  // The only type that has it.
};

using C = const Call&;

const Method kMethods[] = {
    {"size", 0, 0, Size},
    {"length", 0, 0, Size},
    {"isEmpty", 0, 0, [](C c) { return Object::Boolean(Size(c).text() == "0"); }},
    {"isBlank", 0, 0, [](C c) { return Object::Boolean(Trim(c.text()).empty()); }},
    {"toString", 0, 0, [](C c) { return Object::String(c.text()); }},
    {"trim", 0, 0, [](C c) { return Object::String(Trim(c.text())); }},
    {"strip", 0, 0, [](C c) { return Narrow(c.wide().trim()); }},
    {"toUpperCase", 0, 0, [](C c) { return Object::String(UpperCase(c.text())); }},
    {"toLowerCase", 0, 0, [](C c) { return Object::String(LowerCase(c.text())); }},
    {"substring", 1, 2,
     [](C c) {
       return Substring(c, c.integer(0), c.arguments.size() > 1 ? std::optional(c.integer(1)) : std::nullopt);
     }},
    {"charAt", 1, 1, [](C c) { return Substring(c, c.integer(0), c.integer(0) + 1); }},
    {"indexOf", 1, 1, [](C c) { return Object::Integer(c.wide().indexOf(c.wide(0))); }},
    {"lastIndexOf", 1, 1, [](C c) { return Object::Integer(c.wide().lastIndexOf(c.wide(0))); }},
    {"concat", 1, 1, [](C c) { return Object::String(c.text() + c.text(0)); }},
    {"replace", 2, 2, [](C c) { return Narrow(c.wide().findAndReplace(c.wide(0), c.wide(1))); }},
    {"replaceAll", 2, 2, ReplaceMatches},
    {"matches", 1, 1, [](C c) { return Object::Boolean(JavaRegex(c.text(0)).Matches(c.text())); }},
    {"split", 1, 1, SplitText},
    {"contains", 1, 1, Contains},
    {"startsWith", 1, 1, [](C c) { return Object::Boolean(c.text().starts_with(c.text(0))); }},
    {"endsWith", 1, 1, [](C c) { return Object::Boolean(c.text().ends_with(c.text(0))); }},
    {"equals", 1, 1, [](C c) { return Object::Boolean(c.text() == c.text(0)); }},
    {"equalsIgnoreCase", 1, 1, [](C c) { return Object::Boolean(FoldedCase(c.text()) == FoldedCase(c.text(0))); }},
    {"get", 1, 1, [](C c) { return Item(c.self, c.text(0), false); }},
    {"containsKey", 1, 1,
     [](C c) { return Object::Boolean(std::ranges::find(c.self.keys(), c.text(0)) != c.self.keys().end()); },
     Type::kMap},
    {"keySet", 0, 0, [](C c) { return Strings(c.self.keys()); }, Type::kMap},
    {"values", 0, 0, [](C c) { return Object::List(c.self.items()); }, Type::kMap},
    {"getKey", 0, 0, [](C c) { return Object::String(c.self.keys()[0]); }, Type::kEntry},
    {"getValue", 0, 0, [](C c) { return c.self.items()[0]; }, Type::kEntry},
    {"getMessage", 0, 0, [](C c) { return Object::String(c.self.text()); }, Type::kException},
    {"getCause", 0, 0, [](C c) { return CauseOf(c.self); }, Type::kException},
    {"getTime", 0, 0, [](C c) { return Object(Type::kLong, c.self.text()); }, Type::kDate},
    {"getClass", 0, 0, ClassOf},
    {"getName", 0, 0, [](C c) { return c.self.Get("name"); }, Type::kMap},
    {"getSimpleName", 0, 0, [](C c) { return c.self.Get("simpleName"); }, Type::kMap},
};

const Method* FindMethod(std::string_view name) {
  const auto* found = std::ranges::find(kMethods, name, &Method::name);
  return found == std::end(kMethods) ? nullptr : found;
}

Object Invoke(const Method* method, std::string_view name, const Call& call) {
  if (method == nullptr || call.arguments.size() < method->fewest || (method->of && method->of != call.self.type())) {
    Raise("MethodNotFoundException", fmt::format("a {} has no {}", call.self.ClassName(), name));
  }
  return method->call(call);
}

// A member of a map, a method without its brackets, or the name in a getter.
Object Property(const Object& self, const std::string& name) {
  if (self.is_map() && std::ranges::find(self.keys(), name) != self.keys().end()) return self.Get(name);
  std::string capital = name;
  capital[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(capital[0])));
  for (const std::string& spelling : {name, "get" + capital, "is" + capital}) {
    const Method* method = FindMethod(spelling);
    if (method != nullptr && (!method->of || method->of == self.type())) return Invoke(method, name, {self});
  }
  return self.is_map() ? Object() : Invoke(nullptr, name, {self});
}

struct Link {
  enum class Kind { kProperty, kIndex, kMethod };

  Kind kind = Kind::kProperty;
  bool is_safe = false;  // It gives null for null.
  std::string text;
  Formula name;
  const Method* method = nullptr;
  std::vector<Formula> arguments;
};

// Takes "(...)" or "[...]" off the path, and returns what is inside.
std::string_view TakeBracketed(std::string_view& path) {
  const size_t end = FindOutside(path, path[0] == '(' ? ")" : "]", 1);
  if (end == std::string_view::npos) throw Error(Fault::kUsage, "a bracket is never closed in " + Quoted(path));
  return std::exchange(path, path.substr(end + 1)).substr(1, end - 1);
}

void ReadCall(std::string_view name, std::string_view arguments, Link& link) {
  link.kind = Link::Kind::kMethod;
  link.method = FindMethod(name);
  if (link.method == nullptr) {
    throw Error(Fault::kUsage, fmt::format("the method {}() needs a JVM", name), SuggestName(name, MethodNames()));
  }
  for (const std::string_view argument : SplitArguments(arguments)) link.arguments.push_back(CompileArgument(argument));
  if (link.arguments.size() < link.method->fewest || link.arguments.size() > link.method->most) {
    throw Error(Fault::kUsage, fmt::format("{}() does not take {} arguments here", name, link.arguments.size()));
  }
}

std::vector<Link> ReadPath(std::string_view path) {
  std::vector<Link> links;
  while (!path.empty()) {
    const std::string_view start = path;
    Link& link = links.emplace_back(Link{.is_safe = path.starts_with('?')});
    path.remove_prefix(link.is_safe ? 1 : 0);
    const bool has_dot = path.starts_with('.') || path.starts_with(':');
    path.remove_prefix(has_dot ? 1 : 0);
    if (path.starts_with('[')) {
      link.kind = Link::Kind::kIndex;
      link.name = CompileSimple(Unquoted(Trim(TakeBracketed(path))));
    } else {
      const std::string_view name = path.substr(0, FindOutside(path, ".[(?"));
      if (!has_dot || name.empty()) {
        throw Error(Fault::kUsage, "expected .name, [key] or .method() at " + Quoted(start));
      }
      path.remove_prefix(name.size());
      link.name = CompileSimple(name);
      if (path.starts_with('(')) ReadCall(name, TakeBracketed(path), link);
    }
    link.text = start.substr(0, start.size() - path.size());
  }
  return links;
}

// As in Camel, a path from null is null, but a null on the way is a fault.
Object Follow(Object value, std::span<const Link> links, const Exchange& exchange) {
  if (value.is_null()) return value;
  for (const Link& link : links) {
    if (value.is_null() && link.is_safe) break;
    if (value.is_null()) Raise("NullPointerException", fmt::format("null has no {}; write ?. to allow it", link.text));
    if (link.kind == Link::Kind::kMethod) {
      Call call{value};
      for (const Formula& argument : link.arguments) call.arguments.push_back(argument(exchange));
      value = Invoke(link.method, link.method->name, call);
    } else {
      const std::string name = link.name(exchange).ToText();
      const bool next_is_safe = &link != &links.back() && (&link + 1)->is_safe;
      value = link.kind == Link::Kind::kIndex ? Item(value, name, link.is_safe || next_is_safe) : Property(value, name);
    }
  }
  return value;
}

}  // namespace

Formula Navigate(Formula start, std::string_view path) {
  if (path.empty()) return start;
  return [start = std::move(start), links = ReadPath(path)](const Exchange& exchange) {
    return Follow(start(exchange), links, exchange);
  };
}

Formula NavigateFrom(Bag Exchange::* bag, std::string_view path) {
  std::vector<Link> links = ReadPath(path);
  if (links.empty() || links[0].kind == Link::Kind::kMethod) throw Error(Fault::kUsage, "a name is missing");
  size_t longest = 1;
  while (longest < links.size() && links[0].kind == Link::Kind::kProperty && links[longest].kind == links[0].kind) {
    ++longest;
  }
  return [bag, links = std::move(links), longest](const Exchange& exchange) {
    for (size_t count = longest; count > 0; --count) {
      std::string name;
      for (size_t i = 0; i < count; ++i) name += (i > 0 ? "." : "") + links[i].name(exchange).ToText();
      if (const Object* found = (exchange.*bag).Find(name)) {
        return Follow(*found, std::span(links).subspan(count), exchange);
      }
    }
    return Object();
  };
}

std::vector<std::string_view> MethodNames() {
  std::vector<std::string_view> names;
  for (const Method& method : kMethods) names.push_back(method.name);
  return names;
}

}  // namespace millrace::camel
