#include "dialects/gingester/template/expression.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "data/value.h"
#include "dialects/gingester/key.h"
#include "expr/builder.h"
#include "expr/operators.h"

namespace millrace::gingester {
namespace {

using expr::Evaluation;
using expr::NodePtr;
using expr::Nodes;

constexpr std::array<Row, 1> kTheRow{0};
constexpr int64_t kLongestRange = 10'000'000;

class Missing : public Thrown {
 public:
  explicit Missing(std::string_view what)
      : Thrown("InvalidReferenceException", fmt::format("{} is missing or null", what),
               fmt::format("give it a default, as in ({})!''", what)) {}
};

class Form final : public expr::Node {
 public:
  Form(std::function<Cell(Evaluation&)> evaluate, Nodes operands)
      : Node(expr::Type::kAny, std::move(operands)), evaluate_(std::move(evaluate)) {}

  expr::Column Evaluate(Evaluation& run, expr::Rows rows) const override {
    return run.Repeat(rows.empty() ? Cell::Null() : evaluate_(run));
  }

 private:
  std::function<Cell(Evaluation&)> evaluate_;
};

bool IsNameByte(char byte) {
  return std::isalnum(static_cast<uint8_t>(byte)) != 0 || byte == '_' || byte == '$' || byte == '@' ||
         (byte & 0x80) != 0;
}

Cell Number(const Decimal& number, Arena& arena) { return expr::NumberCell(number.WithoutTrailingZeros(), arena); }

Cell CellOf(const Item& item, std::string_view what, Arena& arena) {
  switch (item.type()) {
    case kText:
    case kPath:
      return Cell::Copy(Kind::kText, item.text(), arena);
    case kTime:
      return Cell::Copy(Kind::kText, Display(item), arena);
    case kInt:
    case kLong:
      return expr::NumberCell(Decimal(item.integer()), arena);
    case kJson:
      return TidyPart(item.tree().ToCell(arena), arena);
    case kBytes:
    case kInput:
    case kSink:
    case kOutput:
      Fail(fmt::format("{} is {}, which a template cannot show", what, TypeName(item.type())), "add -a String first");
    default:
      return Tidy(ToJson(item)->ToCell(arena), arena);
  }
}

Cell PartOf(Cell container, Cell key, Arena& arena) {
  if (key.kind != Kind::kNumber || container.is_object()) {
    return TidyPart(JsonMember(container, key.text(), arena), arena);
  }
  const auto index = static_cast<size_t>(expr::ToInteger(key));
  if (container.kind != Kind::kText) return TidyPart(JsonItem(container, index, arena), arena);
  const std::string_view rest = container.text().substr(FirstCharacters(container.text(), index).size());
  if (rest.empty()) Fail(fmt::format("{} has no character {}", Quoted(container.text()), key.text()));
  return Cell::Of(Kind::kText, FirstCharacters(rest, 1));
}

// A name or any other value, and the steps into it. It goes through items for as long as it can, so that only what it
// ends at is converted.
struct Access {
  enum class MayMiss { kNothing, kLastStep, kAnyStep };

  Cell operator()(Evaluation& run) const {
    const Model& model = Model::Of(run);
    Item item;
    std::optional<Cell> cell;
    if (base) {
      cell = gingester::Evaluate(*base, run);
    } else if (const Model::Variable* variable = model.Find(key->text())) {
      cell = variable->value;
    } else {
      item = key->text() == "__in__" ? model.in : key->Find(model.context);
    }
    for (size_t step = 0;; ++step) {
      const bool is_last = step == steps.size();
      const bool is_container = item.type() >= kPath && !(item.type() == kJson && !item.tree().is_container());
      if (!cell && (is_last || !is_container || item.type() == kSet)) cell = CellOf(item, text, run.arena());
      if (cell && cell->is_null() && may_miss < (is_last ? MayMiss::kLastStep : MayMiss::kAnyStep)) throw Missing(text);
      if (cell && (is_last || cell->is_null())) return *cell;
      const Cell name = gingester::Evaluate(*steps[step], run);
      if (cell) {
        cell = PartOf(*cell, name, run.arena());
      } else {
        item = Descend(item, name.text());
      }
    }
  }

