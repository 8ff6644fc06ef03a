#include "format/writer.h"

#include <gmock/gmock.h>

#include <random>

#include "data/json.h"
#include "format/kernel.h"

namespace millrace {
namespace {

using ::testing::HasSubstr;

// The file that a JSON array of records becomes, followed by a line for each record that is refused.
std::string Written(std::string_view records, const WriteOptions& options) {
  Arena arena;
  std::vector<Cell> cells;
  for (JsonCursor item(ParseJson(records, arena), arena); item.Next();) cells.push_back(item.value());
  Batch batch;
  batch.Reset(arena, Batch::Shape::kWhole, cells.size());
  std::copy(cells.begin(), cells.end(), batch.AddColumn());

  const std::vector<std::string> columns = ColumnsOf(batch, options);
  Encoded out;
  std::vector<RowError> refused;
  Encode(batch, columns, options, out, refused);
  EXPECT_EQ(out.ends.size() + refused.size(), cells.size());
  std::string written = EncodeHeader(columns, options).append(out.bytes.view());
  for (const RowError& error : refused) written += "refused " + std::to_string(error.row) + ": " + error.reason + "\n";
  return written;
}

const WriteOptions kCsv{.format = OutputFormat::kCsv};

TEST(CsvWriter, QuotesOnlyWhatCouldBeMisread) {
  EXPECT_EQ(Written(R"([{"a,b":"say \"hi\"","c":"one\ntwo","d":"\r","e":"a long plain text; é\t","f":1.50}])", kCsv),
            "\"a,b\",c,d,e,f\n\"say \"\"hi\"\"\",\"one\ntwo\",\"\r\",a long plain text; é\t,1.50\n");
  EXPECT_EQ(Written(R"([{"a":"x,y","b":"x\ty"}])", {.format = OutputFormat::kCsv, .delimiter = '\t', .header = false}),
            "x,y\t\"x\ty\"\n");
}

TEST(CsvWriter, ALoneEmptyCellIsNotABlankLine) {
  EXPECT_EQ(Written(R"([{"a":""},{"a":null},{},{"a":" "}])", kCsv), "a\n\"\"\n\"\"\n\"\"\n\" \"\n");
}

TEST(CsvWriter, FieldsGoByNameAndNestedValuesAsJson) {
  EXPECT_EQ(Written(R"([{"a":[1,2],"b":null},{"b":{"c":true},"a":false},{"b":2},[3,4]])", kCsv),
            "a,b\n\"[1,2]\",\nfalse,\"{\"\"c\"\":true}\"\n,2\n3,4\n");
  EXPECT_EQ(Written(R"([[1,"x"],[2],"y"])", kCsv), "1,x\n2\ny\n");
}

TEST(CsvWriter, ARecordThatDoesNotFitIsRefused) {
  const std::string written = Written(R"([{"a":1},{"a":2,"z":3},[4,5],{"a":6}])", kCsv);
  EXPECT_THAT(written, HasSubstr("a\n1\n6\nrefused 1: the CSV output has no column for the field \"z\""));
  EXPECT_THAT(written, HasSubstr("refused 2: the record is not an object, and has 2 values"));
  EXPECT_THAT(Written("[[]]", kCsv), HasSubstr("refused 0: the record is empty"));
}

TEST(CsvWriter, FormulasBecomeTextButNumbersStay) {
  const std::string_view records = R"([{"=a":"=1+\"x\"","b":"@x","c":-5,"d":"-5.5","e":"-5+1","f":"+1","g":"\t=1"}])";
  EXPECT_EQ(Written(records, {.format = OutputFormat::kCsv, .escape_formulas = true}),
            "\"'=a\",b,c,d,e,f,g\n\"'=1+\"\"x\"\"\",\"'@x\",-5,-5.5,\"'-5+1\",\"'+1\",\"'\t=1\"\n");
  EXPECT_EQ(Written(R"([[" =1"," -5"]])", {.format = OutputFormat::kCsv, .escape_formulas = true}), "\"' =1\", -5\n");
  EXPECT_EQ(Written(R"([["=1"]])", kCsv), "=1\n");
}

TEST(TextWriter, StringsGoAsTheyAreUnlessTheyBreakTheLine) {
  EXPECT_THAT(Written(R"(["a \"b\"","",{"c":"\n"},null,"d\ne","f\r"])", {.format = OutputFormat::kText}),
              testing::MatchesRegex("a \"b\"\n\n\\{\"c\":\"\\\\n\"\\}\nnull\nrefused 4: .*line break.*refused 5: .*"));
  EXPECT_EQ(Written(R"(["a\n",[1],"b"])", {.format = OutputFormat::kBytes}), "a\n[1]b");
}

