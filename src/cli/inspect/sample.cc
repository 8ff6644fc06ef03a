#include "cli/inspect/sample.h"

#include <unordered_map>

#include "format/packing/archive.h"
#include "format/reader.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr size_t kMostRecords = 10'000;
constexpr size_t kMostBytes = 4 << 20;
constexpr size_t kHeadSize = 1 << 20;

class FileSource final : public ByteSource {
 public:
  explicit FileSource(const Location& file) : file_(file) {}

  size_t Read(uint64_t offset, std::span<char> into) override {
    if (stream_ == nullptr || offset != offset_) stream_ = file_.storage->OpenRead(file_.path, offset);
    const size_t count = stream_->Read(into);
    offset_ = offset + count;
    return count;
  }

 private:
  const Location& file_;
  std::unique_ptr<InputStream> stream_;
  uint64_t offset_ = 0;
};

Sample SampleOf(ByteSource& source, const std::string& name, const ReadOptions& options) {
  BlockReader reader(options, name, source, {}, {.records = kMostRecords / 4});
  BlockParser parser;
  Block block;
  Arena arena;
  Sample sample;
  for (size_t bytes = 0; !block.last && bytes < kMostBytes && block.end.records < kMostRecords;) {
    reader.Next(block);
    bytes += block.text.size();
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

}  // namespace

Sample TakeSample(const Location& file, const ConfigNode& read) {
  Problems problems;
  const ReadOptions options = ReadOptionsFrom(Settings(ReadSpec(), read, problems));
  problems.ThrowIfAny();

  FileSource source(file);
  const std::string name(NameOf(file.path));
  if (options.format == InputFormat::kBytes) return SampleOf(source, name, options);
  const Unpacking unpacking;
  const Allowance allowance{unpacking, file.storage->Stat(file.path).value_or(FileStat()).size};
  try {
    Content content(source, name, allowance);
    if (!IsArchive(name, content.head())) return SampleOf(content, name, options);
    return SampleOfArchive(content, name, allowance, options);
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    throw Error(Fault::kBadFile, "cannot read " + name + ": " + error.what(), error.hint());
  }
}

std::vector<SampleColumn> ColumnsOf(const Sample& sample) {
  std::vector<SampleColumn> columns;
  std::unordered_map<std::string, size_t> places;
  const auto add = [&](const std::string& name, const Value& value) {
    const auto [place, is_new] = places.try_emplace(name, columns.size());
    if (is_new) columns.push_back({name});
    columns[place->second].values.push_back(&value);
  };
  for (const Value& record : sample.records) {
    for (const Value::Member& member : record.members()) add(member.name, member.value);
    for (size_t i = 0; i < record.items().size(); ++i) add(std::to_string(i), record.items()[i]);
  }
  return columns;
}

}  // namespace millrace
