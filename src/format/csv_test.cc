#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "base/text.h"
#include "data/value.h"
#include "format/column_type.h"
#include "format/csv_row.h"
#include "format/kernel.h"
#include "format/lines.h"
#include "format/row_groups.h"
#include "format/testing/plain.h"
#include "format/testing/read_all.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;
using ::testing::HasSubstr;

// An expected reject or failure is "!" or "!!" and any part of its message.
struct Case {
  std::string_view options;
  std::string_view bytes;
  std::vector<std::string_view> records;
};

ReadOptions CsvOptions(std::string_view more) { return OptionsOf("{format: csv, " + std::string(more) + "}"); }

void Check(const Case& test, const ReadOptions::Rules& rules = {}) {
  ReadOptions options = CsvOptions(test.options);
  options.rules = rules;
  ReadResult result = ReadAll(test.bytes, options);
  for (size_t i = 0; i < std::min(result.records.size(), test.records.size()); ++i) {
    std::string& record = result.records[i];
    const size_t marks = test.records[i].find_first_not_of('!');
    const bool fits = record.find(test.records[i].substr(marks)) != std::string::npos;
    if (marks > 0 && record.find_first_not_of('!') == marks && fits) record = test.records[i];
  }
  EXPECT_EQ(result.Show(), Join(test.records, "\n")) << Printable(test.bytes);
  ExpectSameHoweverRead(test.bytes, options);
}

constexpr std::string_view k12 = R"({"a":"1","b":"2"})";
constexpr std::string_view k34 = R"({"a":"3","b":"4"})";

