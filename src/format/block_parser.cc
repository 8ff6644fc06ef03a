#include <algorithm>

#include "base/utf8.h"
#include "data/json.h"
#include "data/selection.h"
#include "format/charset.h"
#include "format/drift.h"
#include "format/reader.h"
#include "format/splitter.h"

namespace millrace {
namespace {

std::string_view TextOf(const Block& block, Row row) {
  const Block::Span span = block.records[row];
  return {block.text.data() + span.begin, span.end - span.begin};
}

// For formats in which a record is one cell, as it stands.
class WholeParser : public Parser {
 public:
  explicit WholeParser(Kind kind) : kind_(kind) {}

  void Parse(const Block& block, Batch& batch, std::vector<RowError>& /*bad*/) override {
    Cell* cells = batch.AddColumn();
    for (const Row row : batch.selection()) cells[row] = Cell::Of(kind_, TextOf(block, row));
  }

 private:
  Kind kind_;
};

// The records that no parser need look at. The wrong charset comes first, as it can be the cause of any other flaw.
void FindUnreadable(const Block& block, std::vector<RowError>& bad) {
  if (block.file->format == InputFormat::kBytes || IsUtf8(block.text.view())) {
    for (const Block::Flaw& flaw : block.flaws) bad.push_back({flaw.record, flaw.reason});
    return;
  }
  auto flaw = block.flaws.begin();
  for (Row row = 0; row < block.records.size(); ++row) {
    const bool flawed = flaw != block.flaws.end() && flaw->record == row;
    if (!IsUtf8(TextOf(block, row))) {
      bad.push_back({row, "the record " + NotValidIn(block.file->charset)});
    } else if (flawed) {
      bad.push_back({row, flaw->reason});
    }
    if (flawed) ++flaw;
  }
}

// Ends the block before the record that holds the fault.
void CutShort(const SplitError& error, Block& block, Batch& batch, std::vector<RowError>& bad) {
  const auto after = std::ranges::upper_bound(block.records, error.at(), {}, &Block::Span::begin);
  const size_t kept = std::max<ptrdiff_t>(after - block.records.begin(), 1) - 1;
  block.Fail(error.at(), error);
  const size_t cut = block.records[kept].begin;
  Value context = Value::Parse(block.end.context);
  if (const auto saved = block.layout ? block.layout->SavedAt(block, cut) : std::nullopt)
    context.Set("splitter", *saved);
  block.end = block.PositionOf(cut);
  block.end.records = block.start.records + kept;
  if (block.end.offset > 0) block.end.context = context.ToJson();
  block.records.resize(kept);
  std::erase_if(block.flaws, [&](const Block::Flaw& flaw) { return flaw.record >= kept; });
  std::erase_if(batch.selection(), [&](Row row) { return row >= kept; });
  std::erase_if(bad, [&](const RowError& row) { return row.row >= kept; });
}

}  // namespace

class BlockParser::Impl {
 public:
  void Parse(Block& block, Arena& arena, Batch& batch, std::vector<RowError>& bad) {
    batch.Reset(arena, Batch::Shape::kWhole, block.records.size());
    if (block.records.empty()) {
      batch.AddColumn();
      return;
    }
    bad_.clear();
    FindUnreadable(block, bad_);
    Deselect(batch.selection(), bad_);
    try {
      ParserOf(block.file->format).Parse(block, batch, bad_);
    } catch (const SplitError& error) {
      CutShort(error, block, batch, bad_);
    }
    KeepFirstErrors(bad_);
    Deselect(batch.selection(), bad_);
    try {
      const auto* keyed = dynamic_cast<const KeyedLayout*>(block.layout.get());
      if (keyed != nullptr && keyed->watch) keyed->watch->CheckRecords(block, batch);
    } catch (const SplitError& error) {
      CutShort(error, block, batch, bad_);
    }
    std::ranges::move(bad_, std::back_inserter(bad));
  }

 private:
  Parser& ParserOf(InputFormat format) {
    switch (format) {
      case InputFormat::kCsv:
        return *csv_;
      case InputFormat::kJson:
        return *json_;
      case InputFormat::kJsonLines:
        return *json_lines_;
      case InputFormat::kXml:
        return *xml_;
      case InputFormat::kFixed:
        return *fixed_;
      case InputFormat::kXlsx:
        return *sheet_;
      case InputFormat::kText:
        return text_;
      case InputFormat::kBytes:
        break;
    }
    return bytes_;
  }

  const std::unique_ptr<Parser> csv_ = MakeCsvParser();
  const std::unique_ptr<Parser> json_ = MakeJsonParser();
  const std::unique_ptr<Parser> json_lines_ = MakeJsonLinesParser();
  const std::unique_ptr<Parser> xml_ = MakeXmlParser();
  const std::unique_ptr<Parser> fixed_ = MakeFixedParser();
  const std::unique_ptr<Parser> sheet_ = MakeSheetParser();
  WholeParser text_{Kind::kText};
  WholeParser bytes_{Kind::kBytes};
  std::vector<RowError> bad_;
};

BlockParser::BlockParser() : impl_(std::make_unique<Impl>()) {}

BlockParser::~BlockParser() = default;

void BlockParser::Parse(Block& block, Arena& arena, Batch& batch, std::vector<RowError>& bad) {
  impl_->Parse(block, arena, batch, bad);
}

void FailAtRecord(Row record, const Error& cause, Block& block, Batch& batch, std::vector<RowError>& bad) {
  CutShort(SplitError(block.records[record].begin, cause.what(), cause.hint()), block, batch, bad);
}

}  // namespace millrace
