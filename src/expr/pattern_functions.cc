#include <fmt/core.h>

#include "base/text.h"
#include "expr/function.h"
#include "expr/regex.h"

namespace millrace::expr {
namespace {

// A run between two % may as well match as early as it can, so it is atomic, and the pattern never backtracks far.
std::string LikeAsRegex(std::string_view pattern, std::string_view escape) {
  std::vector<std::string> runs(1);
  while (!pattern.empty()) {
    const bool escaped = !escape.empty() && pattern.starts_with(escape);
    if (escaped) pattern.remove_prefix(escape.size());
    if (pattern.empty()) throw Error(Fault::kUsage, "the pattern ends in its escape character");
    const char c = pattern.front();
    pattern.remove_prefix(1);
    if (c == '%' && !escaped) {
      runs.emplace_back();
    } else if (c == '_' && !escaped) {
      runs.back() += '.';
    } else {
      runs.back() += (c & 0x80) == 0 ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
    }
  }
  std::string regex = "(?s)" + runs.front();
  for (size_t i = 1; i + 1 < runs.size(); ++i) regex += fmt::format("(?>.*?{})", runs[i]);
  return runs.size() > 1 ? regex + ".*" + runs.back() : regex;
}

template <bool kAnyCase>
RowFunction BindLike(const Arguments& arguments) {
  const std::string_view escape = arguments.size() > 2 ? arguments.FixedText(2) : "";
  const Regex regex((kAnyCase ? "(?i)" : "") + LikeAsRegex(arguments.FixedText(1), escape));
  return [regex](const Call& call) { return Cell::Boolean(regex.Matches(call.text(0))); };
}

RowFunction BindSearch(const Arguments& arguments) {
  return
      [regex = Regex(arguments.FixedText(1))](const Call& call) { return Cell::Boolean(regex.Search(call.text(0))); };
}

RowFunction BindFullMatch(const Arguments& arguments) {
  return
      [regex = Regex(arguments.FixedText(1))](const Call& call) { return Cell::Boolean(regex.Matches(call.text(0))); };
}

RowFunction BindExtract(const Arguments& arguments) {
  return [regex = Regex(arguments.FixedText(1))](const Call& call) {
    const int64_t group = call.size() > 2 ? call.integer(2) : 0;
    if (static_cast<uint64_t>(group) > regex.group_count()) {
      throw Error(Fault::kBadRecord, fmt::format("{} has no group {}", Quoted(regex.pattern()), group));
    }
    thread_local Regex::Groups groups;
    if (!regex.Search(call.text(0), &groups) || groups[group].data() == nullptr) return Cell::Null();
    return call.Text(groups[group]);
  };
}

RowFunction BindReplace(const Arguments& arguments) {
  const Regex regex(arguments.FixedText(1));
  const std::string_view replacement = arguments.FixedText(2);
  if (Regex(R"(\\[1-9])").Search(replacement)) {
    throw Error(Fault::kUsage, "a backslash does not name a group here", "write $1 for the first group");
  }
  // PCRE2 reads a replacement only after a match, so it is tried on a variant of the pattern that always matches.
  if (!regex.pattern().starts_with("(*")) Regex("|" + regex.pattern()).Replace("", replacement);
  return [regex](const Call& call) { return call.Text(regex.Replace(call.text(0), call.text(2))); };
}

}  // namespace

std::vector<Function> PatternFunctions() {
  using enum Type;
  return {
      Define("like(text, pattern[, escape])", {kText}, kBoolean, BindLike<false>),
      Define("ilike(text, pattern[, escape])", {kText}, kBoolean, BindLike<true>),
      Define("regexp_matches(text, pattern)", {kText}, kBoolean, BindSearch),
      Define("regexp_full_match(text, pattern)", {kText}, kBoolean, BindFullMatch),
      Define("regexp_extract(text, pattern[, group])", {kText, kText, kNumber}, kText, BindExtract),
      Define("regexp_replace(text, pattern, replacement)", {kText}, kText, BindReplace),
  };
}

}  // namespace millrace::expr
