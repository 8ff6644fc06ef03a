#include "expr/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <fmt/core.h>
#include <pcre2.h>

#include <array>

#include "base/error.h"
#include "base/owned.h"
#include "base/text.h"
#include "base/utf8.h"

namespace millrace {
namespace {

constexpr uint32_t kMatchLimit = 10'000'000;
constexpr size_t kMaxStack = 16 << 20;
constexpr size_t kMaxReplaced = 256 << 20;
constexpr uint32_t kMaxGroups = 999;

// PCRE2 takes a null pointer for a mistake, even with a length of zero.
PCRE2_SPTR Units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

bool IsUtf8Error(int code) { return code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21; }

std::string Explain(int code) {
  std::array<char, 256> text{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

class PatternError : public Error {
 public:
  PatternError(std::string_view pattern, size_t offset, std::string_view cause)
      : Error(Fault::kUsage, fmt::format("{} is not a regular expression: {}", Quoted(pattern), cause),
              "put a backslash before any of ( ) [ ] { } . * + ? that stands for itself"),
        offset_(offset) {}

  size_t offset() const { return offset_; }

 private:
  size_t offset_;
};

Owned<pcre2_code> CompileCode(std::string_view pattern, uint32_t options) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  // \C could end a match inside a character. PCRE2_MATCH_INVALID_UTF is no option: with it, the JIT of 10.42 lets
  // \S, \D and \W match only ASCII.
  options |= PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C;
  Owned<pcre2_code> code(pcre2_compile(Units(pattern), pattern.size(), options, &error, &offset, nullptr),
                         pcre2_code_free);
  if (!code) throw PatternError(pattern, offset, Explain(error));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // Where this fails, PCRE2 interprets.
  return code;
}

// What one thread needs to match any pattern.
struct Matcher {
  static Matcher& OfThisThread() {
    thread_local Matcher matcher;
    return matcher;
  }

  Matcher() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_set_match_limit(context.get(), kMatchLimit);
    pcre2_set_heap_limit(context.get(), kMaxStack / 1024);
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }

  Owned<pcre2_match_data> data{pcre2_match_data_create(kMaxGroups + 1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, kMaxStack, nullptr), pcre2_jit_stack_free};
};

}  // namespace

struct Regex::Impl {
  // The JIT cannot anchor at match time, so the pattern is compiled both ways.
  explicit Impl(std::string_view source)
      : pattern(source),
        anywhere(CompileCode(source, 0)),
        whole(CompileCode(source, PCRE2_ANCHORED | PCRE2_ENDANCHORED)) {
    pcre2_pattern_info(anywhere.get(), PCRE2_INFO_CAPTURECOUNT, &group_count);
    if (group_count > kMaxGroups) throw PatternError(source, 0, fmt::format("it has over {} groups", kMaxGroups));
  }

  bool Match(const pcre2_code* code, std::string_view text, Groups* groups, size_t from = 0) const {
    const Matcher& matcher = Matcher::OfThisThread();
    const uint32_t options = from > 0 ? PCRE2_NO_UTF_CHECK : 0;  // The first match has checked it.
    const int found =
        pcre2_match(code, Units(text), text.size(), from, options, matcher.data.get(), matcher.context.get());
    if (found == PCRE2_ERROR_NOMATCH || IsUtf8Error(found)) return false;
    if (found < 0) Fail(found, text);
    if (groups == nullptr) return true;
    groups->assign(group_count + 1, {});
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(matcher.data.get());
    const auto* start = reinterpret_cast<const char*>(Units(text));
    for (int group = 0; group < found; ++group, bounds += 2) {
      if (bounds[0] != PCRE2_UNSET) (*groups)[group] = {start + bounds[0], start + bounds[1]};
    }
    return true;
  }

  [[noreturn]] void Fail(int code, std::string_view text) const {
    const bool over_limit =
        code == PCRE2_ERROR_MATCHLIMIT || code == PCRE2_ERROR_JIT_STACKLIMIT || code == PCRE2_ERROR_HEAPLIMIT;
    throw Error(Fault::kBadRecord,
                fmt::format("the regular expression {} failed on {}: {}", Quoted(pattern), Quoted(text), Explain(code)),
                over_limit ? "avoid a repeat inside a repeat, as in (a+)+" : "");
  }

  std::string pattern;
  Owned<pcre2_code> anywhere;
  Owned<pcre2_code> whole;
  uint32_t group_count = 0;
};

Regex::Regex() : Regex("") {}

Regex::Regex(std::string_view pattern) : impl_(std::make_shared<const Impl>(pattern)) {}

Regex Regex::Compile(const ConfigNode& pattern, Problems& problems) {
  try {
    return Regex(pattern.text);
  } catch (const PatternError& error) {
    problems.Add(pattern.PlaceOf(error.offset()), error.what(), error.hint());
    return {};
  }
}

const std::string& Regex::pattern() const { return impl_->pattern; }

size_t Regex::group_count() const { return impl_->group_count; }

std::vector<std::pair<std::string, size_t>> Regex::NamedGroups() const {
  uint32_t count = 0;
  uint32_t size = 0;
  PCRE2_SPTR entry = nullptr;
  pcre2_pattern_info(impl_->anywhere.get(), PCRE2_INFO_NAMECOUNT, &count);
  pcre2_pattern_info(impl_->anywhere.get(), PCRE2_INFO_NAMEENTRYSIZE, &size);
  pcre2_pattern_info(impl_->anywhere.get(), PCRE2_INFO_NAMETABLE, static_cast<void*>(&entry));
  std::vector<std::pair<std::string, size_t>> groups;
  for (; groups.size() < count; entry += size) {
    groups.emplace_back(reinterpret_cast<const char*>(entry + 2), entry[0] << 8 | entry[1]);
  }
  return groups;
}

void Regex::ForEachMatch(std::string_view text, const std::function<void(const Groups&)>& take) const {
  Groups groups;
  for (size_t from = 0; from <= text.size() && impl_->Match(impl_->anywhere.get(), text, &groups, from);) {
    take(groups);
    from = text.empty() ? 1 : groups[0].end() - text.data() + (groups[0].empty() ? 1 : 0);
    while (from < text.size() && !StartsCharacter(text[from])) ++from;
  }
}

bool Regex::Matches(std::string_view text, Groups* groups) const {
  return impl_->Match(impl_->whole.get(), text, groups);
}

bool Regex::Search(std::string_view text, Groups* groups) const {
  return impl_->Match(impl_->anywhere.get(), text, groups);
}

std::string Regex::Replace(std::string_view text, std::string_view replacement) const {
  constexpr uint32_t kOptions =
      PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
  const Matcher& matcher = Matcher::OfThisThread();
  std::string result;
  // A call with too little room reports how much it needs.
  for (PCRE2_SIZE size = text.size() + replacement.size() + 1; size <= kMaxReplaced;) {
    result.resize(size);
    const int code = pcre2_substitute(impl_->anywhere.get(), Units(text), text.size(), 0, kOptions, matcher.data.get(),
                                      matcher.context.get(), Units(replacement), replacement.size(),
                                      reinterpret_cast<PCRE2_UCHAR*>(result.data()), &size);
    if (code == PCRE2_ERROR_NOMEMORY) continue;
    if (IsUtf8Error(code)) return std::string(text);
    if (code < 0) impl_->Fail(code, text);
    result.resize(size);
    return result;
  }
  throw Error(Fault::kBadRecord, fmt::format("replacing {} would make over 256 MiB of text", Quoted(pattern())));
}

}  // namespace millrace
