// FreeMarker's ?built-ins, as functions of the expression tree. The value before the ? is argument 0.

#include "dialects/gingester/template/built_ins.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "dialects/gingester/template/nodes.h"
#include "dialects/gingester/transformers/streams.h"
#include "expr/function.h"
#include "expr/java_regex.h"
#include "expr/letter_case.h"
#include "format/charset.h"
#include "net/percent.h"

namespace millrace::gingester {
namespace {

using C = const expr::Call&;
using Loop = const Model::Variable&;
using Rounding = Decimal::Rounding;
constexpr size_t kNowhere = std::string_view::npos;

// Those that are functions of millrace's own.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSameAs{{{"upper_case", "upper"},
                                                                                {"lower_case", "lower"},
                                                                                {"starts_with", "starts_with"},
                                                                                {"ends_with", "ends_with"},
                                                                                {"abs", "abs"}}};

struct LoopBuiltIn {
  std::string_view name;
  Cell (*read)(Loop variable, Arena& arena);
};

constexpr std::array<LoopBuiltIn, 5> kLoopBuiltIns{{
    {"counter", [](Loop v, Arena& arena) { return expr::NumberCell(Decimal(v.index + 1), arena); }},
    {"index", [](Loop v, Arena& arena) { return expr::NumberCell(Decimal(v.index), arena); }},
    {"has_next", [](Loop v, Arena&) { return Cell::Boolean(v.index + 1 < v.size); }},
    {"is_first", [](Loop v, Arena&) { return Cell::Boolean(v.index == 0); }},
    {"is_last", [](Loop v, Arena&) { return Cell::Boolean(v.index + 1 == v.size); }},
}};

Cell Number(C c, const Decimal& number) { return c.Number(number.WithoutTrailingZeros()); }

std::vector<Cell> Items(C c) {
  if (!c.cells[0].is_array()) Fail(Quoted(c.text(0)) + " is not a list");
  std::vector<Cell> items;
  for (JsonCursor item(c.cells[0], c.arena); item.Next();) items.push_back(TidyPart(item.value(), c.arena));
  return items;
}

Cell ListOf(C c, const std::vector<Cell>& items) {
  JsonBuilder list;
  list.StartArray();
  for (const Cell item : items) list.Add(item);
  return list.Finish(c.arena);
}

template <bool kKeys>
Cell Members(C c) {
  if (!c.cells[0].is_object()) Fail(Quoted(c.text(0)) + " is not a map");
  std::vector<Cell> parts;
  for (JsonCursor member(c.cells[0], c.arena); member.Next();) {
    parts.push_back(kKeys ? c.Part(member.name()) : member.value());
  }
  return ListOf(c, parts);
}

// The optional flags of ?replace and its like: r for a regular expression, i to ignore case, f for the first only.
bool HasFlag(C c, size_t argument, char flag) { return c.size() > argument && c.text(argument).find(flag) != kNowhere; }

std::string PatternOf(C c, size_t flags) {
  std::string pattern(c.text(1));
  if (!HasFlag(c, flags, 'r')) pattern = "\\Q" + ReplaceAll(pattern, "\\E", R"(\E\\E\Q)") + "\\E";
  for (const char flag : {'i', 'm', 's'}) {
    if (HasFlag(c, flags, flag)) pattern.insert(0, {'(', '?', flag, ')'});
  }
  return pattern;
}

// Each place where argument 1 occurs in argument 0.
std::vector<std::string_view> Occurrences(C c, size_t flags) {
  std::vector<std::string_view> found;
  JavaRegex(PatternOf(c, flags)).ForEachMatch(c.text(0), [&](const Regex::Groups& groups) {
    found.push_back(groups[0]);
  });
  return found;
}

