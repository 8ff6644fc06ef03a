#include "format/rereader.h"

#include <fmt/core.h>

#include "base/text.h"
#include "format/charset.h"
#include "format/splitter.h"

namespace millrace {
namespace {

// A byte-order mark overrides the option. Otherwise the option may be the very thing that was corrected.
std::string CharsetOfBytes(const std::string& of_file, const std::string& declared) {
  const auto is_unicode = [](const std::string& charset) { return AsciiLower(charset).starts_with("utf"); };
  return is_unicode(of_file) || is_unicode(declared) ? of_file : declared;
}

}  // namespace

Rereader::Rereader(ReadOptions options, const std::string& name, const std::string& context) {
  const Value place = context.empty() ? Value() : Value::Parse(context);
  Value saved = place["splitter"];
  const std::optional<InputFormat> format = InputFormatOf(options, name);
  const bool was_csv = !saved["delimiter"].text().empty();
  if (!format || (format == InputFormat::kCsv) != was_csv ||
      (was_csv && options.header == saved["header"].items().empty())) {
    throw Error(Fault::kBadFile, fmt::format("{} was read in another format, or with another header setting", name),
                "have the whole file read again, with millrace forget");
  }
  // On its own, an item of a document is a line: a mistake in it spoils no other.
  const bool is_json = format == InputFormat::kJson || format == InputFormat::kJsonLines;
  *file_ = {name, is_json ? InputFormat::kJsonLines : *format,
            CharsetOfBytes(place["charset"].text(), options.charset)};
  if (!was_csv) return;
  saved.Set("line", Value());  // The file may have ended in the middle of one.
  options.skip_last_lines = 0;
  splitter_ = MakeCsvSplitter(options, saved);
}

Rereader::~Rereader() = default;

void Rereader::Begin(Block& block) {
  block.file = file_;
  block.layout = layout_;
}

void Rereader::Add(Block& block, const SourceRecord& record, const std::string& obstacle) {
  const size_t from = block.text.size();
  if (record.is_text || file_->charset.empty() || file_->format == InputFormat::kBytes) {
    block.text.Append(record.raw);
  } else {
    Buffer widths;
    Transcoder(file_->charset).Decode(record.raw, true, block.text, widths);
  }
  const size_t end = block.text.size();
  block.text.Append('\n');
  if (!obstacle.empty()) return block.Reject(from, end, obstacle);
  if (splitter_) return SplitOne(block, from);
  block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(end)});
}

// The splitter is the one to tell a damaged row, and it sees each alone so that a quote cannot run into the next.
void Rereader::SplitOne(Block& block, size_t from) {
  const size_t records = block.records.size();
  const size_t flaws = block.flaws.size();
  splitter_->Split(block, from, true, records + 2);
  layout_ = block.layout;
  if (block.records.size() == records + 1) return;
  std::string reason = block.flaws.size() > flaws && block.flaws[flaws].record == records ? block.flaws[flaws].reason
                       : block.records.size() == records ? R"("raw" holds no record; delete the line to drop it)"
                                                         : R"("raw" holds more than one record)";
  block.records.resize(records);
  block.flaws.resize(flaws);
  block.Reject(from, block.text.size() - 1, std::move(reason));
}

}  // namespace millrace
