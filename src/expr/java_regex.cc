#include "expr/java_regex.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kDeepestClass = 32;

// The POSIX names are of ASCII only, while PCRE2 has Unicode properties with some of the same names.
constexpr std::string_view kPosixNames =
    "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";

constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kProperties{{{"Letter", "L"},
                                                                                    {"Digit", "Nd"},
                                                                                    {"Punctuation", "P"},
                                                                                    {"Control", "Cc"},
                                                                                    {"javaLetter", "L"},
                                                                                    {"javaDigit", "Nd"},
                                                                                    {"javaLowerCase", "Lowercase"},
                                                                                    {"javaUpperCase", "Uppercase"},
                                                                                    {"javaWhitespace", "Xsp"}}};

// Mistakes are passed on as they are, for PCRE2 to name.
class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  std::string Run() {
    std::string out;
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        out += Escape(/*in_class=*/false);
      } else if (Accept("[")) {
        out += Class(0);
      } else if (Accept("(?")) {
        out += "(?" + Flags();
      } else {
        out += Take(1);
      }
    }
    return std::string(is_unicode_ ? "(*UCP)" : "") + (has_unix_lines_ ? "" : "(*ANYCRLF)") + out;
  }

 private:
  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool Accept(std::string_view text) { return rest_.starts_with(text) && !Take(text.size()).empty(); }

  std::string Flags() {
    const size_t end = rest_.find_first_not_of("idmsuxU-");
    if (end == kNowhere || (rest_[end] != ')' && rest_[end] != ':')) return "";
    std::string flags(Take(end));
    is_unicode_ = is_unicode_ || flags.find('U') < flags.find('-');
    has_unix_lines_ = has_unix_lines_ || flags.find('d') < flags.find('-');
    std::erase_if(flags, [](char flag) { return flag == 'd' || flag == 'u' || flag == 'U'; });
    return flags;
  }

  // The UTF-16 unit of a \uXXXX, if one is next.
  std::optional<unsigned> Unit() {
    unsigned unit = 0;
    const bool fits = rest_.size() >= 6 && rest_.starts_with("\\u") &&
                      std::from_chars(rest_.data() + 2, rest_.data() + 6, unit, 16).ptr == rest_.data() + 6;
    if (fits) Take(6);
    return fits ? std::optional(unit) : std::nullopt;
  }

  std::string Escape(bool in_class) {
    if (std::optional<unsigned> code = Unit()) {
      if (*code >> 10 == 0xD800 >> 10) code = 0x10000 + ((*code & 0x3FF) << 10) + (Unit().value_or(0) & 0x3FF);
      return fmt::format("\\x{{{:X}}}", *code);
    }
    if (rest_.starts_with("\\Q")) return std::string(Take(std::min(rest_.find("\\E"), rest_.size()) + 2));
    const bool is_negated = rest_.starts_with("\\P{");
    if ((!is_negated && !rest_.starts_with("\\p{")) || rest_.find('}') == kNowhere) {
      return std::string(Take(rest_.starts_with("\\c") ? 3 : 2));
    }
    const std::string_view start = Take(3);
    std::string_view name = Take(rest_.find('}'));
    Take(1);
    if (std::ranges::count(Split(kPosixNames, ' '), name) > 0) {
      const std::string posix = fmt::format("[:{}{}:]", is_negated ? "^" : "", AsciiLower(name));
      return in_class ? posix : "[" + posix + "]";
    }
    if (name.starts_with("Is")) name.remove_prefix(2);
    for (const auto& [theirs, ours] : kProperties) name = name == theirs ? ours : name;
    return fmt::format("{}{}}}", start, name);
  }

  // From after its [. PCRE2 has only flat classes, so a union becomes a choice and an intersection a look-ahead.
  std::string Class(size_t depth) {
    const bool is_negated = Accept("^");
    std::string also;     // The operands before the last &&.
    std::string nested;   // Each with a | after it.
    std::string members;  // As in a flat class.
    const auto operand = [&] {
      const std::string choices = std::exchange(nested, "") + (members.empty() ? "(?!)" : "[" + members + "]");
      members.clear();
      return choices;
    };
    for (bool is_first = true; is_first || !Accept("]"); is_first = false) {
      if (rest_.empty()) return "[";
      if (depth > kDeepestClass) throw Error(Fault::kUsage, "the classes of a regular expression nest too deeply");
      if (Accept("[")) {
        nested += Class(depth + 1) + "|";
      } else if (Accept("&&")) {
        also += "(?=" + operand() + ")";
      } else if (rest_[0] == '\\') {
        members += Escape(/*in_class=*/true);
      } else {
        members.append(std::string_view("^:.=").find(rest_[0]) == kNowhere ? "" : "\\").append(Take(1));
      }
    }
    if (also.empty() && nested.empty()) return fmt::format("[{}{}]", is_negated ? "^" : "", members);
    const std::string all = fmt::format("{}(?>{})", also, operand());
    return is_negated ? fmt::format("(?:(?!{})(?s:.))", all) : fmt::format("(?:{})", all);
  }

  std::string_view rest_;
  bool is_unicode_ = false;
  bool has_unix_lines_ = false;
};

}  // namespace

Regex JavaRegex(std::string_view pattern) {
  // A pattern from a template is asked for with every item, and seldom changes.
  thread_local std::optional<std::pair<std::string, Regex>> last;
  if (last && last->first == pattern) return last->second;
  const std::string ours = Translator(pattern).Run();
  try {
    last = {std::string(pattern), Regex(ours)};
  } catch (const Error& error) {
    throw Error(error.fault(), ReplaceAll(error.what(), Quoted(ours), Quoted(pattern)), error.hint());
  }
  return last->second;
}

Regex CompileJavaRegex(const ConfigNode& pattern, Problems& problems) {
  try {
    return JavaRegex(pattern.text);
  } catch (const Error& error) {
    problems.Add(pattern.place, error.what(), error.hint());
    return {};
  }
}

std::string JavaReplacement(std::string_view replacement, size_t group_count) {
  const auto digit_at = [&](size_t at) {
    return at < replacement.size() && replacement[at] >= '0' && replacement[at] <= '9' ? replacement[at] - '0' : -1;
  };
  std::string ours;
  for (size_t at = 0; at < replacement.size(); ++at) {
    if (replacement[at] == '\\' && at + 1 < replacement.size()) {
      ours.append(replacement[at + 1] == '$' ? 2 : 1, replacement[at + 1]);
      ++at;
    } else if (replacement[at] == '$' && digit_at(at + 1) >= 0) {
      // Digits count only as long as they name a group.
      size_t group = digit_at(++at);
      while (digit_at(at + 1) >= 0 && group * 10 + digit_at(at + 1) <= group_count) group = group * 10 + digit_at(++at);
      ours += fmt::format("${{{}}}", group);
    } else {
      ours += replacement[at];
    }
  }
  return ours;
}

}  // namespace millrace
