// Gives the rows of a sheet the names of their columns, and the types that the flow asks for.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "data/json.h"
#include "format/charset.h"
#include "format/splitter.h"
#include "format/table_sample.h"
#include "format/xlsx/layout.h"
#include "format/xlsx/workbook.h"

namespace millrace {
namespace {

using Column = CsvLayout::Column;

CsvLayout TableOf(ReadOptions options, const Value& saved, TableNotes& notes) {
  options.format = InputFormat::kXlsx;  // It may have come from the file's name, and hints depend on it.
  const FoundMark mark{saved["decimal_comma"].boolean(), saved["doubts_point"].boolean()};
  std::vector<std::string> names;
  for (const Value& name : saved["header"].items()) names.push_back(name.text());
  return {options, {",", '"'}, mark.SpellingWith(options), names, saved["width"].uint64(), notes};
}

bool IsBlank(Cell cell) { return cell.is_null() || (cell.kind == Kind::kText && TrimSpaces(cell.text()).empty()); }

class SheetParser final : public Parser {
 public:
  void Parse(const Block& block, Batch& batch, std::vector<RowError>& bad) override {
    layout_ = static_cast<const SheetLayout*>(block.layout.get());
    arena_ = &batch.arena();
    batch.Replace(table().has_header ? Batch::Shape::kObject : Batch::Shape::kArray, {});
    columns_.clear();
    for (const Column& column : table().columns) columns_.push_back(batch.AddColumn(arena_->Copy(column.name)));

    strays_.clear();
    std::erase_if(batch.selection(), [&](Row row) {
      const Block::Span span = block.records[row];
      const size_t strays = strays_.size();
      try {
        ReadRow(ParseJson(block.text.view().substr(span.begin, span.end - span.begin), *arena_), row);
        return false;
      } catch (const Error& error) {
        strays_.resize(strays);
        bad.push_back({row, error.what()});
        return true;
      }
    });
    if (!strays_.empty()) AddStrays(batch);
  }

 private:
  // A cell beside the table.
  struct Stray {
    Row row;
    size_t column;  // Of the sheet.
    Cell value;
  };

  const CsvLayout& table() const { return layout_->table; }

  void ReadRow(Cell cells, Row row) {
    if (!cells.is_array()) throw Error(Fault::kBadRecord, "a row of a sheet is a JSON array of its cells");
    for (Cell* column : columns_) column[row] = Cell::Null();
    size_t column = 0;
    for (JsonCursor cursor(cells, *arena_); cursor.Next(); ++column) {
      const Cell cell = cursor.value();
      if (cell.kind == Kind::kJson) {
        const Cell why = JsonMember(cell, kUnreadableKey, *arena_);
        throw Error(Fault::kBadRecord,
                    why.is_null() ? "a cell cannot be an array or an object" : Printable(why.text()));
      }
      if (column >= layout_->left && column - layout_->left < columns_.size()) {
        columns_[column - layout_->left][row] = cell;
      } else if (!table().has_header || !IsBlank(cell)) {
        strays_.push_back({row, column, cell});
      }
    }
    if (RepeatsHeader(row)) throw Error(Fault::kBadRecord, "the row repeats the header, as where tables were joined");
    for (size_t i = 0; i < columns_.size(); ++i) Convert(i, columns_[i][row]);
  }

  bool RepeatsHeader(Row row) const {
    const auto is_name = [&](const std::string& name, const Cell* cells) {
      return cells[row].is_null() ? name.empty() : name == Trim(cells[row].text());
    };
    return table().header.size() > 1 && std::ranges::equal(table().header, columns_, is_name);
  }

  void Convert(size_t index, Cell& cell) {
    const Spelling& of_text = table().spelling;
    if (cell.is_null()) return;
    if (std::ranges::count(of_text.nulls, Trim(cell.text())) > 0) cell = Cell::Null();
    if (cell.is_null() || !layout_->is_typed[index]) return;

    // The flow's spellings are for text. A number that the sheet holds as one can be read in only one way.
    static const Spelling kOwn{.is_mark_stated = true};
    const Spelling& spelling = std::exchange(cell.kind, Kind::kText) == Kind::kText ? of_text : kOwn;
    const Column& column = table().columns[index];
    if (ConvertCell(column.type, spelling, cell, *arena_)) return;
    throw Error(Fault::kBadRecord,
                fmt::format("column {} ({}): {}", table().has_header ? Printable(column.name) : std::to_string(index),
                            ColumnLetters(layout_->left + index), ExplainFailure(column.type, spelling, cell.text())));
  }

  // Makes each record whole, as a column for every stray could take far more room than the text did.
  void AddStrays(Batch& batch) {
    Cell* records = arena_->AllocateArray<Cell>(batch.rows());
    auto stray = strays_.begin();
    for (const Row row : batch.selection()) {
      table().has_header ? builder_.StartObject() : builder_.StartArray();
      for (const Batch::Column& column : batch.columns()) builder_.Add(column.name, column.cells[row]);
      for (; stray != strays_.end() && stray->row == row; ++stray) builder_.Add(KeyOf(*stray), stray->value);
      records[row] = builder_.Finish(*arena_);
    }
    batch.Replace(Batch::Shape::kWhole, {{{}, records}});
  }

  std::string KeyOf(const Stray& stray) const {
    std::string key = "column_" + ColumnLetters(stray.column);
    while (std::ranges::count(table().columns, key, &Column::name) > 0) key += '_';
    return key;
  }

  const SheetLayout* layout_ = nullptr;
  Arena* arena_ = nullptr;
  std::vector<Cell*> columns_;
  std::vector<Stray> strays_;
  JsonBuilder builder_;
};

}  // namespace

SheetLayout::SheetLayout(const ReadOptions& options, const Value& saved, TableNotes& notes)
    : sheet(saved["sheet"].text()), left(saved["left"].uint64()), table(TableOf(options, saved, notes)) {
  for (const Column& column : table.columns) {
    // A column that a rule names has taken the rule's spelling.
    const auto names_it = [&](const TypeRule& rule) {
      return rule.column == column.name || (rule.column == std::to_string(is_typed.size()) &&
                                            std::ranges::count(table.columns, rule.column, &Column::name) == 0);
    };
    is_typed.push_back(column.type != ColumnType::kString || std::ranges::any_of(options.types, names_it));
  }
}

std::unique_ptr<Parser> MakeSheetParser() { return std::make_unique<SheetParser>(); }

}  // namespace millrace
