#include "format/rereader.h"

#include <fmt/core.h>

#include "base/text.h"
#include "format/charset.h"
#include "format/splitter.h"
#include "format/xlsx/layout.h"
#include "format/xml/layout.h"

namespace millrace {
namespace {

// A byte-order mark overrides the option. Otherwise the option may be the very thing that was corrected.
std::string CharsetOfBytes(const std::string& of_file, const std::string& declared) {
  const auto is_unicode = [](const std::string& charset) { return AsciiLower(charset).starts_with("utf"); };
  return is_unicode(of_file) || is_unicode(declared) ? of_file : declared;
}

// Each of these formats leaves a key of its own in a checkpoint. The others may be read as one another.
std::optional<InputFormat> FormatThatSaved(const Value& saved) {
  if (!saved["sheet"].is_null()) return InputFormat::kXlsx;
  if (!saved["delimiter"].text().empty()) return InputFormat::kCsv;
  if (!saved["doctype"].is_null()) return InputFormat::kXml;
  if (!saved["heading"].is_null()) return InputFormat::kFixed;
  return std::nullopt;
}

bool StillFits(const Value& saved, InputFormat format, bool has_header) {
  using enum InputFormat;
  if (format == kCsv || format == kXlsx) {
    return FormatThatSaved(saved) == format && has_header != saved["header"].items().empty();
  }
  return format == kXml || format == kFixed ? FormatThatSaved(saved) == format : !FormatThatSaved(saved);
}

// A table comes to one column if a title is taken for its header, or the delimiter is wrong.
bool HasCorrectedHeader(const Value& saved, const ReadOptions& options) {
  if (saved["header"].items().size() != 1) return false;
  return options.skip_lines.value_or(0) > saved["skipped"].uint64() ||
         (!options.delimiter.empty() && options.delimiter != saved["delimiter"].text());
}

}  // namespace

Rereader::Rereader(ReadOptions options, const std::string& name, const std::string& context) {
  const Value place = context.empty() ? Value() : Value::Parse(context);
  Value saved = place["splitter"];
  const std::optional<InputFormat> format = InputFormatOf(options, name);
  if (!format || !StillFits(saved, *format, options.header) ||
      (format == InputFormat::kCsv && HasCorrectedHeader(saved, options))) {
    throw Error(Fault::kBadFile, fmt::format("{} was read in another format, or with another header setting", name),
                "have the whole file read again, with millrace forget");
  }
  // On its own, an item of a document is a line: a mistake in it spoils no other.
  *file_ = {name, format == InputFormat::kJson ? InputFormat::kJsonLines : *format,
            CharsetOfBytes(place["charset"].text(), options.charset)};
  if (format == InputFormat::kXml) {
    layout_ = RecallXmlLayout(options, saved);
  } else if (format == InputFormat::kXlsx) {
    TableNotes notes;
    layout_ = std::make_shared<SheetLayout>(options, saved, notes);
  } else if (format == InputFormat::kCsv || format == InputFormat::kFixed) {
    saved.Set("line", Value());  // The file may have ended in the middle of one.
    options.skip_last_lines = options.fixed.record_length = 0;
    splitter_ = format == InputFormat::kCsv ? MakeCsvSplitter(options, saved) : MakeFixedSplitter(options, saved);
  }
}

Rereader::~Rereader() = default;

void Rereader::Begin(Block& block) {
  block.file = file_;
  block.layout = layout_;
}

void Rereader::Add(Block& block, const SourceRecord& record, const std::string& obstacle) {
  const size_t from = block.text.size();
  // Fixed widths may count the bytes of the file's own charset, so text goes back into that.
  const bool needs_widths = file_->format == InputFormat::kFixed;
  if (file_->charset.empty() || file_->format == InputFormat::kBytes || (record.is_text && !needs_widths)) {
    block.text.Append(record.raw);
  } else {
    Buffer unused;
    Transcoder(file_->charset)
        .Decode(record.is_text ? EncodeText(record.raw, file_->charset) : record.raw, true, block.text,
                needs_widths ? block.widths : unused);
    if (needs_widths) block.widths.Append('\1');  // Of the line end.
  }
  const size_t end = block.text.size();
  block.text.Append('\n');
  if (!obstacle.empty()) return block.Reject(from, end, obstacle);
  if (record.is_text && block.text.view().substr(from, end - from) != record.raw) {
    return block.Reject(from, end, fmt::format(R"("raw" has a character that {} lacks)", file_->charset));
  }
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
