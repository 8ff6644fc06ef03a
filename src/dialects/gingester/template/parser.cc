#include "dialects/gingester/template/parser.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "data/value.h"
#include "dialects/gingester/template/built_ins.h"
#include "dialects/gingester/template/nodes.h"
#include "expr/builder.h"

namespace millrace::gingester {
namespace {

using expr::NodePtr;
using expr::Nodes;

// Whichever of these it is known to be, as well as a node.
struct Term {
  NodePtr node;
  std::optional<Access> access;
  std::optional<Range> range;
  bool is_bracketed = false;
};

class Parser {
 public:
  Parser(Scanner& scanner, bool in_tag)
      : in_(scanner), ends_at_angle_(in_tag && scanner.syntax == Template::Syntax::kAngle) {}

  Term Or() {
    if (++in_.depth > expr::kMaxDepth) in_.Mistake("this is nested too deeply");
    Term term = And();
    while (in_.Accept("||") || in_.Accept("|")) term = Checked(expr::MakeOr({term.node, And().node}));
    --in_.depth;
    return term;
  }

 private:
  Term Checked(NodePtr node) const {
    if (node->depth() > expr::kMaxDepth) in_.Mistake("this expression is too long");
    return {std::move(node)};
  }

  Term Inner() { return Parser(in_, false).Or(); }

  Term And() {
    Term term = Equality();
    while (in_.Accept("&&") || in_.Accept("&")) term = Checked(expr::MakeAnd({term.node, Equality().node}));
    return term;
  }

  Term Equality() {
    Term left = Order();
    if (in_.Accept("!=")) return Checked(expr::MakeNot(MakeEquality(left.node, Order().node)));
    return in_.Accept("==") || in_.Accept("=") ? Checked(MakeEquality(left.node, Order().node)) : left;
  }

  Term Order() {
    using enum expr::Comparison;
    static constexpr std::array<std::pair<std::string_view, expr::Comparison>, 8> kOperators{{{"<=", kLessOrEqual},
                                                                                              {"lte", kLessOrEqual},
                                                                                              {"<", kLess},
                                                                                              {"lt", kLess},
                                                                                              {">=", kGreaterOrEqual},
                                                                                              {"gte", kGreaterOrEqual},
                                                                                              {">", kGreater},
                                                                                              {"gt", kGreater}}};
    Term left = MaybeRange();
    for (const auto& [symbol, comparison] : kOperators) {
      if ((symbol[0] == '>' && ends_at_angle_) || !in_.Accept(symbol)) continue;
      return Checked(MakeOrder(comparison, left.node, MaybeRange().node));
    }
    return left;
  }

  Term MaybeRange() {
    using enum Range::End;
    Term left = Sum();
    if (!in_.Sees("..")) return left;
    Range range{.from = left.node,
                .end = in_.Accept("..<") || in_.Accept("..!") ? kExclusive
                       : in_.Accept("..*")                    ? kLength
                                                              : kInclusive};
    if (range.end == kInclusive && in_.Accept("..") && !StartsValue()) range.end = kOpen;
    if (range.end != kOpen) range.to = Sum().node;
    return {.node = MakeList(range), .range = range};
  }

  // Operands with any of these symbols between them, from left to right.
  Term Chain(std::string_view symbols, Term (Parser::*operand)()) {
    for (Term term = (this->*operand)();;) {
      const bool ends_tag = in_.Sees("/>") || in_.Sees("/]");
      if (ends_tag || in_.rest().substr(0, 1).find_first_of(symbols) != 0) return term;
      const char symbol = in_.text[in_.at++];
      term = Checked(MakeOperation(symbol, term.node, (this->*operand)().node));
    }
  }

  Term Sum() { return Chain("+-", &Parser::Product); }
  Term Product() { return Chain("*/%", &Parser::Unary); }

