#include <gmock/gmock.h>

#include <random>

#include "data/batch.h"
#include "data/json.h"
#include "data/value.h"

namespace millrace {
namespace {

using ::testing::HasSubstr;

std::string JsonOf(Cell cell) {
  if (cell.kind == Kind::kAbsent) return "absent";
  Buffer out;
  AppendJson(cell, out);
  return std::string(out.view());
}

// The canonical text, or the reason why there is none.
std::string Canonical(std::string_view json) {
  Arena arena;
  try {
    return JsonOf(ParseJson(json, arena));
  } catch (const JsonError& error) {
    return error.what();
  }
}

TEST(Json, AnySpellingBecomesCanonical) {
  const std::pair<std::string, std::string> cases[] = {
      {" { \"a\" :\t[ 1 , { } , [ ] ,null ]\r\n, \"b\":false } ", R"({"a":[1,{},[],null],"b":false})"},
      {R"({"\u00e9\/":"\ud83d\ude00\u0041\u000A\u001F\u0000\u007f"})", "{\"é/\":\"😀A\\n\\u001f\\u0000\x7f\"}"},
      {R"( "\"\\\b\f\n\r\t" )", R"("\"\\\b\f\n\r\t")"},
      {"[123456789012345678901234567890, 1E+999,-0, 0.10]", "[123456789012345678901234567890,1E+999,-0,0.10]"},
      {R"({"a": "text", "b": ["\/", "longer text"]})", R"({"a":"text","b":["/","longer text"]})"},
      {R"({"a":1,"a":2})", R"({"a":1,"a":2})"},
      {R"({"a": "longer than the space"})", R"({"a":"longer than the space"})"},
      {" 120.50\n", "120.50"},
      {"true", "true"},
      {R"("")", R"("")"},
  };
  for (const auto& [json, canonical] : cases) {
    EXPECT_EQ(Canonical(json), canonical);
    EXPECT_EQ(Value::Parse(json).ToJson(), canonical);
  }
}

TEST(Json, EveryKindOfBrokenTextIsRefused) {
  const std::string broken =
      R"~(| |[|]|{|}|[1|1]|1],[2|[[1]|[1]]|[1,]|[,1]|[1 2]|1,2|1,|{}{}|[}|{]|{"a"}|{"a":}|{"a":1,}|)~"
      R"~({a:1}|{"a" 1}|{"a":1 "b":2}|["a":1]|{"a":"b":1}|01|-|1.|.5|+1|1e|1e+|0x1|1"a"|"a"1|NaN|)~"
      R"~(tru|truex|nul|True|'a'|"a|"a\|"\x"|"\u12"|"\ud800"|"\udc00"|"\ud800\u0041"|{"\q":1}|)~"
      "\"a\nb\"|\"\xff\"|[1\f]|[\f1]|[1\x1a]|{\"a\"\f1}|";
  for (size_t begin = 0, end = 0; (end = broken.find('|', begin)) != std::string::npos; begin = end + 1) {
    const std::string json = broken.substr(begin, end - begin);
    EXPECT_THAT(Canonical(json), HasSubstr("not valid JSON")) << json;
  }
  EXPECT_THAT(Canonical(R"({"id":12x,"b":1})"), HasSubstr("near \"12x"));
}

TEST(Json, NestingStopsAtTheLimit) {
  const auto nested = [](size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(Value::Parse(nested(kMaxNesting)).ToJson(), nested(kMaxNesting));
  EXPECT_EQ(Canonical(nested(kMaxNesting + 1)), "JSON nesting is deeper than 1024 levels");
  EXPECT_EQ(Canonical(nested(1'000'000)), "JSON nesting is deeper than 1024 levels");
}

TEST(Json, MembersAndItemsAreFoundPastLookalikes) {
  Arena arena;
  const Cell object = ParseJson(R"({"s":"}\"a\":\\","n":{"a":["]"]},"a":1,"a":[-2.5,"x\ny",null],"\"":true})", arena);
  EXPECT_EQ(JsonMember(object, "s", arena).text(), R"(}"a":\)");
  EXPECT_TRUE(JsonMember(object, "\"", arena).is_true());
  EXPECT_EQ(JsonOf(JsonMember(object, "x", arena)), "absent");
  const Cell array = JsonMember(object, "a", arena);
  EXPECT_EQ(JsonItem(array, 0, arena).text(), "-2.5");
  EXPECT_EQ(JsonItem(array, 1, arena).text(), "x\ny");
  EXPECT_EQ(JsonOf(JsonItem(array, 3, arena)), "absent");
  EXPECT_EQ(JsonOf(JsonItem(object, 0, arena)), "absent");
}

TEST(Value, TextThatIsNotJsonCanParseAsNull) {
  EXPECT_EQ(Value::ParseOrNull("<html>"), Value());
  EXPECT_EQ(Value::ParseOrNull("[1]"), Value::Array({1}));
}

TEST(Value, KeepsOrderAndDigits) {
  Value value = Value::Object({{"b", UINT64_MAX}, {"a", Value::Array({true, "x", Value()})}});
  value.Set("c", Value::Number("1.50"));
  value.Set("b", value["b"].uint64() - 1);
  EXPECT_EQ(value.ToJson(), R"({"b":18446744073709551614,"a":[true,"x",null],"c":1.50})");
  EXPECT_EQ(value["c"].int64(), 0);
  EXPECT_TRUE(value["missing"]["too"].is_null());
  Arena arena;
  EXPECT_EQ(Value::FromCell(value.ToCell(arena)), value);
  value = value["a"];
  EXPECT_EQ(value.ToJson(), R"([true,"x",null])");
}

TEST(Batch, EditsKeepFieldsInPlace) {
  Arena arena;
  Batch batch;
  batch.Reset(arena, Batch::Shape::kWhole, 3);
  Cell* records = batch.AddColumn();
  records[0] = ParseJson(R"({"a":1,"b":2,"c":3})", arena);
  records[1] = ParseJson(R"({"b":4,"d":5})", arena);
  records[2] = ParseJson("[6]", arena);
  batch.Set("a", batch.Field("b"));
  batch.Rename("c", "b");
  batch.Drop("d");
  EXPECT_EQ(JsonOf(batch.Record(0)), R"({"a":2,"b":3})");
  EXPECT_EQ(JsonOf(batch.Record(1)), R"({"b":4,"a":4})");
  EXPECT_EQ(JsonOf(batch.Record(2)), "[6]");
}

TEST(Batch, ColumnsAndWholeRecordsGiveTheSameResults) {
  const std::string_view names[] = {"a", "b\"", "é", "", "new"};
  const std::string_view values[] = {"null", "true", "-1.50", R"("x\n")", R"({"a":[1]})"};
  constexpr size_t kRows = 4;
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    Arena arena;
    const auto fill = [&](Cell* cells, bool with_gaps) {
      for (Row row = 0; row < kRows; ++row) {
        cells[row] = with_gaps && random() % 3 == 0 ? Cell::Absent() : ParseJson(values[random() % 5], arena);
      }
      return cells;
    };
    Batch columns;
    columns.Reset(arena, round % 8 == 0 ? Batch::Shape::kArray : Batch::Shape::kObject, kRows);
    for (size_t index = 0; index < 4; ++index) fill(columns.AddColumn(names[index]), round % 2 == 1 || index == 3);
    Batch whole;
    whole.Reset(arena, Batch::Shape::kWhole, kRows);
    Cell* records = whole.AddColumn();
    for (Row row = 0; row < kRows; ++row) records[row] = columns.Record(row);
    columns.selection() = whole.selection() = {0, 1, 3};

    for (size_t step = 0; step < 6; ++step) {
      const std::string_view name = names[random() % 5];
      const std::string_view other = names[random() % 5];
      const Cell* cells = fill(arena.AllocateArray<Cell>(kRows), random() % 4 == 0);
      const auto operation = random() % 3;
      for (Batch* batch : {&columns, &whole}) {
        if (operation == 0) batch->Set(name, cells);
        if (operation == 1) batch->Drop(name);
        if (operation == 2) batch->Rename(name, other);
      }
      for (const Row row : whole.selection()) {
        ASSERT_EQ(JsonOf(columns.Record(row)), JsonOf(whole.Record(row))) << "round " << round;
        ASSERT_EQ(JsonOf(columns.Field(other)[row]), JsonOf(whole.Field(other)[row]));
        ASSERT_EQ(JsonOf(columns.Item(step)[row]), JsonOf(whole.Item(step)[row]));
        ASSERT_EQ(columns.IsObject(row), whole.IsObject(row));
      }
    }
  }
}

}  // namespace
}  // namespace millrace
