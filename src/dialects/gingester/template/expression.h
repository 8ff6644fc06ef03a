#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/template/template.h"
#include "expr/node.h"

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

// Reads a template's text from front to back.
class Scanner {
 public:
  Scanner(std::string_view whole, Template::Syntax how) : text(whole), syntax(how) {}

  std::string_view rest() const { return text.substr(at); }
  void SkipSpace();
  bool Sees(std::string_view token);    // After any space, like the rest.
  bool Accept(std::string_view token);  // A word must not go on.
  void Require(std::string_view token);
  std::string Name();  // Empty if none is next.
  std::string RequireName();
  [[noreturn]] void Mistake(std::string_view message, std::string hint = {}) const;

  const std::string_view text;
  const Template::Syntax syntax;
  size_t at = 0;
  size_t depth = 0;  // Of nesting, in expressions and directives together.
};

// With `in_tag`, a ">" outside brackets ends it.
expr::NodePtr ParseExpression(Scanner& scanner, bool in_tag);

// The value of an expression for the one row that a rendering has. Throws Fault::kBadRecord.
Cell Evaluate(const expr::Node& node, expr::Evaluation& run);
bool IsTrue(const expr::Node& condition, expr::Evaluation& run);

// For the string literals that have interpolations in them.
expr::NodePtr ParseInterpolated(std::string_view text, Template::Syntax syntax);

expr::NodePtr MakeNode(std::function<Cell(expr::Evaluation& run)> evaluate, expr::Nodes operands = {});

// A number in its one spelling: no exponent and no trailing zeros. Other cells are returned as they are.
Cell Tidy(Cell cell, Arena& arena);

// The same for a part of a JSON value, whose numbers are doubles.
Cell TidyPart(Cell cell, Arena& arena);

// `operands` are the value before the ?, then the arguments. Null if there is no such built-in. Throws Fault::kUsage.
expr::NodePtr MakeBuiltIn(std::string_view name, const expr::Nodes& operands);
std::vector<std::string_view> BuiltInNames();

}  // namespace millrace::gingester
