#include "dialects/camel/language/simple.h"

#include <fmt/core.h>

#include <cctype>
#include <optional>

#include "base/decimal.h"
#include "base/error.h"
#include "dialects/camel/message/exception.h"
#include "expr/conversion.h"
#include "expr/java_regex.h"
#include "expr/letter_case.h"

namespace millrace::camel {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr int kDeepest = 32;

bool IsSpace(char byte) { return std::isspace(static_cast<unsigned char>(byte)) != 0; }
bool IsQuote(char byte) { return byte == '\'' || byte == '"'; }

// Of the "${" or "$simple{" that starts the text, or 0.
size_t OpeningSize(std::string_view text) { return text.starts_with("${") ? 2 : text.starts_with("$simple{") ? 8 : 0; }

// The place of the brace that closes the function at `start`.
size_t EndOfFunction(std::string_view text, size_t start) {
  int depth = 0;
  for (size_t at = start; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\\}")) {
      ++at;
    } else if (OpeningSize(text.substr(at)) > 0 && ++depth > kDeepest) {
      throw Error(Fault::kUsage, fmt::format("functions may nest {} deep", kDeepest));
    } else if (text[at] == '}' && --depth == 0) {
      return at;
    }
  }
  throw Error(Fault::kUsage, Quoted(text.substr(start)) + " is never closed", "add a }");
}

// Compiles the function at `at`, and leaves `at` on its closing brace.
Formula TakeFunction(std::string_view text, size_t& at) {
  const size_t start = at + OpeningSize(text.substr(at));
  at = EndOfFunction(text, at);
  return CompileFunction(Trim(text.substr(start, at - start)));
}

std::optional<Decimal> NumberIn(const Object& value) {
  return value.type() == Object::Type::kDate ? Decimal::Parse(value.text()) : Decimal::Parse(Trim(value.ToText()));
}

Formula Stepped(Formula operand, int step) {
  return [operand = std::move(operand), step](const Exchange& exchange) {
    const Object value = operand(exchange);
    const std::optional<Decimal> number = NumberIn(value);
    if (!number) Raise("CamelExchangeException", fmt::format("cannot count on from {}", Quoted(value.ToText())));
    return Object::Number((*number + Decimal(step)).ToString());
  };
}

Formula Joined(std::vector<Formula> pieces) {
  return [pieces = std::move(pieces)](const Exchange& exchange) {
    std::string text;
    for (const Formula& piece : pieces) {
      text += piece(exchange).ToText();
      expr::CheckTextSize(text.size());
    }
    return Object(Object::Type::kString, std::move(text));
  };
}

std::string Folded(const Object& value) { return FoldedCase(value.ToText()); }

using Left = const Object&;
using Right = const Object&;

bool AreEqual(Left a, Right b) {
  if (a.is_null() || b.is_null()) return a.is_null() && b.is_null();
  if (a.is_number() || b.is_number()) {
    if (const auto x = NumberIn(a), y = NumberIn(b); x && y) return *x == *y;
  }
  const bool has_boolean = a.type() == Object::Type::kBoolean || b.type() == Object::Type::kBoolean;
  return has_boolean ? EqualsIgnoringCase(a.ToText(), b.ToText()) : a.ToBytes() == b.ToBytes();
}

// Every attribute is text, so two that both spell numbers are put in order as numbers.
std::partial_ordering Order(Left a, Right b) {
  if (a.is_null() || b.is_null()) return std::partial_ordering::unordered;
  if (const auto x = NumberIn(a), y = NumberIn(b); x && y) return *x <=> *y;
  return a.ToText() <=> b.ToText();
}

bool Contains(Left a, Right b) {
  if (a.is_list()) return std::ranges::any_of(a.items(), [&](Left item) { return AreEqual(item, b); });
  return a.ToText().find(b.ToText()) != kNone;
}

bool IsIn(Left a, Right b) {
  if (b.is_list()) return Contains(b, a);
  const std::string list = b.ToText();
  return std::ranges::any_of(Split(list, ','), [&](std::string_view item) {
    return AreEqual(a, Object::String(item)) || AreEqual(a, Object::String(Trim(item)));
  });
}

// Given the right side, returns the test of the left. It is called once if the right side is fixed.
using Test = std::function<bool(Left)>;

template <bool (*kTest)(Left, Right)>
Test Plain(Right b) {
  return [b](Left a) { return !a.is_null() && !b.is_null() && kTest(a, b); };
}

Test Equal(Right b) {
  return [b](Left a) { return AreEqual(a, b); };
}

Test EqualFolded(Right b) {
  return [b](Left a) { return a.is_null() == b.is_null() && Folded(a) == Folded(b); };
}

Test Matching(Right b) {
  return [regex = JavaRegex(b.ToText())](Left a) { return !a.is_null() && regex.Matches(a.ToText()); };
}

