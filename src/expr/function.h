#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "expr/node.h"

namespace millrace::expr {

// The arguments of a function for one row. Reading one as what it is not throws Fault::kBadRecord.
struct Call {
  size_t size() const { return cells.size(); }
  std::string_view text(size_t i) const { return ToText(cells[i]); }
  Decimal number(size_t i) const { return ToNumber(cells[i]); }
  int64_t integer(size_t i) const { return ToInteger(cells[i]); }
  Moment moment(size_t i) const { return ToMoment(cells[i]); }

  // Results.
  static Cell Part(std::string_view of_an_argument) { return Cell::Of(Kind::kText, of_an_argument); }
  Cell Text(std::string_view text) const { return Cell::Copy(Kind::kText, text, arena); }
  Cell Number(const Decimal& number) const { return NumberCell(number, arena); }
  Cell Integer(int64_t integer) const { return Number(Decimal(integer)); }
  Cell Time(const Moment& moment) const { return MomentCell(moment, arena); }

  std::span<const Cell> cells;
  Arena& arena;
};

using RowFunction = std::function<Cell(const Call&)>;

// The arguments of a function as they are compiled.
class Arguments {
 public:
  explicit Arguments(const Nodes& nodes) : nodes_(nodes) {}

  const Nodes& nodes() const { return nodes_; }
  size_t size() const { return nodes_.size(); }

  // An argument that must be the same for every record. Throws Fault::kUsage if it is not.
  std::string_view FixedText(size_t i) const;

  // The argument last asked for, at which an Error thrown while compiling is shown.
  std::optional<size_t> focus() const { return focus_; }

 private:
  const Nodes& nodes_;
  mutable std::optional<size_t> focus_;
};

struct Function {
  static constexpr size_t kAnyNumber = SIZE_MAX;

  // What it depends on besides its arguments.
  enum class Reads { kNothing, kFile, kRecord };

  Type parameter(size_t i) const { return parameters[std::min(i, parameters.size() - 1)]; }

  std::string_view usage;        // As the manual shows it: "round(x[, places])".
  std::vector<Type> parameters;  // The last repeats.
  size_t fewest;
  size_t most;
  Type result;

  // One of these three defines it. With the first two, a null argument makes the result null unless `sees_nulls`.
  Cell (*apply)(const Call&) = nullptr;
  RowFunction (*bind)(const Arguments&) = nullptr;  // Prepares fixed arguments, such as a pattern.
  NodePtr (*make)(const Arguments&) = nullptr;

  bool sees_nulls = false;
  Reads reads = Reads::kNothing;

  std::string_view name() const { return usage.substr(0, usage.find('(')); }
};

// The counts of arguments are those that `usage` shows.
Function Define(std::string_view usage, std::vector<Type> parameters, Type result, Cell (*apply)(const Call&));
Function Define(std::string_view usage, std::vector<Type> parameters, Type result,
                RowFunction (*bind)(const Arguments&));
Function Define(std::string_view usage, std::vector<Type> parameters, Type result, NodePtr (*make)(const Arguments&));
Function SeeingNulls(Function function);

// Each family has a file.
std::vector<Function> TextFunctions();
std::vector<Function> PatternFunctions();
std::vector<Function> ValueFunctions();
std::vector<Function> DateFunctions();
std::vector<Function> FileFunctions();

const std::vector<Function>& AllFunctions();
const Function* FindFunction(std::string_view lower_case_name);

// The count and the types of the arguments have been checked. Throws an Error if a fixed argument is wrong.
NodePtr MakeCall(const Function& function, const Arguments& arguments);

}  // namespace millrace::expr
