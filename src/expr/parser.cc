#include "expr/parser.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "expr/builder.h"

namespace millrace::expr {
namespace {

using TokenKind = Token::Kind;

constexpr std::string_view kKeywords[] = {"and",   "or", "not",  "is",   "in",   "between", "like",
                                          "ilike", "as", "when", "then", "else", "end",     "select"};
constexpr std::pair<std::string_view, Comparison> kComparisons[] = {
    {"=", Comparison::kEqual},     {"==", Comparison::kEqual},
    {"!=", Comparison::kNotEqual}, {"<>", Comparison::kNotEqual},
    {"<", Comparison::kLess},      {"<=", Comparison::kLessOrEqual},
    {">", Comparison::kGreater},   {">=", Comparison::kGreaterOrEqual},
};

bool IsAnyOf(const Token& token, std::span<const std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return token.Is(word); });
}

std::optional<Comparison> ComparisonOf(const Token& token) {
  for (const auto& [symbol, comparison] : kComparisons) {
    if (token.Is(symbol)) return comparison;
  }
  return std::nullopt;
}

// The constant copies the text, so it needs no padding.
Term Literal(Kind kind, std::string_view text, Type type, size_t offset) {
  return {MakeConstant(Cell::Of(kind, text), type), offset};
}

Term NullAt(size_t offset) { return {MakeConstant(Cell::Null(), Type::kAny), offset}; }

// By recursive descent, with a method for each level of precedence, loosest first. It looks one token ahead, so in a
// template it never reads past the closing brace.
class Parser {
 public:
  Parser(std::string_view source, size_t from, const AggregateHandler& on_aggregate)
      : source_(source), next_(ReadToken(source, from)), on_aggregate_(on_aggregate) {}

  Parsed Parse(bool in_template) && {
    const Term term = Or();
    if (in_template && next_.kind == TokenKind::kEnd) throw Mistake(next_.begin, "a ${ is never closed", "add a }");
    if (in_template ? !next_.Is("}") : next_.kind != TokenKind::kEnd) Unexpected("an operator");
    parsed_.root = term.node;
    parsed_.begin = term.offset;
    parsed_.end = next_.end;
    parsed_.is_field = term.node == last_field_;
    return std::move(parsed_);
  }

 private:
  Term Or() { return Junction("or", &Parser::And, MakeOr); }
  Term And() { return Junction("and", &Parser::Not, MakeAnd); }

  Term Junction(std::string_view word, Term (Parser::*operand)(), NodePtr (*make)(Nodes)) {
    Terms terms{(this->*operand)()};
    while (Accept(word)) terms.push_back((this->*operand)());
    if (terms.size() == 1) return terms[0];
    for (const Term& term : terms) Require(term, Type::kBoolean);
    return Finish(make(NodesOf(terms)), terms[0].offset);
  }

  Term Not() {
    const size_t offset = next_.begin;
    return Accept("not") ? BuildNot(Nested(&Parser::Not), offset) : Predicate();
  }

  Term Predicate() {
    Term term = Joined();
    if (const std::optional<Comparison> comparison = ComparisonOf(next_)) {
      Take();
      const Term right = Joined();
      if (ComparisonOf(next_)) throw Mistake(next_.begin, "comparisons cannot be chained", "join them with and, or or");
      term = BuildComparison(*comparison, term, right);
    } else if (Accept("not")) {
      const std::optional<Term> test = Membership(term);
      if (!test) Unexpected("in, between or like");
      term = BuildNot(*test, term.offset);
    } else {
      term = Membership(term).value_or(term);
    }
    if (!Accept("is")) return term;
    return Accept("not") ? BuildNot(Is(term), term.offset) : Is(term);
  }