template <bool kBefore, bool kLast>
Cell Keep(C c) {
  const std::string_view text = c.text(0);
  size_t at = kLast ? text.rfind(c.text(1)) : text.find(c.text(1));
  size_t size = c.text(1).size();
  if (c.size() > 2) {
    const std::vector<std::string_view> found = Occurrences(c, 2);
    at = found.empty() ? kNowhere : (kLast ? found.back() : found.front()).data() - text.data();
    size = found.empty() ? 0 : (kLast ? found.back() : found.front()).size();
  }
  return c.Part(kBefore ? text.substr(0, at) : text.substr(at == kNowhere ? text.size() : at + size));
}

Cell Replace(C c) {
  if (c.size() == 3 && !c.text(1).empty()) return c.Text(ReplaceAll(c.text(0), c.text(1), c.text(2)));
  // Anchored at the start, it can match only once.
  const Regex regex = JavaRegex(HasFlag(c, 3, 'f') ? R"(\A(?s:.*?)\K(?:)" + PatternOf(c, 3) + ")" : PatternOf(c, 3));
  const std::string replacement =
      HasFlag(c, 3, 'r') ? JavaReplacement(c.text(2), regex.group_count()) : ReplaceAll(c.text(2), "$", "$$");
  return c.Text(regex.Replace(c.text(0), replacement));
}

Cell SplitText(C c) {
  const std::string_view text = c.text(0);
  std::vector<Cell> pieces;
  if (c.size() == 2 && !c.text(1).empty()) {
    for (const std::string_view piece : SplitAt(text, c.text(1))) pieces.push_back(c.Part(piece));
    return ListOf(c, pieces);
  }
  const char* start = text.data();
  for (const std::string_view gap : Occurrences(c, 2)) {
    if (gap.end() != text.data()) pieces.push_back(c.Part({std::exchange(start, gap.end()), gap.data()}));
  }
  pieces.push_back(c.Part({start, text.end()}));
  while (pieces.size() > 1 && pieces.back().size == 0) pieces.pop_back();
  return ListOf(c, pieces);
}

Cell JoinItems(C c) {
  std::vector<std::string_view> parts;
  for (const Cell item : Items(c)) {
    if (!item.is_null()) parts.push_back(item.text());
  }
  if (parts.empty()) return c.Text(c.size() > 2 ? c.text(2) : "");
  return c.Text(Join(parts, c.text(1)).append(c.size() > 3 ? c.text(3) : ""));
}

// The filling lies under the whole result, so on the right it may start in its middle.
template <bool kLeft>
Cell Pad(C c) {
  const std::string_view fill = c.size() > 2 ? c.text(2) : " ";
  const size_t length = CountCharacters(c.text(0));
  const size_t wanted = std::max<int64_t>(c.integer(1), static_cast<int64_t>(length));
  if (fill.empty()) Fail("the padding is empty");
  expr::CheckTextSize(wanted);
  std::string all;
  for (size_t count = 0; count < wanted; count += CountCharacters(fill)) all += fill;
  all.resize(FirstCharacters(all, kLeft ? wanted - length : wanted).size());
  return c.Text(kLeft ? all.append(c.text(0)) : all.replace(0, FirstCharacters(all, length).size(), c.text(0)));
}

std::string WithFirstIn(std::string (*in_case)(std::string_view), std::string_view text) {
  const std::string_view first = FirstCharacters(JavaTrim(text), 1);
  return std::string(text).replace(first.data() - text.data(), first.size(), in_case(first));
}

Cell Capitalize(C c) {
  const std::string lower = LowerCase(c.text(0));
  std::vector<std::string> words;
  for (const std::string_view word : Split(lower, ' ')) words.push_back(WithFirstIn(UpperCase, word));
  return c.Text(Join({words.begin(), words.end()}, " "));
}

Decimal RoundHalfEven(const Decimal& number, int places) {
  const Decimal away = number.Round(places);
  const Decimal toward = number.Round(places, Rounding::kTowardZero);
  const bool is_tie = away - number == number - toward;
  return is_tie && (toward.ToString().back() - '0') % 2 == 0 ? toward : away;
}

