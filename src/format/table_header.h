#pragma once

// Tells the header of a CSV file or a sheet from the titles above it and the records below.

#include <cstddef>

#include "format/read_options.h"
#include "format/table_notes.h"
#include "format/table_sample.h"

namespace millrace {

struct HeaderChoice {
  size_t row = 0;
  bool doubtful = false;    // The rows above it may as well be the header and data.
  bool by_wording = false;  // Only that shows the rows above it to be a title.
};

// A title is skipped only if it is plainly less than a row of the table, and something else shows where that starts.
// The first row if the options leave nothing to find. `is_cut_unusually` is for a delimiter other than the comma.
HeaderChoice FindHeader(SampleRows rows, bool is_cut_unusually, const ReadOptions& options);

// Adds to `notes` what is skipped. Throws Fault::kBadFile if the choice is doubtful.
void AcceptHeader(SampleRows rows, HeaderChoice choice, TableNotes& notes);

// Adds to `notes` any sign that the first row of `table` is no header, or that the second is no record.
void DoubtHeader(SampleRows table, const ReadOptions& options, TableNotes& notes);

// As in "Elm, Ada", where a comma is likelier to be text than a delimiter.
bool IsProse(const SampleRow& row);

}  // namespace millrace
