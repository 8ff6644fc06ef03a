#include "dialects/gingester/arguments.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "base/utf8.h"
#include "dialects/gingester/key.h"
#include "dialects/gingester/lenient_json.h"
#include "dialects/gingester/template/template.h"
#include "engine/circuit/streams.h"
#include "format/charset.h"
#include "storage/local.h"

namespace millrace::gingester {
namespace {

constexpr std::string_view kSpaces = " \t\n\r\f\v";
constexpr size_t kNowhere = std::string_view::npos;

bool IsSpace(char byte) { return kSpaces.find(byte) != kNowhere; }

// Each run of spaces, and each run of anything else.
Arguments Words(std::string_view text) {
  Arguments words;
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    size = std::min(IsSpace(text[0]) ? text.find_first_not_of(kSpaces) : text.find_first_of(kSpaces), text.size());
    words.emplace_back(text.substr(0, size));
  }
  return words;
}

std::string TakeHeredoc(std::string_view& text) {
  const size_t tag_start = text.starts_with("<<") ? text.find_first_not_of(kSpaces, 2) : kNowhere;
  const size_t tag_end = text.find_first_of(kSpaces, tag_start);
  if (tag_end == kNowhere) Refuse(Quoted(text) + " starts with <, but is no heredoc", "put it in quotes");
  const std::string_view tag = text.substr(tag_start, tag_end - tag_start);
  const size_t end = text.find(tag, tag_end);
  if (end == kNowhere) Refuse(fmt::format("the heredoc {} is never closed", Quoted(tag)));
  std::string body(text.substr(tag_end + 1, std::max<size_t>(end - tag_end, 2) - 2));
  text.remove_prefix(end + tag.size());
  return body;
}

std::string TakeArgument(std::string_view& text) {
  const std::string_view whole = text;
  const char quote = text[0] == '"' || text[0] == '\'' ? text[0] : '\0';
  std::string argument;
  size_t at = quote != '\0' ? 1 : 0;
  for (; at < whole.size() && (quote != '\0' ? whole[at] != quote : !IsSpace(whole[at])); ++at) {
    if (whole[at] == '\\') ++at;
    argument += whole.substr(at, 1);
  }
  if (quote != '\0' && at >= whole.size()) Refuse(fmt::format("the quote at {} is never closed", Quoted(whole)));
  text.remove_prefix(std::min(at + 1, whole.size()));
  return argument;
}

std::string ReadFile(const std::string& path) {
  const std::shared_ptr<InputStream> file = MakeLocalStorage()->OpenRead(path, 0);
  const Item bytes = circuit::InputOf([file](std::span<char> into) { return file->Read(into); });
  const std::string charset = CharsetOfFile(bytes.input().Peek(4), "");
  return std::string(WithoutByteOrderMark(circuit::Input(circuit::Decoded(bytes, charset)).ReadAll()));
}

std::string ReadResource(const std::string& name) {
  const char* class_path = std::getenv("CLASSPATH");
  for (const char* prefix : {"", "gingester/"}) {
    for (const char* suffix : {"", ".gcli", ".cli"}) {
      for (const std::string_view folder : Split(class_path != nullptr ? class_path : "", ':')) {
        const std::string path = fmt::format("{}/{}{}{}", folder.empty() ? "." : folder, prefix, name, suffix);
        if (folder.ends_with(".jar")) continue;
        if (const auto found = MakeLocalStorage()->Stat(path); found && !found->is_folder) return ReadFile(path);
      }
    }
  }
  throw Error(Fault::kNotFound, "there is no resource " + Quoted(name), "add its folder to CLASSPATH");
}

}  // namespace

Arguments WithoutComments(Arguments arguments) {
  for (;;) {
    const auto marker_size = [](const std::string& word) {
      return word.find_first_not_of('+') == kNowhere ? word.size() : 0;
    };
    const auto open = std::ranges::max_element(arguments, {}, marker_size);
    if (open == arguments.end() || marker_size(*open) < 2) return arguments;
    const auto close = std::find(open + 1, arguments.end(), *open);
    arguments.erase(open, close == arguments.end() ? close : close + 1);
  }
}

Arguments SplitArguments(std::string_view text) {
  Arguments arguments;
  while (!text.empty()) {
    if (IsSpace(text[0]) || (text[0] == '\\' && (text.size() == 1 || IsSpace(text[1])))) {
      text.remove_prefix(1);
    } else {
      arguments.push_back(text[0] == '<' ? TakeHeredoc(text) : TakeArgument(text));
    }
  }
  return arguments;
}

Arguments ArgumentsOfFile(std::string text, const JsonTree* variables, const Context& context) {
  const Arguments words = WithoutComments(Words(text));
  text = Join({words.begin(), words.end()}, "");
  return SplitArguments(Template(text, Template::Syntax::kSquare).Render(context, {}, variables));
}

Json ParameterValue(std::string_view argument) {
  try {
    return Leniency::OfParameters().Parse(std::string(argument));
  } catch (const Error&) {
    return JsonText(std::string(argument));
  }
}

std::string ReadSource(std::string_view is, const std::string& name, const Context& context) {
  if (is == "FILE" || is == "HOT_FILE") return ReadFile(name);
  if (is == "RESOURCE") return ReadResource(name);
  if (is != "STASH") return name;
  const Item stashed = Key(name).Fetch(context);
  return stashed.type() == kJson && stashed.tree().is_text() ? stashed.tree().text() : Display(stashed);
}

}  // namespace millrace::gingester