Test InRange(Right b) {
  const std::string range = b.ToText();
  const size_t dots = std::min(range.find(".."), range.size());
  const auto least = Decimal::Parse(Trim(range.substr(0, dots)));
  const auto most = Decimal::Parse(Trim(range.substr(std::min(dots + 2, range.size()))));
  if (!least || !most) throw Error(Fault::kUsage, Quoted(range) + " is not a range", "two numbers, as in '10..19'");
  return [least, most](Left a) {
    const std::optional<Decimal> number = NumberIn(a);
    return number && *number >= *least && *number <= *most;
  };
}

Test OfClass(Right b) {
  const std::string name = b.ToText();
  if (!name.ends_with("Exception") && !name.ends_with("Throwable")) {
    return [type = JavaClass(name)](Left a) { return type.Holds(a); };
  }
  return [ancestor = ExceptionClass(name)](Left a) { return DistanceTo(ancestor, a).has_value(); };
}

bool IsAbove(Left a, Right b) { return std::is_gt(Order(a, b)); }
bool IsAtLeast(Left a, Right b) { return std::is_gteq(Order(a, b)); }
bool IsBelow(Left a, Right b) { return std::is_lt(Order(a, b)); }
bool IsAtMost(Left a, Right b) { return std::is_lteq(Order(a, b)); }
bool ContainsFolded(Left a, Right b) { return Folded(a).find(Folded(b)) != kNone; }
bool StartsWith(Left a, Right b) { return a.ToText().starts_with(b.ToText()); }
bool EndsWith(Left a, Right b) { return a.ToText().ends_with(b.ToText()); }

struct Operator {
  std::string_view name;
  std::string_view negation;
  Test (*bind)(Right);
};

constexpr Operator kOperators[] = {
    {"==", "!=", Equal},
    {"=~", "!=~", EqualFolded},
    {">", "", Plain<IsAbove>},
    {">=", "", Plain<IsAtLeast>},
    {"<", "", Plain<IsBelow>},
    {"<=", "", Plain<IsAtMost>},
    {"contains", "!contains", Plain<Contains>},
    {"~~", "!~~", Plain<ContainsFolded>},
    {"startsWith", "!startsWith", Plain<StartsWith>},
    {"endsWith", "!endsWith", Plain<EndsWith>},
    {"regex", "!regex", Matching},
    {"in", "!in", Plain<IsIn>},
    {"range", "!range", InRange},
    {"is", "!is", OfClass},
};

std::optional<Object> LiteralOf(std::string_view word) {
  if (word == "null") return Object();
  if (word == "true" || word == "false") return Object::Boolean(word == "true");
  const std::optional<Decimal> number = Decimal::Parse(word);
  return number ? std::optional(Object::Number(number->ToString())) : std::nullopt;
}

class PredicateParser {
 public:
  explicit PredicateParser(std::string_view text) : rest_(Trim(text)) {}

  Formula Parse() {
    std::vector<std::pair<bool, Predicate>> terms;  // Each with whether && comes before it.
    terms.emplace_back(true, Comparison());
    while (!rest_.empty()) {
      if (!AtJoint()) Fail("&& or ||");
      const bool is_and = TakeWord() == "&&";
      terms.emplace_back(is_and, Comparison());
    }
    return [terms = std::move(terms)](const Exchange& exchange) {
      bool holds = true;
      for (const auto& [is_and, term] : terms) holds = is_and ? holds && term(exchange) : holds || term(exchange);
      return Object::Boolean(holds);
    };
  }

 private:
  Predicate Comparison() {
    const Formula left = CompileArgument(TakeOperand());
    if (rest_.empty() || AtJoint()) return [left](const Exchange& exchange) { return left(exchange).IsTrue(); };

    std::string name(TakeWord());
    if ((name == "starts" || name == "ends") && TakeWord() == "with") name += "With";
    if (name == "not") name = "!" + std::string(TakeWord());
    const auto* found = std::ranges::find_if(
        kOperators, [&](const Operator& known) { return known.name == name || known.negation == name; });
    if (found == std::end(kOperators)) {
      throw Error(Fault::kUsage, Quoted(name) + " is not an operator",
                  "one of " + Join(OperatorNames(), " ") + ", with a space on each side");
    }
    const bool wanted = name == found->name;
    const std::string_view operand = TakeOperand();
    const Formula right = CompileArgument(operand);
    if (!HasFunction(operand)) {
      return [=, test = found->bind(right({}))](const Exchange& exchange) { return test(left(exchange)) == wanted; };
    }
    return [=](const Exchange& exchange) { return found->bind(right(exchange))(left(exchange)) == wanted; };
  }

  std::string_view TakeOperand() {
    size_t end = std::min(rest_.find_first_of(" \t\r\n"), rest_.size());
    if (OpeningSize(rest_) > 0) {
      end = EndOfFunction(rest_, 0) + 1;
      if (rest_.substr(end).starts_with("++") || rest_.substr(end).starts_with("--")) end += 2;
    } else if (!rest_.empty() && IsQuote(rest_[0])) {
      for (end = 1; end < rest_.size() && rest_[end] != rest_[0]; ++end) {
        if (OpeningSize(rest_.substr(end)) > 0) end = EndOfFunction(rest_, end);
      }
      if (end++ == rest_.size()) Fail("a closing quote");
    } else if (!LiteralOf(rest_.substr(0, end))) {
      Fail("${...}, text in quotes, a number, true, false or null");
    }
    return Take(end);
  }

