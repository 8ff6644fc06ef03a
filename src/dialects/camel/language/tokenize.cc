#include "dialects/camel/language/tokenize.h"

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/message/exception.h"
#include "expr/java_regex.h"

namespace millrace::camel {
namespace {

using Texts = std::vector<std::string>;
using Cutter = std::function<Texts(std::string_view text)>;

constexpr size_t kNone = std::string_view::npos;

Texts SplitAtText(std::string_view text, std::string_view separator) {
  const std::vector<std::string_view> parts = SplitAt(text, separator);
  return {parts.begin(), parts.end()};
}

Texts WithoutEmptyLast(Texts parts) {
  if (parts.back().empty()) parts.pop_back();
  return parts;
}

Texts Between(std::string_view text, const std::string& start, const std::string& end, bool with_tokens) {
  Texts parts;
  for (size_t from; (from = text.find(start)) != kNone;) {
    text.remove_prefix(from + start.size());
    const size_t size = text.find(end);
    if (size == kNone) break;
    std::string& part = parts.emplace_back(text.substr(0, size));
    if (with_tokens) part.insert(0, start).append(end);
    text.remove_prefix(size + end.size());
  }
  return parts;
}

// The end of the tag, comment or the like that starts at `at`.
size_t EndOfMarkup(std::string_view xml, size_t at) {
  const auto after = [&](std::string_view closing) {
    const size_t found = xml.find(closing, at + 1);
    if (found == kNone) Raise("SAXParseException", "the XML ends inside a tag");
    return found + closing.size();
  };
  if (xml.substr(at).starts_with("<!--")) return after("-->");
  if (xml.substr(at).starts_with("<![CDATA[")) return after("]]>");
  for (size_t mark; (mark = xml.find_first_of("\"'>", at + 1)) != kNone && xml[mark] != '>';) {
    at = mark;
    at = after(xml.substr(mark, 1)) - 1;
  }
  return after(">");
}

// The outermost elements of that name, with any prefix, each just as it is written.
Texts Elements(std::string_view xml, std::string_view wanted) {
  Texts parts;
  size_t depth = 0;
  size_t start = 0;
  for (size_t at = xml.find('<'), end = 0; at != kNone; at = xml.find('<', end)) {
    end = EndOfMarkup(xml, at);
    const std::string_view tag = xml.substr(at, end - at);
    const bool closes = tag.starts_with("</");
    std::string_view name = tag.substr(closes ? 2 : 1);
    name = name.substr(0, name.find_first_of(" \t\r\n/>"));
    if (name != wanted && name.substr(name.find(':') + 1) != wanted) continue;
    if (closes && depth == 0) Raise("SAXParseException", std::string(tag) + " closes nothing");
    if (!closes && depth++ == 0) start = at;
    if ((closes || tag.ends_with("/>")) && --depth == 0) parts.emplace_back(xml.substr(start, end - start));
  }
  if (depth > 0) Raise("SAXParseException", "the XML ends inside an element");
  return parts;
}

Cutter CutterFor(const Settings& settings, const std::string& token) {
  if (settings.Boolean("xml")) {
    return [name = ReplaceAll(ReplaceAll(token, "<", ""), ">", "")](std::string_view text) {
      return Elements(text, name);
    };
  }
  if (const std::string end = WithEscapes(settings.Text("endToken")); !end.empty()) {
    return [=, with_tokens = settings.Boolean("includeTokens")](std::string_view text) {
      return Between(text, token, end, with_tokens);
    };
  }
  if (!settings.Boolean("regex")) {
    return [token](std::string_view text) { return WithoutEmptyLast(SplitAtText(text, token)); };
  }
  return [pattern = JavaRegex(settings.Text("token"))](std::string_view text) {
    return WithoutEmptyLast(SplitAtPattern(text, pattern));
  };
}

}  // namespace

Formula CompileTokenize(const Phrase& phrase) {
  const Settings& settings = phrase.settings;
  const std::string token = WithEscapes(settings.Text("token"));
  if (token.empty()) throw Error(Fault::kUsage, "the token is empty", "token: \"\\n\"");
  const bool separates = !settings.Boolean("xml") && !settings.Has("endToken");
  const std::string glue = settings.Has("groupDelimiter") ? WithEscapes(settings.Text("groupDelimiter"))
                           : separates                    ? token
                                                          : "";
  return [glue, input = phrase.input, cut = CutterFor(settings, token), first = settings.Boolean("skipFirst") ? 1U : 0U,
          group = CompileSimple(settings.Has("group") ? settings.Text("group") : "1")](const Exchange& exchange) {
    const int64_t size = ParseInteger(group(exchange).ToText()).value_or(0);
    if (size < 1) Raise("IllegalArgumentException", "group must be a positive number");
    const Texts texts = cut(WithoutByteOrderMark(input(exchange).ToText()));
    std::vector<Object> parts;
    for (size_t next = first; next < texts.size();) {
      std::string part = texts[next++];
      for (int64_t taken = 1; taken < size && next < texts.size(); ++taken) part.append(glue).append(texts[next++]);
      parts.emplace_back(Object::Type::kString, std::move(part));
    }
    return Object::List(std::move(parts));
  };
}

std::vector<Object> PartsOf(const Object& value, std::string_view delimiter) {
  if (value.is_list() || value.is_null()) return value.items();
  std::vector<Object> parts;
  if (value.is_map()) {
    for (size_t i = 0; i < value.keys().size(); ++i) {
      parts.emplace_back(Object::Type::kEntry, "", std::vector{value.items()[i]}, std::vector{value.keys()[i]});
    }
  } else if (value.type() == Object::Type::kString && !delimiter.empty()) {
    for (std::string& text : WithoutEmptyLast(SplitAtText(value.text(), delimiter))) {
      parts.emplace_back(Object::Type::kString, std::move(text));
    }
  } else {
    parts.push_back(value);
  }
  return parts;
}

std::vector<std::string> SplitAtPattern(std::string_view text, const Regex& pattern) {
  if (text.empty()) return {""};
  Texts parts;
  const char* start = text.data();
  pattern.ForEachMatch(text, [&](const Regex::Groups& found) {
    const char* end = found[0].data() + found[0].size();
    if (end > text.data()) parts.emplace_back(start, std::max(start, found[0].data()));
    start = end;
  });
  parts.emplace_back(start, text.data() + text.size());
  return parts;
}

}  // namespace millrace::camel
