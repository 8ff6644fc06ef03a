#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/batch.h"
#include "format/block.h"
#include "format/column_type.h"
#include "format/csv_row.h"
#include "format/read_options.h"
#include "format/table_notes.h"

namespace millrace {

// The columns of one CSV file or sheet, and how to read them.
struct CsvLayout : Layout {
  struct Column {
    enum class Role {
      kPlain,
      kSpare,   // After the header's last name, from a trailing delimiter. Part of a record only where it has a value.
      kExcess,  // From a trailing delimiter that the header lacks. Must be empty.
      kRepeat,  // Its value replaces that of the column `first`, which has the same name.
    };

    std::string name;
    ColumnType type = ColumnType::kString;
    Role role = Role::kPlain;
    size_t first = 0;
  };

  // `names` is empty if the file has no header, and `width` is the count of cells in a row. Adds to `notes` what the
  // user should know. Throws Fault::kBadFile if the header cannot be used, lacks a column that has a type, or
  // has drifted further than the options allow.
  CsvLayout(const ReadOptions& options, CsvDialect row_dialect, Spelling cell_spelling,
            const std::vector<std::string>& names, size_t width, TableNotes& notes);

  CsvDialect dialect;
  Spelling spelling;
  ReadOptions::Rules rules;
  bool has_header;
  bool pads_short_rows;
  std::vector<std::string> found;    // As in TableNotes.
  std::vector<std::string> header;   // As the file has it, trimmed. Only if a row that repeats it is to be rejected.
  bool types_refuse_header = false;  // So only rows that fail to convert need be compared with it.
  std::vector<Column> columns;
  mutable std::vector<std::atomic<bool>> warned;  // That a cell of the column stays text.
};

// Equal for names that differ only in letter case, Unicode form, white space, hyphens and underscores.
std::string FoldName(std::string_view name);

}  // namespace millrace