  bool AtJoint() const {
    return rest_.starts_with("&& ") || rest_.starts_with("|| ") || rest_.starts_with("&&\n") ||
           rest_.starts_with("||\n");
  }

  std::string_view TakeWord() { return Take(std::min(rest_.find_first_of(" \t\r\n"), rest_.size())); }

  std::string_view Take(size_t count) { return std::exchange(rest_, Trim(rest_.substr(count))).substr(0, count); }

  [[noreturn]] void Fail(std::string_view expected) const {
    throw Error(Fault::kUsage,
                fmt::format("the predicate needs {} at {}", expected, rest_.empty() ? "its end" : Quoted(rest_)));
  }

  std::string_view rest_;
};

}  // namespace

Formula CompileSimple(std::string_view text) {
  constexpr std::string_view kEscaped = "ntr}";
  std::vector<Formula> pieces;
  std::string literal;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t escape = text[at] == '\\' && at + 1 < text.size() ? kEscaped.find(text[at + 1]) : kNone;
    if (escape != kNone) {
      literal += "\n\t\r}"[escape];
      ++at;
    } else if (OpeningSize(text.substr(at)) == 0) {
      literal += text[at];
    } else {
      if (!literal.empty()) pieces.push_back(Constant(Object::String(std::exchange(literal, ""))));
      pieces.push_back(TakeFunction(text, at));
      const std::string_view sign = text.substr(at + 1, 2);
      if ((sign == "++" || sign == "--") && (at + 3 == text.size() || IsSpace(text[at + 3]))) {
        pieces.back() = Stepped(pieces.back(), sign == "++" ? 1 : -1);
        at += 2;
      }
    }
  }
  if (!literal.empty() || pieces.empty()) pieces.push_back(Constant(Object::String(literal)));
  return pieces.size() == 1 ? pieces[0] : Joined(std::move(pieces));
}

Formula CompileSimplePredicate(std::string_view text) { return PredicateParser(text).Parse(); }

bool HasFunction(std::string_view text) { return text.find("${") != kNone || text.find("$simple{") != kNone; }

Formula CompileQueryText(std::string_view text) {
  std::vector<Formula> pieces;
  size_t done = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (IsQuote(text[at]) && (quote == 0 || quote == text[at])) {
      quote = quote == 0 ? text[at] : '\0';
    } else if (OpeningSize(text.substr(at)) > 0) {
      pieces.push_back(Constant(Object::String(text.substr(done, at - done))));
      pieces.emplace_back([value = TakeFunction(text, at), quote](const Exchange& exchange) {
        if (quote == 0) return value(exchange);
        const std::string mark(1, quote);
        return Object::String(ReplaceAll(ReplaceAll(value(exchange).ToText(), "\\", "\\\\"), mark, "\\" + mark));
      });
      done = at + 1;
    }
  }
  pieces.push_back(Constant(Object::String(text.substr(done))));
  return Joined(std::move(pieces));
}

size_t FindOutside(std::string_view text, std::string_view wanted, size_t from) {
  int depth = 0;
  for (size_t at = from; at < text.size(); ++at) {
    const char byte = text[at];
    if (OpeningSize(text.substr(at)) > 0) {
      at = EndOfFunction(text, at);
    } else if (depth == 0 && wanted.find(byte) != kNone) {
      return at;
    } else if (IsQuote(byte) && text.find(byte, at + 1) != kNone) {
      at = text.find(byte, at + 1);
    } else if (byte == '(' || byte == '[') {
      depth += text.find(byte == '(' ? ')' : ']', at) != kNone ? 1 : 0;
    } else if ((byte == ')' || byte == ']') && depth > 0) {
      --depth;
    }
  }
  return kNone;
}

std::vector<std::string_view> SplitArguments(std::string_view text) {
  std::vector<std::string_view> arguments;
  for (size_t start = 0; start <= text.size() && !Trim(text).empty();) {
    const size_t end = std::min(FindOutside(text, ",", start), text.size());
    const std::string_view argument = text.substr(start, end - start);
    arguments.push_back(Trim(argument).empty() ? argument : Trim(argument));
    start = end + 1;
  }
  return arguments;
}

Formula CompileArgument(std::string_view text) {
  if (const std::optional<Object> literal = LiteralOf(text)) return Constant(*literal);
  return CompileSimple(Unquoted(text));
}

std::string_view Unquoted(std::string_view text) {
  return text.size() >= 2 && IsQuote(text[0]) && text.back() == text[0] ? text.substr(1, text.size() - 2) : text;
}

std::vector<std::string_view> OperatorNames() {
  std::vector<std::string_view> names;
  for (const Operator& known : kOperators) {
    names.push_back(known.name);
    if (!known.negation.empty()) names.push_back(known.negation);
  }
  return names;
}

}  // namespace millrace::camel
