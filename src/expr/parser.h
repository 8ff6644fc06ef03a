#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/node.h"
#include "expr/node.h"

namespace millrace::expr {

// A place where an expression reads from the record.
struct RecordUse {
  std::string field;  // Empty for the whole record, or its number.
  size_t offset;
};

struct Parsed {
  NodePtr root;
  size_t begin = 0;
  size_t end = 0;                      // In a template, after the closing brace.
  std::vector<RecordUse> record_uses;  // Outside of aggregate calls.
  bool uses_file = false;
  bool is_field = false;  // It is one field's name and nothing more.
};

// In the order of AggregateCall::Function.
inline constexpr std::string_view kAggregates[] = {"count", "sum", "avg", "min", "max", "first", "last"};

// Takes a call such as sum(x), and returns what stands for its result. The argument is null in count().
using AggregateHandler = std::function<NodePtr(std::string_view function, NodePtr argument)>;

// All of `text`. Throws a Mistake.
Parsed ParseExpression(std::string_view text, const AggregateHandler& on_aggregate = {});

// Fixed texts with an expression between each two.
struct ParsedTemplate {
  std::vector<std::string> texts{1};
  std::vector<Parsed> expressions;
};

// A mistake goes to `problems`, and the result then stops short of it.
ParsedTemplate ParseTemplate(const ConfigNode& source, Problems& problems);

}  // namespace millrace::expr
