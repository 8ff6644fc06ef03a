// Strings, regular expressions and decimals.

#include <algorithm>

#include "base/decimal.h"
#include "base/text.h"
#include "base/utf8.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "expr/java_regex.h"
#include "expr/letter_case.h"
#include "format/writer.h"

namespace millrace::gingester {
namespace {

Item Shown(const Item& in) { return Item::Text(Display(in)); }

void StdOut(V v) {
  if (v.run != nullptr) return Print(v.run->bytes.view());
  Print(v.in.text(), "\n");
  v.Emit(v.in);
}

std::string Delimiter(const Setup& s, bool is_one_character) {
  std::string delimiter = s.String("delimiter");
  if (delimiter.empty()) Refuse("the delimiter is empty");
  if (is_one_character && CountCharacters(delimiter) != 1) {
    Refuse("the delimiter must be one character", "use StringSplitList or InputStreamSplit");
  }
  return delimiter;
}

Behaviour StringSplit(Setup& s) {
  return [delimiter = Delimiter(s, true)](V v) {
    int64_t index = 0;
    for (const std::string_view piece : SplitAt(v.in.text(), delimiter)) {
      v.Emit(Item::Text(std::string(piece)), "description", Item::Int(index++));
    }
  };
}

Behaviour StringSplitList(Setup& s) {
  return [delimiter = Delimiter(s, false), limit = s.Integer("limit")](V v) {
    std::vector<Item> pieces;
    for (const std::string_view piece : SplitAt(v.in.text(), delimiter, limit > 0 ? limit : SIZE_MAX)) {
      pieces.push_back(Item::Text(std::string(piece)));
    }
    while (limit == 0 && !v.in.text().empty() && !pieces.empty() && pieces.back().text().empty()) pieces.pop_back();
    v.Emit(Item::List(std::move(pieces)));
  };
}

Behaviour StringSplitMap(Setup& s) {
  std::vector<std::string> keys = s.Strings("keys");
  if (keys.empty()) Refuse("it needs at least one key");
  size_t wide = keys.size() - 1;  // The one that takes the surplus.
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].ends_with('!') || (s.Has("accumulator") && keys[i] == s.String("accumulator"))) wide = i;
    if (keys[i].ends_with('!')) keys[i].pop_back();
  }
  return [delimiter = Delimiter(s, true), keys, wide](V v) {
    const std::vector<std::string_view> pieces = SplitAt(v.in.text(), delimiter);
    if (pieces.size() < keys.size()) {
      Fail(fmt::format("{} has {} pieces, not {}", Quoted(v.in.text()), pieces.size(), keys.size()));
    }
    const size_t surplus = pieces.size() - keys.size();
    Stash entries;
    for (size_t i = 0; i < keys.size(); ++i) {
      entries.emplace_back(
          keys[i], Item::Text({pieces[i > wide ? i + surplus : i].begin(), pieces[i >= wide ? i + surplus : i].end()}));
    }
    v.Emit(MapOf(entries));
  };
}

class Match final : public circuit::Thing {
 public:
  Match(Item subject, Regex regex, Regex::Groups groups)
      : subject_(std::move(subject)), regex_(std::move(regex)), groups_(std::move(groups)) {}

  std::string Show() const override { return std::string(groups_[0]); }

  // By number or by name. Null if it took no part.
  Item Group(std::string_view which) const {
    size_t number = ParseInteger(which).value_or(-1);
    for (const auto& [name, named] : regex_.NamedGroups()) number = name == which ? named : number;
    if (number >= groups_.size()) {
      throw Thrown("IndexOutOfBoundsException", fmt::format("the regex has no group {}", which));
    }
    return groups_[number].data() == nullptr ? Item() : Item::Text(std::string(groups_[number]));
  }

 private:
  Item subject_;  // Holds the text of the groups.
  Regex regex_;
  Regex::Groups groups_;
};

std::function<Regex(V)> RegexOf(const Setup& s) { return Prepared<Regex>(s.Template("regex"), JavaRegex); }

// The input, or the `input` parameter if there is one, which lets the node take any type.
std::function<Item(V)> SubjectOf(Setup& s) {
  if (!s.Has("input")) return [](V v) { return v.in; };
  const Text text = s.Template("input");
  if (text.constant() != nullptr) Refuse("the input must not be constant");
  s.in = kAny;
  return [text](V v) { return Item::Text(text(v)); };
}

template <bool kKeepsMatches>
Behaviour RegexFilter(Setup& s) {
  return [subject = SubjectOf(s), regex = RegexOf(s)](V v) {
    if (regex(v).Search(subject(v).text()) == kKeepsMatches) v.Emit(v.in);
  };
}

Behaviour RegexFind(Setup& s) {
  return [regex_of = RegexOf(s), stashes = s.Flag("stashNamedGroups")](V v) {
    const Regex regex = regex_of(v);
    const auto names = stashes ? regex.NamedGroups() : decltype(regex.NamedGroups())();
    regex.ForEachMatch(v.in.text(), [&](const Regex::Groups& groups) {
      Stash stash;
      for (const auto& [name, number] : names) {
        if (groups[number].data() != nullptr) stash.emplace_back(name, Item::Text(std::string(groups[number])));
      }
      v.Emit(Item::Of(kMatch, std::make_shared<Match>(v.in, regex, groups)), std::move(stash));
    });
  };
}

