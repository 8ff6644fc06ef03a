// Turns the records of an XML file into a batch: columns if the records are objects that agree on the order of their
// keys, else whole records.

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/log.h"
#include "base/text.h"
#include "data/json.h"
#include "format/splitter.h"
#include "format/xml/record.h"

namespace millrace {
namespace {

using Member = XmlRecordReader::Member;

// Each costs a cell for every row.
constexpr size_t kMostColumns = 256;

class XmlParser final : public Parser {
 public:
  void Parse(const Block& block, Batch& batch, std::vector<RowError>& bad) override {
    const auto& layout = static_cast<const XmlLayout&>(*block.layout);
    XmlRecordReader reader(layout, batch.arena());
    records_.clear();
    members_.clear();
    for (const Row row : batch.selection()) {
      const Block::Span span = block.records[row];
      const size_t first = members_.size();
      try {
        const Cell value = reader.Read(Trim(block.text.view().substr(span.begin, span.end - span.begin)), members_);
        records_.push_back({row, value, first, members_.size() - first});
      } catch (const Error& error) {
        members_.resize(first);
        bad.push_back({row, error.Describe()});
      }
    }
    if (block.start.records == 0 && !records_.empty()) WarnOfUnknownFields(block, *layout.options, reader.Paths());
    if (!MakeColumns(batch)) MakeWhole(batch);
  }

 private:
  struct Record {
    Row row;
    Cell value;  // Absent for an object, which has...
    size_t first;
    size_t count;  // ...so many of members_.
  };

  std::span<const Member> MembersOf(const Record& record) const {
    return std::span(members_).subspan(record.first, record.count);
  }

  // Any element may be optional, so a name that the records lack may be right all the same.
  static void WarnOfUnknownFields(const Block& block, const ReadOptions& options,
                                  const std::vector<std::string_view>& paths) {
    const auto check = [&](std::string_view option, std::string_view name) {
      if (std::ranges::count(paths, name) > 0) return;
      const std::optional<std::string_view> closest = ClosestMatch(name, paths);
      LogWarning("{}: {} has a field {}, but the first {} records do not{}", block.file->name, option, Quoted(name),
                 block.records.size(), closest ? fmt::format("; did you mean {}?", Quoted(*closest)) : "");
    };
    for (const TypeRule& rule : options.types) check("types", rule.column);
    for (const std::string& name : options.xml.lists) check("lists", name);
  }

  bool MakeColumns(Batch& batch) const {
    std::vector<std::pair<std::string_view, Cell*>> columns;
    for (const Record& record : records_) {
      if (record.value.kind != Kind::kAbsent) return false;
      auto next = columns.begin();
      for (const Member& member : MembersOf(record)) {
        const auto has_key = [&](const auto& column) {
          return column.first.data() == member.key.data() || column.first == member.key;
        };
        auto column = std::find_if(next, columns.end(), has_key);
        if (column == columns.end()) {
          if (columns.size() == kMostColumns || std::any_of(columns.begin(), next, has_key)) return false;
          column = columns.emplace(next, member.key, batch.arena().AllocateArray<Cell>(batch.rows()));
          std::fill_n(column->second, batch.rows(), Cell::Absent());
        }
        column->second[record.row] = member.value;
        next = column + 1;
      }
    }
    std::vector<Batch::Column> finished;
    finished.reserve(columns.size());
    for (const auto& [key, cells] : columns) finished.push_back({key, cells});
    batch.Replace(Batch::Shape::kObject, std::move(finished));
    return true;
  }

  void MakeWhole(Batch& batch) {
    Cell* cells = batch.AddColumn();
    for (const Record& record : records_) {
      cells[record.row] = record.value;
      if (record.value.kind != Kind::kAbsent) continue;
      builder_.StartObject();
      for (const Member& member : MembersOf(record)) builder_.Add(member.key, member.value);
      cells[record.row] = builder_.Finish(batch.arena());
    }
  }

  std::vector<Record> records_;
  std::vector<Member> members_;
  JsonBuilder builder_;
};

}  // namespace

std::unique_ptr<Parser> MakeXmlParser() { return std::make_unique<XmlParser>(); }

}  // namespace millrace
