#pragma once

// Records on their way to a table. Workers pack them knowing nothing of it, because it may not exist yet, and may have
// changed by the time that a redo log brings them back.

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "engine/sink.h"

namespace millrace::pg {

// A record is a run of these, each as one word followed by its text.
struct Field {
  static constexpr int kIndexShift = 32;
  static constexpr int kKindShift = 59;
  static constexpr uint64_t kIsItem = uint64_t{1} << 62;
  static constexpr uint64_t kIsPlain = uint64_t{1} << 63;

  uint64_t word = 0;
  const char* data = nullptr;

  // Takes the first field off `record`.
  static Field Take(std::string_view& record) {
    Field field{.data = record.data() + sizeof word};
    std::memcpy(&field.word, record.data(), sizeof word);
    record.remove_prefix(sizeof word + field.cell().size);
    return field;
  }

  Cell cell() const { return {data, static_cast<uint32_t>(word), static_cast<Kind>(word >> kKindShift & 7)}; }

  // Of its name in the packet's `columns`; or, if it is an item, of its place in a record that has no names.
  size_t index() const { return (word & ((uint64_t{1} << kKindShift) - 1)) >> kIndexShift; }
  bool is_item() const { return (word & kIsItem) != 0; }

  bool is_plain() const { return (word & kIsPlain) != 0; }  // It has no backslash and no control character.
};

std::unique_ptr<Encoder> MakePacker();

}  // namespace millrace::pg
