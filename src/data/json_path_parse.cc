#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "data/json.h"
#include "data/json_path.h"
#include "data/json_path_filter.h"
#include "data/json_scan.h"

namespace millrace {
namespace {

using Segment = JsonPath::Segment;
using Filter = JsonPath::Filter;
using Operator = Filter::Operator;

constexpr size_t kMaxFilterNesting = 64;

// A symbol comes before any that it starts with.
constexpr std::pair<std::string_view, Operator> kOperators[] = {
    {"===", Operator::kIdentical}, {"!==", Operator::kNotIdentical},  {"==", Operator::kEqual},
    {"!=", Operator::kNotEqual},   {"<=", Operator::kLessOrEqual},    {">=", Operator::kGreaterOrEqual},
    {"<", Operator::kLess},        {">", Operator::kGreater},         {"=~", Operator::kMatches},
    {"in", Operator::kIn},         {"nin", Operator::kNotIn},         {"contains", Operator::kContains},
    {"all", Operator::kAll},       {"subsetof", Operator::kSubsetOf}, {"anyof", Operator::kAnyOf},
    {"noneof", Operator::kNoneOf}, {"size", Operator::kSize},         {"empty", Operator::kEmpty},
};

constexpr std::pair<std::string_view, Segment::Function> kFunctions[] = {
    {"length", Segment::Function::kLength}, {"size", Segment::Function::kLength}, {"keys", Segment::Function::kKeys},
    {"min", Segment::Function::kMin},       {"max", Segment::Function::kMax},     {"sum", Segment::Function::kSum},
    {"avg", Segment::Function::kAverage},
};

}  // namespace

// Recursive descent. Each method starts at the first byte of what it is named for, or at white space before it.
class JsonPathParser {
 public:
  JsonPathParser(std::string_view text, const JsonPath::PatternCompiler& compile_pattern)
      : text_(text), compile_pattern_(compile_pattern) {}

  JsonPath WholePath() {
    JsonPath path;
    if (text_.empty()) Fail("it is empty; $ is the whole document");
    if (!Take("$") && !Take("@") && Peek() != '.' && Peek() != '[') path.segments_.push_back(Name());
    AddSegments(path);
    if (at_ < text_.size()) Fail("expected . or [; a key with spaces or signs is written ['like this']");
    return path;
  }

 private:
  void AddSegments(JsonPath& path) {
    while (Peek() == '.' || Peek() == '[') {
      if (!path.segments_.empty() && path.segments_.back().type == Segment::Type::kFunction) {
        Fail("nothing may follow a function");
      }
      const bool deep = Take("..");
      if (!deep) Take(".");
      path.segments_.push_back(Take("[") ? Brackets() : Name());
      path.segments_.back().deep = deep;
    }
  }

  Segment Name() {
    if (Take("*")) return {.type = Segment::Type::kWildcard};
    const std::string_view name = TakeUntil(nesting_ > 0 ? ".[]() \t\r\n<>=!&|" : ".[]() \t\r\n");
    if (name.empty()) Fail("expected a key");
    if (!Take("(")) return {.keys = {std::string(name)}};
    const auto* found = std::ranges::find(kFunctions, name, [](const auto& entry) { return entry.first; });
    if (found == std::end(kFunctions)) Fail("the functions are length, size, keys, min, max, sum and avg");
    Expect(")");
    return {.type = Segment::Type::kFunction, .function = found->second};
  }

  Segment Brackets() {
    Segment segment{.in_brackets = true};
    if (TakeToken("*")) {
      segment.type = Segment::Type::kWildcard;
    } else if (TakeToken("?")) {
      segment.type = Segment::Type::kFilter;
      segment.filter = std::make_shared<const Filter>(Alternatives());
    } else if (AtQuote()) {
      do segment.keys.push_back(String());
      while (TakeToken(","));
    } else if (const std::optional<int64_t> first = Integer(); TakeToken(":")) {
      segment.type = Segment::Type::kSlice;
      segment.from = first;
      segment.to = Integer();
    } else {
      segment.type = Segment::Type::kIndexes;
      for (std::optional<int64_t> index = first;; index = Integer()) {
        if (!index) Fail("expected *, an index, a slice, a key in quotes or a filter");
        segment.indexes.push_back(*index);
        if (!TakeToken(",")) break;
      }
    }
    Expect("]");
    return segment;
  }

  Filter Alternatives() {
    Filter any{.op = Operator::kOr};
    do {
      Filter all{.op = Operator::kAnd};
      do all.terms.push_back(Term());
      while (TakeToken("&&"));
      any.terms.push_back(std::move(all));
    } while (TakeToken("||"));
    return any;
  }

  Filter Term() {
    if (++nesting_ > kMaxFilterNesting) Fail(fmt::format("a filter may nest {} levels deep", kMaxFilterNesting));
    Filter term;
    if (TakeToken("!")) {
      term.op = Operator::kNot;
      term.terms.push_back(Term());
    } else if (TakeToken("(")) {
      term = Alternatives();
      Expect(")");
    } else {
      term = Relation();
    }
    --nesting_;
    return term;
  }