  std::optional<Term> Membership(const Term& value) {
    if (Accept("in")) {
      const std::string_view closer = next_.Is("[") ? "]" : ")";
      if (!Accept("[") && !Accept("(")) Unexpected("a list in brackets", "to look in an array, use contains(array, x)");
      if (next_.Is(closer)) Unexpected("a value");
      return BuildIn(value, List(closer));
    }
    if (Accept("between")) {
      const Term low = BuildComparison(Comparison::kGreaterOrEqual, value, Joined());
      Expect("and");
      const Term high = BuildComparison(Comparison::kLessOrEqual, value, Joined());
      return Finish(MakeAnd({low.node, high.node}), value.offset);
    }
    if (!next_.Is("like") && !next_.Is("ilike")) return std::nullopt;
    const Function& like = FunctionCalled(Take().text, value.offset);
    Terms arguments{value, Joined()};
    if (Accept("escape")) arguments.push_back(Joined());
    return BuildCall(like, arguments, value.offset);
  }

  Term Is(const Term& value) {
    if (Accept("null")) return Finish(MakeIsNull(value.node), value.offset);
    if (next_.Is("true") || next_.Is("false")) return BuildIsTruth(value, Take().Is("true"));
    if (!Accept("distinct")) Unexpected("null, true, false or distinct from", "to compare two values, use =");
    Expect("from");
    return BuildNot(BuildNotDistinct(value, Joined()), value.offset);
  }

  Term Joined() {
    Terms terms{Sum()};
    while (Accept("||")) terms.push_back(Sum());
    if (terms.size() == 1) return terms[0];
    for (const Term& term : terms) {
      if (term.node->type() == Type::kBoolean) throw Mistake(term.offset, "|| joins texts, not conditions", "write or");
    }
    return BuildCall(*FindFunction("||"), terms, terms[0].offset);
  }

  Term Sum() { return Arithmetic("+-", &Parser::Product); }
  Term Product() { return Arithmetic("*/%", &Parser::Signed); }

  Term Arithmetic(std::string_view symbols, Term (Parser::*operand)()) {
    Term term = (this->*operand)();
    while (next_.kind == TokenKind::kSymbol && symbols.find(next_.text) != std::string_view::npos) {
      const char symbol = Take().text[0];
      term = BuildArithmetic(symbol, term, (this->*operand)());
    }
    return term;
  }

  Term Signed() {
    if (!next_.Is("-") && !next_.Is("+")) return Suffixed();
    const Token sign = Take();
    return BuildArithmetic(sign.text[0], Literal(Kind::kNumber, "0", Type::kNumber, sign.begin),
                           Nested(&Parser::Signed));
  }

  Term Suffixed() {
    Term term = Primary();
    for (;;) {
      if (Accept("::")) {
        term = CastOf(term);
      } else if (const std::optional<Term> key = Key()) {
        Require(term, Type::kJson);
        term = Finish(MakePart(term.node, key->node), term.offset);
      } else {
        return term;
      }
    }
  }

  // .name or [expression]
  std::optional<Term> Key() {
    if (Accept(".")) {
      if (next_.kind != TokenKind::kName && next_.kind != TokenKind::kQuotedName) Unexpected("a name");
      const Token name = Take();
      return Literal(Kind::kText, name.text, Type::kText, name.begin);
    }
    if (!Accept("[")) return std::nullopt;
    return Enclosed("]");
  }

  Term Primary() {
    const size_t offset = next_.begin;
    if (Accept("(")) return {Enclosed(")").node, offset};
    if (Accept("[")) return Finish(MakeArray(NodesOf(List("]"))), offset);
    if (Accept("{")) return Object(offset);
    if (Accept("$")) return Record(offset);
    if (Accept("case")) return Case(offset);
    if (Accept("null")) return NullAt(offset);
    if (next_.Is("true") || next_.Is("false"))
      return {MakeConstant(Cell::Boolean(Take().Is("true")), Type::kBoolean), offset};
    if (next_.kind == TokenKind::kNumber) return Number(Take());
    if (next_.kind == TokenKind::kString) return String(Take());
    if (next_.kind == TokenKind::kQuotedName) return Field(Take().text, offset);
    if (next_.kind != TokenKind::kName) Unexpected("a value");
    if (IsAnyOf(next_, kKeywords) &&
        !((next_.Is("like") || next_.Is("ilike")) && ReadToken(source_, next_.end).Is("("))) {
      Unexpected("a value", "if it is the name of a field, put it in double quotes");
    }
    const Token name = Take();
    if (Accept("(")) return CallOf(name);
    if (next_.kind == TokenKind::kString && (name.Is("date") || name.Is("timestamp"))) {
      return BuildCast(String(Take()), name, {});
    }
    return Field(name.text, offset);
  }

