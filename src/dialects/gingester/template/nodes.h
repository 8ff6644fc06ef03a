#pragma once

// The nodes of the expression tree in which FreeMarker's rules differ from millrace's, and how a tree is evaluated.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/key.h"
#include "expr/operators.h"

namespace millrace::gingester {

// What the names in a template mean during one rendering.
struct Model final : RecordContext {
  struct Variable {
    std::string_view name;
    Cell value;
    size_t index = 0;  // Of a loop variable, with the length of its list.
    size_t size = 0;
  };

  Model(const Context& item_context, const Item& item) : context(item_context), in(item) {}

  static Model& Of(expr::Evaluation& run) { return *static_cast<const Model&>(run.context()).self; }

  const FileFacts& file() const override;
  uint64_t RecordNumber(Origin /*origin*/) const override { return 0; }

  const Variable* Find(std::string_view name) const;
  void Assign(std::string_view name, Cell value);

  Model* const self = this;
  const Context& context;
  const Item& in;
  std::vector<Variable> assigned;
  std::vector<Variable> loops;  // Innermost last.
};

// The value of an expression for the one row that a rendering has. Throws Fault::kBadRecord.
Cell Evaluate(const expr::Node& node, expr::Evaluation& run);
bool IsTrue(const expr::Node& condition, expr::Evaluation& run);

// A number in its one spelling: no exponent and no trailing zeros. Other cells are returned as they are.
Cell Tidy(Cell cell, Arena& arena);

// The same for a part of a JSON value, whose numbers are doubles.
Cell TidyPart(Cell cell, Arena& arena);

// A name or any other value, and the steps into it. It goes through items for as long as it can, so that only what it
// ends at is converted.
struct Access {
  enum class MayMiss { kNoStep, kLastStep, kAnyStep };

  Cell operator()(expr::Evaluation& run) const;

  std::string text;  // As it was written, for messages.
  expr::NodePtr base;
  std::optional<Key> key;  // If there is no base.
  expr::Nodes steps;
  MayMiss may_miss = MayMiss::kNoStep;
};

// `1..3`, `1..<3`, `1..*3` or `1..`.
struct Range {
  enum class End { kInclusive, kExclusive, kLength, kOpen };

  expr::NodePtr from;
  expr::NodePtr to;  // Null if the end is open.
  End end;
};

// `operands` only count towards the node's depth.
expr::NodePtr MakeNode(std::function<Cell(expr::Evaluation& run)> evaluate, expr::Nodes operands = {});

expr::NodePtr MakeText(std::string_view text);
expr::NodePtr MakeNumber(std::string_view digits);
expr::NodePtr MakeList(const Range& range);
expr::NodePtr MakeSlice(const expr::NodePtr& whole, const Range& range);

// + also joins texts, lists and maps. - * / and % take only numbers, and so does an order.
expr::NodePtr MakeOperation(char symbol, const expr::NodePtr& left, const expr::NodePtr& right);
expr::NodePtr MakeOrder(expr::Comparison comparison, const expr::NodePtr& left, const expr::NodePtr& right);
expr::NodePtr MakeEquality(const expr::NodePtr& left, const expr::NodePtr& right);

// Null where `value` fails for something that is missing.
expr::NodePtr MakeLenient(const expr::NodePtr& value);
expr::NodePtr MakeDefault(const expr::NodePtr& value, const expr::NodePtr& fallback);

}  // namespace millrace::gingester
