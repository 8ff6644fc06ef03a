#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/decimal.h"
#include "expr/expression.h"
#include "expr/regex.h"
#include "format/read_options.h"
#include "state/ledger.h"

namespace millrace {

// The path of the file that goes with another: ".done" gives "a.csv.done", and "*.done" gives "a.done".
std::string CompanionOf(const std::string& path, std::string_view ending);

// What a file is held to as a whole. A replay is held to none of it.
struct FileChecks {
  // Where a number is in the trailer.
  struct Figure {
    std::optional<size_t> cell;  // Of its last line, from 0.
    Regex pattern;               // Without a cell: the first group.
  };

  struct Trailer {
    std::optional<Figure> count;
    uint64_t extra_lines = 0;  // That the count includes.
    std::optional<Figure> total;
    Expression sum;
  };

  std::optional<uint64_t> most_rejects;
  std::optional<Decimal> most_rejects_percent;
  Trailer trailer;

  // These two are settled before a file is read. See Screening.
  std::string sidecar;  // The ending of the name of the file that has its SHA-256, as in CompanionOf.
  bool skips_duplicates = false;

  // What the selected rows add to the control total. Null if there is none.
  Value Sum(const Batch& batch, const RecordContext& context) const;
  static void Add(const Value& sum, LedgerEntry& file);

  // Why a file fails at the record that would be one reject too many.
  Error TooManyRejects(std::string_view reason) const;

  // Why a file that has been read to its end fails, if it does.
  std::optional<Error> Judge(const LedgerEntry& file, std::string_view trailer_text, const ReadOptions& read) const;
};

}  // namespace millrace