  std::string text;
  NodePtr base;
  std::optional<Key> key;  // If there is no base.
  Nodes steps;
  MayMiss may_miss = MayMiss::kNothing;
};

NodePtr TextConstant(std::string_view text) {
  Arena arena;
  return expr::MakeConstant(Cell::Copy(Kind::kText, text, arena), expr::Type::kText);
}

NodePtr Binary(const NodePtr& left, const NodePtr& right, Cell (*apply)(Cell, Cell, Arena&)) {
  const auto evaluate = [=](Evaluation& run) {
    const Cell a = Evaluate(*left, run);
    const Cell b = Evaluate(*right, run);
    if (a.is_null() || b.is_null()) throw Missing("an operand");
    return apply(a, b, run.arena());
  };
  return MakeNode(evaluate, {left, right});
}

// The operand of an operator that takes no text, even if it is all digits.
NodePtr Numeric(const NodePtr& node) {
  const auto evaluate = [node](Evaluation& run) {
    const Cell cell = Evaluate(*node, run);
    if (cell.kind == Kind::kNumber) return cell;
    throw Thrown("NonNumericalException", Quoted(cell.text()) + " is not a number here", "convert it with ?number");
  };
  return MakeNode(evaluate, {node});
}

NodePtr Arithmetic(char symbol, const NodePtr& left, const NodePtr& right) {
  const NodePtr result = expr::MakeArithmetic(symbol, Numeric(left), Numeric(right));
  return MakeNode([result](Evaluation& run) { return Tidy(Evaluate(*result, run), run.arena()); }, {left, right});
}

Cell Plus(Cell a, Cell b, Arena& arena) {
  if (a.kind == Kind::kNumber && b.kind == Kind::kNumber) return Number(expr::ToNumber(a) + expr::ToNumber(b), arena);
  if (a.kind != Kind::kJson || b.kind != Kind::kJson || a.is_array() != b.is_array()) {
    expr::CheckTextSize(uint64_t{a.size} + b.size);
    return Cell::Copy(Kind::kText, std::string(a.text()).append(b.text()), arena);
  }
  const Json sum = JsonTree::Of(a);
  for (JsonCursor child(b, arena); child.Next();) sum->Set(std::string(child.name()), JsonTree::Of(child.value()));
  return sum->ToCell(arena);
}

Cell Equals(Cell a, Cell b, Arena& /*arena*/) {
  if (a.kind != b.kind) {
    Fail(fmt::format("{} and {} are of different types and cannot be compared", Quoted(a.text()), Quoted(b.text())),
         "convert one with ?number or ?string");
  }
  return Cell::Boolean(a.text() == b.text());
}

struct Range {
  enum class End { kInclusive, kExclusive, kLength, kOpen };

  // The first number and how many there are, which is negative if they count down.
  std::pair<int64_t, int64_t> Span(Evaluation& run, int64_t size) const {
    const auto whole = [&](const NodePtr& node) {
      return std::clamp<int64_t>(expr::ToInteger(Evaluate(*node, run)), INT64_MIN / 4, INT64_MAX / 4);
    };
    const int64_t first = whole(from);
    if (end == End::kOpen) return {first, size - first};
    if (end == End::kLength) return {first, std::min(whole(to), size - first)};
    const int64_t distance = whole(to) - first;
    return {first, end == End::kExclusive ? distance : distance + (distance < 0 ? -1 : 1)};
  }

  Cell List(Evaluation& run) const {
    const auto [first, count] = Span(run, INT64_MAX / 2);
    if (std::abs(count) > kLongestRange) Fail(fmt::format("a range can have {} numbers at most", kLongestRange));
    std::string list = "[";
    for (int64_t i = 0; i < std::abs(count); ++i) {
      list += fmt::format("{}{}", i > 0 ? "," : "", first + (count < 0 ? -i : i));
    }
    return Cell::Copy(Kind::kJson, list + "]", run.arena());
  }

  Cell Slice(Cell whole, Evaluation& run) const {
    const Json list = whole.is_array() ? JsonTree::Of(whole) : nullptr;
    const auto size = static_cast<int64_t>(list ? list->children().size() : CountCharacters(whole.text()));
    const auto [first, count] = Span(run, size);
    const bool fits = count >= 0 ? first >= 0 && first + count <= size : list && first < size && first + count >= -1;
    if (!fits && count != 0) Fail(fmt::format("the slice from {} does not fit in {}", first, Quoted(whole.text())));
    if (!list) {
      const std::string_view rest = whole.text().substr(FirstCharacters(whole.text(), first).size());
      return Cell::Of(Kind::kText, FirstCharacters(rest, count));
    }
    const Json slice = JsonTree::Make(JsonType::kArray);
    for (int64_t i = 0; i < std::abs(count); ++i) slice->Append(list->children()[first + (count < 0 ? -i : i)].value);
    return slice->ToCell(run.arena());
  }

