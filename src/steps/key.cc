#include "steps/key.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>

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

Key KeyOf(std::span<const Cell> values) {
  XXH128_hash_t hash{};
  bool is_null = true;
  Decimal::Spelling room;
  for (const Cell cell : values) {
    std::string_view text = expr::IsBlank(cell) ? "" : cell.text();
    if (cell.kind == Kind::kNumber && !HasOneSpelling(text)) {
      if (const std::optional<Decimal> number = Decimal::Parse(text)) text = number->WithoutTrailingZeros().Spell(room);
    }
    is_null = is_null && text.empty();
    const XXH128_hash_t both[] = {hash, XXH3_128bits(text.data(), text.size())};
    hash = values.size() == 1 ? both[1] : XXH3_128bits(both, sizeof both);
  }
  return is_null ? Key() : std::bit_cast<Key>(hash);
}

const Key* KeysOf(const Batch& batch, std::span<const Batch::Column> columns) {
  Key* keys = batch.arena().AllocateArray<Key>(batch.rows());
  std::vector<Cell> values(columns.size());
  for (const Row row : batch.selection()) {
    for (size_t i = 0; i < columns.size(); ++i) values[i] = columns[i].cells[row];
    keys[row] = KeyOf(values);
  }
  return keys;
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
