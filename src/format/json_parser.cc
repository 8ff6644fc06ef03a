// Turns the records of a JSON or JSON Lines file into a batch: columns if the records are objects that agree on the
// order of their keys, else whole records. ParseJson alone decides that a record is bad, and says why.

#include <optional>
#include <span>

#include "data/json.h"
#include "format/json_columns.h"
#include "format/json_keys.h"
#include "format/splitter.h"

namespace millrace {
namespace {

class JsonParser final : public Parser {
 public:
  explicit JsonParser(bool bad_record_fails_file) : bad_record_fails_file_(bad_record_fails_file) {}

  void Parse(const Block& block, Batch& batch, std::vector<RowError>& bad) override {
    if (!ReadColumns(block, batch)) ReadWhole(block, batch);
    for (const auto& [row, error] : faults_) {
      if (bad_record_fails_file_) throw SplitError(block.records[row].begin + error.at(), error.what());
      bad.push_back({row, error.what()});
    }
  }

 private:
  struct BadRow {
    Row row;
    JsonError error;
  };

  bool ReadColumns(const Block& block, Batch& batch) {
    faults_.clear();
    KeyGraph keys(batch.arena(), batch.rows(), block.text.size());
    for (std::span<const Row> rows = batch.selection();; rows = rows.subspan(1)) {
      rows = rows.subspan(ReadJsonColumns(block, rows, keys));
      if (rows.empty()) break;
      if (ReadRecord(block, rows.front(), batch.arena()).kind != Kind::kAbsent) return false;
    }
    std::optional<std::vector<Batch::Column>> columns = keys.TakeColumns();
    if (columns) batch.Replace(Batch::Shape::kObject, std::move(*columns));
    return columns.has_value();
  }

  void ReadWhole(const Block& block, Batch& batch) {
    faults_.clear();
    batch.Replace(Batch::Shape::kWhole, {});
    Cell* records = batch.AddColumn();
    for (const Row row : batch.selection()) records[row] = ReadRecord(block, row, batch.arena());
  }

  // Absent if it is bad.
  Cell ReadRecord(const Block& block, Row row, Arena& arena) {
    const Block::Span span = block.records[row];
    try {
      return ParseJson(block.text.view().substr(span.begin, span.end - span.begin), arena);
    } catch (const JsonError& error) {
      faults_.push_back({row, error});
      return Cell::Absent();
    }
  }

  const bool bad_record_fails_file_;
  std::vector<BadRow> faults_;
};

}  // namespace

std::unique_ptr<Parser> MakeJsonParser() { return std::make_unique<JsonParser>(true); }
std::unique_ptr<Parser> MakeJsonLinesParser() { return std::make_unique<JsonParser>(false); }

}  // namespace millrace