  NodePtr from;
  NodePtr to;
  End end;
};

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
    if (in_.Accept("!=")) return Checked(expr::MakeNot(Binary(left.node, Order().node, Equals)));
    return in_.Accept("==") || in_.Accept("=") ? Checked(Binary(left.node, Order().node, Equals)) : left;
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
      return Checked(expr::MakeComparison(comparison, Numeric(left.node), Numeric(MaybeRange().node)));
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
    return {.node = MakeNode([range](Evaluation& run) { return range.List(run); }), .range = range};
  }

  Term Sum() {
    for (Term term = Product();;) {
      if (in_.Accept("+")) {
        term = Checked(Binary(term.node, Product().node, Plus));
      } else if (in_.Accept("-")) {
        term = Checked(Arithmetic('-', term.node, Product().node));
      } else {
        return term;
      }
    }
  }

  Term Product() {
    for (Term term = Unary();;) {
      if (in_.Accept("*")) {
        term = Checked(Arithmetic('*', term.node, Unary().node));
      } else if (in_.Accept("%")) {
        const NodePtr left = MakeBuiltIn("int", {Numeric(term.node)});
        term = Checked(expr::MakeArithmetic('%', left, MakeBuiltIn("int", {Numeric(Unary().node)})));
      } else if (!in_.Sees("/>") && !in_.Sees("/]") && in_.Accept("/")) {
        term = Checked(Binary(Numeric(term.node), Numeric(Unary().node), [](Cell a, Cell b, Arena& arena) {
          return Number((expr::ToNumber(a) / expr::ToNumber(b)).Round(12), arena);
        }));
      } else {
        return term;
      }
    }
  }

  Term Unary() {
    bool negated = false;
    while (in_.Accept("!")) negated = !negated;
    const bool is_negative = in_.Accept("-");
    if (!is_negative) in_.Accept("+");
    Term term = Postfix();
    if (is_negative) term = {Arithmetic('*', term.node, NumberConstant("-1"))};
    return negated ? Term{expr::MakeNot(term.node)} : term;
  }

