// Lines, byte chunks, charsets and options. ReadAll itself checks that the blocks tile the source.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unicode/ucnv.h>

#include <random>

#include "format/charset.h"
#include "format/testing/read_all.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct Case {
  std::string_view options;
  std::string_view bytes;
  std::string_view records;
};

void Check(const Case& test) {
  const ReadOptions options = OptionsOf(test.options);
  EXPECT_EQ(ReadAll(test.bytes, options).Show(), test.records) << test.options;
  ExpectSameHoweverRead(test.bytes, options);
}

TEST(Reader, CutsLinesAndChunks) {
  const Case cases[] = {
      {"text", "", ""},
      {"text", "\n", R"("")"},
      {"text", "a\nb\r\nc\rd", "\"a\"\n\"b\"\n\"c\"\n\"d\""},
      {"text", "a\r\r\n\n\rb\r", "\"a\"\n\"\"\n\"\"\n\"\"\n\"b\""},
      {"text", "\xEF\xBB\xBF", ""},
      {"text", "\xEF\xBB\xBF \"a\" \n", R"(" \"a\" ")"},
      {"jsonl", "1\n\xEF\xBB\xBF[2]\n\xEF\xBB\xBF\n", "1\n[2]"},
      {"jsonl", "1\n\n \t\r\n[2]", "1\n[2]"},
      {"{format: text, max_record: 4}", "1234\n12345678901\r\nend",
       "\"1234\"\n!the line is longer than 4 B; raise max_record to read it\n\"end\""},
      {"{format: bytes, chunk_size: 3}", "\xEF\xBB\xBF\r\n\r\n", "\"77u/\"\n\"DQoN\"\n\"Cg==\""},
  };
  for (const Case& test : cases) Check(test);
}

TEST(Reader, DecodesCharsets) {
  const Case cases[] = {
      {"{format: text, charset: windows-1252}", "\x80 5\nbl\xE9", "\"€ 5\"\n\"blé\""},
      {"{format: text, charset: windows-1252}", "\xEF\xBB\xBF\xC3\xA9", "\"é\""},
      {"text", "\xFF\xFE\x0A\x01\n\0\x3C\xD8\x3E\xDF\r\0\n\0x\0"sv, "\"Ċ\"\n\"🌾\"\n\"x\""},
      {"{format: text, charset: UTF-16}", "\xFE\xFF\0x\0\n\0y"sv, "\"x\"\n\"y\""},
      {"{format: text, charset: UTF-16LE}", "x\0\n\0y\0"sv, "\"x\"\n\"y\""},
      {"text", "\xFF\xFE\0\0x\0\0\0\n\0\0\0y\0\0\0"sv, "\"x\"\n\"y\""},
      {"text", "+/v8 is no signature\n", "\"+/v8 is no signature\""},
      {"{format: text, charset: Shift_JIS}", "\x95\x5C\n\x83\x41\x83\x43\n", "\"表\"\n\"アイ\""},
      {"{format: text, charset: GB18030}", "\x94\x39\xFC\x36\nx", "\"😀\"\n\"x\""},
      {"{format: text, charset: IBM037}", "\xC1\x25\xF1", "\"A\"\n\"1\""},
      {"{format: text, charset: ISO-2022-KR}", "\x1B$)Cx\ny\x0E\x30\x21\x0F\nz\x0E\x30\x21\x0F",
       "\"x\"\n\"y가\"\n\"z가\""},
      {"{format: csv, charset: ISO-8859-1}", "n\xE9;b\n\xFC;\"1\n2\"\n", R"({"né":"ü","b":"1\n2"})"},
      {"{format: json, charset: UTF-16BE}", "\0[\0\x31\0,\0\"\0\xE9\0\"\0]"sv, "1\n\"é\""},
      {"{format: text, charset: UTF-16}", "x\0"sv,
       "!!cannot read file: the file has no byte-order mark, which UTF-16 needs (try: set charset to UTF-16LE or "
       "UTF-16BE)"},
  };
  for (const Case& test : cases) Check(test);
}

std::string Recode(std::string_view text, const char* from, const char* to) {
  std::string out(text.size() * 8, '\0');
  UErrorCode status = U_ZERO_ERROR;
  out.resize(ucnv_convert(to, from, out.data(), static_cast<int32_t>(out.size()), text.data(),
                          static_cast<int32_t>(text.size()), &status));
  return out;
}

TEST(Reader, ReadsEveryCharsetAsIcuDoesInOneGo) {
  for (int32_t i = 0; i < ucnv_countAvailable(); ++i) {
    const char* charset = ucnv_getAvailableName(i);
    if (!IsKnownCharset(charset)) continue;
    std::string text;
    for (const std::string_view piece : {"x", "é", "\r\n", "Ж", "表", "\n", "가", "ก", "🌾", "\n\n", "क", "z", "表"}) {
      if (Recode(Recode(piece, "UTF-8", charset), charset, "UTF-8") == piece) text += piece;
    }
    const std::string bytes = Recode(text, "UTF-8", charset);
    const std::string expected = ReadAll(text, {.format = InputFormat::kText}).Show();
    for (size_t size = 1; size <= 6; ++size) {
      const ReadPlan plan{.limits = {.bytes = size}, .read_size = size, .restart = size % 2 == 1};
      EXPECT_EQ(ReadAll(bytes, {.format = InputFormat::kText, .charset = charset}, plan).Show(), expected)
          << charset << ", " << size << " bytes at a time";
    }
  }
}

