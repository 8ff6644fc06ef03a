#include "format/writer.h"

#include <unordered_set>

#include "base/text.h"
#include "data/json.h"
#include "format/csv_writer.h"
#include "format/json_lines_writer.h"

namespace millrace {
namespace {

void EncodeText(const Batch& batch, Encoded& out, std::vector<RowError>& refused) {
  for (const Row row : batch.selection()) {
    const Cell record = batch.Record(row);
    if (record.kind != Kind::kText) {
      AppendJson(record, out.bytes);
    } else if (record.text().find('\n') == std::string_view::npos &&
               record.text().find('\r') == std::string_view::npos) {
      out.bytes.Append(record.text());
    } else {
      refused.push_back(
          {row, "the text holds a line break, so it would be read back as two records; write jsonl or csv"});
      continue;
    }
    out.bytes.Append('\n');
    out.EndRecord();
  }
}

void EncodeBytes(const Batch& batch, Encoded& out) {
  for (const Row row : batch.selection()) {
    const Cell record = batch.Record(row);
    out.bytes.Append(record.is_null() ? "null" : record.text());
    out.EndRecord();
  }
}

}  // namespace

std::optional<OutputFormat> OutputFormatNamed(std::string_view name) {
  const std::string word = AsciiLower(name);
  if (word == "jsonl" || word == "ndjson") return OutputFormat::kJsonLines;
  if (word == "csv" || word == "tsv") return OutputFormat::kCsv;
  if (word == "text") return OutputFormat::kText;
  if (word == "bytes") return OutputFormat::kBytes;
  return std::nullopt;
}

std::optional<OutputFormat> OutputFormatOfPath(std::string_view path) {
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::string extension = AsciiLower(path.substr(dot + 1));
  if (extension == "json") return OutputFormat::kJsonLines;
  if (extension == "txt" || extension == "log") return OutputFormat::kText;
  if (extension == "bin") return OutputFormat::kBytes;
  return OutputFormatNamed(extension);
}

std::vector<std::string> ColumnsOf(const Batch& batch, const WriteOptions& options) {
  std::vector<std::string> columns;
  if (options.format != OutputFormat::kCsv || batch.selection().empty()) return columns;
  const Row first = batch.selection().front();
  if (!batch.IsObject(first)) return columns;
  std::unordered_set<std::string_view> seen;
  for (JsonCursor member(batch.Record(first), batch.arena()); member.Next();) {
    if (seen.insert(member.name()).second) columns.emplace_back(member.name());
  }
  return columns;
}

std::string EncodeHeader(const std::vector<std::string>& columns, const WriteOptions& options) {
  return options.format == OutputFormat::kCsv ? EncodeCsvHeader(columns, options) : std::string();
}

void Encode(const Batch& batch, const std::vector<std::string>& columns, const WriteOptions& options, Encoded& out,
            std::vector<RowError>& refused) {
  switch (options.format) {
    case OutputFormat::kJsonLines:
      return EncodeJsonLines(batch, out);
    case OutputFormat::kCsv:
      return EncodeCsv(batch, columns, options, out, refused);
    case OutputFormat::kText:
      return batch.shape() == Batch::Shape::kWhole ? EncodeText(batch, out, refused) : EncodeJsonLines(batch, out);
    case OutputFormat::kBytes:
      return EncodeBytes(batch, out);
  }
}

}  // namespace millrace
