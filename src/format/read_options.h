#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/spec.h"
#include "format/fixed_options.h"
#include "format/type_rule.h"

namespace millrace {

enum class InputFormat { kCsv, kJson, kJsonLines, kText, kBytes, kXml, kFixed, kXlsx };

enum class ColumnType { kString, kInteger, kNumber, kBoolean, kDate, kTimestamp };

enum class DateOrder;  // See data/moment.h.

// The columns that a file should have, and what becomes of one that differs.
struct ExpectedColumns {
  enum class Policy { kAllow, kWarn, kFail };

  std::vector<std::string> names;  // Empty if any will do.
  Policy missing = Policy::kFail;
  Policy added = Policy::kWarn;
  Policy reordered = Policy::kAllow;
};

// How to read a file. Native flows fill it from `read:`; dialects fill it from their own configs.
struct ReadOptions {
  std::optional<InputFormat> format;  // By the file's extension when unset.
  std::string charset;                // Empty is UTF-8, or what a byte-order mark says.
  uint64_t max_record = 64 << 20;
  uint64_t skip_last_lines = 0;  // Not counting blank ones.
  ExpectedColumns expected;

  // CSV. Sheets, fixed-width text and XML take those that make sense for them.
  std::string delimiter;  // Empty: found from the file.
  std::optional<char> quote = '"';
  std::optional<char> escape;
  bool header = true;
  bool pad_short_rows = false;
  std::optional<uint64_t> skip_lines;  // Above the header. Unset: found from the file.
  std::vector<TypeRule> types;
  std::optional<char> decimal_mark;  // Unset: found from the file.
  DateOrder date_order{};
  std::vector<std::string> nulls;

  // JSON and XML. Empty: each item of a top-level array, or else the document itself; each child of the root element.
  std::string path;

  struct Xml {
    std::string attribute_prefix = "@";
    bool keep_prefixes = false;
    std::vector<std::string> lists;
  } xml;

  FixedOptions fixed;

  std::string sheet;  // A name, or a number from 1. Empty: the first that has values.

  // Bytes.
  uint64_t chunk_size = 1 << 20;

  // Where a dialect's original reads by other rules than ours.
  struct Rules {
    bool find_layout = true;        // Look for a title above the header, a sep= line, a misnamed file and the like.
    bool keep_ragged_rows = false;  // An object pairs up what it can, and an array keeps every cell.
    bool keep_unconverted = false;  // Types are Java's; a cell that is blank or will not convert stays text.
    bool bad_quote_fails_file = false;
    bool path_may_match_nothing = false;
    bool array_rows = false;  // Rows are arrays even though there is a header; the columns keep their names.
  } rules;
};

// As a flow spells them.
std::string_view FormatName(InputFormat format);
std::string_view TypeName(ColumnType type);

// The format that `options` give, or else the one that a file of this name has.
std::optional<InputFormat> InputFormatOf(const ReadOptions& options, std::string_view name);

// The `read:` section of a native flow.
const Spec& ReadSpec();
ReadOptions ReadOptionsFrom(const Settings& settings);

}  // namespace millrace
