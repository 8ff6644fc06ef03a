#include "format/testing/read_all.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "base/text.h"
#include "config/yaml.h"
#include "data/value.h"
#include "format/kernel.h"

namespace millrace {
namespace {

class TricklingSource : public ByteSource {
 public:
  TricklingSource(std::string_view bytes, size_t read_size) : bytes_(bytes), read_size_(read_size) {}

  size_t Read(uint64_t offset, std::span<char> into) override {
    return bytes_.copy(into.data(), std::min(into.size(), read_size_), offset);
  }

 private:
  std::string_view bytes_;
  size_t read_size_;
};

void ExpectToFit(const Block& block, std::string_view bytes, const Position& start, const BlockLimits& limits) {
  EXPECT_TRUE(block.start == start);
  EXPECT_EQ(block.source(), bytes.substr(start.offset, block.end.offset - start.offset));
  EXPECT_EQ(block.end.records, start.records + block.records.size());
  EXPECT_LT(block.records.size(), limits.records + limits.multiple);
  if (!block.last) {
    EXPECT_EQ(block.end.records % limits.multiple, 0U);
  } else if (!block.failure) {
    EXPECT_EQ(block.end.offset, bytes.size());
  }
}

}  // namespace

std::string ReadResult::Show(bool with_sources) const {
  std::string shown;
  for (size_t i = 0; i < records.size(); ++i) {
    shown += (i > 0 ? "\n" : "") + records[i];
    if (!with_sources || i >= sources.size()) continue;
    const SourceRecord& source = sources[i];
    shown += " #" + std::to_string(source.number) + " line " + std::to_string(source.line) + " byte " +
             std::to_string(source.offset) + (source.is_text ? " text " : " bytes ") + source.raw;
  }
  return shown;
}

ReadResult ReadAll(std::string_view bytes, const ReadOptions& options, const ReadPlan& plan) {
  // Shared, as in the engine, so that one file can spoil the next if anything is left behind.
  static BlockParser parser;
  static Block block;
  static Arena arena;
  SetLogLevel(LogLevel::kError);
  TricklingSource source(bytes, plan.read_size);
  std::optional<BlockReader> reader;
  ReadResult result{.end = plan.from};
  do {
    if (!reader || plan.restart) reader.emplace(options, "file", source, result.end, plan.limits);
    reader->Next(block);
    Batch batch;
    std::vector<RowError> bad;
    arena.Reset();
    parser.Parse(block, arena, batch, bad);
    ExpectToFit(block, bytes, result.end, plan.limits);
    EXPECT_EQ(batch.selection().size() + bad.size(), block.records.size());

    const size_t first = result.records.size();
    result.records.resize(first + block.records.size());
    for (const Row row : batch.selection()) result.records[first + row] = Value::FromCell(batch.Record(row)).ToJson();
    for (const RowError& error : bad) result.records[first + error.row] = "!" + error.reason;
    for (Row row = 0; row < block.records.size(); ++row) result.sources.push_back(block.Describe(row));
    result.end = block.end;
  } while (!block.last && result.records.size() <= bytes.size());  // Or else it goes in circles.
  if (block.failure) result.records.push_back("!!" + block.failure->Describe());
  return result;
}

ReadOptions OptionsOf(std::string_view yaml) {
  Problems problems;
  const Settings settings(ReadSpec(), ParseYaml({"flow.yaml", std::string(yaml)}, ".", problems), problems);
  ReadOptions options = ReadOptionsFrom(settings);
  problems.ThrowIfAny();
  return options;
}

void ExpectSameHoweverRead(std::string_view bytes, const ReadOptions& options) {
  const ReadResult whole = ReadAll(bytes, options);
  const std::string expected = whole.Show(true);
  const auto is_same = [&](const ReadPlan& plan, const std::string& how) {
    const ReadResult result = ReadAll(bytes, options, plan);
    const std::string shown = result.Show(true);
    EXPECT_EQ(shown, expected) << how << (plan.restart ? ", resuming" : "") << ": " << Printable(bytes);
    return shown == expected;
  };
  const std::vector<std::string_view> kernels = SupportedKernels();
  for (const std::string_view kernel : kernels) {
    SelectKernel(kernel);
    is_same({}, std::string(kernel));
  }
  SelectKernel(kernels.front());
  for (size_t size = 1; size <= bytes.size(); ++size) {
    const ReadPlan plan{
        .limits = {.bytes = size, .multiple = 1 + size / 2 % 3}, .read_size = 1 + size % 7, .restart = size % 2 == 1};
    if (!is_same(plan, "blocks of " + std::to_string(size) + " bytes")) return;
  }
  for (const bool restart : {false, true}) is_same({.limits = {.records = 1}, .restart = restart}, "one at a time");
}

}  // namespace millrace
