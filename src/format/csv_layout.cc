#include "format/csv_layout.h"

#include <fmt/core.h>
#include <unicode/normalizer2.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "format/charset.h"
#include "format/drift.h"

namespace millrace {
namespace {

using Column = CsvLayout::Column;

// Gives every column a name of its own.
std::vector<Column> TidyColumns(const std::vector<std::string>& header, size_t width, TableNotes& notes) {
  std::vector<Column> columns(width);
  std::unordered_set<std::string> taken;
  size_t named = 0;
  for (size_t i = 0; i < std::min(width, header.size()); ++i) {
    columns[i].name = TrimSpaces(header[i]);
    taken.insert(columns[i].name);
    if (!columns[i].name.empty()) named = i + 1;
  }
  std::unordered_map<std::string, size_t> uses;
  std::vector<std::string_view> made_up;
  for (size_t i = 0; i < width; ++i) {
    Column& column = columns[i];
    if (i >= named) column.role = i < header.size() ? Column::Role::kSpare : Column::Role::kExcess;
    const bool blank = column.name.empty();
    const std::string stem = blank ? fmt::format("column_{}", i + 1) : column.name;
    size_t& count = uses[stem];
    if (++count == 1 && !blank) continue;
    for (column.name = stem; !taken.insert(column.name).second;) {
      count = std::max<size_t>(count, 2);
      column.name = fmt::format("{}_{}", stem, count);
      if (taken.contains(column.name)) ++count;
    }
    if (i < named) made_up.push_back(column.name);
  }
  if (named > 0 && named < std::max(width, header.size())) notes.found.emplace_back("lines end in a delimiter");
  if (!made_up.empty())
    notes.found.push_back("blank or repeated names in the header became " + Quoted(Join(made_up, ", ")));
  return columns;
}

// Takes the names as they stand.
std::vector<Column> ExactColumns(const std::vector<std::string>& header, bool as_objects) {
  std::vector<Column> columns;
  std::unordered_map<std::string_view, size_t> firsts;
  for (const std::string& name : header) {
    if (Trim(name).empty()) {
      throw Error(Fault::kBadFile, fmt::format("column {} has no name in the header", columns.size() + 1));
    }
    const auto [first, is_new] = firsts.emplace(name, columns.size());
    const Column::Role role = is_new || !as_objects ? Column::Role::kPlain : Column::Role::kRepeat;
    columns.push_back({.name = name, .role = role, .first = first->second});
  }
  return columns;
}

// The column with the very name, or else the only one that is spelled alike, which then takes the name.
Column* Adopt(const std::string& name, std::vector<Column>& columns, TableNotes& notes) {
  const auto exact = std::ranges::find(columns, name, &Column::name);
  if (exact != columns.end()) return &*exact;
  const auto is_alike = [key = FoldName(name)](const Column& column) { return FoldName(column.name) == key; };
  if (std::ranges::count_if(columns, is_alike) != 1) return nullptr;
  Column& column = *std::ranges::find_if(columns, is_alike);
  notes.found.push_back(fmt::format("column {} is read as {}", Quoted(column.name), Quoted(name)));
  column.name = name;
  return &column;
}

// Returns the folded names of the columns that are missing, and may be.
std::unordered_set<std::string> CheckDrift(const ExpectedColumns& expected, std::vector<Column>& columns,
                                           TableNotes& notes) {
  std::unordered_map<std::string, size_t> alike;
  for (const std::string& name : expected.names) ++alike[FoldName(name)];
  std::unordered_set<std::string> missing;
  for (const std::string& name : expected.names) {
    // Expected names that are spelled alike would take one column from each other.
    if (alike[FoldName(name)] == 1 && Adopt(name, columns, notes) == nullptr) missing.insert(FoldName(name));
  }
  std::vector<std::string_view> names;
  for (const Column& column : columns) {
    const bool is_named = column.role != Column::Role::kSpare && column.role != Column::Role::kExcess;
    if (is_named) names.push_back(column.name);
  }
  for (std::string& warning : DriftWatch(expected, "the header").Check(names))
    notes.doubts.push_back(std::move(warning));
  return missing;
}

// A name that no column has may be an index.
Column& FindColumn(const TypeRule& rule, bool has_header, bool is_sheet, std::vector<Column>& columns,
                   TableNotes& notes) {
  std::vector<std::string_view> names;
  if (has_header && !rule.index) {
    if (Column* column = Adopt(rule.column, columns, notes)) return *column;
    for (const Column& column : columns) names.push_back(column.name);
  }
  const int64_t index = rule.index ? static_cast<int64_t>(*rule.index) : ParseInteger(rule.column).value_or(-1);
  if (index >= 0 && index < std::ssize(columns)) return columns[index];
  if (index >= 0) {
    throw Error(Fault::kBadFile,
                fmt::format("types has a column {}, but rows end at index {}", index, columns.size() - 1),
                is_sheet ? "count from 0, and check the sheet" : "count from 0, and check the delimiter");
  }
  const std::optional<std::string_view> close = ClosestMatch(rule.column, names);
  throw Error(Fault::kBadFile, fmt::format("types has a column {}, but the header does not", Quoted(rule.column)),
              close ? fmt::format("did you mean {}?", Quoted(*close))
                    : fmt::format("the header reads {}; if that is not right, set {}, skip_lines or header",
                                  Quoted(Join(names, ", ")), is_sheet ? "sheet" : "delimiter"));
}

// Any rule may match no column, or several.
void ApplyLoosely(const TypeRule& rule, std::vector<Column>& columns, TableNotes& notes) {
  bool matched = false;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (rule.index ? *rule.index != i : !EqualsIgnoringCase(rule.column, columns[i].name)) continue;
    columns[i].type = rule.type;
    matched = true;
  }
  if (matched) return;
  notes.found.push_back(fmt::format("there is no column {} to give a type to",
                                    rule.index ? std::to_string(*rule.index) : Quoted(rule.column)));
}

}  // namespace

