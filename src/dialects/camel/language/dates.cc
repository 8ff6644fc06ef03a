#include "dialects/camel/language/dates.h"

#include <fmt/core.h>

#include <utility>

#include "base/error.h"
#include "base/java.h"
#include "base/units.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"
#include "expr/moment.h"
#include "expr/regex.h"

namespace millrace::camel {
namespace {

using std::chrono::milliseconds;

Object DateOf(int64_t millis) { return {Object::Type::kDate, std::to_string(millis)}; }

// A Date, milliseconds since 1970, or a text that can mean only one moment.
Timestamp TimeOf(const Object& value) {
  if (value.is_null()) Raise("IllegalArgumentException", "the date is missing");
  const std::optional<int64_t> count = ParseInteger(value.text());
  constexpr int64_t kYear10000 = 253'402'300'800'000;
  if (!count || *count >= kYear10000 || *count <= -kYear10000) return expr::ParseMoment(value.ToText()).utc();
  return Timestamp(milliseconds(*count));
}

Formula StartingPoint(std::string_view name) {
  if (name == "now") return [](const Exchange& /*exchange*/) { return DateOf(EpochMillis()); };
  if (name == "exchangeCreated") {
    return [](const Exchange& exchange) { return DateOf(EpochMillis(exchange.trip->started)); };
  }
  return CompileFunction(name);
}

// "now-24h", "header.born+1h30m".
Formula CompileMoment(std::string_view command) {
  static const Regex last_offset(R"(([+-])((?:\d+(?:ms|[dhms]))+|\d+)$)");
  milliseconds offset{};
  for (Regex::Groups found; last_offset.Search(command, &found); command.remove_suffix(found[0].size())) {
    const std::optional<Duration> size = ParseDuration(std::string(found[2]) + (ParseInteger(found[2]) ? "ms" : ""));
    if (!size) throw Error(Fault::kUsage, Quoted(found[0]) + " is too large");
    offset += std::chrono::floor<milliseconds>(found[1] == "+" ? *size : -*size);
  }
  return [start = StartingPoint(command), offset](const Exchange& exchange) {
    return DateOf(std::chrono::floor<milliseconds>(TimeOf(start(exchange)) + offset).time_since_epoch().count());
  };
}

// Java's SimpleDateFormat. Its letters are ICU's, but for u, the day of the week from Monday, and S, the milliseconds.
class SimpleDateFormat {
 public:
  SimpleDateFormat(std::string_view pattern, std::string_view zone) {
    static const Regex piece(R"(u+|S+|(?:'[^']*'?|[^uS'])+)");
    for (Regex::Groups found; piece.Search(pattern, &found); pattern.remove_prefix(found[0].size())) {
      const char letter = pattern[0];
      const std::string_view for_icu = letter == 'u' ? "EEE" : letter == 'S' ? "SSS" : found[0];
      pieces_.push_back({letter, found[0].size(), DatePattern(for_icu, zone)});
    }
  }

  std::string Format(Timestamp time) const {
    std::string text;
    for (const auto& [letter, width, pattern] : pieces_) {
      const std::string part = pattern.Format(time);
      if (letter == 'u') {
        text += fmt::format("{:0{}}", std::string_view("MonTueWedThuFriSatSun").find(part) / part.size() + 1, width);
      } else {
        text += letter == 'S' ? fmt::format("{:0{}}", std::stoi(part), width) : part;
      }
    }
    return text;
  }

 private:
  struct Piece {
    char letter;  // Its first.
    size_t width;
    DatePattern pattern;
  };

  std::vector<Piece> pieces_;
};

// Takes ":part" off the front.
std::string_view TakePart(std::string_view& rest) {
  if (!rest.starts_with(':')) throw Error(Fault::kUsage, "a part of it is missing");
  const size_t end = std::min(rest.find(':', 1), rest.size());
  return std::exchange(rest, rest.substr(end)).substr(1, end - 1);
}

Formula Formatted(Formula moment, std::string_view zone, std::string_view rest) {
  if (rest.empty()) return moment;
  return [moment, pattern = SimpleDateFormat(rest.substr(1), zone)](const Exchange& exchange) {
    return Object::String(pattern.Format(TimeOf(moment(exchange))));
  };
}

}  // namespace

Formula CompileDate(std::string_view rest) {
  Formula moment = CompileMoment(TakePart(rest));
  return Formatted(std::move(moment), DatePattern::kLocalZone, rest);
}

Formula CompileDateInZone(std::string_view rest) {
  Formula moment = CompileMoment(TakePart(rest));
  const std::string_view zone = TakePart(rest);
  return Formatted(std::move(moment), zone, rest);
}

}  // namespace millrace::camel
