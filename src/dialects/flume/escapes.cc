#include "dialects/flume/escapes.h"

#include <array>

#include "base/java.h"
#include "base/system.h"
#include "base/text.h"
#include "expr/regex.h"

namespace millrace::flume {
namespace {

using std::chrono::milliseconds;

constexpr std::array<std::pair<char, std::string_view>, 21> kDatePatterns{{
    {'a', "EEE"}, {'A', "EEEE"}, {'b', "MMM"},      {'B', "MMMM"}, {'c', "EEE MMM d HH:mm:ss yyyy"},
    {'d', "dd"},  {'e', "d"},    {'D', "MM/dd/yy"}, {'H', "HH"},   {'I', "hh"},
    {'j', "DDD"}, {'k', "H"},    {'l', "h"},        {'m', "MM"},   {'n', "M"},
    {'M', "mm"},  {'p', "a"},    {'S', "ss"},       {'y', "yy"},   {'Y', "yyyy"},
    {'z', "ZZZ"},
}};

auto Fixed(std::string_view text) {
  return [text = std::string(text)](const Headers& /*headers*/, WallTime /*time*/) { return text; };
}

auto Header(std::string_view name) {
  return [name = std::string(name)](const Headers& headers, WallTime /*time*/) {
    const auto header = headers.find(name);
    return header == headers.end() ? "" : header->second;
  };
}

}  // namespace

EscapedText::EscapedText(const ConfigNode& text, Calendar calendar, Problems& problems)
    : calendar_(std::move(calendar)) {
  if (calendar_.round_to > milliseconds(1)) zone_.emplace(calendar_.zone);
  const Regex pattern(R"(%(?:[\w%]|\{[\w.-]+\}|\[\w+\]))");
  std::string_view rest = text.text;
  for (Regex::Groups found; pattern.Search(rest, &found);) {
    const std::string_view escape = found[0];
    parts_.emplace_back(Fixed({rest.data(), escape.data()}));
    if (Part part = PartFor(escape)) {
      parts_.push_back(std::move(part));
    } else {
      problems.Add(text.place, Quoted(escape) + " is not an escape", "write a percent sign as %%");
    }
    rest.remove_prefix(escape.data() - rest.data() + escape.size());
  }
  parts_.emplace_back(Fixed(rest));
}

EscapedText::Part EscapedText::PartFor(std::string_view escape) const {
  if (escape[1] == '{') return Header(escape.substr(2, escape.size() - 3));
  if (escape == "%%") return Fixed("%");
  if (escape == "%t") return Header("timestamp");
  if (escape == "%s") return [](const Headers&, WallTime time) { return std::to_string(EpochMillis(time) / 1000); };
  if (EqualsIgnoringCase(escape, "%[localhost]")) return Fixed(HostName());
  if (EqualsIgnoringCase(escape, "%[ip]")) return Fixed(HostAddress());
  if (EqualsIgnoringCase(escape, "%[fqdn]")) return Fixed(CanonicalHostName());
  for (const auto& [letter, pattern] : kDatePatterns) {
    if (letter != escape[1]) continue;
    return [date = DatePattern(pattern, calendar_.zone)](const Headers&, WallTime time) { return date.Format(time); };
  }
  return nullptr;
}

WallTime EscapedText::TimeOf(const Headers& headers) const {
  const milliseconds stamp(ParseInteger(headers.at("timestamp")).value_or(0));
  const WallTime time = calendar_.use_clock ? WallNow() : WallTime(stamp);
  if (!zone_) return time;
  const Duration on_the_wall = time.time_since_epoch() + zone_->OffsetAt(std::chrono::floor<milliseconds>(time));
  return time - on_the_wall % calendar_.round_within % calendar_.round_to;
}

std::string EscapedText::Render(const Headers& headers) const {
  const WallTime time = TimeOf(headers);
  std::string text;
  for (const Part& part : parts_) text += part(headers, time);
  return text;
}

}  // namespace millrace::flume
