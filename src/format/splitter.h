#pragma once

// What each input format provides. BlockReader and BlockParser do everything that formats have in common.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/batch.h"
#include "data/value.h"
#include "format/block.h"
#include "format/read_options.h"

namespace millrace {

// Finds where records begin and end. One for each file.
class Splitter {
 public:
  virtual ~Splitter() = default;

  // Appends to block.records the whole records of block.text from byte `from` on, until the block has `limit` of them.
  // Returns the first byte that it has not dealt with, from which the next call goes on, in this block with more text
  // or at the start of the next. With `at_end` no more text will come: unless the limit stops it, it deals with all.
  //
  // It holds back at most max_record bytes; past that it records a flaw and skips the rest, or fails the file. It sets
  // block.layout. It throws Fault::kBadFile as a SplitError, and the records found before that stand.
  virtual size_t Split(Block& block, size_t from, bool at_end, size_t limit) = 0;

  // The text of the next call ends where a growing file does for now, so waiting for a larger sample is no use.
  virtual void ExpectPause() {}

  // What a new splitter needs in order to go on from the last byte returned.
  virtual Value Save() const = 0;
};

// A fault of the file at a byte of block.text. The reader adds the file's name, the line and the offset.
class SplitError : public Error {
 public:
  SplitError(size_t at, const std::string& message, std::string hint = {})
      : Error(Fault::kBadFile, message, std::move(hint)), at_(at) {}

  size_t at() const { return at_; }

 private:
  size_t at_;
};

// Beyond max_record. Together they keep the offsets in a block within 32 bits.
inline constexpr size_t kMostBlockBytes = 1 << 30;

// For a block that has passed that size before it may end.
SplitError ChunkTooLarge();

// Turns records into cells. One for each thread and format, reused from file to file.
class Parser {
 public:
  virtual ~Parser() = default;

  // `batch` has been reset to one row for each record, with the flawed ones and those that are not valid UTF-8 already
  // out of the selection. Gives it its shape and columns, and adds to `bad` each fault that it finds in a row. The
  // caller unselects those rows, and keeps the first reason for each. Throws a SplitError if the file is broken, after
  // making good the rows before that byte.
  virtual void Parse(const Block& block, Batch& batch, std::vector<RowError>& bad) = 0;
};

// `saved` is null at the top of a file.
std::unique_ptr<Splitter> MakeByteSplitter(const ReadOptions& options);
std::unique_ptr<Splitter> MakeTextSplitter(const ReadOptions& options, const Value& saved);
std::unique_ptr<Splitter> MakeJsonLinesSplitter(const ReadOptions& options, const Value& saved);
std::unique_ptr<Splitter> MakeCsvSplitter(const ReadOptions& options, const Value& saved);
std::unique_ptr<Parser> MakeCsvParser();
std::unique_ptr<Splitter> MakeJsonSplitter(const ReadOptions& options, const Value& saved);
std::unique_ptr<Parser> MakeJsonParser();       // A syntax error fails the file.
std::unique_ptr<Parser> MakeJsonLinesParser();  // A syntax error rejects the line. Lines come from the line splitter.
std::unique_ptr<Splitter> MakeXmlSplitter(const ReadOptions& options, const Value& saved);
std::unique_ptr<Parser> MakeXmlParser();
std::unique_ptr<Splitter> MakeFixedSplitter(const ReadOptions& options, const Value& saved);
std::unique_ptr<Parser> MakeFixedParser();
std::unique_ptr<Parser> MakeSheetParser();  // Rows come from XlsxReader.

// Why records cannot be streamed at this JSONPath, or nothing if they can.
std::string CheckStreamPath(std::string_view path);

}  // namespace millrace
