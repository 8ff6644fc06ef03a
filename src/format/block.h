#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/error.h"
#include "data/value.h"

namespace millrace {

enum class InputFormat;

// Where reading can start again: always between two records.
struct Position {
  uint64_t offset = 0;   // In the bytes of the source, whatever its charset.
  uint64_t line = 1;     // The line that the byte at `offset` is on.
  uint64_t records = 0;  // Records before it, bad ones included.
  std::string context;   // What the reader needs there, such as the header. Valid UTF-8; empty at the top of a file.

  bool operator==(const Position&) const = default;
};

// One record as the source had it, for a reject.
struct SourceRecord {
  uint64_t number = 0;  // From 1.
  uint64_t line = 0;
  uint64_t offset = 0;
  std::string raw;       // Without its line end. Only the start of a record that is over the size limit.
  bool is_text = true;   // Whether `raw` is UTF-8 text. If not, it is the source's own bytes.
  bool is_whole = true;  // If not, `raw` is only a piece of it.
};

struct Block;

// What a splitter has learnt about a file that its parser needs, such as the header. Never changed once shared.
struct Layout {
  virtual ~Layout() = default;

  // For a block that a fault ends early: what the splitter would have saved at that byte, which is between records.
  // Nothing if what it has saved holds there too.
  virtual std::optional<Value> SavedAt(const Block& /*block*/, size_t /*at*/) const { return std::nullopt; }
};

// A run of whole records from one file, with their boundaries found. Reused from one run to the next.
struct Block {
  struct Span {
    uint32_t begin;
    uint32_t end;  // Before the line end.
  };

  // A record that the splitter already knows to be bad.
  struct Flaw {
    uint32_t record;
    std::string reason;
    bool is_whole = true;
  };

  struct File {
    std::string name;
    InputFormat format;
    std::string charset;  // Empty for UTF-8, where the text is the source itself.
  };

  std::shared_ptr<const File> file;
  Buffer text;  // UTF-8, not yet validated.
  std::vector<Span> records;
  std::vector<Flaw> flaws;  // Ascending.
  std::shared_ptr<const Layout> layout;

  Position start;
  Position end;
  bool last = false;             // The file ends with this block.
  std::optional<Error> failure;  // The file is broken right after these records. Implies `last`.
  std::string trailer;           // In the last block: the rows at the end that the options say to skip.

  // Only for a file in another charset: its own bytes, and how many of them each byte of the text stands for.
  Buffer encoded;
  Buffer widths;

  bool follows_cr = false;  // So that an LF at the start of the text ends no line of its own.

  // The bytes of the source from start.offset to end.offset.
  std::string_view source() const;

  // Cheap when called for ascending records; never quadratic in any order of use that a batch can cause.
  SourceRecord Describe(uint32_t record) const;

  // The offset and the line of a byte of the text, with no count of records and no context.
  Position PositionOf(size_t at) const;

  // Adds a record that is already known to be bad.
  void Reject(size_t from, size_t to, std::string reason);

  // Sets `failure` to `cause`, placed at a byte of the text.
  void Fail(size_t at, const Error& cause);

  // Leaves no records, no failure and no text.
  void Clear();

 private:
  struct Mark {
    uint64_t offset;
    uint64_t line;
  };

  // Moves `mark` from one byte of the text to a later one.
  Mark Advance(Mark mark, size_t from, size_t to) const;

  mutable std::vector<Mark> marks_;  // Of the records up to the last that was described.
};

}  // namespace millrace
