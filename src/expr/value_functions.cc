// Numbers, conversions, choices and JSON.

#include <fmt/core.h>

#include "base/text.h"
#include "data/json.h"
#include "data/json_path.h"
#include "expr/function.h"
#include "expr/operators.h"
#include "expr/regex.h"

namespace millrace::expr {
namespace {

using Rounding = Decimal::Rounding;

template <Rounding kRounding>
Cell Round(const Call& call) {
  return call.Number(call.number(0).Round(call.size() > 1 ? call.integer(1) : 0, kRounding));
}

Cell Absolute(const Call& call) {
  const Decimal number = call.number(0);
  return call.Number(number.sign() < 0 ? -number : number);
}

Cell Power(const Call& call) {
  const int64_t exponent = call.integer(1);
  Decimal power(1);
  Decimal square = call.number(0).WithoutTrailingZeros();
  for (int64_t bits = exponent; bits != 0; bits /= 2) {
    if (bits % 2 != 0) power = power * square;
    if (bits / 2 != 0) square = square * square;
  }
  return call.Number(exponent < 0 ? Decimal(1) / power : power);
}

// Groups must be whole, so that "1,5" is never taken for fifteen. Groups of two are the Indian way.
RowFunction BindNumber(const Arguments& arguments) {
  if (arguments.size() == 1) return [](const Call& call) { return call.Number(call.number(0)); };
  const std::string_view mark = arguments.FixedText(1);
  if (mark != "." && mark != ",") throw Error(Fault::kUsage, "the decimal mark must be '.' or ','");
  const Regex form(fmt::format(R"([-+]?(?:\d*|[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}})(?:\{1}\d*)?(?:[eE][-+]?\d+)?)",
                               fmt::format("[{} '\u00a0\u202f\u2019]", mark == "." ? ',' : '.'), mark));
  return [form, point = mark[0]](const Call& call) {
    if (call.cells[0].kind != Kind::kText) return call.Number(call.number(0));
    const std::string_view text = Trim(call.text(0));
    std::string plain;
    for (const char c : text) {
      if (c == point || std::string_view("0123456789+-eE").find(c) != std::string_view::npos)
        plain += c == point ? '.' : c;
    }
    const std::optional<Decimal> number = form.Matches(text) ? Decimal::Parse(plain) : std::nullopt;
    if (number) return call.Number(*number);
    throw Error(Fault::kBadRecord, fmt::format("{} is not a number with the decimal mark '{}'", Quoted(text), point));
  };
}

Cell FixedDecimal(const Call& call) {
  const int64_t digits = call.integer(1);
  const int64_t places = call.size() > 2 ? call.integer(2) : 0;
  if (places < 0 || places > digits || digits > Decimal::kMaxDigits) {
    throw Error(Fault::kBadRecord, "a decimal has up to 38 digits, and no more places than digits");
  }
  const Decimal number = call.number(0).Round(places);
  if (number.Round(places - digits, Rounding::kTowardZero).sign() != 0) {
    throw Error(Fault::kBadRecord, fmt::format("{} does not fit decimal({}, {})", number.ToString(), digits, places));
  }
  return call.Number(number);
}

template <int kSide>
RowFunction BindExtreme(const Arguments& arguments) {
  Type known = Type::kAny;
  for (const NodePtr& node : arguments.nodes()) {
    if (known == Type::kAny || known == Type::kText) known = std::max(known, node->type());
  }
  return [collation = CollationFor(known, known, true)](const Call& call) {
    Cell best = Cell::Null();
    for (const Cell cell : call.cells) {
      if (!IsBlank(cell) && (best.is_null() || Compare(cell, best, collation) == kSide)) best = cell;
    }
    return best;
  };
}

NodePtr MakeIf(const Arguments& arguments) {
  Nodes parts = arguments.nodes();
  if (parts.size() == 2) parts.push_back(MakeConstant(Cell::Null(), Type::kAny));
  return MakeCase(std::move(parts));
}

NodePtr MakeNullIf(const Arguments& arguments) {
  const Nodes& nodes = arguments.nodes();
  return MakeCase(
      {MakeComparison(Comparison::kEqual, nodes[0], nodes[1]), MakeConstant(Cell::Null(), Type::kAny), nodes[0]});
}

Cell TypeOf(const Call& call) {
  const Cell cell = call.cells[0];
  if (cell.kind == Kind::kJson) return call.Text(cell.is_array() ? "array" : "object");
  if (cell.kind == Kind::kText || cell.kind == Kind::kBytes)
    return call.Text(cell.kind == Kind::kText ? "text" : "bytes");
  return call.Text(cell.is_null() ? "null" : cell.kind == Kind::kNumber ? "number" : "boolean");
}

Cell ToJson(const Call& call) {
  Buffer json;
  AppendJson(call.cells[0], json);
  return call.Text(json.view());
}

Cell FromJson(const Call& call) {
  return call.cells[0].kind < Kind::kText ? call.cells[0] : ParseJson(call.cells[0].text(), call.arena);
}

Cell Keys(const Call& call) {
  if (!call.cells[0].is_object()) throw Error(Fault::kBadRecord, "only an object has keys");
  JsonBuilder builder;
  builder.StartArray();
  for (JsonCursor member(call.cells[0], call.arena); member.Next();) builder.Add(Call::Part(member.name()));
  return builder.Finish(call.arena);
}

RowFunction BindJsonPath(const Arguments& arguments) {
  return [path = JsonPath::Parse(arguments.FixedText(1))](const Call& call) {
    const Cell found = path.Evaluate(FromJson(call), call.arena);
    return found.is_null() ? Cell::Null() : found;
  };
}

}  // namespace

std::vector<Function> ValueFunctions() {
  using enum Type;
  using A = const Arguments&;
  using C = const Call&;
  return {
      Define("abs(x)", {kNumber}, kNumber, Absolute),
      Define("sign(x)", {kNumber}, kNumber, [](C c) { return c.Integer(c.number(0).sign()); }),
      Define("round(x[, places])", {kNumber}, kNumber, Round<Rounding::kHalfAwayFromZero>),
      Define("trunc(x[, places])", {kNumber}, kNumber, Round<Rounding::kTowardZero>),
      Define("floor(x[, places])", {kNumber}, kNumber, Round<Rounding::kDown>),
      Define("ceil(x[, places])", {kNumber}, kNumber, Round<Rounding::kUp>),
      Define("power(x, exponent)", {kNumber}, kNumber, Power),

      Define("integer(x)", {kNumber}, kNumber, [](C c) { return c.Integer(c.integer(0)); }),
      Define("number(x[, decimal_mark])", {kNumber, kText}, kNumber, BindNumber),
      Define("decimal(x, digits[, places])", {kNumber}, kNumber, FixedDecimal),
      Define("boolean(x)", {kAny}, kBoolean,
             [](C c) { return IsBlank(c.cells[0]) ? Cell::Null() : Cell::Boolean(ToBoolean(c.cells[0])); }),
      Define("text(x)", {kText}, kText, [](C c) { return Call::Part(c.text(0)); }),
      SeeingNulls(Define("typeof(x)", {kAny}, kText, TypeOf)),

      Define("if(condition, x[, y])", {kBoolean, kAny}, kAny, MakeIf),
      Define("coalesce(x, ...)", {kAny}, kAny, [](A a) { return MakeCoalesce(a.nodes()); }),
      Define("nullif(x, y)", {kAny}, kAny, MakeNullIf),
      Define("try(x)", {kAny}, kAny, [](A a) { return MakeTry(a.nodes()[0]); }),
      SeeingNulls(Define("least(x, ...)", {kAny}, kAny, BindExtreme<-1>)),
      SeeingNulls(Define("greatest(x, ...)", {kAny}, kAny, BindExtreme<1>)),

      SeeingNulls(Define("to_json(x)", {kAny}, kText, ToJson)),
      Define("parse_json(text)", {kJson}, kAny, FromJson),
      Define("keys(object)", {kJson}, kJson, Keys),
      Define("json_path(x, path)", {kJson, kText}, kAny, BindJsonPath),
  };
}

}  // namespace millrace::expr