// As DecimalFormat does, for a pattern of 0 # , . with text around it.
std::string FormatNumber(Decimal number, std::string_view pattern) {
  const size_t start = pattern.find_first_of("0#,.");
  if (start == kNowhere || pattern.find_first_of("E;'") != kNowhere) {
    Fail(fmt::format("the number format {} is not supported", Quoted(pattern)));
  }
  const std::string_view body = pattern.substr(start, pattern.find_last_of("0#,.") + 1 - start);
  const std::string_view whole = body.substr(0, body.find('.'));
  const std::string_view fraction = body.substr(std::min(whole.size() + 1, body.size()));
  if (pattern.find('%') != kNowhere) number = number * Decimal(100);
  const bool is_negative = number.sign() < 0;
  const std::string digits =
      RoundHalfEven(is_negative ? -number : number, static_cast<int>(fraction.size())).ToString();

  std::string before = digits.substr(0, digits.find('.'));
  std::string after = digits.substr(std::min(before.size() + 1, digits.size()));
  while (std::ssize(after) > std::ranges::count(fraction, '0') && after.back() == '0') after.pop_back();
  if (before == "0" && whole.find('0') == kNowhere && fraction.starts_with('0')) before.clear();
  before.insert(0, std::max<ptrdiff_t>(std::ranges::count(whole, '0') - std::ssize(before), 0), '0');
  const size_t group = whole.rfind(',') == kNowhere ? 0 : whole.size() - whole.rfind(',') - 1;
  for (size_t at = before.size(); group > 0 && at > group;) before.insert(at -= group, ",");
  return fmt::format("{}{}{}{}{}{}", is_negative ? "-" : "", pattern.substr(0, start), before, after.empty() ? "" : ".",
                     after, pattern.substr(start + body.size()));
}

Cell ToString(C c) {
  if (c.size() == 3) return c.Part(c.text(expr::ToBoolean(c.cells[0]) ? 1 : 2));
  if (c.size() == 1 || c.text(1) == "computer" || c.text(1) == "c") return c.Part(c.text(0));
  return c.Text(FormatNumber(c.number(0), c.text(1)));
}

std::string JsonString(std::string_view text) { return JsonText(std::string(text))->ToJson(); }

Cell Markup(C c) {
  std::string text(c.text(0));
  for (const auto& [from, to] :
       {std::pair("&", "&amp;"), {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}}) {
    text = ReplaceAll(text, from, to);
  }
  return c.Text(text);
}

Cell ForUrl(C c, std::string_view kept) {
  const std::string charset(c.size() > 1 ? c.text(1) : "");
  if (c.size() > 1 && !IsKnownCharset(charset)) Fail("unknown charset " + Quoted(charset));
  return c.Text(PercentEncode(Encode(std::string(c.text(0)), charset), kept));
}

template <bool kLast>
Cell IndexOf(C c) {
  const size_t at = kLast ? c.text(0).rfind(c.text(1)) : c.text(0).find(c.text(1));
  return c.Integer(at == kNowhere ? -1 : static_cast<int64_t>(CountCharacters(c.text(0).substr(0, at))));
}

int64_t IndexInList(C c) {
  const std::vector<Cell> items = Items(c);
  const auto found =
      std::ranges::find_if(items, [&](Cell item) { return item.kind == c.cells[1].kind && item.text() == c.text(1); });
  return found == items.end() ? -1 : found - items.begin();
}

template <Kind kKind>
Cell IsOf(C c) {
  return Cell::Boolean(c.cells[0].kind == kKind);
}