TEST(Reader, RejectsInvalidBytesWithTheirPlaceInTheSource) {
  const struct {
    std::string_view options;
    std::string_view bytes;
    uint64_t offset;
    std::string_view raw;
  } cases[] = {
      {"text", "é\nbl\xE9\nz", 3, "bl\xE9"},
      {"text", "a\n\xED\xA0\x80\nz", 2, "\xED\xA0\x80"},
      {"{format: text, charset: US-ASCII}", "a\r\n\xE9\nz", 3, "\xE9"},
      {"{format: text, charset: Shift_JIS}", "\x95\x5C\nx\x95\nz", 3, "x\x95"},
      {"text", "\xFF\xFEy\0\n\0\x3C\xD8\n\0z\0"sv, 6, "\x3C\xD8"},
  };
  for (const auto& test : cases) {
    const ReadResult result = ReadAll(test.bytes, OptionsOf(test.options));
    ASSERT_THAT(result.records, ElementsAre(::testing::StartsWith("\""), HasSubstr("set charset"), "\"z\""));
    EXPECT_EQ(result.sources[1].line, 2U);
    EXPECT_EQ(result.sources[1].offset, test.offset);
    EXPECT_EQ(result.sources[1].raw, test.raw);
    EXPECT_FALSE(result.sources[1].is_text);
    ExpectSameHoweverRead(test.bytes, OptionsOf(test.options));
  }
  EXPECT_THAT(ReadAll("\xFF\xFEy\0z"sv, OptionsOf("text")).Show(), HasSubstr("not valid UTF-16LE"));
}

TEST(Reader, GoesOnInAFileThatHasGrown) {
  const struct {
    std::string_view options;
    std::string_view before;
    std::string_view added;
    std::string_view records;
  } cases[] = {
      {"text", "", "\xEF\xBB\xBFx\n", "\"x\""},
      {"text", "a\n", "b", "\"b\""},
      {"text", "a", "\nb", "\"b\""},
      {"text", "a", "\r\n\nb", "\"\"\n\"b\""},
      {"text", "a\r", "\nb", "\"b\""},
      {"text", "a", "x\nb", "!\n\"b\""},
      {"jsonl", "12", "34\n5\n", "!\n5"},
      {"text", "\xFF\xFEy\0"sv, "z\0\n\0x\0"sv, "!\n\"x\""},
      {"csv", "a;b\n1;2", "3;4\n5;6\n", "!\n{\"a\":\"5\",\"b\":\"6\"}"},
      {"csv", "a;b\n1;\"2\"", "\r\n5;6\n", R"({"a":"5","b":"6"})"},
      {"csv", "\n", "a;b\n5;6\n", R"({"a":"5","b":"6"})"},
      {"{format: text, max_record: 2}", "abcd", "e\nf", "\"f\""},
  };
  for (const auto& test : cases) {
    const ReadOptions options = OptionsOf(test.options);
    const Position end = ReadAll(test.before, options).end;
    ReadResult result = ReadAll(std::string(test.before).append(test.added), options, {.from = end});
    for (std::string& record : result.records) {
      if (record.starts_with("!this continues a last line")) record = "!";
    }
    EXPECT_EQ(result.Show(), test.records) << test.before;
  }
}

TEST(Reader, RandomLinesComeBackAsTheyWereWritten) {
  std::mt19937 random(1);
  const std::string_view line_ends[] = {"\n", "\r\n", "\r"};
  for (int round = 0; round < 20; ++round) {
    std::string bytes;
    std::string expected;
    for (int line = 1; line <= 8; ++line) {
      const std::string text(random() % 3 == 0 ? random() % 70 : bytes.ends_with('\r'), 'x');
      const std::string_view end = line_ends[text.empty() ? 1 + random() % 2 : random() % 3];
      expected += fmt::format("{}\"{}\" #{} line {} byte {} text {}", line > 1 ? "\n" : "", text, line, line,
                              bytes.size(), text);
      bytes.append(text).append(end);
    }
    EXPECT_EQ(ReadAll(bytes, OptionsOf("text")).Show(true), expected);
    ExpectSameHoweverRead(bytes, OptionsOf("text"));
  }
}

TEST(Reader, TakesTheFormatFromTheName) {
  EXPECT_EQ(InputFormatOf({}, "in/Day.1.CSV"), InputFormat::kCsv);
  EXPECT_EQ(InputFormatOf({}, "a.ndjson"), InputFormat::kJsonLines);
  EXPECT_EQ(InputFormatOf({}, "a.txt"), InputFormat::kText);
  EXPECT_EQ(InputFormatOf({.delimiter = ";"}, "a.txt"), InputFormat::kCsv);
  EXPECT_EQ(InputFormatOf({.path = "$.a"}, "a.dat"), InputFormat::kJson);
  EXPECT_EQ(InputFormatOf({}, "a.dat"), std::nullopt);
  EXPECT_THAT(ReadAll("x", {}).Show(), HasSubstr("!!cannot read file: its name does not tell its format"));
}

TEST(ReadSpec, ExplainsMistakes) {
  const std::string_view cases[][2] = {
      {"{charset: UTF-7}", "there is no charset"},
      {"{charset: klingon}", "there is no charset \"klingon\""},
      {"{types: {a: integr}}", "integer"},
      {"{header: false, types: {a: integer}}", "give its index"},
      {"{format: jsonl, delimiter: x}", "delimiter is for csv, but the format is jsonl"},
      {"{quote: ab}", "one visible ASCII character"},
      {"{delimiter: '\"'}", "cannot hold a line end or the quote"},
      {"{max_record: 2GiB}", "from 1 byte to 1GiB"},
      {"{chunk_size: 0}", "from 1 byte to 1GiB"},
      {"{path: $..a}", "flow.yaml:1:8"},
  };
  for (const auto& test : cases) {
    EXPECT_THAT([&] { OptionsOf(test[0]); }, ::testing::ThrowsMessage<Error>(HasSubstr(std::string(test[1]))));
  }
}

}  // namespace
}  // namespace millrace
