#include "steps/key.h"

#include <algorithm>
#include <cstring>

#include "base/decimal.h"
#include "base/error.h"
#include "expr/conversion.h"

namespace millrace {
namespace {

constexpr size_t kHeaderSize = sizeof(Kind) + sizeof(Cell::size);

bool HasOneSpelling(std::string_view number) {
  return std::ranges::all_of(number, [](char c) { return c >= '0' && c <= '9'; });
}

}  // namespace

bool MakeKey(std::span<const Batch::Column> columns, Row row, std::string& key) {
  key.clear();
  Decimal::Spelling room;
  for (const Batch::Column& column : columns) {
    const Cell cell = column.cells[row];
    std::string_view text = expr::IsBlank(cell) ? "" : cell.text();
    if (cell.kind == Kind::kNumber && !HasOneSpelling(text)) {
      if (const std::optional<Decimal> number = Decimal::Parse(text)) text = number->WithoutTrailingZeros().Spell(room);
    }
    Pack(Cell::Of(Kind::kText, text), key);
  }
  return key.size() > columns.size() * kHeaderSize;
}

void Pack(Cell cell, std::string& packed) {
  char header[kHeaderSize] = {static_cast<char>(cell.kind)};
  std::memcpy(header + sizeof(Kind), &cell.size, sizeof cell.size);
  packed.append(header, kHeaderSize).append(cell.text());
}

Cell Unpack(std::string_view& packed) {
  uint32_t size = 0;
  if (packed.size() >= kHeaderSize) std::memcpy(&size, packed.data() + sizeof(Kind), sizeof size);
  if (packed.size() < kHeaderSize + size) throw Error(Fault::kCorrupt, "the saved state of a step is cut short");
  const Cell cell = Cell::Of(static_cast<Kind>(packed.front()), packed.substr(kHeaderSize, size));
  packed.remove_prefix(kHeaderSize + size);
  return cell;
}

}  // namespace millrace