const std::vector<expr::Function>& BuiltIns() {
  const auto entry = [](std::string_view name, size_t fewest, size_t most, Cell (*apply)(C)) {
    return expr::Function{.usage = name,
                          .parameters = {expr::Type::kAny},
                          .fewest = fewest,
                          .most = most,
                          .result = expr::Type::kAny,
                          .apply = apply,
                          .sees_nulls = name == "has_content"};
  };
  static const std::vector<expr::Function> all{
      entry("boolean", 0, 0, [](C c) { return Cell::Boolean(expr::ToBoolean(c.cells[0])); }),
      entry("c", 0, 0,
            [](C c) { return c.cells[0].kind == Kind::kText ? c.Text(JsonString(c.text(0))) : c.Part(c.text(0)); }),
      entry("cap_first", 0, 0, [](C c) { return c.Text(WithFirstIn(UpperCase, c.text(0))); }),
      entry("capitalize", 0, 0, Capitalize),
      entry("ceiling", 0, 0, [](C c) { return c.Number(c.number(0).Round(0, Rounding::kUp)); }),
      entry("contains", 1, 1, [](C c) { return Cell::Boolean(c.text(0).find(c.text(1)) != kNowhere); }),
      entry("ensure_ends_with", 1, 1,
            [](C c) { return c.Text(std::string(c.text(0)).append(c.text(0).ends_with(c.text(1)) ? "" : c.text(1))); }),
      entry(
          "ensure_starts_with", 1, 1,
          [](C c) { return c.Text(std::string(c.text(0).starts_with(c.text(1)) ? "" : c.text(1)).append(c.text(0))); }),
      entry("first", 0, 0, [](C c) { return Items(c).empty() ? Cell::Null() : Items(c).front(); }),
      entry("floor", 0, 0, [](C c) { return c.Number(c.number(0).Round(0, Rounding::kDown)); }),
      entry("has_content", 0, 0,
            [](C c) {
              return Cell::Boolean(!c.cells[0].is_null() && c.cells[0].size > (c.cells[0].kind == Kind::kJson ? 2 : 0));
            }),
      entry("html", 0, 0, Markup),
      entry("index_of", 1, 1, IndexOf<false>),
      entry("int", 0, 0, [](C c) { return c.Number(c.number(0).Round(0, Rounding::kTowardZero)); }),
      entry("is_boolean", 0, 0, IsOf<Kind::kBoolean>),
      entry("is_hash", 0, 0, [](C c) { return Cell::Boolean(c.cells[0].is_object()); }),
      entry("is_number", 0, 0, IsOf<Kind::kNumber>),
      entry("is_sequence", 0, 0, [](C c) { return Cell::Boolean(c.cells[0].is_array()); }),
      entry("is_string", 0, 0, IsOf<Kind::kText>),
      entry("join", 1, 3, JoinItems),
      entry("json_string", 0, 0,
            [](C c) {
              const std::string quoted = ReplaceAll(JsonString(c.text(0)), "</", "<\\/");
              return c.Text((quoted[1] == '/' ? "\\" : "") + quoted.substr(1, quoted.size() - 2));
            }),
      entry("keep_after", 1, 2, Keep<false, false>),
      entry("keep_after_last", 1, 2, Keep<false, true>),
      entry("keep_before", 1, 2, Keep<true, false>),
      entry("keep_before_last", 1, 2, Keep<true, true>),
      entry("keys", 0, 0, Members<true>),
      entry("last", 0, 0, [](C c) { return Items(c).empty() ? Cell::Null() : Items(c).back(); }),
      entry("last_index_of", 1, 1, IndexOf<true>),
      entry("left_pad", 1, 2, Pad<true>),
      entry("length", 0, 0, [](C c) { return c.Integer(CountCharacters(c.text(0))); }),
      entry("long", 0, 0, [](C c) { return c.Number(c.number(0).Round(0, Rounding::kTowardZero)); }),
      entry("matches", 1, 1, [](C c) { return Cell::Boolean(JavaRegex(c.text(1)).Matches(c.text(0))); }),
      entry("number", 0, 0,
            [](C c) {
              const std::optional<Decimal> number = Decimal::Parse(c.text(0));
              if (!number) Fail(Quoted(c.text(0)) + " is not a number");
              return Number(c, *number);
            }),
      entry("remove_beginning", 1, 1,
            [](C c) { return c.Part(c.text(0).substr(c.text(0).starts_with(c.text(1)) ? c.text(1).size() : 0)); }),
      entry("remove_ending", 1, 1,
            [](C c) {
              return c.Part(
                  c.text(0).substr(0, c.text(0).size() - (c.text(0).ends_with(c.text(1)) ? c.text(1).size() : 0)));
            }),
      entry("replace", 2, 3, Replace),
      entry("reverse", 0, 0,
            [](C c) {
              const std::vector<Cell> items = Items(c);
              return ListOf(c, {items.rbegin(), items.rend()});
            }),
      entry("right_pad", 1, 2, Pad<false>),
      entry("round", 0, 0, [](C c) { return c.Number((c.number(0) + Decimal(5, 1)).Round(0, Rounding::kDown)); }),
      entry("seq_contains", 1, 1, [](C c) { return Cell::Boolean(IndexInList(c) >= 0); }),
      entry("seq_index_of", 1, 1, [](C c) { return c.Integer(IndexInList(c)); }),
      entry("size", 0, 0,
            [](C c) {
              if (c.cells[0].kind != Kind::kJson) {
                Fail(Quoted(c.text(0)) + " is not a list or a map", "use ?length for text");
              }
              return c.Integer(JsonSize(c.cells[0], c.arena));
            }),
      entry("split", 1, 2, SplitText),
      entry("string", 0, 2, ToString),
      entry("trim", 0, 0, [](C c) { return c.Part(JavaTrim(c.text(0))); }),
      entry("uncap_first", 0, 0, [](C c) { return c.Text(WithFirstIn(LowerCase, c.text(0))); }),
      entry("url", 0, 1, [](C c) { return ForUrl(c, "!'()*"); }),
      entry("url_path", 0, 1, [](C c) { return ForUrl(c, "!'()*/"); }),
      entry("values", 0, 0, Members<false>),
  };
  return all;
}

}  // namespace

