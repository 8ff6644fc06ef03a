#pragma once

// The cells of an xlsx file, row by row, with no notion of a header or of records. Faults of the file are thrown as
// Fault::kBadFile, without its name; errors of the source pass through.
//
//   Workbook book(bytes);
//   for (const Workbook::Sheet& sheet : book.sheets()) {
//     for (SheetReader rows(book, sheet); rows.Next();) Use(rows.number(), rows.cells());
//   }

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "format/reader.h"
#include "format/xlsx/number.h"
#include "format/xlsx/package.h"

namespace millrace {

// Holds the text that cells share, and the formats of numbers. Sheets stay packed until they are read.
class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool is_hidden = false;
  };

  // `source` is read in no order. It, or `bytes`, must outlive the workbook.
  Workbook(ByteSource& source, uint64_t size);
  explicit Workbook(std::string_view bytes);

  // Throws, with what the file is instead, unless its first bytes are those of a workbook.
  static void CheckStart(std::string_view head);

  // Those with cells, in the order of their tabs.
  const std::vector<Sheet>& sheets() const { return sheets_; }

 private:
  friend class SheetReader;

  void Load();
  void LoadStrings(const std::string& name);
  void LoadFormats(const std::string& name);

  std::unique_ptr<ByteSource> memory_;
  XlsxPackage package_;
  std::vector<Sheet> sheets_;
  bool counts_from_1904_ = false;
  bool awaits_calculation_ = false;
  Buffer strings_;
  std::vector<uint32_t> string_starts_{0};  // With the end of the last.
  std::vector<NumberFormat> formats_;       // By style.
};

struct SheetCell {
  enum class Type : uint8_t {
    kText,        // Also an error value such as #N/A, and a number that is shown with leading zeros.
    kNumber,      // As in JSON.
    kBoolean,     // true or false.
    kDate,        // Or a time; see SerialAsText.
    kUnreadable,  // The text says why, in words that follow the name of the cell.
  };

  uint32_t column;  // From 0.
  Type type;
  std::string_view text;  // Padded, never empty, and not yet known to be valid UTF-8.
};

// "A" for 0.
std::string ColumnLetters(size_t column);

class SheetReader {
 public:
  SheetReader(const Workbook& book, const Workbook::Sheet& sheet);

  // Moves to the next row that has a value and is numbered `least` or more. False after the last.
  bool Next(uint64_t least = 1);

  uint64_t number() const { return number_; }                  // From 1.
  std::span<const SheetCell> cells() const { return cells_; }  // Those with a value, from the left.

 private:
  struct CellTag;

  void ReadRow();
  CellTag ReadCellTag(uint32_t next_column) const;
  void ReadCell(const CellTag& tag);
  void AddNumber(const CellTag& tag, bool is_computed);
  void Add(const CellTag& tag, SheetCell::Type type, std::string_view text);

  const Workbook& book_;
  XlsxPart part_;
  uint64_t number_ = 0;
  std::vector<SheetCell> cells_;
  Arena arena_;
  size_t row_size_ = 0;
  Buffer value_;
};

}  // namespace millrace
