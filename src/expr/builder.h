#pragma once

// The half of compiling that is not syntax: it checks types, works out what is constant, and keeps trees within their
// limits. Everything here throws a Mistake.

#include <string_view>
#include <vector>

#include "expr/function.h"
#include "expr/lexer.h"
#include "expr/operators.h"

namespace millrace::expr {

inline constexpr size_t kMaxDepth = 200;

// A node, and the byte at which its text begins.
struct Term {
  NodePtr node;
  size_t offset = 0;
};
using Terms = std::vector<Term>;

Nodes NodesOf(const Terms& terms);

// Refuses a term that can never be converted to `wanted`.
void Require(const Term& term, Type wanted);

// Every node that has operands passes through here. If they are all constant, so is the result.
Term Finish(NodePtr node, size_t offset);

Term BuildArithmetic(char symbol, const Term& left, const Term& right);
Term BuildComparison(Comparison comparison, const Term& left, const Term& right);
Term BuildIn(const Term& value, const Terms& options);
Term BuildNot(const Term& condition, size_t offset);
Term BuildIsTruth(const Term& condition, bool truth);
Term BuildNotDistinct(const Term& left, const Term& right);

// `name` may be in any letter case, or be another database's name for the function.
const Function& FunctionCalled(std::string_view name, size_t offset);
Term BuildCall(const Function& function, const Terms& arguments, size_t offset);

// `size` holds the numbers in decimal(9, 2).
Term BuildCast(const Term& value, const Token& type, const Terms& size);

}  // namespace millrace::expr