Behaviour RegexGroup(Setup& s) {
  return [which = s.String(s.Has("groupName") ? "groupName" : "group")](V v) {
    v.Emit(Expect(static_cast<const Match&>(v.in.thing()).Group(which), kText, "group " + which));
  };
}

Behaviour RegexReplace(Setup& s) {
  return [regex_of = RegexOf(s), replacement = s.Template("replacement")](V v) {
    const Regex regex = regex_of(v);
    v.Emit(Item::Text(regex.Replace(v.in.text(), JavaReplacement(replacement(v), regex.group_count()))));
  };
}

Behaviour RegexRoute(Setup& s) {
  std::vector<std::tuple<Item, Regex, size_t>> routes;
  for (const auto& [pattern, id] : s.Get("routes").children()) {
    routes.emplace_back(Item::Text(pattern), JavaRegex(pattern), s.Route(AsText(*id)));
  }
  if (routes.empty()) Refuse("it needs an object of regular expressions and ids");
  const std::optional<Key> fetch = s.Has("fetch")     ? s.KeyOf("fetch")
                                   : s.is_lone_object ? std::optional(Key("^"))
                                                      : std::nullopt;
  if (fetch) s.out = kAny;
  return [subject = SubjectOf(s), routes, fetch](V v) {
    const Item text = subject(v);
    Regex::Groups groups;
    for (const auto& [pattern, regex, link] : routes) {
      if (!regex.Search(text.text(), &groups)) continue;
      return v.out.Emit(
          v.context, fetch ? fetch->Fetch(v.context) : v.in,
          {{"route", Item::Of(kMatch, std::make_shared<Match>(text, regex, groups))}, {"pattern", pattern}}, link);
    }
  };
}

Decimal ToDecimal(const std::string& text) {
  const std::optional<Decimal> number = Decimal::Parse(text);
  if (!number) {
    throw Thrown("NumberFormatException",
                 fmt::format("{} is not a number of up to {} digits", Quoted(text), Decimal::kMaxDigits));
  }
  return *number;
}

Item DecimalItem(const Decimal& number) { return Item::Text(number.ToString(), kDecimal); }

Behaviour Multiply(Setup& s) {
  return [factor = ToDecimal(s.String("multiplicand"))](V v) {
    v.Emit(DecimalItem(ToDecimal(v.in.text()) * factor), "description", Item::Text("* " + factor.ToString()));
  };
}

}  // namespace

Family TextTransformers() {
  return {
      "Text and numbers",
      {
          {"StdOut", kText, kSame, "", StdOut, kTakesRuns | kPrints},
          {"Object.ToString", kAny, kText, "", Shown, kPassesRuns},
          {"PrimitiveIntToString", kInt, kText, "", Shown},
          {"PrimitiveLongToString", kLong, kText, "", Shown},
          {"PrimitiveFloatToString", kFloat, kText, "", Shown},
          {"PrimitiveDoubleToString", kDouble, kText, "", Shown},
          {"PrimitiveBooleanToString", kBoolean, kText, "", Shown},
          {"StringAppend", kText, kText, "append~",
           [](Setup& s) -> Behaviour {
             return [suffix = s.Template("append")](V v) { v.Emit(Item::Text(v.in.text() + suffix(v))); };
           }},
          {"String.Lowercase", kText, kText, "", [](const Item& in) { return Item::Text(LowerCase(in.text())); }},
          {"String.Uppercase", kText, kText, "", [](const Item& in) { return Item::Text(UpperCase(in.text())); }},
          {"StringTrim", kText, kText, "dropEmpty=false",
           [](Setup& s) -> Behaviour {
             return [drops_empty = s.Flag("dropEmpty")](V v) {
               const std::string_view text = JavaTrim(v.in.text());
               if (!text.empty() || !drops_empty) v.Emit(Item::Text(std::string(text)));
             };
           }},
          {"StringSplit", kText, kText, "delimiter", StringSplit},
          {"StringSplitList", kText, kList, "delimiter limit=0", StringSplitList},
          {"StringSplitMap", kText, kMap, "delimiter keys... ; accumulator", StringSplitMap},
          {"RegexFilterIn", kText, kSame, "[input~] regex~", RegexFilter<true>},
          {"RegexFilterOut", kText, kSame, "[input~] regex~", RegexFilter<false>},
          {"RegexFind", kText, kMatch, "regex~ stashNamedGroups!=true", RegexFind},
          {"RegexGroup", kMatch, kText, "[group=0] [groupName]", RegexGroup},
          {"RegexGroup0", kMatch, kText, "", Shown},
          {"RegexReplace", kText, kText, "regex~ replacement~=_", RegexReplace},
          {"RegexRoute", kText, kSame, "[input~] routes{} [fetch]", RegexRoute},
          {"StringToBigDecimal", kText, kDecimal, "", [](const Item& in) { return DecimalItem(ToDecimal(in.text())); }},
          {"JsonAsBigDecimal", kJson, kDecimal, "",
           [](const Item& in) { return DecimalItem(ToDecimal(AsText(in.tree()))); }},
          {"BigDecimalMultiply", kDecimal, kDecimal, "multiplicand", Multiply},
      }};
}

}  // namespace millrace::gingester