expr::NodePtr MakeBuiltIn(std::string_view name, const expr::Nodes& operands) {
  const auto own = std::ranges::find(BuiltIns(), name, &expr::Function::usage);
  const auto* same = std::ranges::find(kSameAs, name, &std::pair<std::string_view, std::string_view>::first);
  if (own == BuiltIns().end() && same == kSameAs.end()) return nullptr;
  const expr::Function& function = same != kSameAs.end() ? *expr::FindFunction(same->second) : *own;
  const size_t count = operands.size() - (same != kSameAs.end() ? 0 : 1);
  if (count < function.fewest || count > function.most) {
    Refuse(fmt::format("?{} cannot take {} arguments", name, operands.size() - 1));
  }
  return expr::MakeCall(function, expr::Arguments(operands));
}

expr::NodePtr MakeLoopBuiltIn(std::string_view name, std::string variable) {
  const auto* found = std::ranges::find(kLoopBuiltIns, name, &LoopBuiltIn::name);
  if (found == kLoopBuiltIns.end()) return nullptr;
  return MakeNode([variable = std::move(variable), read = found->read](expr::Evaluation& run) {
    const Model::Variable* loop = Model::Of(run).Find(variable);
    if (loop == nullptr || loop->size == 0) Fail(variable + " is not a loop variable");
    return read(*loop, run.arena());
  });
}

std::vector<std::string_view> BuiltInNames() {
  std::vector<std::string_view> names{"then"};  // Which the parser makes a choice of.
  for (const LoopBuiltIn& each : kLoopBuiltIns) names.push_back(each.name);
  for (const expr::Function& function : BuiltIns()) names.push_back(function.usage);
  for (const auto& [name, ours] : kSameAs) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

}  // namespace millrace::gingester