TEST(Writer, TheFormatFollowsTheExtension) {
  EXPECT_EQ(OutputFormatOfPath("out/a.b.CSV"), OutputFormat::kCsv);
  EXPECT_EQ(OutputFormatOfPath("a.ndjson"), OutputFormat::kJsonLines);
  EXPECT_EQ(OutputFormatOfPath("a.txt"), OutputFormat::kText);
  EXPECT_EQ(OutputFormatOfPath("out.csv/a"), std::nullopt);
}

// Of lengths around those of the registers, and now and then far longer.
std::string RandomText(std::mt19937& random) {
  const std::string_view rare[] = {"\"", "\\", "\n", "\x1f", std::string_view("\0", 1), "é", "\x7f",
                                   " ",  "!",  "#",  ","};
  const size_t length = random() % 300 == 0 ? 9000 : random() % 70;
  const size_t rarity = size_t{1} << random() % 8;
  std::string text;
  while (text.size() < length) text += random() % rarity == 0 ? rare[random() % std::size(rare)] : "x";
  return text;
}

Cell RandomCell(std::mt19937& random, Arena& arena) {
  const Cell choices[] = {Cell::Absent(), Cell::Null(), Cell::Boolean(false), ParseJson(R"({"a":["\n"]})", arena),
                          Cell::Copy(Kind::kNumber, std::string(1 + random() % 40, '7'), arena)};
  const size_t choice = random() % 12;
  if (choice < std::size(choices)) return choices[choice];
  return Cell::Copy(choice == 5 ? Kind::kBytes : Kind::kText, RandomText(random), arena);
}

void FillAtRandom(Batch& batch, Batch::Shape shape, std::mt19937& random, Arena& arena) {
  batch.Reset(arena, shape, 1 + random() % 8);
  for (size_t left = shape == Batch::Shape::kWhole ? 1 : random() % 6; left > 0; --left) {
    Cell* cells = batch.AddColumn(arena.Copy(RandomText(random) + std::to_string(left)));
    for (const Row row : batch.selection()) cells[row] = RandomCell(random, arena);
  }
  std::erase_if(batch.selection(), [&](Row) { return random() % 5 == 0; });
}

TEST(JsonLinesWriter, EveryKernelEqualsThePlainEncoder) {
  for (const std::string_view kernel : SupportedKernels()) {
    SelectKernel(kernel);
    std::mt19937 random(1);
    for (int round = 0; round < 300; ++round) {
      Arena arena;
      Encoded out;
      Encoded plain;
      for (const auto shape : {Batch::Shape::kObject, Batch::Shape::kArray, Batch::Shape::kWhole}) {
        Batch batch;
        FillAtRandom(batch, shape, random, arena);
        std::vector<RowError> refused;
        Encode(batch, {}, {}, out, refused);
        for (const Row row : batch.selection()) {
          AppendJson(batch.Record(row), plain.bytes);
          plain.bytes.Append('\n');
          plain.EndRecord();
        }
      }
      ASSERT_EQ(out.bytes.view(), plain.bytes.view()) << kernel << " round " << round;
      ASSERT_EQ(out.ends, plain.ends);
      ASSERT_LE(out.bytes.size(), out.bytes.capacity());
    }
  }
  SelectKernel(SupportedKernels().front());
}

TEST(JsonLinesWriter, AHugeStringReservesLittleMoreThanItNeeds) {
  Arena arena;
  Batch batch;
  batch.Reset(arena, Batch::Shape::kObject, 1);
  *batch.AddColumn("a") = Cell::Copy(Kind::kText, std::string(4 << 20, 'x') + "\n", arena);
  Encoded out;
  std::vector<RowError> refused;
  Encode(batch, {}, {}, out, refused);
  EXPECT_EQ(out.bytes.size(), (4 << 20) + 11);
  EXPECT_LT(out.bytes.capacity(), 7 << 20);
}

TEST(CsvWriter, ColumnsAndWholeRecordsGiveTheSameFile) {
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    Arena arena;
    Batch batch;
    FillAtRandom(batch, round % 3 == 0 ? Batch::Shape::kArray : Batch::Shape::kObject, random, arena);
    const auto written = [&] {
      Encoded out;
      std::vector<RowError> refused;
      Encode(batch, ColumnsOf(batch, kCsv), kCsv, out, refused);
      for (const RowError& error : refused) out.bytes.Append(error.reason);
      return std::string(out.bytes.view());
    };
    const std::string from_columns = written();
    Cell* records = arena.AllocateArray<Cell>(batch.rows());
    for (const Row row : batch.selection()) records[row] = batch.Record(row);
    batch.Replace(Batch::Shape::kWhole, {{{}, records}});
    ASSERT_EQ(written(), from_columns) << "round " << round;
  }
}

}  // namespace
}  // namespace millrace
