#include "cli/inspect/sample.h"

#include <unordered_map>

#include "engine/file_bytes.h"
#include "format/packing/archive.h"
#include "format/reader.h"
#include "format/signature.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr size_t kMostRecords = 10'000;
constexpr size_t kMostBytes = 4 << 20;
constexpr size_t kHeadSize = 1 << 20;

Sample SampleOf(ByteSource& source, const std::string& name, const ReadOptions& options) {
  BlockReader reader(options, name, source, {}, {.records = kMostRecords / 4});
  BlockParser parser;
  Block block;
  Arena arena;
  Sample sample;
  sample.start.resize(kSignatureSize);
  sample.start.resize(source.Read(0, sample.start));
  for (size_t bytes = 0; !block.last && bytes < kMostBytes && block.end.records < kMostRecords;) {
    reader.Next(block);
    // A workbook is gone through whole before its first row.
    if (block.file->format != InputFormat::kXlsx || !block.records.empty()) bytes += block.text.size();
    sample.head += block.text.view().substr(0, kHeadSize - sample.head.size());
    sample.file = block.file;
    if (block.layout) sample.layout = block.layout;

    Batch batch;
    std::vector<RowError> bad;
    arena.Reset();
    parser.Parse(block, arena, batch, bad);
    for (const Row row : batch.selection()) sample.records.push_back(Value::FromCell(batch.Record(row)));
    for (RowError& error : bad) sample.rejects.push_back({block.Describe(error.row).line, std::move(error.reason)});
  }
  sample.failure = block.failure;
  sample.is_whole_file = block.last;
  return sample;
}

// Of the first member whose name tells of records, since a note for people often comes before it; or else of the first.
Sample SampleOfArchive(Content& content, const std::string& name, const Allowance& allowance,
                       const ReadOptions& options) {
  for (const bool any_will_do : {false, true}) {
    Archive archive(name, content, content.is_plain() ? std::optional(allowance.stored) : std::nullopt, allowance);
    while (const std::optional<Member> member = archive.Next()) {
      const InputFormat named = InputFormatOf({}, member->name).value_or(InputFormat::kText);
      if (!any_will_do && named == InputFormat::kText) continue;
      if (member->fault) throw Error(*member->fault);
      Sample sample = SampleOf(*member->content.lock(), member->name, options);
      sample.member = member->name;
      return sample;
    }
  }
  throw Error(Fault::kBadFile, "it holds no files");
}

class ColumnList {
 public:
  SampleColumn& operator[](const std::string& name) {
    const auto [place, is_new] = places_.try_emplace(name, columns_.size());
    if (is_new) columns_.push_back({name});
    return columns_[place->second];
  }

  std::vector<SampleColumn> Take() { return std::move(columns_); }

 private:
  std::vector<SampleColumn> columns_;
  std::unordered_map<std::string, size_t> places_;
};

void AddField(const std::string& path, const Value& value, ColumnList& fields) {
  constexpr size_t kLongestPath = 256;
  if (path.size() > kLongestPath) return;
  if (value.type() == Value::Type::kArray) {
    fields[path].is_list = true;
  } else {
    fields[path].values.push_back(&value);
  }
  for (const Value& item : value.items()) AddField(path, item, fields);
  for (const Value::Member& member : value.members()) AddField(path + "." + member.name, member.value, fields);
}

template <typename Use>
auto WithContent(const Specimen& specimen, Use use) {
  const Location& file = specimen.location;
  const std::string name(NameOf(file.path));
  FileBytes source(name, file, {}, 0);
  const Allowance allowance{specimen.unpacking, file.storage->Stat(file.path).value_or(FileStat()).size};
  try {
    Content content(source, name, allowance);
    return use(content, name, allowance);
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    throw Error(Fault::kBadFile, "cannot read " + name + ": " + error.what(), error.hint());
  }
}

}  // namespace

Sample TakeSample(const Specimen& file, const ConfigNode& read) {
  Problems problems;
  const ReadOptions options = ReadOptionsFrom(Settings(ReadSpec(), read, problems));
  problems.ThrowIfAny();

  if (options.format == InputFormat::kBytes) {
    const std::string name(NameOf(file.location.path));
    FileBytes source(name, file.location, {}, 0);
    return SampleOf(source, name, options);
  }
  return WithContent(file, [&](Content& content, const std::string& name, const Allowance& allowance) {
    return IsArchive(name, content.head()) ? SampleOfArchive(content, name, allowance, options)
                                           : SampleOf(content, name, options);
  });
}

void Verify(const Specimen& file) {
  WithContent(file, [](Content& content, const std::string& name, const Allowance& allowance) {
    content.Verify();
    if (!IsArchive(name, content.head())) content.wrapping().RequireSigned(allowance.options);
  });
}

std::vector<SampleColumn> ColumnsOf(const Sample& sample) {
  ColumnList columns;
  for (const Value& record : sample.records) {
    for (const Value::Member& member : record.members()) columns[member.name].values.push_back(&member.value);
    for (size_t i = 0; i < record.items().size(); ++i) columns[std::to_string(i)].values.push_back(&record.items()[i]);
  }
  return columns.Take();
}

std::vector<SampleColumn> FieldsOf(const Sample& sample) {
  ColumnList fields;
  for (const Value& record : sample.records) {
    for (const Value::Member& member : record.members()) AddField(member.name, member.value, fields);
  }
  return fields.Take();
}

}  // namespace millrace