  Term Unary() {
    bool negated = false;
    while (in_.Accept("!")) negated = !negated;
    const bool is_negative = in_.Accept("-");
    if (!is_negative) in_.Accept("+");
    Term term = Postfix();
    if (is_negative) term = {MakeOperation('*', term.node, MakeNumber("-1"))};
    return negated ? Term{expr::MakeNot(term.node)} : term;
  }

  bool StartsValue() {
    const size_t start = in_.at;
    const std::string name = in_.Name();
    in_.at = start;
    if (!name.empty()) return name != "as" && name != "lt" && name != "gt" && name != "lte" && name != "gte";
    in_.SkipSpace();
    return in_.rest().find_first_of("0123456789'\"([{-") == 0;
  }

  // The same value, but null where it would fail for something that is missing.
  static NodePtr Optional(const Term& term) {
    if (term.access) {
      Access access = *term.access;
      access.may_miss = term.is_bracketed ? Access::MayMiss::kAnyStep : Access::MayMiss::kLastStep;
      if (!term.is_bracketed || (!access.base && std::ranges::all_of(access.steps, &expr::Node::constant))) {
        return MakeNode(access, {term.node});
      }
    }
    return term.is_bracketed ? MakeLenient(term.node) : term.node;
  }

  Term Step(const Term& term, const NodePtr& step, size_t start) const {
    Access access = term.access && !term.is_bracketed ? *term.access : Access{.base = term.node};
    access.steps.push_back(step);
    access.text = Trim(in_.text.substr(start, in_.at - start));
    return {.node = Checked(MakeNode(access, {term.node, step})).node, .access = access};
  }

  Term Postfix() {
    const size_t start = in_.at;
    for (Term term = Primary();;) {
      if (in_.Sees("..")) return term;
      if (in_.Accept(".")) {
        const std::string name = in_.RequireName();
        term = Step(term, MakeText(name), start);
      } else if (in_.Accept("[")) {
        const Term index = Inner();
        in_.Require("]");
        term = index.range ? Checked(MakeSlice(term.node, *index.range)) : Step(term, index.node, start);
      } else if (in_.Accept("??")) {
        term = Checked(expr::MakeNot(expr::MakeIsNull(Optional(term))));
      } else if (in_.Accept("?")) {
        term = Checked(BuiltIn(term));
      } else if (!in_.Sees("!=") && in_.Accept("!")) {
        const NodePtr fallback = StartsValue() ? Or().node : MakeText("");
        term = Checked(MakeDefault(Optional(term), fallback));
      } else if (in_.Sees("(")) {
        in_.Mistake("functions and Java methods cannot be called");
      } else {
        return term;
      }
    }
  }

  Nodes List(std::string_view closer) {
    Nodes items;
    while (!in_.Accept(closer)) {
      if (!items.empty()) in_.Require(",");
      items.push_back(Inner().node);
    }
    return items;
  }

  NodePtr BuiltIn(const Term& term) {
    std::string name;
    for (const char letter : in_.RequireName()) {
      name += letter >= 'A' && letter <= 'Z' ? "_" + AsciiLower({&letter, 1}) : std::string(1, letter);
    }
    const bool is_name = term.access && !term.access->base && term.access->steps.empty();
    if (NodePtr node = MakeLoopBuiltIn(name, is_name ? term.access->text : "")) {
      if (!is_name) in_.Mistake("this needs a loop variable");
      return node;
    }

    Nodes operands{name == "has_content" ? Optional(term) : term.node};
    if (name == "string" && (in_.Accept(".computer") || in_.Accept(".c"))) return MakeBuiltIn(name, operands);
    const bool in_brackets = name == "string" && in_.Accept("[");
    if (in_brackets || in_.Accept("(")) std::ranges::move(List(in_brackets ? "]" : ")"), std::back_inserter(operands));
    if (name == "then" && operands.size() == 3) return expr::MakeCase(operands);
    NodePtr node;
    try {
      node = MakeBuiltIn(name, operands);
    } catch (const Error& error) {
      in_.Mistake(error.what());
    }
    if (node) return node;
    const std::optional<std::string_view> close = ClosestMatch(name, BuiltInNames());
    in_.Mistake(fmt::format("the built-in ?{} is not supported", name),
                close ? fmt::format("did you mean ?{}", *close) : "");
  }

