#include "format/testing/plain.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "data/json.h"
#include "data/json_path.h"
#include "format/csv_row.h"
#include "format/kernel.h"
#include "format/lines.h"
#include "format/testing/read_all.h"

namespace millrace {
namespace {

// With nothing but ScanRow and the rule for damaged rows. A reject is "!" and its text.
std::vector<std::string> ReadPlainly(std::string_view text, size_t width, size_t max_record) {
  const CsvDialect dialect{",", '"'};
  std::vector<std::string> records;
  std::vector<RawCell> cells;
  for (size_t end = 0; !text.empty(); text.remove_prefix(NextLine(text, end))) {
    end = FindLineEnd(text);
    if (end == 0) continue;
    const RowScan scan = ScanRow(text, dialect, kMostColumns, cells);
    if (scan.stop != RowScan::Stop::kRowEnd || cells.size() != width || scan.end > max_record) {
      records.push_back("!" + std::string(text.substr(0, std::min(end, max_record))));
      continue;
    }
    Value row;
    for (const RawCell& cell : cells)
      row.Append(cell.quoted ? ReplaceAll(cell.text, "\"\"", "\"") : std::string(cell.text));
    records.push_back(row.ToJson());
    end = scan.end;
  }
  return records;
}

}  // namespace

void ExpectPlainCsv(std::string_view text, size_t width, const ReadOptions& options, size_t block_size) {
  const std::vector<std::string> expected = ReadPlainly(text, width, options.max_record);
  const std::vector<std::string_view> kernels = SupportedKernels();
  for (auto kernel = kernels.rbegin(); kernel != kernels.rend(); ++kernel) {
    SelectKernel(*kernel);
    ReadResult result = ReadAll(text, options, {.limits = {.bytes = block_size}});
    for (size_t i = 0; i < result.sources.size(); ++i) {
      if (result.records[i].starts_with('!')) result.records[i] = "!" + result.sources[i].raw;
    }
    EXPECT_EQ(result.records, expected) << *kernel;
  }
}

std::optional<std::vector<std::string>> SelectPlainly(std::string_view json, std::string_view path) {
  Arena arena;
  std::vector<std::string> records;
  try {
    for (const Cell cell : JsonPath::Parse(path).Select(ParseJson(json, arena), arena))
      records.push_back(Value::FromCell(cell).ToJson());
  } catch (const JsonError&) {
    return std::nullopt;
  }
  return records;
}

}  // namespace millrace
