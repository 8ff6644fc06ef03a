#pragma once

// The nodes that the syntax stands for. Those of functions are in function.h.

#include <string>
#include <vector>

#include "expr/node.h"

namespace millrace::expr {

// Values and their parts (access.cc).

NodePtr MakeConstant(Cell value, Type type);  // Copies the text.
NodePtr MakeField(std::string name);
NodePtr MakeRecord();
NodePtr MakeRecordItem(size_t index);
NodePtr MakePart(NodePtr container, NodePtr name_or_index);
NodePtr MakeArray(Nodes items);
NodePtr MakeObject(std::vector<std::string> names, Nodes values);

// Arithmetic and comparisons (operators.cc).

// The bits are the outcomes that make it true.
enum class Comparison { kLess = 1, kEqual = 2, kLessOrEqual = 3, kGreater = 4, kNotEqual = 5, kGreaterOrEqual = 6 };

NodePtr MakeArithmetic(char symbol, NodePtr left, NodePtr right);  // + - * / %
NodePtr MakeComparison(Comparison comparison, NodePtr left, NodePtr right);
NodePtr MakeIn(NodePtr value, Nodes options);

// Logic and choices (logic.cc). Each runs an operand only on the rows that the ones before it leave open.

NodePtr MakeAnd(Nodes conditions);
NodePtr MakeOr(Nodes conditions);
NodePtr MakeNot(NodePtr condition);
NodePtr MakeIsNull(NodePtr value);
NodePtr MakeCase(Nodes parts);  // Pairs of a condition and a result, then the result for all other rows.
NodePtr MakeCoalesce(Nodes values);
NodePtr MakeTry(const NodePtr& value);

// The type that all of `values` have, if there is one. A constant null has any.
Type CommonType(const Nodes& values);

}  // namespace millrace::expr