TEST(Csv, ReadsQuotesAndLineEnds) {
  const Case cases[] = {
      {"", "", {}},
      {"", "a,b", {}},
      {"", "\xEF\xBB\xBF\"a\",\"b\"\r\n1,2\r3,4", {k12, k34}},
      {"", "a,b\n\"x,\"\"y\"\"\",\"\"\n", {R"({"a":"x,\"y\"","b":""})"}},
      {"", "\"a\nz\",b\n\"1\r\n\n2\",x\n", {R"({"a\nz":"1\r\n\n2","b":"x"})"}},
      {"", "a,b\n3\" bore,8\"\"\n\"1\" ,\"2\"\t\n", {R"({"a":"3\" bore","b":"8\"\""})", k12}},
      {"", "a\n\"\"\n\nx\n", {R"({"a":""})", R"({"a":"x"})"}},
      {"header: false", "1,2\n3,4\n5\n", {R"(["1","2"])", R"(["3","4"])", "!has 1 cell instead of 2"}},
      {"header: false",
       "1,2\n\uFEFF3,4\r\uFEFF\n\uFEFF\"5,\n\",\uFEFF\n",
       {R"(["1","2"])", R"(["3","4"])", "[\"5,\\n\",\"\uFEFF\"]"}},
      {"quote: none", "a,b\n\"1,2\"\n", {R"({"a":"\"1","b":"2\""})"}},
      {"quote: \"'\"", "a,b\n'it''s, so',\"\n", {R"({"a":"it's, so","b":"\""})"}},
      {"delimiter: '||'", "a||b\n\"x\ny\"||p|q\n1||2", {R"({"a":"x\ny","b":"p|q"})", k12}},
      {"delimiter: §", "a§b\n1§2", {k12}},
      {"delimiter: '\\t'", "a\tb\n\"1\"\t2\n\t4", {k12, R"({"a":"","b":"4"})"}},
  };
  for (const Case& test : cases) Check(test);
}

TEST(Csv, ReadsEscapes) {
  constexpr std::string_view kBackslash = "escape: '\\'";
  const Case cases[] = {
      {kBackslash, "a,b\n\"x\\\"y\"\"\",p\\,q\n1,2", {R"({"a":"x\"y\"","b":"p,q"})", k12}},
      {kBackslash, "a,b\nx\\\ny,\\\\\n\"\\\\\",z\\\r\n\n", {R"({"a":"x\ny","b":"\\"})", R"({"a":"\\","b":"z\r\n"})"}},
      {kBackslash, "a\\,z,b\nC:\\dir,1\\t2\\", {R"({"a,z":"C:\\dir","b":"1\t2\\"})"}},
      {kBackslash, "a,b\n\"x\\\",0\n1,2\n", {"!never closed", k12}},
      {"escape: '?', quote: none", "a,b\n1,2\n?n?,,?\n\n3,4\n", {k12, R"({"a":"?n,","b":"\n"})", k34}},
      {"escape: '\"'", "a,b\n\"x\"\"\",\"2\"\n", {R"({"a":"x\"","b":"2"})"}},
      {"", "a,b\n\"x\\\"y\",0\nx\\,y,0\n1,2\n3,4\n1,2\n", {"!set escape", "!set escape", k12, k34, k12}},
  };
  for (const Case& test : cases) Check(test);
}

TEST(Csv, SkipsTheLastLines) {
  const Case cases[] = {
      {"skip_last_lines: 1", "a,b\n1,2\n3,4\nTotal,6", {k12, k34}},
      {"skip_last_lines: 2", "a,b\r\n1,2\r\n\r\n\"Total\r\n,\r\nEnd\r\n,\r\n\r\n\x1A", {k12}},
      {"skip_last_lines: 1", "a,b\n\"1\n\",2\nEnd\n", {R"({"a":"1\n","b":"2"})"}},
      {"skip_last_lines: 1, max_record: 5", "a,b\n1,2\n123456789\n3,4\nA long trailer\n", {k12, "!max_record", k34}},
      {"skip_last_lines: 3", "a,b\n1,2\n", {}},
  };
  for (const Case& test : cases) Check(test);

  const ReadOptions options = CsvOptions("skip_last_lines: 1");
  const std::string text = "a,b\n1,2\n3,4\n";
  EXPECT_THAT(ReadAll(text + "5,6\n", options, {.from = ReadAll(text, options).end}).Show(), HasSubstr("has grown"));
  EXPECT_THAT(ReadAll(text + std::string(70'000, 'x'), options).Show(), HasSubstr("at the end take over"));
}

TEST(Csv, PadsShortRowsAndReadsNulls) {
  constexpr std::string_view kShort = R"({"a":"1","b":null})";
  const Case cases[] = {
      {"pad_short_rows: true", "a,b\n1\n3,4\n1,2,3\n\"x\ny\"\n", {kShort, k34, "!3 cells", R"({"a":"x\ny","b":null})"}},
      {"pad_short_rows: true, types: {b: integer}", "a,b,\n1\n", {kShort}},
      {"pad_short_rows: true, header: false", "1\n2\n3,4\n", {R"(["1",null])", R"(["2",null])", R"(["3","4"])"}},
      {"nulls: ['NULL', n/a]", "a,b\n1,NULL\n1,\" n/a\"\nN/A,\n", {kShort, kShort, R"({"a":"N/A","b":""})"}},
      {"nulls: ['', '-1'], types: {a: integer}", "a,b\n-1,\n", {R"({"a":null,"b":null})"}},
      {"nulls: '\\N', escape: '\\'", "a\tb\n1\t\\N\n", {kShort}},
  };
  for (const Case& test : cases) Check(test);
}

TEST(Csv, ADamagedRowCostsOnlyItsFirstLine) {
  const Case cases[] = {
      {"", "a,b\n1,2,x\n1,2\n3\n3,4\n", {"!has 3 cells instead of 2", k12, "!has 1 cell", k34}},
      {"", "a,b\n\"x\"y,0\n1,2\n", {"!text follows the closing quote of cell 1", k12}},
      {"", "a,b\n0,\"x\n1,2\n3,4\n", {"!a quote is never closed", k12, k34}},
      {"", "a,b\n0,\"x\n1,2\n\"3\",4\n", {"!not closed where a cell ends", k12, k34}},
      {"", "a,b\n\"x,0\n1,2\n5,6\"\n", {"!does not have 2 cells", k12, R"({"a":"5","b":"6\""})"}},
      {"max_record: 9", "a,b\n0,\"x\n1,2\n3,4\n5,6\"\n", {"!within max_record", k12, k34, R"({"a":"5","b":"6\""})"}},
      {"max_record: 9", "a,b\n0,123456789\n1,2\n", {"!raise max_record", k12}},
      {"", "a,b\n\xE9,0\n1,2\n", {"!set charset", k12}},
      {"", "\"a,b\n1,2\n", {"!!file:1 (byte 0): cannot read the header: a quote is never closed"}},
      {"", "\n\xE9,b\n1,2\n", {"!!file:2 (byte 1): the header is not valid UTF-8; set charset"}},
      {"", "a\0,\0b\0\n\0"sv, {"!!set charset"}},
  };
  for (const Case& test : cases) Check(test);
}

TEST(Csv, FilesAsPeopleSaveThemReadLikeACleanOne) {
  const std::string_view files[] = {
      "a;b\n1;2\n3;4\n",
      "a\tb\n1\t2\n3\t4\n",
      "\"a\"|\"b\"\n\"1\"|\"2\"\n3|4\n",
      "sep=:\na:b\n1:2\n3:4\n",
      "\"sep=;\"\r\na;b\r\n1;2\r\n3;4\r\n",
      "\n\na,b\n\n1,2\n  \n,\n3,4\n,\n\n",
      " a ,b\xC2\xA0\n1,2\n3,4\n",
      "a, \"b\"\n1,2\n3,4\n",
      "a, b\n1, \"2\"\n3, 4\n",
      "a | b\n1 | 2\n3 | 4\n",
      "a,b,\n1,2,\n3,4,\n",
      "a,b,\n1,2\n3,4\n",
      "a,b\n1,2,\n3,4,\n",
      "a,b\r\n1,2\r\n3,4\r\n\x1A",
      "a||b\n1||2\n3||4\n",
      "Sales\n\na || b\n1 || 2\n3 || 4\n",
      "\"a\"~|~\"b\"\n\"1\"~|~\"2\"\n3~|~4\n",
      "| a | b |\n|---|--:|\n| 1 | 2 |\n|3|4\n",
      "Sales, May:\n```\n|a|b|\n|-|-|\n|1|2|\n|3|4|\n```\n",
      "+---+---+\n| a | b |\n+---+---+\n| 1 | 2 |\n| 3 | 4 |\n+---+---+\n",
      " a | b \n---+---\n 1 | 2\n 3 | 4\n",
      "| a | b |\n| - | - |\n| 1 | 2 |\n| 3 | 4 |\n",
      "+--+--+\n|a|b|\n+==+==+\n|1|2|\n+--+--+\n|3|4|\n+--+--+\n",
      "-----\n|a|b|\n-----\n|1|2|\n|3|4|\n-----\n",
      "```csv\na,b\n1,2\n3,4\n```\n",
      "a,b\r\n1,2\r\n3,4\x1A",
      "\xEF\xBB\xBF\xEF\xBB\xBF\"a\",b\n1,2\n3,4\n",
      "a,b\n---,---\n1,2\n3,4\n",
      "Sales, May\n\na,b\n1,2\n3,4\n",
      "Report:,Sales\nDate:,2025-05-01\n\na,b\n1,2\n3,4\n",
      "Sales\na,b\n1,2\n3,4\n",
      "Sales, May\na;b\n1;2\n3;4\n",
      "Sales,\n,\na,b\n1,2\n3,4\n",
      "\"Sales\" for May\nby region\n\na,b\n1,2\n3,4\n",
      "# Exported: May 1, 2025\n# Source: mill\na,b\n1,2\n3,4\n",
  };
  for (const std::string_view file : files) Check({"", file, {k12, k34}});
}

TEST(Csv, WhatIsAmbiguousIsSaid) {
  constexpr std::string_view kPeople = R"({"name":"Ada","city":"Rome"})";
  const Case cases[] = {
      {"", "a;b,c\n1;2,3\n", {"!!set delimiter"}},
      {"header: false", "1,5;2,5\n3,5;4,5\n", {"!!set delimiter"}},
      {"", "a;b\n1,5;2,5\n", {R"({"a":"1,5","b":"2,5"})"}},
      {"", "a,b\n1,x|y\n2,p|q\n", {R"({"a":"1","b":"x|y"})", R"({"a":"2","b":"p|q"})"}},
      {"", "price\n1,5\n2,5\n", {"!set delimiter", "!set delimiter"}},
      {"", "People\nname,city\nAda,Rome\n", {"!skip_lines", "!skip_lines"}},
      {"", "People\nname;city\nAda;Rome\n", {"!!skip_lines"}},
      {"", "People,\nname,city\nAda,Rome\n", {"!!skip_lines"}},
      {"", "Our people\nname,city\nAda,Rome\n", {kPeople}},
      {"", "Our people;\nMay;\nname;city\nAda;Rome\n", {kPeople}},
      {"", "Full name\nElm, Ada\nLi, Bo\n", {"!has 2 cells", "!has 2 cells"}},
      {"", "Copies to\na@x;b@x\nc@x;d@x\n", {"!!skip_lines"}},
      {"", "name, first;kg, net\nElm, Ada;1,5\n", {"!!set delimiter"}},
      {"skip_lines: 1", "People,\nname,city\nAda,Rome\n", {kPeople}},
      {"types: {city: string}", "People,\nname,city\nAda,Rome\n", {kPeople}},
      {"", "People\n\nname,city\nAda,Rome\n", {kPeople}},
      {"skip_lines: 0", "x,\nAda,Rome\n", {R"({"x":"Ada","column_2":"Rome"})"}},
      {"", "a,b\nx,y,z\np,q,r\n", {"!has 3 cells", "!has 3 cells"}},
      {"", "#,b\n1,2\n", {R"({"#":"1","b":"2"})"}},
      {"", ",b\n1,2\n", {R"({"column_1":"1","b":"2"})"}},
      {"", "a,a,a_2,a\n1,2,3,4\n", {R"({"a":"1","a_3":"2","a_2":"3","a_4":"4"})"}},
      {"", "a,b,\n1,2,\n3,4,x\n", {k12, R"({"a":"3","b":"4","column_3":"x"})"}},
      {"", "a,b\n1,2,\n3,4\n", {"!has 3 cells", k34}},
      {"", "a, b\n1, 2\n3,4\n", {R"({"a":"1","b":" 2"})", k34}},
      {"", "Sales, May\na,b\n1,2\n", {"!!skip_lines"}},
      {"", "a,b\nx,y\n3,4\n", {R"({"a":"x","b":"y"})", k34}},
      {"",
       "a,b\n1,2\n5\na,b\n\xEF\xBB\xBF\"a\",\"b\"\nx,b\n",
       {k12, "!1 cell", "!repeats the header", "!repeats the header", R"({"a":"x","b":"b"})"}},
      {"types: {a: integer}",
       "a,b\n1,2\n a , b\na,2\n",
       {R"({"a":1,"b":"2"})", "!repeats the header", "!not an integer"}},
      {"types: {y: boolean, n: integer}", "y,n\nno,1\ny,n\n", {R"({"y":false,"n":1})", "!repeats the header"}},
      {"types: {y: boolean}", "x,y\nu,no\nx,y\n", {R"({"x":"u","y":false})", "!repeats the header"}},
      {"expected_columns: [a, b]", "1,2\n3,4\na,b\n", {"!!lacks the columns"}},
      {"header: false", "1||3\n4||6\n", {"!!set delimiter"}},
      {"", "a||c\n1|2|3\n", {R"({"a":"1","column_2":"2","c":"3"})"}},
      {"", "a|b\n-|-\n1|2\n", {R"({"a":"-","b":"-"})", k12}},
      {"", "|a|b|\n|--|--|\n|\"x\" y||\n", {R"({"a":"\"x\" y","b":""})"}},
      {"", "a,b\n1,\"|x|\n|--|\"\n3,4\n", {R"({"a":"1","b":"|x|\n|--|"})", k34}},
      {"expected_columns: [name, city]", "People,\nName,City\nAda,Rome\n", {kPeople}},
      {"", "'a','b'\n'1','2'\n", {"!!set quote"}},
  };
  for (const Case& test : cases) Check(test);
}

TEST(Csv, TypesFindTheirColumns) {
  const Case cases[] = {
      {"types: {unit_price: number}", "Unit Price \n1.50\n", {R"({"unit_price":1.50})"}},
      {"types: {unit_price: number}", "\"Unit\nPrice\",b\n1.50,\n", {R"({"unit_price":1.50,"b":""})"}},
      {"types: {größe: integer, цена: integer}", "GRÖSSE,Цена\n1,2\n", {R"({"größe":1,"цена":2})"}},
      {"types: {caf\u00E9: integer}", "cafe\u0301\n1\n", {"{\"caf\u00E9\":1}"}},
      {"types: {a: integer}", "A,a\n1,2\n", {R"({"A":"1","a":2})"}},
      {"types: {1: integer}", "a,b\n1,2\n", {R"({"a":"1","b":2})"}},
      {"types: {1: integer}", "1,b\n1,2\n", {R"({"1":1,"b":"2"})"}},
      {"header: false, types: {0: boolean}", "true,1\nx,1\n", {R"([true,"1"])", "!column 0: \"x\""}},
      {"types: {quantty: integer}", "quantity\n1\n", {"!!did you mean \"quantity\""}},
      {"types: {2: integer}", "a,b\n1,2\n", {"!!rows end at index 1"}},
      {"types: {a: integer, b: integer}", "a,b\nx,y\n", {"!column a: \"x\" is not an integer"}},
      {"types: {a: number}",
       "a;b\n1,5;1.5\n2,250;\n3.500;\n",
       {R"({"a":1.5,"b":"1.5"})", R"({"a":2.250,"b":""})", "!in two ways"}},
      {"types: {a: number}", "a;b\n1,500;1,5\n", {"!in two ways"}},
      {"types: {a: number}", "a;b\n12;\n1.500;\n", {R"({"a":12,"b":""})", "!in two ways"}},
      {"types: {a: number}", "a;b\n0.125;\n1.500;\n", {R"({"a":0.125,"b":""})", R"({"a":1.500,"b":""})"}},
      {"types: {a: number}", "a,b\n1.500,\n", {R"({"a":1.500,"b":""})"}},
      {"types: {a: number}", "a;b\n1,5;\n1.5;\n", {"!decimal_mark: comma", R"({"a":1.5,"b":""})"}},
      {"types: {a: number}, decimal_mark: point", "a;b\n1,500;\n", {R"({"a":1500,"b":""})"}},
      {"types: {a: number}, decimal_mark: comma",
       "a;b\n-1,50;\n1.5;\n",
       {R"({"a":-1.50,"b":""})", "!decimal_mark: point"}},
  };
  for (const Case& test : cases) Check(test);
}

// The JSON of a typed cell, or "!" and the reason.
std::string Converted(std::string_view type, std::string_view cell, const ReadOptions::Rules& rules = {}) {
  ReadOptions options = CsvOptions("header: false, delimiter: ';', types: {1: " + std::string(type) + "}");
  options.types[0].index = 1;
  options.rules = rules;
  const std::string record = ReadAll("x;" + std::string(cell), options).Show();
  return record.starts_with('!') ? record : Value::Parse(record).items().at(1).ToJson();
}

TEST(Csv, ConvertsCells) {
  const std::string_view good[][3] = {
      {"integer", "0", "0"},
      {"integer", "-0", "0"},
      {"integer", " +007 ", "7"},
      {"integer", "\"-12\"", "-12"},
      {"integer", "", "null"},
      {"integer", "-12.0", "-12"},
      {"integer", "1,234,567", "1234567"},
      {"number", "1,234.50", "1234.50"},
      {"number", "1.234,50", "1234.50"},
      {"number", "1\u202F234,5\u00A0", "1234.5"},
      {"number", "\u22121'234.5", "-1234.5"},
      {"number", "0,125", "0.125"},
      {"boolean", "FALSE", "false"},
      {"boolean", "t", "true"},
      {"integer", "1234567890123456", "1234567890123456"},
      {"integer", "-9223372036854775808", "-9223372036854775808"},
      {"number", "120.50", "120.50"},
      {"number", "-00.5", "-0.5"},
      {"number", ".5", "0.5"},
      {"number", "5.", "5"},
      {"number", "+8.212E+01", "8.212E+01"},
      {"number", "12345678901234567890.12345678901234567890", "12345678901234567890.12345678901234567890"},
      {"number", " ", "null"},
      {"boolean", "false", "false"},
      {"boolean", " TRUE", "true"},
      {"boolean", "No", "false"},
      {"boolean", "1", "true"},
      {"string", "", "\"\""},
  };
  for (const auto& [type, cell, json] : good) EXPECT_EQ(Converted(type, cell), json) << cell;

  const std::string_view bad[][3] = {
      {"integer", "12x", "column 1: \"12x\" is not an integer"},
      {"integer", "-", "not an integer"},
      {"integer", "1º", "not an integer"},
      {"integer", "12.5", "the type number"},
      {"integer", "12.000", "in two ways"},
      {"integer", "1,500", "decimal_mark: point"},
      {"integer", "9223372036854775808", "too large"},
      {"number", "1,234", "in two ways"},
      {"number", "12,34,567", "not a number"},
      {"number", "1,234 567", "not a number"},
      {"number", "1 23", "not a number"},
      {"number", ".", "not a number"},
      {"number", "1.2.3", "not a number"},
      {"number", "1e", "not a number"},
      {"number", "NaN", "not a number"},
      {"boolean", "truer", "not a boolean"},
      {"boolean", "fals", "not a boolean"},
  };
  for (const auto& [type, cell, reason] : bad) EXPECT_THAT(Converted(type, cell), HasSubstr(std::string(reason)));
}

constexpr ReadOptions::Rules kLenient{
    .find_layout = false, .keep_ragged_rows = true, .keep_unconverted = true, .bad_quote_fails_file = true};

TEST(Csv, KeepsToADialectsRules) {
  const Case cases[] = {
      {"", "a,b\n1\n\n1,2,3\n,\n \n", {R"({"a":"1"})", k12, R"({"a":"","b":""})", R"({"a":" "})"}},
      {"", "a;b\n1;2\n", {R"({"a;b":"1;2"})"}},
      {"", "a, b,a\n1,2,3\n4,5\n", {R"({"a":"3"," b":"2"})", R"({"a":"4"," b":"5"})"}},
      {"header: false", "1\n1,\"2\n\",3\n4,5\n", {R"(["1"])", R"(["1","2\n","3"])", R"(["4","5"])"}},
      {"types: {A: integer, z: number}",
       "a,b\n 7 ,2\nx\n,2",
       {R"({"a":7,"b":"2"})", R"({"a":"x"})", R"({"a":"","b":"2"})"}},
      {"", "a,b\n1,2\n3,\"x\"y\n3,4\n", {k12, "!!file:3 (byte 8): text follows the closing quote"}},
      {"", "a,b\n1,2\n3,\"x\n3,4\n", {k12, "!!never closed"}},
      {"", "a,,b\n1,2,3\n", {"!!column 2 has no name"}},
  };
  for (const Case& test : cases) Check(test, kLenient);

  ReadOptions::Rules arrays = kLenient;
  arrays.array_rows = true;
  Check({"", "a,a\n1\n1,2,3\n", {R"(["1"])", R"(["1","2","3"])"}}, arrays);

  const std::string_view numbers[][2] = {
      {"4.50", "4.50"},         {".5", "0.5"},
      {"1e3", "1E+3"},          {"0.0000001", "1E-7"},
      {"0.000001", "0.000001"}, {"-0.0", "0.0"},
      {"1.5e1", "15"},          {"12.5E-3", "0.0125"},
      {"120e1", "1.20E+3"},     {"1e9999999999", "\"1e9999999999\""},
  };
  for (const auto& [cell, json] : numbers) EXPECT_EQ(Converted("number", cell, kLenient), json);
  EXPECT_EQ(Converted("boolean", "yes", kLenient), "\"yes\"");
}

// Sound rows whose quotes and delimiters fall anywhere in a vector, with a few bytes then overwritten.
std::string RandomCsv(std::mt19937& random, size_t width, size_t rows) {
  const auto pick = [&](std::initializer_list<std::string_view> from) { return from.begin()[random() % from.size()]; };
  std::string text;
  for (size_t cell = 1; cell <= rows * width; ++cell) {
    const bool quoted = random() % 3 == 0;
    text += quoted ? "\"" : "";
    for (size_t parts = random() % 3; parts > 0; --parts) {
      text.append(random() % 4 == 0 ? random() % 60 : 1, 'x');
      if (quoted) text += random() % 8 == 0 ? pick({"\n", "\r\n"}) : pick({",", "\"\"", ""});
    }
    text += quoted ? "\"" : "";
    text += cell % width != 0 ? "," : pick({"\n", "\n", "\r\n", "\r"});
  }
  for (size_t damage = random() % rows; damage > 0; --damage)
    text[random() % text.size()] = "\"\"\",\n x"[random() % 7];
  return text.substr(0, text.size() - random() % 2);
}

TEST(Csv, VectorLoopsAgreeWithThePlainParser) {
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const size_t width = 1 + seed % 5;
    const bool at_every_cut = seed % 8 == 0;
    const std::string text = "x" + std::string(width - 1, ',') + "\n" + RandomCsv(random, width, at_every_cut ? 5 : 30);
    ReadOptions options = CsvOptions(seed % 3 == 0 ? "header: false, max_record: 70" : "header: false");
    options.rules.find_layout = false;
    SCOPED_TRACE(seed);
    ExpectPlainCsv(text, width, options, 1 + random() % 2000);
    if (at_every_cut) ExpectSameHoweverRead(text, options);
  }
}

// Lanes take only long runs of rows that are mostly short and plain. Sizes crowd around the ends of the two strides.
std::string MostlyPlainCsv(std::mt19937& random, size_t width, size_t rows) {
  std::string text;
  while (rows-- > 0) {
    std::string row(random() % 3 == 0 ? 1 + random() % 100 : 62 + 64 * (random() % 2) + random() % 4, 'x');
    const size_t cells = random() % 12 == 0 ? width - 1 + random() % 3 : width;
    for (size_t cell = 1; cell < cells; ++cell) {
      row[std::min(row.find('x', random() % 4 == 0 ? row.size() - 1 : random() % row.size()), row.size() - 1)] = ',';
    }
    if (random() % 40 == 0)
      row = '"' + row.substr(0, row.find(',')) + "\"\"\"" + row.substr(std::min(row.find(','), row.size()));
    text += row + (random() % 10 == 0 ? "\r\n" : "\n");
  }
  return text.substr(0, text.size() - random() % 2);
}

TEST(Csv, RowsCutInLanesAgreeWithThePlainParser) {
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const size_t width = 1 + seed % 12;
    const std::string text = "x" + std::string(width - 1, ',') + "\n" + MostlyPlainCsv(random, width, 255);
    ReadOptions options = CsvOptions("header: false");
    options.rules.find_layout = false;
    SCOPED_TRACE(seed);
    ExpectPlainCsv(text, width, options, 1 << 16);
  }
}

// More of the same bytes follow its end.
Cell RandomSpacedCell(std::mt19937& random, ColumnType type, Arena& arena) {
  constexpr std::string_view kBytes = "000123456789012345678...,--/:e\xb9";
  constexpr std::string_view kWords[] = {"true", "false", "TRUE", "False", "trve", "fals", "T2UE", "tru\x05"};
  std::string text = type == ColumnType::kBoolean ? " " + std::string(kWords[random() % std::size(kWords)]) : " ";
  const size_t size = type == ColumnType::kBoolean ? 4 + random() % 4 : 2 + random() % 11;
  while (text.size() < 13) text += kBytes[random() % kBytes.size()];
  return Cell::Of(Kind::kText, arena.Copy(text).substr(0, size));
}

// A space before a cell keeps lanes and the quick conversions off it.
TEST(Csv, QuickConversionsAgreeWithThePlainOne) {
  const Spelling spellings[] = {{}, {.doubts_point = true}, {.decimal_mark = ','}, {.java = true}};
  const ColumnType types[] = {ColumnType::kInteger, ColumnType::kNumber, ColumnType::kBoolean};
  std::vector<Row> rows(kGroup);
  std::iota(rows.begin(), rows.end(), 0);
  std::mt19937 random(1);
  Arena arena;
  size_t converted = 0;
  for (size_t round = 0; round < 2400; ++round) {
    SelectKernel(SupportedKernels()[random() % SupportedKernels().size()]);
    const ColumnType type = types[round % std::size(types)];
    const Spelling& spelling = spellings[round % std::size(spellings)];
    arena.Reset();
    std::vector<Cell> plain;
    std::vector<Cell> quick;
    while (plain.size() < kGroup) {
      plain.push_back(RandomSpacedCell(random, type, arena));
      quick.push_back(Cell::Of(Kind::kText, plain.back().text().substr(1)));
    }
    std::vector<Row> failed;
    ConvertColumn(type, spelling, quick.data(), rows, arena, failed);
    for (const Row row : rows) {
      const std::string_view text = plain[row].text();
      const bool converts = ConvertCell(type, spelling, plain[row], arena);
      ASSERT_EQ(std::ranges::count(failed, row), converts ? 0 : 1) << text;
      ASSERT_EQ(quick[row].kind, plain[row].kind) << text;
      ASSERT_EQ(quick[row].text(), plain[row].text().substr(converts ? 0 : 1)) << text;
    }
    converted += kGroup - failed.size();
  }
  SelectKernel(SupportedKernels().front());
  EXPECT_GT(converted, 20'000U);
}

TEST(Csv, AnyTextReadsTheSameHoweverItIsCut) {
  const std::string_view pieces[] = {"a",  "b", "1",  "2.5", ",",  ",", ";", "\t",   "\"",
                                     "\"", " ", "\n", "\n",  "\r", "#", "é", "\xE9", "\uFEFF"};
  const std::string_view options[] = {"",
                                      "header: false",
                                      "max_record: 6",
                                      "skip_lines: 1",
                                      "types: {0: number}",
                                      "delimiter: ',;'",
                                      "escape: '#'",
                                      "skip_last_lines: 2",
                                      "pad_short_rows: true, nulls: a",
                                      "charset: Shift_JIS"};
  std::mt19937 random(2);
  for (size_t round = 0; round < 1200 && !HasFailure(); ++round) {
    std::string text;
    for (size_t count = random() % 40; count > 0; --count) text += pieces[random() % std::size(pieces)];
    ReadOptions read = CsvOptions(options[round % std::size(options)]);
    if (round % 5 == 0) read.rules = kLenient;
    ExpectSameHoweverRead(text, read);
  }
}

TEST(Csv, WhatWasFoundAtTheTopHoldsBeyondTheSample) {
  std::string text = "Title\n\na; b\n";
  const std::string cell(1000, 'x');
  for (int row = 0; row < 2500; ++row) text += row == 80 ? "1; \"never closed\n" : "1; " + cell + ";\n";
  text += "1; 2; 3\n3; 4;";
  const ReadOptions options = CsvOptions("");
  const ReadResult result = ReadAll(text, options);
  ASSERT_EQ(result.records.size(), 2502U);
  EXPECT_THAT(result.records[80], HasSubstr("never closed"));
  EXPECT_EQ(result.records[81], R"({"a":"1","b":")" + cell + "\"}");
  EXPECT_THAT(result.records[2500], HasSubstr("\"3\" stands past the last column"));
  EXPECT_EQ(result.records[2501], k34);
  EXPECT_EQ(result.sources[2501].line, 2505U);
  for (const bool restart : {false, true}) {
    const ReadPlan plan{.limits = {.bytes = 30'000, .multiple = 7}, .read_size = 5000, .restart = restart};
    EXPECT_TRUE(ReadAll(text, options, plan).Show(true) == result.Show(true));
    EXPECT_TRUE(ReadAll(text, CsvOptions("charset: ISO-8859-1"), plan).Show(true) == result.Show(true));
  }
}

}  // namespace
}  // namespace millrace
