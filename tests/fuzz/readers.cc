#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/utf8.h"
#include "data/json.h"
#include "format/json_stream.h"
#include "format/kernel.h"
#include "format/packing/archive_writer.h"
#include "format/testing/plain.h"
#include "format/testing/read_all.h"
#include "targets.h"

namespace millrace::fuzz {
namespace {

size_t BlockSizeFor(std::string_view bytes) { return 1 + std::hash<std::string_view>()(bytes) % (bytes.size() + 1); }

// Once at a gulp with the best kernel, and once in pieces with the plainest, resuming after each.
void ExpectSameTwice(std::string_view bytes, const ReadOptions& options) {
  const size_t size = BlockSizeFor(bytes);
  EXPECT_NO_THROW({
    SelectKernel(SupportedKernels().back());
    const ReadResult in_pieces =
        ReadAll(bytes, options, {.limits = {.bytes = size}, .read_size = size, .restart = true});
    SelectKernel(SupportedKernels().front());
    EXPECT_EQ(in_pieces.Show(true), ReadAll(bytes, options).Show(true)) << "blocks of " << size;
  });
}

// A line of options as under `read:`, and then the file.
void ReadAnyFormat(std::string_view input) {
  const auto [options, bytes] = Cut(input, '\n');
  if (options.find("${") != std::string_view::npos) return;  // It would read this machine's files.
  ExpectSameTwice(bytes, OptionsOf(fmt::format("{{{}}}", options)));
}

void ReadCsv(std::string_view input) {
  if (!IsUtf8(input)) return;
  const size_t width = 1 + input.size() % 4;
  ReadOptions options{.format = InputFormat::kCsv, .max_record = 100, .header = false};
  options.rules.find_layout = false;
  ExpectPlainCsv(fmt::format("x{}\n{}", std::string(width - 1, ','), input), width, options, BlockSizeFor(input));
}

size_t CountStreamed(std::string_view json, std::string_view path) {
  const auto source = [&, most = BlockSizeFor(json)](std::span<char> into) {
    const size_t count = json.copy(into.data(), std::min(most, into.size()));
    json.remove_prefix(count);
    return count;
  };
  size_t matches = 0;
  StreamJson(source, JsonPath::Parse(path), JsonTree::Of, [&](const JsonMatch& /*match*/) { ++matches; });
  return matches;
}

void ReadJson(std::string_view input) {
  if (!IsUtf8(input)) return;
  for (const char* path : {"$.a[*]", "$.*", "$.a[1].b"}) {
    const auto expected = SelectPlainly(input, path);
    // The reader also takes several documents in a row, and reads a repeated key each time.
    if (!expected || input.find("\"a\"") != input.rfind("\"a\"")) continue;
    ReadOptions options{.format = InputFormat::kJson, .path = path};
    options.rules.path_may_match_nothing = true;
    EXPECT_EQ(ReadAll(input, options, {.limits = {.bytes = BlockSizeFor(input)}}).records, *expected) << path;
    EXPECT_EQ(CountStreamed(input, path), expected->size()) << path;
  }
  ExpectSameTwice(input, {.format = InputFormat::kJson});
  CountStreamed(input, "$..b[-1]");
}

// A line each for the rows, the shared strings and the styles. Changing a zip's bytes would only break its checksums.
void ReadSheet(std::string_view input) {
  const auto [rows, rest] = Cut(input, '\n');
  const auto [strings, styles] = Cut(rest, '\n');
  const auto link = [](std::string_view type) {
    return fmt::format("<Relationship Id='{0}' Type='/{0}' Target='{0}'/>", type);
  };
  ArchiveWriter zip(ArchiveWriter::Kind::kZip);
  Buffer workbook;
  zip.Add("_rels/.rels", fmt::format("<Relationships>{}</Relationships>", link("officeDocument")), workbook);
  zip.Add(
      "_rels/officeDocument.rels",
      fmt::format("<Relationships>{}{}{}</Relationships>", link("worksheet"), link("sharedStrings"), link("styles")),
      workbook);
  zip.Add("officeDocument", "<workbook><sheets><sheet name='S' r:id='worksheet'/></sheets></workbook>", workbook);
  zip.Add("worksheet", fmt::format("<worksheet><sheetData>{}</sheetData></worksheet>", rows), workbook);
  zip.Add("sharedStrings", fmt::format("<sst>{}</sst>", strings), workbook);
  zip.Add("styles", fmt::format("<styleSheet>{}</styleSheet>", styles), workbook);
  zip.Finish(workbook);
  ExpectSameTwice(workbook.view(), {.format = InputFormat::kXlsx});
}

}  // namespace

std::vector<Target> ReaderTargets() {
  return {{"reader", ReadAnyFormat}, {"csv", ReadCsv}, {"json", ReadJson}, {"sheet", ReadSheet}};
}

}  // namespace millrace::fuzz