  static Term Number(const Token& token) {
    const std::optional<Decimal> number = Decimal::Parse(token.text);
    if (!number) {
      throw Mistake(token.begin, fmt::format("{} is not a number of up to 38 digits", Quoted(token.text)),
                    "put text in 'single quotes', and a field with an unusual name in \"double quotes\"");
    }
    return Literal(Kind::kNumber, number->ToString(), Type::kNumber, token.begin);
  }

  static Term String(const Token& token) { return Literal(Kind::kText, token.text, Type::kText, token.begin); }

  Term Field(const std::string& name, size_t offset) {
    parsed_.record_uses.push_back({name, offset});
    last_field_ = MakeField(name);
    return {last_field_, offset};
  }

  // A fixed part of the record is read from its column, without putting the record together.
  Term Record(size_t offset) {
    const std::optional<Term> key = Key();
    const Cell* fixed = key ? key->node->constant() : nullptr;
    if (fixed != nullptr && fixed->kind == Kind::kText) return Field(std::string(fixed->text()), offset);
    parsed_.record_uses.push_back({"", offset});
    const int64_t index = fixed != nullptr ? ParseInteger(fixed->text()).value_or(-1) : -1;
    if (index >= 0) return {MakeRecordItem(index), offset};
    return key ? Finish(MakePart(MakeRecord(), key->node), offset) : Term{MakeRecord(), offset};
  }

  Term Object(size_t offset) {
    std::vector<std::string> names;
    Nodes values;
    for (bool more = !next_.Is("}"); more; more = Accept(",")) {
      if (next_.kind < TokenKind::kString || next_.kind > TokenKind::kQuotedName) Unexpected("a name");
      if (std::ranges::count(names, next_.text) > 0) throw Mistake(next_.begin, Quoted(next_.text) + " is given twice");
      names.push_back(Take().text);
      Expect(":");
      values.push_back(Nested(&Parser::Or).node);
    }
    Expect("}");
    return Finish(MakeObject(std::move(names), std::move(values)), offset);
  }

  Term Case(size_t offset) {
    const std::optional<Term> subject = next_.Is("when") ? std::nullopt : std::optional(Nested(&Parser::Or));
    Nodes parts;
    Expect("when");
    do {
      const Term when = Enclosed("then");
      const Term condition = subject ? BuildComparison(Comparison::kEqual, *subject, when) : when;
      Require(condition, Type::kBoolean);
      parts.push_back(condition.node);
      parts.push_back(Nested(&Parser::Or).node);
    } while (Accept("when"));
    parts.push_back((Accept("else") ? Nested(&Parser::Or) : NullAt(offset)).node);
    Expect("end");
    return Finish(MakeCase(std::move(parts)), offset);
  }

  // After the opening bracket.
  Term CallOf(const Token& name) {
    if (IsAnyOf(name, kAggregates)) return Aggregate(name);
    if (name.Is("cast") || name.Is("try_cast")) {
      const Term cast = CastOf(Enclosed("as"));
      Expect(")");
      return Finish(name.Is("cast") ? cast.node : MakeTry(cast.node), name.begin);
    }
    const Function& function = FunctionCalled(name.text, name.begin);
    if (function.reads == Function::Reads::kFile) parsed_.uses_file = true;
    if (function.reads == Function::Reads::kRecord) parsed_.record_uses.push_back({"", name.begin});
    return BuildCall(function, List(")"), name.begin);
  }

  Term CastOf(const Term& value) {
    if (next_.kind != TokenKind::kName) Unexpected("a type");
    const Token type = Take();
    return BuildCast(value, type, Accept("(") ? List(")") : Terms());
  }

