#include "dialects/camel/language/simple.h"

#include <fmt/core.h>

#include <cctype>
#include <optional>

#include "base/decimal.h"
#include "base/error.h"
#include "dialects/camel/language/operators.h"
#include "dialects/camel/message/exception.h"
#include "expr/conversion.h"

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
    const Operator& found = OperatorNamed(name);
    const bool wanted = name == found.name;
    const std::string_view operand = TakeOperand();
    const Formula right = CompileArgument(operand);
    if (!HasFunction(operand)) {
      return [=, test = found.bind(right({}))](const Exchange& exchange) { return test(left(exchange)) == wanted; };
    }
    return [=](const Exchange& exchange) { return found.bind(right(exchange))(left(exchange)) == wanted; };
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

}  // namespace millrace::camel
