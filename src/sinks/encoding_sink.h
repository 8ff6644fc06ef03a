#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/sink.h"

namespace millrace {

// What the sinks that write a file format share: workers encode, and the first record fixes the columns.
class EncodingSink : public Sink {
 public:
  std::unique_ptr<Encoder> MakeEncoder() final;

 protected:
  explicit EncodingSink(const WriteOptions& write) : write_(write) {}

  // Encodes the packet again if its worker guessed other columns than the file has. Returns whether it holds a record.
  bool FitToColumns(Packet& packet);

  std::string Header() const;

  // Before FitToColumns: if `file` has the packet's columns in another order, makes that order ours.
  void FollowHeaderOf(const Location& file, const Packet& packet);

  bool writes_lines() const { return write_.format != OutputFormat::kBytes; }

  Value SaveColumns() const;
  void LoadColumns(const Value& saved);

  const WriteOptions write_;
  std::optional<std::vector<std::string>> columns_;
};

// Refuses the receipt of another kind of file sink whose run was cut short: only that kind can clear up after it.
void RequireSettledOrSameKind(const Value& receipt, std::string_view kind, const Location& output);

}  // namespace millrace
