#include "steps/lookup/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "config/spec.h"
#include "data/json.h"
#include "format/reader.h"
#include "steps/rows.h"
#include "storage/transfer.h"

namespace millrace {

class LookupTable::Loader final : public ByteSource, public RecordContext {
 public:
  Loader(LookupTable& table, const Options& options, std::string content)
      : table_(table),
        options_(options),
        content_(std::move(content)),
        facts_{.name = options.file, .size = content_.size()} {}

  size_t Read(uint64_t offset, std::span<char> into) override {
    return content_.copy(into.data(), into.size(), offset);
  }
  const FileFacts& file() const override { return facts_; }
  uint64_t RecordNumber(Origin origin) const override { return block_.start.records + origin + 1; }

  void Load() {
    BlockReader reader(options_.read, options_.file, *this, {}, {});
    BlockParser parser;
    do {
      reader.Next(block_);
      if (!block_.records.empty()) AddBlock(parser);
      if (block_.failure) throw Error(*block_.failure);
    } while (!block_.last);
    CheckColumns();
  }

 private:
  using Member = std::pair<size_t, Cell>;  // A field of the table, and its value.

  void AddBlock(BlockParser& parser) {
    scratch_.Reset();
    Batch batch;
    std::vector<RowError> errors;
    parser.Parse(block_, scratch_, batch, errors);
    MergeErrors(errors, NonObjects(batch, "a lookup file"));
    FailAtFirst(errors);
    const std::vector<Batch::Column> fields = options_.fields.Evaluate(batch, *this, errors);
    FailAtFirst(errors);

    std::vector<Batch::Column> columns;
    columns.reserve(options_.key.size());
    for (const std::string& name : options_.key) {
      columns.push_back({name, AbsentAsNull(batch, FieldPath(name).Read(batch, *this))});
    }
    const Key* keys = KeysOf(batch, columns);
    for (const Row row : batch.selection()) {
      std::vector<Member> members;
      for (JsonCursor member(batch.Record(row), scratch_); member.Next();) {
        if (std::ranges::find(seen_, member.name()) == seen_.end()) seen_.emplace_back(member.name());
        if (fields.empty() && !HasName(options_.key, member.name())) {
          members.emplace_back(FieldCalled(member.name()), member.value());
        }
      }
      for (const Batch::Column& field : fields) members.emplace_back(FieldCalled(field.name), field.cells[row]);
      if (!keys[row].is_null()) AddRow(keys[row], columns, row, members);
    }
  }

  void AddRow(const Key& key, std::span<const Batch::Column> columns, Row row, std::span<const Member> members) {
    const auto [entry, is_new] = table_.rows_.try_emplace(key, table_.rows_.size());
    for (const auto& [field, value] : members) {
      if (is_new) {
        table_.columns_[field].resize(entry->second + 1, Cell::Null());
        table_.columns_[field].back() = Cell::Copy(value.kind, value.text(), table_.text_);
      } else if (table_.At(entry->second, field).text() != value.text()) {
        Fail(row,
             fmt::format("an earlier row has {} too, and another {}", DescribeKey(columns, row), table_.names_[field]),
             "keep one of them, or add a column to the key");
      }
    }
  }

  size_t FieldCalled(std::string_view name) {
    const auto found = std::ranges::find(table_.names_, name);
    if (found != table_.names_.end()) return found - table_.names_.begin();
    table_.names_.emplace_back(name);
    table_.columns_.emplace_back();
    return table_.names_.size() - 1;
  }

  static bool HasName(const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::any_of(names, [&](const std::string& each) { return EqualsIgnoringCase(each, name); });
  }

  void CheckColumns() const {
    std::vector<std::string> needed = options_.key;
    for (size_t i = 0; i < options_.fields.names().size(); ++i) {
      if (options_.fields.IsField(i)) needed.push_back(options_.fields.names()[i]);
    }
    for (const std::string& name : needed) {
      if (seen_.empty() || HasName(seen_, name) || HasName(seen_, Split(name, '.').front())) continue;
      throw Error(Fault::kUsage, fmt::format("{} has no column {}", options_.file, Quoted(name)),
                  SuggestName(name, {seen_.begin(), seen_.end()}));
    }
  }

  void FailAtFirst(std::span<const RowError> errors) const {
    if (!errors.empty()) Fail(errors.front().row, errors.front().reason);
  }

  [[noreturn]] void Fail(Row row, std::string_view reason, std::string hint = {}) const {
    throw Error(Fault::kUsage, fmt::format("{}:{}: {}", options_.file, block_.Describe(row).line, reason),
                std::move(hint));
  }

  LookupTable& table_;
  const Options& options_;
  std::string content_;
  FileFacts facts_;
  Block block_;
  Arena scratch_;
  std::vector<std::string> seen_;  // The file's own columns.
};

LookupTable::LookupTable(const Location& location, const Options& options)
    : file_(options.file), names_(options.fields.names()), columns_(names_.size()) {
  const uint64_t size = SizeOrZero(location);
  if (size > options.max_size) {
    throw Error(Fault::kUsage, fmt::format("{} is over the limit of {}", file_, FormatSize(options.max_size)),
                "raise max_size, if there is memory for several times the file");
  }
  Loader(*this, options, ReadRange(location, 0, size)).Load();
}

std::optional<size_t> LookupTable::Find(const Key& key) const {
  const auto found = rows_.find(key);
  return found != rows_.end() ? std::optional(found->second) : std::nullopt;
}

std::string DescribeKey(std::span<const Batch::Column> columns, Row row) {
  std::string text;
  for (const auto& [name, cells] : columns) {
    const Cell cell = cells[row];
    text += fmt::format("{}{} {}", text.empty() ? "" : " and ", name,
                        cell.kind < Kind::kJson ? std::string(cell.text()) : Quoted(cell.text()));
  }
  return text;
}

}  // namespace millrace