  void Unescape(std::string& text) {
    constexpr std::string_view kLetters = "\"'\\nrtbflga{=";
    constexpr std::string_view kMeanings = "\"'\\\n\r\t\b\f<>&{=";
    const std::string_view rest = in_.rest().substr(0, 5);
    if (unsigned code = 0; rest.starts_with('x')) {
      const auto [end, error] = std::from_chars(rest.begin() + 1, rest.end(), code, 16);
      const Value character = Value::ParseOrNull(fmt::format("\"\\u{:04x}\"", code));
      if (error != std::errc() || character.is_null()) {
        in_.Mistake("this is not the code of a character", "write the character itself, or double the backslash");
      }
      in_.at += end - rest.begin();
      text += character.text();
    } else if (const size_t found = rest.empty() ? kLetters.size() : kLetters.find(rest[0]); found < kLetters.size()) {
      text += kMeanings[found];
      ++in_.at;
    } else {
      in_.Mistake("this is not an escape", "double a backslash that stands for itself");
    }
  }

  NodePtr String(bool is_raw) {
    const size_t start = in_.at;
    const char quote = in_.text[in_.at++];
    std::string text;
    while (!in_.rest().starts_with(quote)) {
      if (in_.rest().empty()) in_.Mistake("a quote is never closed");
      const char byte = in_.text[in_.at++];
      if (byte == '\\' && !is_raw) {
        Unescape(text);
      } else {
        text.push_back(byte);
      }
    }
    const std::string_view written = in_.text.substr(start, in_.at++ - start);
    const bool interpolates =
        written.find(in_.syntax == Template::Syntax::kAngle ? "${" : "[=") != std::string_view::npos;
    return interpolates && !is_raw ? ParseInterpolated(text, in_.syntax) : MakeText(text);
  }

  NodePtr Hash() {
    std::vector<std::string> names;
    Nodes values;
    while (!in_.Accept("}")) {
      if (!names.empty()) in_.Require(",");
      const NodePtr name = Inner().node;
      if (name->constant() == nullptr) in_.Mistake("the key must be a string literal");
      names.emplace_back(name->constant()->text());
      in_.Require(":");
      values.push_back(Inner().node);
    }
    return expr::MakeObject(std::move(names), std::move(values));
  }

  Term Primary() {
    if (in_.Accept("(")) {
      Term term = Inner();
      in_.Require(")");
      term.is_bracketed = true;
      return term;
    }
    if (in_.Accept("[")) return {expr::MakeArray(List("]"))};
    if (in_.Accept("{")) return {Hash()};
    const bool is_raw = in_.Sees("r'") || in_.Sees("r\"");
    in_.at += is_raw ? 1 : 0;
    if (in_.Sees("'") || in_.Sees("\"")) return {String(is_raw)};

    const std::string_view rest = in_.rest();
    const auto digits_end = [&](size_t from) {
      return std::min(rest.find_first_not_of("0123456789", from), rest.size());
    };
    if (size_t end = digits_end(0); end > 0) {
      if (rest.substr(end).starts_with('.') && digits_end(end + 1) > end + 1) end = digits_end(end + 1);
      in_.at += end;
      return {MakeNumber(rest.substr(0, end))};
    }
    const std::string name = in_.Name();
    if (name.empty()) in_.Mistake("a value is due here");
    if (name == "true" || name == "false") {
      return {expr::MakeConstant(Cell::Boolean(name == "true"), expr::Type::kBoolean)};
    }
    const Access access{.text = name, .key = Key(name)};
    return {.node = MakeNode(access), .access = access};
  }

  Scanner& in_;
  bool ends_at_angle_;
};

}  // namespace

NodePtr ParseExpression(Scanner& scanner, bool in_tag) { return Parser(scanner, in_tag).Or().node; }

}  // namespace millrace::gingester
