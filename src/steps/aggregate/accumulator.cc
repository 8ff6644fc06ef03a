#include "steps/aggregate/accumulator.h"

#include "base/text.h"
#include "expr/conversion.h"
#include "steps/key.h"

namespace millrace {

using enum AggregateCall::Function;

Accumulator::Change Accumulator::Prepare(const AggregateCall& call, Cell value) const {
  Change change{.sum = sum_, .counts = !expr::IsBlank(value)};
  if (!change.counts) return change;
  switch (call.function) {
    case kCount:
      break;
    case kSum:
    case kAverage:
      change.sum = sum_ + expr::ToNumber(value);
      break;
    case kMin:
    case kMax: {
      // The first is compared with itself, so that a value that has no order is refused and not those after it.
      const int order = expr::Compare(value, count_ == 0 ? value : kept(), call.argument.collation()).value_or(0);
      change.replaces = count_ == 0 || (call.function == kMin ? order < 0 : order > 0);
      break;
    }
    case kFirst:
    case kLast:
      change.replaces = count_ == 0 || call.function == kLast;
      break;
  }
  return change;
}

void Accumulator::Apply(const Change& change, Cell value) {
  sum_ = change.sum;
  count_ += change.counts ? 1 : 0;
  if (change.replaces) Keep(value);
}

Cell Accumulator::Result(const AggregateCall& call, Arena& arena) const {
  if (call.function == kCount) return expr::NumberCell(Decimal(count_), arena);
  if (count_ == 0) return Cell::Null();
  if (call.function == kSum) return expr::NumberCell(sum_, arena);
  if (call.function == kAverage) return expr::NumberCell(sum_ / Decimal(count_), arena);
  return Cell::Copy(kind_, kept().text(), arena);
}

void Accumulator::Save(std::string& packed) const {
  Decimal::Spelling room;
  Pack(Cell::Of(Kind::kNumber, Decimal(count_).Spell(room)), packed);
  Pack(Cell::Of(Kind::kNumber, sum_.Spell(room)), packed);
  Pack(kept(), packed);
}

void Accumulator::Restore(std::string_view& packed) {
  count_ = ParseInteger(Unpack(packed).text()).value_or(0);
  sum_ = Decimal::Parse(Unpack(packed).text()).value_or(Decimal());
  if (const Cell value = Unpack(packed); !value.is_null()) Keep(value);
}

void Accumulator::Keep(Cell value) {
  kind_ = value.kind;
  padded_.assign(value.text()).append(kPadding, '\0');
}

Cell Accumulator::kept() const {
  return padded_.empty() ? Cell::Null() : Cell::Of(kind_, {padded_.data(), padded_.size() - kPadding});
}

}  // namespace millrace
