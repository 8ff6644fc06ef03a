#include "sinks/postgres/packed.h"

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "data/json.h"

namespace millrace::pg {
namespace {

void Pack(Cell cell, size_t index, bool is_item, Buffer& out) {
  if (cell.kind == Kind::kAbsent) return;
  char* room = out.Room(sizeof(uint64_t) + cell.size);
  // Sixteen bytes at a time, running into the padding; `kept` leaves out what lies past the end.
  using Bytes = unsigned char __attribute__((vector_size(16)));
  constexpr Bytes kPlaces{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Bytes marks{};
  for (size_t done = 0; done < cell.size; done += sizeof(Bytes)) {
    Bytes bytes;
    std::memcpy(&bytes, cell.data + done, sizeof bytes);
    std::memcpy(room + sizeof(uint64_t) + done, &bytes, sizeof bytes);
    const auto kept = kPlaces < static_cast<unsigned char>(std::min(cell.size - done, sizeof bytes));
    marks |= (bytes < ' ' || bytes == '\\') && kept;
  }
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(marks);
  const bool is_plain = (halves[0] | halves[1]) == 0;
  const uint64_t word = cell.size | index << Field::kIndexShift |
                        static_cast<uint64_t>(cell.kind) << Field::kKindShift | (is_item ? Field::kIsItem : 0) |
                        (is_plain ? Field::kIsPlain : 0);
  std::memcpy(room, &word, sizeof word);
  out.Extend(sizeof word + cell.size);
}

void PackColumns(const Batch& batch, Packet& packet) {
  const std::vector<Batch::Column>& columns = batch.columns();
  const bool are_items = batch.shape() == Batch::Shape::kArray;
  if (!are_items) {
    for (const Batch::Column& column : columns) packet.columns.emplace_back(column.name);
  }
  for (const Row row : batch.selection()) {
    for (size_t i = 0; i < columns.size(); ++i) Pack(columns[i].cells[row], i, are_items, packet.encoded.bytes);
    packet.encoded.EndRecord();
  }
}

void PackWholeRecords(const Batch& batch, Packet& packet) {
  Buffer& out = packet.encoded.bytes;
  std::unordered_map<std::string_view, size_t> indexes;
  for (const Row row : batch.selection()) {
    const Cell record = batch.Record(row);
    if (record.kind != Kind::kJson) Pack(record, 0, true, out);
    size_t place = 0;
    for (JsonCursor member(record, batch.arena()); member.Next();) {
      if (record.is_array()) {
        Pack(member.value(), place++, true, out);
        continue;
      }
      const auto [known, is_new] = indexes.try_emplace(member.name(), packet.columns.size());
      if (is_new) packet.columns.emplace_back(member.name());
      Pack(member.value(), known->second, false, out);
    }
    packet.encoded.EndRecord();
  }
}

class Packer final : public Encoder {
 public:
  void Encode(Packet& packet, const RecordContext& /*context*/) override {
    packet.columns.clear();
    packet.encoded.Clear();
    const Batch& batch = *packet.batch;
    batch.shape() == Batch::Shape::kWhole ? PackWholeRecords(batch, packet) : PackColumns(batch, packet);
  }
};

}  // namespace

std::unique_ptr<Encoder> MakePacker() { return std::make_unique<Packer>(); }

}  // namespace millrace::pg