  Filter Relation() {
    Filter relation{.left = Operand()};
    const auto* found = std::ranges::find_if(kOperators, [&](const auto& entry) { return TakeToken(entry.first); });
    if (found == std::end(kOperators)) {
      if (!relation.left.path || Peek() == '=') Fail("expected an operator, such as == or in");
      return relation;
    }
    relation.op = found->second;
    if (relation.op == Operator::kMatches) {
      relation.matcher = Pattern();
    } else {
      relation.right = Operand();
    }
    return relation;
  }

  Filter::Operand Operand() {
    Filter::Operand operand;
    operand.from_root = TakeToken("$");
    if (operand.from_root || TakeToken("@")) {
      AddSegments(operand.path.emplace());
      return operand;
    }
    const Cell literal = TakeToken("[") ? List() : Scalar();
    operand.kind = literal.kind;
    operand.literal.Append(literal.text());
    return operand;
  }

  Cell List() {
    JsonBuilder list;
    list.StartArray();
    if (TakeToken("]")) return list.Finish(arena_);
    do list.Add(Scalar());
    while (TakeToken(","));
    Expect("]");
    return list.Finish(arena_);
  }

  Cell Scalar() {
    if (AtQuote()) return Cell::Copy(Kind::kText, String(), arena_);
    if (TakeToken("true")) return Cell::Boolean(true);
    if (TakeToken("false")) return Cell::Boolean(false);
    if (TakeToken("null")) return Cell::Null();
    const char* begin = text_.data() + at_;
    const char* end = SkipJsonNumber(begin, text_.data() + text_.size());
    if (end == nullptr) Fail("expected @, $, a string in quotes, a number, true, false or null");
    at_ += end - begin;
    return Cell::Copy(Kind::kNumber, {begin, end}, arena_);
  }

  // In either kind of quotes, with JSON's escapes.
  std::string String() {
    if (!AtQuote()) Fail("expected a key in quotes");
    const char quote = text_[at_++];
    std::string json = "\"";
    for (; Peek() != quote; ++at_) {
      if (at_ >= text_.size()) Fail("a quote is never closed");
      const bool is_escaped = Take("\\");
      if (is_escaped ? Peek() != '\'' : Peek() == '"') json += '\\';
      json += Peek();
    }
    try {
      const Cell text = ParseJson(json + '"', arena_);
      ++at_;
      return std::string(text.text());
    } catch (const JsonError&) {
      Fail("a string has a bad escape or a control character");
    }
  }

  // /pattern/flags
  JsonPath::Matcher Pattern() {
    if (!compile_pattern_) Fail("=~ cannot be used here");
    Expect("/");
    const size_t begin = at_;
    while (at_ < text_.size() && Peek() != '/') at_ += Peek() == '\\' ? 2 : 1;
    const std::string_view pattern = text_.substr(begin, at_ - begin);
    Expect("/");
    const std::string_view flags = TakeUntil(")] &|");
    if (flags.find_first_not_of("imsx") != std::string_view::npos) Fail("the flags of a pattern are i, m, s and x");
    return compile_pattern_(flags.empty() ? std::string(pattern) : fmt::format("(?{}){}", flags, pattern));
  }

  std::optional<int64_t> Integer() {
    SkipSpace();
    const size_t end = std::min(text_.find_first_not_of("-0123456789", at_), text_.size());
    const std::optional<int64_t> integer = ParseInteger(text_.substr(at_, end - at_));
    if (integer) at_ = end;
    return integer;
  }

  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  std::string_view Rest() const { return text_.substr(std::min(at_, text_.size())); }

  void SkipSpace() {
    while (IsJsonSpace(Peek())) ++at_;
  }

  bool AtQuote() {
    SkipSpace();
    return Peek() == '\'' || Peek() == '"';
  }

  bool Take(std::string_view token) {
    const bool found = EqualsIgnoringCase(Rest().substr(0, token.size()), token);
    if (found) at_ += token.size();
    return found;
  }

  bool TakeToken(std::string_view token) {
    SkipSpace();
    return Take(token);
  }

  std::string_view TakeUntil(std::string_view stops) {
    const std::string_view taken = Rest().substr(0, Rest().find_first_of(stops));
    at_ += taken.size();
    return taken;
  }

  void Expect(std::string_view token) {
    if (!TakeToken(token)) Fail(fmt::format("expected {}", token));
  }

  [[noreturn]] void Fail(std::string_view cause) const {
    const std::string where = Rest().empty() ? "its end" : Quoted(Rest());
    throw Error(Fault::kUsage, fmt::format("the JSON path {} is not valid at {}: {}", Quoted(text_), where, cause));
  }

  std::string_view text_;
  const JsonPath::PatternCompiler& compile_pattern_;
  size_t at_ = 0;
  size_t nesting_ = 0;
  Arena arena_;
};

JsonPath JsonPath::Parse(std::string_view text, const PatternCompiler& compile_pattern) {
  return JsonPathParser(Trim(text), compile_pattern).WholePath();
}

}  // namespace millrace
