// The hottest loop of a typical flow. A key or a value is moved as one whole register, whatever its length, and the
// next write lands on the excess; the register that moved a string also shows whether it needs escapes. Room is checked
// once a record, for cells that fit a register. Longer ones, and those with escapes, find their own.

#include "format/json_lines_writer.h"

#include <algorithm>
#include <vector>

#include "data/json.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/json_lines_writer.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/json_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

// A column, with what goes before each of its values: a comma and, in an object, the key. A quote follows the prefix.
struct Slot {
  const Cell* cells;
  const char* prefix;
  size_t prefix_size;
};

// A buffer that is written through a pointer, which the caller keeps in a register.
class Output {
 public:
  Output(Buffer& buffer, size_t record_room) : buffer_(buffer), record_room_(record_room) { Grow(0); }

  char* start() const { return buffer_.data() + buffer_.size(); }
  size_t OffsetOf(const char* at) const { return at - buffer_.data(); }
  char* At(size_t offset) const { return buffer_.data() + offset; }

  // Returns `at`, moved if need be, with room for `extra` bytes and a whole record of short cells.
  char* Reserve(char* at, size_t extra) {
    if (HWY_LIKELY(limit_ - at >= static_cast<ptrdiff_t>(extra))) return at;
    Finish(at);
    return Grow(extra);
  }

  void Finish(const char* at) { buffer_.Resize(OffsetOf(at)); }

  // For a kind of cell that is too rare to have a loop of its own.
  char* AppendPlainly(char* at, Cell cell) {
    Finish(at);
    AppendJson(cell, buffer_);
    return Grow(0);
  }

 private:
  char* Grow(size_t extra) {
    char* at = buffer_.Room(extra + record_room_);
    limit_ = buffer_.data() + buffer_.capacity() - record_room_;
    return at;
  }

  Buffer& buffer_;
  size_t record_room_;
  char* limit_ = nullptr;
};

// Goes piece by piece, so that a huge string never reserves six times its size.
HWY_NOINLINE char* WriteEscaped(const char* text, size_t size, char* at, Output& output) {
  constexpr size_t kPiece = 4096;
  for (const char* end = text + size; text < end;) {
    const char* piece_end = text + std::min<size_t>(end - text, kPiece);
    at = output.Reserve(at, (piece_end - text) * kLongestEscape);
    while (text < piece_end) {
      const Vector bytes = Load(text);
      Store(bytes, at);
      const size_t plain = std::min<size_t>(PlainLength(bytes), piece_end - text);
      text += plain;
      at += plain;
      if (plain < Width() && text < piece_end) at = WriteJsonEscape(*text++, at);
    }
  }
  return at;
}

HWY_NOINLINE char* WriteLong(const Cell& cell, char* at, Output& output) {
  if (cell.kind == Kind::kBytes) return output.AppendPlainly(at, cell);
  at = output.Reserve(at, cell.size);
  return std::copy_n(cell.data, cell.size, at);
}

// `at` must hold a quote already. The cell is not absent.
HWY_INLINE char* WriteValue(const Cell& cell, char* at, Output& output) {
  const char* text = cell.data;
  const size_t size = cell.size;
  const Kind kind = cell.kind;
  const Vector bytes = Load(text);
  if (kind == Kind::kText) {
    Store(bytes, ++at);
    at = HWY_LIKELY(size <= PlainLength(bytes)) ? at + size : WriteEscaped(text, size, at, output);
    *at = '"';
    return at + 1;
  }
  Store(bytes, at);
  return HWY_LIKELY(size <= Width() && kind != Kind::kBytes) ? at + size : WriteLong(cell, at, output);
}

HWY_INLINE char* WritePrefix(const Slot& slot, char* at) {
  const char* prefix = slot.prefix;
  const size_t size = slot.prefix_size;
  Store(Load(prefix), at);
  for (size_t done = Width(); HWY_UNLIKELY(done <= size); done += Width()) Store(Load(prefix + done), at + done);
  return at + size;
}

std::vector<Slot> SlotsOf(const Batch& batch, Buffer& prefixes) {
  std::vector<Slot> slots;
  slots.reserve(batch.columns().size());
  for (const Batch::Column& column : batch.columns()) {
    const size_t start = prefixes.size();
    prefixes.Append(',');
    if (batch.shape() == Batch::Shape::kObject) {
      AppendJsonString(column.name, prefixes);
      prefixes.Append(':');
    }
    slots.push_back({column.cells, nullptr, prefixes.size() - start});
    prefixes.Append('"');
  }
  const char* prefix = prefixes.data();  // Only now has it stopped moving.
  for (Slot& slot : slots) slot.prefix = std::exchange(prefix, prefix + slot.prefix_size + 1);
  return slots;
}

// With its quotes, or the brackets and the line end of a record.
constexpr size_t kShortCellRoom = kWidest + 4;

void EncodeColumns(const Batch& batch, Buffer& bytes, uint32_t* ends) {
  Buffer prefixes;
  const std::vector<Slot> slots = SlotsOf(batch, prefixes);
  const std::string_view brackets = batch.shape() == Batch::Shape::kObject ? "{}" : "[]";
  Output output(bytes, prefixes.size() + (slots.size() + 1) * kShortCellRoom);
  char* at = output.start();
  size_t start = output.OffsetOf(at);
  for (const size_t row : batch.selection()) {
    at = output.Reserve(at, 0);
    for (const Slot& slot : slots) {
      const Cell& cell = slot.cells[row];
      if (HWY_LIKELY(cell.kind != Kind::kAbsent)) at = WriteValue(cell, WritePrefix(slot, at), output);
    }
    // The opening bracket takes the place of the first comma, if there was one.
    char* first = output.At(start);
    at += at == first ? 1 : 0;
    *first = brackets[0];
    *at++ = brackets[1];
    *at++ = '\n';
    start = output.OffsetOf(at);
    *ends++ = static_cast<uint32_t>(start);
  }
  output.Finish(at);
}

void EncodeWhole(const Batch& batch, Buffer& bytes, uint32_t* ends) {
  const Cell* records = batch.columns()[0].cells;
  Output output(bytes, kShortCellRoom);
  char* at = output.start();
  for (const Row row : batch.selection()) {
    at = output.Reserve(at, 0);
    *at = '"';
    at = WriteValue(records[row].is_null() ? Cell::Null() : records[row], at, output);
    *at++ = '\n';
    *ends++ = static_cast<uint32_t>(output.OffsetOf(at));
  }
  output.Finish(at);
}

}  // namespace

void EncodeJsonRecords(const Batch& batch, Buffer& bytes, uint32_t* ends) {
  batch.shape() == Batch::Shape::kWhole ? EncodeWhole(batch, bytes, ends) : EncodeColumns(batch, bytes, ends);
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

HWY_EXPORT(EncodeJsonRecords);

void EncodeJsonLines(const Batch& batch, Encoded& out) {
  if (batch.selection().empty()) return;
  const size_t first = out.ends.size();
  out.ends.resize(first + batch.selection().size());
  HWY_DYNAMIC_DISPATCH(EncodeJsonRecords)(batch, out.bytes, &out.ends[first]);
}

}  // namespace millrace
#endif
