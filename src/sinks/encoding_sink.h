#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/sink.h"
#include "format/packing/codec.h"

namespace millrace {

// What the sinks that write a file format share: workers encode, and the first record fixes the columns.
//
// Workers also compress, each packet as a stream of its own. Every write then leaves a whole, valid file, so a
// compressed file is committed, cut back and appended to just like a plain one.
class EncodingSink : public Sink {
 public:
  std::unique_ptr<Encoder> MakeEncoder() final;

 protected:
  EncodingSink(const WriteOptions& write, std::optional<Codec> compression);

  // Encodes the packet again if its worker guessed other columns than the file has. Returns whether it holds a record.
  bool FitToColumns(Packet& packet);

  std::string Header() const;

  // Before FitToColumns: if `file` has the packet's columns in another order, makes that order ours.
  void FollowHeaderOf(const Location& file, const Packet& packet);

  bool writes_lines() const { return write_.format != OutputFormat::kBytes; }

  // What to write for a packet that holds a record, or for its encoded bytes `from` up to `to`, or for any text. Each
  // is valid until the next call.
  std::string_view Stored(const Packet& packet);
  std::string_view Stored(const Packet& packet, size_t from, size_t to);
  std::string_view Stored(std::string_view text);

  // What a file with nothing in it holds: to gzip and zstd, no bytes at all are a file cut short.
  std::string EmptyFile() const;

  Value SaveColumns() const;
  void LoadColumns(const Value& saved);

  const WriteOptions write_;
  const std::optional<Codec> compression_;
  std::optional<std::vector<std::string>> columns_;

 private:
  const std::unique_ptr<Compressor> compressor_;
  Buffer compressed_;
};

// Refuses the receipt of another kind of file sink whose run was cut short: only that kind can clear up after it.
void RequireSettledOrSameKind(const Value& receipt, std::string_view kind, const Location& output);

}  // namespace millrace
