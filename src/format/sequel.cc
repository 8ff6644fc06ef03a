#include "format/sequel.h"

#include <algorithm>
#include <cctype>

#include "base/log.h"
#include "base/text.h"

namespace millrace {
namespace {

// `offset` itself if there is none.
uint64_t EndOfHole(ByteSource& source, uint64_t offset) {
  constexpr size_t kShortest = 4;  // UTF-32 can start with three.
  constexpr size_t kLargestRead = 1 << 20;
  uint64_t end = offset;
  for (std::string bytes(kShortest, '\0');; bytes.resize(std::min(2 * bytes.size(), kLargestRead))) {
    const std::string_view read(bytes.data(), source.Read(end, bytes));
    const size_t zeros = std::min(read.find_first_not_of('\0'), read.size());
    end += zeros;
    if (read.empty() || zeros < read.size()) return end < kShortest ? offset : end;
  }
}

// Whether half of its cells or more are the names of columns.
bool IsHeader(const Value& row) {
  const std::vector<Value::Member>& cells = row.members();
  const auto is_name = [&](const Value::Member& cell) {
    return std::ranges::any_of(cells, [&](auto& column) { return EqualsIgnoringCase(column.name, cell.value.text()); });
  };
  return 2 * std::ranges::count_if(cells, is_name) >= std::ssize(cells);
}

// Numbers and dates do, and the names of columns hardly ever.
bool StartsWithDigit(const Value::Member& cell) {
  const std::string& text = cell.value.text();
  return std::isdigit(static_cast<unsigned char>(text[text.starts_with('-') ? 1 : 0])) != 0;
}

// Reads the first rows under the former header. True also while there is no whole row to tell by.
bool ContinuesTable(const ReadOptions& options, const std::string& name, ByteSource& source, const Position& top) {
  constexpr size_t kRows = 32;  // A header may have titles above it.
  Block block;
  BlockReader(options, name, source, top, {.records = kRows}).Next(block);
  if (block.records.empty()) return !block.failure;
  Arena arena;
  Batch batch;
  std::vector<RowError> bad;
  BlockParser().Parse(block, arena, batch, bad);
  const auto row_at = [&](Row row) { return Value::FromCell(batch.Record(row)); };
  const std::vector<Row>& rows = batch.selection();
  if (rows.empty() || rows[0] != 0 || std::ranges::any_of(rows, IsHeader, row_at)) return false;
  const Value first = row_at(0);
  if (std::ranges::any_of(first.members(), StartsWithDigit)) {
    LogInfo("{} starts without a header, so it keeps the columns that it had before its rotation", name);
    return true;
  }
  LogWarning(
      "{} starts with other columns than before its rotation; if its writer does not repeat the header, a row has been "
      "taken for one, and the flow needs header: false",
      name);
  return false;
}

}  // namespace

Position FindSequelStart(const ReadOptions& options, const std::string& name, ByteSource& source, Position from) {
  const std::optional<InputFormat> format = InputFormatOf(options, name);
  const Value context = from.context.empty() ? Value() : Value::Parse(from.context);
  if (from.offset == 0) {
    Value splitter = context["splitter"];
    const bool had_header = format == InputFormat::kCsv && options.header && !splitter["header"].items().empty();
    if (had_header) splitter.Set("line", Value());  // The former file may have ended in the middle of one.
    from.context = had_header ? Value::Object({{"splitter", std::move(splitter)}}).ToJson() : "";
  }
  // In another charset a NUL can be a part of the first character.
  const bool is_utf8 =
      context["charset"].is_null() && (options.charset.empty() || EqualsIgnoringCase(options.charset, "UTF-8"));
  if (format != InputFormat::kBytes && is_utf8) from.offset = EndOfHole(source, from.offset);
  return from.offset > 0 || from.context.empty() || ContinuesTable(options, name, source, from) ? from : Position();
}

}  // namespace millrace