  static NodePtr NumberConstant(std::string_view digits) {
    Arena arena;
    return expr::MakeConstant(Tidy(Cell::Copy(Kind::kNumber, digits, arena), arena), expr::Type::kNumber);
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
    if (!term.is_bracketed) return term.node;
    const auto evaluate = [node = term.node](Evaluation& run) {
      try {
        return Evaluate(*node, run);
      } catch (const Missing&) {
        return Cell::Null();
      }
    };
    return MakeNode(evaluate, {term.node});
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
        term = Step(term, TextConstant(name), start);
      } else if (in_.Accept("[")) {
        const Term index = Inner();
        in_.Require("]");
        const auto slice = [whole = term.node, range = index.range](Evaluation& run) {
          return range->Slice(Evaluate(*whole, run), run);
        };
        term = index.range ? Checked(MakeNode(slice, {term.node})) : Step(term, index.node, start);
      } else if (in_.Accept("??")) {
        term = Checked(expr::MakeNot(expr::MakeIsNull(Optional(term))));
      } else if (in_.Accept("?")) {
        term = Checked(BuiltIn(term));
      } else if (!in_.Sees("!=") && in_.Accept("!")) {
        const NodePtr fallback = StartsValue() ? Or().node : TextConstant("");
        const auto evaluate = [value = Optional(term), fallback](Evaluation& run) {
          const Cell cell = Evaluate(*value, run);
          return cell.is_null() ? Evaluate(*fallback, run) : cell;
        };
        term = Checked(MakeNode(evaluate, {term.node, fallback}));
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

  NodePtr LoopBuiltIn(const Term& term, Cell (*read)(const Model::Variable&, Arena&)) const {
    if (!term.access || term.access->base || !term.access->steps.empty()) in_.Mistake("this needs a loop variable");
    return MakeNode([name = term.access->text, read](Evaluation& run) {
      const Model::Variable* variable = Model::Of(run).Find(name);
      if (variable == nullptr || variable->size == 0) Fail(name + " is not a loop variable");
      return read(*variable, run.arena());
    });
  }

  NodePtr BuiltIn(const Term& term) {
    using V = const Model::Variable&;
    std::string name;
    for (const char letter : in_.RequireName()) {
      name += letter >= 'A' && letter <= 'Z' ? "_" + AsciiLower({&letter, 1}) : std::string(1, letter);
    }
    if (name == "index") return LoopBuiltIn(term, [](V v, Arena& arena) { return Number(Decimal(v.index), arena); });
    if (name == "counter") {
      return LoopBuiltIn(term, [](V v, Arena& arena) { return Number(Decimal(v.index + 1), arena); });
    }
    if (name == "has_next") return LoopBuiltIn(term, [](V v, Arena&) { return Cell::Boolean(v.index + 1 < v.size); });
    if (name == "is_first") return LoopBuiltIn(term, [](V v, Arena&) { return Cell::Boolean(v.index == 0); });
    if (name == "is_last") return LoopBuiltIn(term, [](V v, Arena&) { return Cell::Boolean(v.index + 1 == v.size); });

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
      in_.at += std::from_chars(rest.begin() + 1, rest.end(), code, 16).ptr - rest.begin();
      text += Value::Parse(fmt::format("\"\\u{:04x}\"", code)).text();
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
    return interpolates && !is_raw ? ParseInterpolated(text, in_.syntax) : TextConstant(text);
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
      return {NumberConstant(rest.substr(0, end))};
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

const FileFacts& Model::file() const {
  static const FileFacts none;
  return none;
}

const Model::Variable* Model::Find(std::string_view name) const {
  for (const std::vector<Variable>* variables : {&loops, &assigned}) {
    const auto found = std::ranges::find(variables->rbegin(), variables->rend(), name, &Variable::name);
    if (found != variables->rend()) return &*found;
  }
  return nullptr;
}

void Model::Assign(std::string_view name, Cell value) {
  const auto found = std::ranges::find(assigned, name, &Variable::name);
  (found != assigned.end() ? *found : assigned.emplace_back()) = {name, value};
}

void Scanner::SkipSpace() { at = std::min(text.find_first_not_of(" \t\r\n", at), text.size()); }

bool Scanner::Sees(std::string_view token) {
  SkipSpace();
  return rest().starts_with(token);
}

bool Scanner::Accept(std::string_view token) {
  if (!Sees(token)) return false;
  if (IsNameByte(token.back()) && rest().size() > token.size() && IsNameByte(rest()[token.size()])) return false;
  at += token.size();
  return true;
}

void Scanner::Require(std::string_view token) {
  if (!Accept(token)) Mistake(fmt::format("{} is due here", token));
}

std::string Scanner::Name() {
  SkipSpace();
  std::string name;
  if (rest().find_first_of("0123456789") == 0) return name;
  for (; at < text.size(); name += text[at++]) {
    if (rest().starts_with("\\-") || rest().starts_with("\\:")) {
      ++at;
    } else if (!IsNameByte(text[at])) {
      break;
    }
  }
  return name;
}

std::string Scanner::RequireName() {
  std::string name = Name();
  if (name.empty()) Mistake("a name is due here");
  return name;
}

void Scanner::Mistake(std::string_view message, std::string hint) const {
  const std::string_view before = text.substr(0, at);
  Refuse(fmt::format("template, line {}, column {}, at {}: {}", std::ranges::count(before, '\n') + 1,
                     at - (before.rfind('\n') + 1) + 1, rest().empty() ? "its end" : Quoted(rest().substr(0, 20)),
                     message),
         std::move(hint));
}

NodePtr ParseExpression(Scanner& scanner, bool in_tag) { return Parser(scanner, in_tag).Or().node; }

Cell Evaluate(const expr::Node& node, Evaluation& run) {
  const Cell cell = node.Evaluate(run, kTheRow)[0];
  if (!run.errors().empty()) throw Thrown("TemplateException", run.errors().front().reason);
  return cell;
}

bool IsTrue(const expr::Node& condition, Evaluation& run) {
  const Cell cell = Evaluate(condition, run);
  if (cell.kind != Kind::kBoolean) Fail(fmt::format("the condition is {}, not true or false", Quoted(cell.text())));
  return cell.is_true();
}

NodePtr MakeNode(std::function<Cell(Evaluation&)> evaluate, Nodes operands) {
  return std::make_shared<Form>(std::move(evaluate), std::move(operands));
}

Cell Tidy(Cell cell, Arena& arena) {
  const std::optional<Decimal> number = cell.kind == Kind::kNumber ? Decimal::Parse(cell.text()) : std::nullopt;
  return number ? Number(*number, arena) : cell;
}

Cell TidyPart(Cell cell, Arena& arena) {
  constexpr size_t kExactDigits = 15;
  if (double real = 0; cell.kind == Kind::kNumber && cell.size > kExactDigits &&
                       std::from_chars(cell.data, cell.data + cell.size, real).ec == std::errc()) {
    cell = Cell::Copy(Kind::kNumber, SpellReal(real), arena);
  }
  return Tidy(cell, arena);
}

}  // namespace millrace::gingester