CsvLayout::CsvLayout(const ReadOptions& options, CsvDialect row_dialect, Spelling cell_spelling,
                     const std::vector<std::string>& names, size_t width, TableNotes& notes)
    : dialect(std::move(row_dialect)),
      spelling(std::move(cell_spelling)),
      rules(options.rules),
      has_header(!names.empty()),
      pads_short_rows(options.pad_short_rows) {
  if (has_header) {
    columns = rules.find_layout ? TidyColumns(names, width, notes) : ExactColumns(names, !rules.array_rows);
    for (size_t i = 0; rules.find_layout && i < std::min(names.size(), width); ++i) header.emplace_back(Trim(names[i]));
  } else {
    // Ragged rows may reach a typed column that the first row lacks.
    for (const TypeRule& rule : options.types) {
      if (rules.keep_ragged_rows && rule.index && *rule.index < kMostColumns) width = std::max(width, *rule.index + 1);
    }
    columns.resize(width);
  }
  std::unordered_set<std::string> missing;
  if (has_header && !options.expected.names.empty()) missing = CheckDrift(options.expected, columns, notes);
  for (const TypeRule& rule : options.types) {
    if (missing.contains(FoldName(rule.column))) continue;
    if (rules.find_layout) {
      FindColumn(rule, has_header, options.format == InputFormat::kXlsx, columns, notes).type = rule.type;
    } else {
      ApplyLoosely(rule, columns, notes);
    }
  }
  Arena arena;
  for (size_t i = 0; i < header.size() && !rules.keep_unconverted && !types_refuse_header; ++i) {
    if (columns[i].type == ColumnType::kString && spelling.nulls.empty()) continue;
    Cell name = Cell::Copy(Kind::kText, header[i], arena);
    types_refuse_header = !ConvertCell(columns[i].type, spelling, name, arena);
    if (name.text() != header[i]) break;  // By the next column, such a row would no longer look like the header.
  }
  warned = std::vector<std::atomic<bool>>(columns.size());
  found = notes.found;
}

std::string FoldName(std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  std::string key;
  icu::StringByteSink<std::string> sink(&key);
  icu::Normalizer2::getNFKCCasefoldInstance(status)->normalizeUTF8(0, name, sink, nullptr, status);
  std::erase_if(key, [](char c) { return std::string_view(" \t\r\n_-").find(c) != std::string_view::npos; });
  return key;
}

}  // namespace millrace
