#pragma once

// A rejected record may have been delivered in part: to one sink of two, or as two of its three items. What is still
// owed of it is kept with the reject, so that a replay delivers that and no more.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/value.h"
#include "format/block.h"

namespace millrace {

// A way through a flow. By default it is the whole of it.
struct Route {
  std::vector<std::string> to;    // The only sinks that lack the record.
  std::vector<std::string> past;  // Steps that have seen it, and would take it for a repeat.
  std::string from;               // The step or sink to start at, for a row that no one record would make again.

  bool operator==(const Route&) const = default;

  Value Save() const;
  static Route Load(const Value& saved);
};

// Some of the rows that a record was split into. Each is named by its place at every step that split it: the second
// of three items is {"explode": [1, 3]}. None stands for the whole record.
using Parts = std::vector<Value>;

struct Debt {
  Route route;
  Parts parts;
  std::vector<std::string> rows;  // As JSON, for `route.from`. With none, the record's own text is the row.

  Value Save() const;
  static Debt Load(const Value& saved);
};

// An input record, with what the engine knows of the row that was made from it.
struct TracedRecord : SourceRecord {
  Parts parts;
  bool detached = false;             // The row is one of several that were made from several records.
  std::optional<uint64_t> original;  // In a replay, the number that the record had in its own file.
  uint64_t ends_line = 0;            // In a replay, the number of the reject line that is spent with it, if any.

  std::vector<Debt> debts;  // These two are set once it has been rejected.
  Value replay;             // All that a replay needs, for the reject file.

  uint64_t number_in_file() const { return original.value_or(number); }

  // For a ticket, so without the last three members.
  Value Save() const;
  static TracedRecord Load(const Value& saved);
};

// Those of `parts` that lie within `part`, or `part` itself if it lies within one of them.
Parts Intersect(const Parts& parts, const Value& part);

void Unite(Parts& parts, Parts more);
void AddDebt(std::vector<Debt>& debts, Debt debt);

}  // namespace millrace