  Term Aggregate(const Token& name) {
    const std::string function = AsciiLower(name.text);
    if (!on_aggregate_ || in_aggregate_) {
      throw Mistake(name.begin, fmt::format("{} works across records, and cannot stand here", function),
                    "use it under compute in an aggregate step; within one record there are least() and greatest()");
    }
    if (next_.Is("distinct"))
      throw Mistake(next_.begin, "distinct cannot stand here", "put a dedupe step before this one");
    if (function == "count" && (Accept("*") || next_.Is(")"))) {
      Expect(")");
      return {on_aggregate_(function, nullptr), name.begin};
    }
    const size_t uses = parsed_.record_uses.size();
    in_aggregate_ = true;
    const Term argument = Enclosed(")");
    in_aggregate_ = false;
    parsed_.record_uses.resize(uses);
    if (function == "sum" || function == "avg") Require(argument, Type::kNumber);
    return {on_aggregate_(function, argument.node), name.begin};
  }

  Terms List(std::string_view closer) {
    Terms terms;
    for (bool more = !next_.Is(closer); more; more = Accept(",")) terms.push_back(Nested(&Parser::Or));
    Expect(closer);
    return terms;
  }

  Term Enclosed(std::string_view closer) {
    Term term = Nested(&Parser::Or);
    Expect(closer);
    return term;
  }

  // All recursion goes through here.
  Term Nested(Term (Parser::*level)()) {
    if (++depth_ > kMaxDepth) throw Mistake(next_.begin, fmt::format("the expression has over {} levels", kMaxDepth));
    Term term = (this->*level)();
    --depth_;
    return term;
  }

  Token Take() { return std::exchange(next_, ReadToken(source_, next_.end)); }

  bool Accept(std::string_view spelling) {
    if (!next_.Is(spelling)) return false;
    Take();
    return true;
  }

  void Expect(std::string_view spelling) {
    if (!Accept(spelling)) Unexpected(Quoted(spelling));
  }

  [[noreturn]] void Unexpected(std::string_view wanted, std::string hint = {}) const {
    if (next_.kind == TokenKind::kEnd)
      throw Mistake(next_.begin, fmt::format("the expression ends where {} is needed", wanted), hint);
    if (hint.empty() && next_.kind == TokenKind::kName && !IsAnyOf(next_, kKeywords)) {
      hint = "put text in 'single quotes', and a field with spaces in its name in \"double quotes\"";
    }
    // A string is not shown, since it may be a secret.
    const std::string found = next_.kind == TokenKind::kString ? "a text" : Quoted(next_.text);
    throw Mistake(next_.begin, fmt::format("found {} where {} is needed", found, wanted), hint);
  }

  std::string_view source_;
  Token next_;
  const AggregateHandler& on_aggregate_;
  bool in_aggregate_ = false;
  size_t depth_ = 0;
  NodePtr last_field_;
  Parsed parsed_;
};

}  // namespace

Parsed ParseExpression(std::string_view text, const AggregateHandler& on_aggregate) {
  if (!IsUtf8(text)) throw Mistake(0, "this is not UTF-8 text", "save the flow as UTF-8");
  if (Trim(text).empty()) throw Mistake(0, "the expression is empty", "for an empty text, write \"''\"");
  return Parser(text, 0, on_aggregate).Parse(false);
}

ParsedTemplate ParseTemplate(const ConfigNode& source, Problems& problems) {
  const std::string_view text = source.text;
  ParsedTemplate parsed;
  try {
    if (!source.children.empty()) throw Mistake(0, "a template must be text", "put it in quotes");
    for (size_t at = 0; at < text.size();) {
      if (text.substr(at).starts_with("$${")) {
        parsed.texts.back() += "${";
        at += 3;
      } else if (text.substr(at).starts_with("${")) {
        at = parsed.expressions.emplace_back(Parser(text, at + 2, {}).Parse(true)).end;
        parsed.texts.emplace_back();
      } else {
        parsed.texts.back() += text[at++];
      }
    }
  } catch (const Mistake& mistake) {
    problems.Add(source.PlaceOf(mistake.offset()), mistake.what(), mistake.hint());
  }
  return parsed;
}

}  // namespace millrace::expr
