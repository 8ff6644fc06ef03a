// Tables of expressions with their results, their errors at run time, and their mistakes at compile time.

#include "expr/expression.h"

#include <gmock/gmock.h>

#include "config/yaml.h"
#include "data/json.h"
#include "expr/date_pattern.h"
#include "expr/path_template.h"
#include "expr/regex.h"
#include "expr/template.h"

namespace millrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::chrono_literals;

constexpr std::string_view kRecord = R"({
  "n": 12, "price": 120.50, "zero": 0, "nothing": null, "yes": true, "no": false, "name": "Émile Zoë", "blank": "",
  "nine": "9", "ten": " 10 ", "word": "Yes", "Order Date": "4 Mar 2025", "at": "2025-12-31T23:30:05.25-05:00",
  "unclear": "03/04/2025", "euro": "1.234,50", "tags": ["a", 2, null], "to": {"city": "Oslo", "lines": [{"q": 1}, {"q": 5}]},
  "json": "{\"a\": [1]}", "huge": 1e60, "long": "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!b"})";

class Context : public RecordContext {
 public:
  const FileFacts& file() const override { return file_; }
  uint64_t RecordNumber(Origin origin) const override { return origin + 101; }

 private:
  FileFacts file_{
      .name = "eu/orders.2025.csv", .uri = "/in/eu/orders.2025.csv", .size = 42, .started = WallTime(1741082400s)};
};

// The same records as whole values and as columns, which must give the same results.
class Records {
 public:
  Records(const std::vector<std::string_view>& records, Batch::Shape shape) {
    batch.Reset(arena_, Batch::Shape::kWhole, records.size());
    Cell* cells = batch.AddColumn();
    for (size_t row = 0; row < records.size(); ++row) cells[row] = ParseJson(records[row], arena_);
    if (shape == Batch::Shape::kWhole) return;
    std::vector<Batch::Column> columns;
    for (JsonCursor member(cells[0], arena_); member.Next();)
      columns.push_back({member.name(), batch.Field(member.name())});
    batch.Replace(shape, columns);
  }

  Batch batch;

 private:
  Arena arena_;
};

ConfigNode Typed(const std::string& text) {
  return ConfigNode::Scalar(text, {std::make_shared<const ConfigFile>(ConfigFile{"f", text}), 1, 1});
}

// The result as JSON, or the error, or the mistake.
std::string Outcome(const std::string& text, std::string_view record = kRecord,
                    Batch::Shape shape = Batch::Shape::kWhole) {
  Problems problems;
  const Expression expression = Expression::Compile(Typed(text), problems);
  if (!problems.empty()) return problems.Report();
  const Records records({record}, shape);
  std::vector<RowError> errors;
  const Cell* cells = expression.Evaluate(records.batch, Context(), errors);
  return errors.empty() ? Value::FromCell(cells[0]).ToJson() : "error: " + errors[0].reason;
}

struct Case {
  const char* text;
  const char* expected;
};

// clang-format off
constexpr Case kResults[] = {
    {"n * price", "1446.00"}, {"0.1 + 0.2", "0.3"}, {"1 + 2 * 3 - -4", "11"}, {"10 - 2 - 3", "5"}, {"-price", "-120.50"},
    {"7 / 2", "3.5"}, {"10.00 / 4", "2.50"}, {"2 / 3", "0.6666666666666667"}, {"1 / 0.001", "1000"},
    {"1 / 3e10", "0.00000000003333333333333333"}, {"-7 % 3", "-1"}, {"price % 7", "1.50"}, {"1e-2", "0.01"},
    {"9223372036854775807 + 1", "9223372036854775808"}, {"nine + ten", "19"}, {"n + blank", "null"},
    {"n + nothing", "null"}, {"N + 1 -- a comment", "13"},

    {"price = 120.5", "true"}, {"n <> 12", "false"}, {"12.01 > n", "true"}, {"ten >= 10", "true"}, {"nine < ten", "true"},
    {"text(nine) < '10'", "false"}, {"n = '12'", "true"}, {"n = 'A1'", "false"}, {"n != ''", "true"}, {"blank > 0", "null"},
    {"name > 'Z'", "true"}, {"word = true", "true"}, {"yes = 'true'", "true"}, {"tags = ['a', 2, null]", "true"},
    {"n between 12 and 13", "true"}, {"n not between 1 and 5 and yes", "true"}, {"nine in (1, 9.0, 20)", "true"},
    {"n in ('9', '12', '100')", "true"}, {"name not in ('a', 'b')", "true"}, {"n in (zero, n)", "true"},
    {"n in (1, nothing)", "null"}, {"nothing in (1, 2)", "null"}, {"blank in ('', 'x')", "true"},

    {"boolean('WAHR')", "true"}, {"boolean(' faux ')", "false"},
    {"nothing and no", "false"}, {"nothing and yes", "null"}, {"nothing or yes", "true"}, {"nothing or no", "null"},
    {"not nothing", "null"}, {"NOT n > 20 AND word", "true"}, {"yes or no and no", "true"}, {"nothing is null", "true"},
    {"blank is not null", "true"}, {"nothing is true", "false"}, {"nothing is not false", "true"},
    {"n is distinct from nothing", "true"}, {"nothing is not distinct from null", "true"},
    {"zero != 0 and n / zero > 1", "false"}, {"case when zero = 0 then 'none' else n / zero end", R"("none")"},
    {"case n when 1 then 'a' when 12 then 'b' end", R"("b")"}, {"case when no then 1 end", "null"}, {"if(no, 1, 2)", "2"},
    {"coalesce(nothing, n, n / zero)", "12"}, {"n / nullif(zero, 0)", "null"}, {"try(n / zero)", "null"},
    {"try(coalesce(n / zero, 1))", "null"}, {"least(ten, nine, nothing)", R"("9")"}, {"greatest(n, 3, nine)", "12"},

    {"name like 'É%Zo_'", "true"}, {"name like 'é%'", "false"}, {"name ilike 'é%'", "true"}, {"'abc' like 'a.c'", "false"},
    {"'a\nb' like 'a%'", "true"}, {"'50%' like '50!%' escape '!'", "true"}, {"'abab' like '%ab%ab'", "true"},
    {"long not like '%a%a%a%a%a%a%a%a%c'", "true"}, {"regexp_matches(name, 'Z.')", "true"},
    {"regexp_full_match('ab', 'a|ab')", "true"}, {"regexp_full_match('abc', 'a|ab')", "false"},
    {R"(regexp_extract(name, '(\S+) (x)?', 1))", R"("Émile")"}, {"regexp_extract(name, 'É(x)?', 1)", "null"},
    {R"(regexp_replace('a1b22', '(?<d>\d+)', '<${d}$1$$>'))", R"("a<11$>b<2222$>")"},

    {"to.city", R"("Oslo")"}, {"to.lines[-1].q", "5"}, {"to['city'].x", "null"}, {"tags[3]", "null"}, {"$.n", "12"},
    {"$['n' || '']", "12"}, {"$[lower(word)]", "true"}, {R"("Order Date")", R"("4 Mar 2025")"},
    {"{id: n, 'a b': [nothing, to.x]}", R"({"id":12,"a b":[null,null]})"}, {"json_path(to, '$.lines[*].q')", "[1,5]"},
    {"parse_json(json).a[0]", "1"}, {"to_json(tags)", R"("[\"a\",2,null]")"}, {"keys(to)", R"(["city","lines"])"},
    {"typeof(tags) || typeof(nothing)", R"("arraynull")"}, {"length(tags)", "3"}, {"contains(tags, 2)", "true"},

    {"cast(ten as integer)", "10"}, {"'1.0'::int", "1"}, {"price::text", R"("120.50")"}, {"n::decimal(4, 2)", "12.00"},
    {"try_cast(name as number)", "null"}, {"word::boolean", "true"}, {"blank::integer", "null"},
    {"number(euro, ',')", "1234.50"}, {"number('-12,34,567.5', '.')", "-1234567.5"}, {"number(price, ',')", "120.50"},
    {"round(2.5)", "3"}, {"round(-2.345, 2)", "-2.35"}, {"round(1250, -2)", "1300"}, {"round(n, 2)", "12.00"},
    {"floor(-0.1)", "-1"}, {"ceil(0.1)", "1"}, {"trunc(-1.99, 1)", "-1.9"}, {"abs(-1.0)", "1.0"}, {"sign(-3)", "-1"},
    {"power(1.5, 2)", "2.25"}, {"power(2, -2)", "0.25"},

    {"length(name)", "9"}, {"upper(name)", R"("ÉMILE ZOË")"}, {"lower('Az[@')", R"("az[@")"}, {"trim(ten)", R"("10")"},
    {"rtrim(name, 'ëo')", R"("Émile Z")"}, {"ltrim('007', '0')", R"("7")"}, {"substr(name, 2, 4)", R"("mile")"},
    {"substr(name, -3)", R"("Zoë")"}, {"left(name, 1) || right(name, 1)", R"("Éë")"}, {"lpad(n, 5, '0é')", R"("0é012")"},
    {"rpad(name, 2)", R"("Émile Zoë")"}, {"replace('a-b-', '-', '+')", R"("a+b+")"}, {"'it''s' || nothing", "null"},
    {"concat('it''s', nothing, n)", R"("it's12")"}, {"split('a,,b', ',')", R"(["a","","b"])"}, {"split(blank, ',')", "[]"},
    {"split_part('a,b,c', ',', -1)", R"("c")"}, {"split_part('a', ',', 2)", R"("")"}, {"join(tags, '/')", R"("a/2")"},
    {"strpos(name, 'Z')", "7"}, {"starts_with(name, 'É') and ends_with(name, 'ë')", "true"},
    {"md5('abc')", R"("900150983cd24fb0d6963f7d28e17f72")"}, {"left(sha1('abc'), 8)", R"("a9993e36")"},
    {"left(sha256('abc'), 8)", R"("ba7816bf")"}, {"left(sha512('abc'), 8)", R"("ddaf35a1")"},
    {"left(hmac_sha256('what do ya want for nothing?', 'Jefe'), 8)", R"("5bdcc146")"},
    {"hash('')", "1622210670741801569"}, {"hex(from_base64('/wA='))", R"("ff00")"}, {"to_base64('é')", R"("w6k=")"},

    {R"("Order Date" = '2025-03-04')", "true"}, {R"("Order Date" < at)", "true"}, {"at > date '2026-01-01'", "true"},
    {"date(at)", R"("2025-12-31")"}, {"timestamp(at)", R"("2026-01-01T04:30:05.250Z")"}, {"date(blank)", "null"},
    {"timestamp('2025-07-01 12:00', 'Europe/Paris')", R"("2025-07-01T10:00:00Z")"},
    {"at_zone(at, 'Asia/Kolkata')", R"("2026-01-01T10:00:05.250+05:30")"},
    {"[year(at), month(at), day(at), weekday(at), hour(at), minute(at), second(at)]", "[2025,12,31,3,23,30,5]"},
    {"parse_date(unclear, 'd/M/yyyy')", R"("2025-04-03")"}, {"parse_date('1 JAN 68', 'd MMM yy')", R"("2068-01-01")"},
    {"parse_date('1 january 70', 'd MMM yy')", R"("1970-01-01")"}, {"parse_date('0001-01-01', 'yyyy-MM-dd')", R"("0001-01-01")"},
    {"parse_date('2025-01-01 00:30 +0200', 'yyyy-MM-dd HH:mm Z')", R"("2025-01-01")"},
    {"parse_timestamp('1/7/2025 1:05 pm', 'd/M/yyyy h:mm a', '+02:00')", R"("2025-07-01T11:05:00Z")"},
    {"date_format(at, 'EEE d MMM yyyy HH:mm XXX')", R"("Wed 31 Dec 2025 23:30 -05:00")"},
    {"date_format(at, 'yyyy/MM', 'UTC')", R"("2026/01")"}, {"date_format('2025-03-01', 'd', '-08:00')", R"("1")"},
    {"date_add('month', 1, '2024-01-31')", R"("2024-02-29")"}, {"date_add('hours', -1, '2025-01-01')", R"("2024-12-31T23:00:00Z")"},
    {"date_diff('day', '2025-01-01', '2025-03-01')", "59"}, {"date_diff('year', '2000-03-05', '2025-03-04')", "24"},
    {"date_diff('month', '2025-03-04', '2025-01-05')", "-1"}, {"date_trunc('quarter', at)", R"("2025-10-01")"},
    {"date_trunc('week', at)", R"("2025-12-29")"}, {"date_trunc('hour', at)", R"("2025-12-31T23:00:00-05:00")"},
    {"epoch('1970-01-02T00:00:00.5Z')", "86400.5"}, {"from_epoch(-0.000001)", R"("1969-12-31T23:59:59.999999Z")"},

    {"[file_name(), file_stem(), file_extension(), file_folder()]", R"(["orders.2025.csv","orders.2025",".csv","eu"])"},
    {"[file_path(), file_size(), record_number(), now()]", R"(["eu/orders.2025.csv",42,101,"2025-03-04T10:00:00Z"])"},
};

constexpr Case kErrors[] = {
    {"n / zero", "error: n, zero: division by zero"},
    {"n * 1e37", "overflow"},
    {"huge > 0", "huge: 1e60 has more than 38 digits"},
    {"name * 2", R"(name: "Émile Zoë" is not a number)"},
    {"name > 2", "is not a number"},
    {"euro + 1", "name its decimal mark"},
    {"number(euro, '.')", "is not a number with the decimal mark '.'"},
    {"yes and name", R"(error: name: "Émile Zoë" is neither true nor false)"},
    {"price::integer", "120.50 is not a whole number"},
    {"price::decimal(4, 2)", "120.50 does not fit decimal(4, 2)"},
    {"tags > 1", "an array cannot be compared"},
    {"json.a", "parse_json"},
    {"substr(name, zero)", "count from 1"},
    {"unclear < '2025-06-01'", "could have the day first or the month first"},
    {"unclear < at", "could have the day first or the month first"},
    {"parse_date(replace(unclear, '2025', '25'), 'd/M/yyyy')", "is not a date of the form"},
    {"parse_date(replace(unclear, '03', '31'), 'd/M/yyyy')", "is not a date of the form"},
    {"parse_date(unclear || 'x', 'd/M/yyyy')", "is not a date of the form"},
    {"date_add('year', 9000, at)", "outside the years 1 to 9999"},
    {"from_epoch(n * 1e12)", "divide milliseconds"},
    {"regexp_matches(long, '^(a|aa)+b$')", "limit"},
};

constexpr Case kMistakes[] = {
    {"n >= ", "f:1:5: the expression ends where a value is needed"},
    {"Order Date > 1", "f:1:7: found \"Date\" where an operator is needed"},
    {"(n + 1", "f:1:7: the expression ends where \")\" is needed"},
    {"name = 'abc", "f:1:8: this quote is never closed"},
    {"yes && no", "try: write and"},
    {"n > 1 || n < 0", "f:1:12: comparisons cannot be chained"},
    {"1 < n < 3", "comparisons cannot be chained"},
    {"name = \u2018x\u2019", "straight quotes"},
    {"n = null", "f:1:5: a comparison with null is never true"},
    {"name + ' '", "join texts with ||"},
    {"1 + uper(name)", "f:1:5: there is no function uper\n  1 + uper(name)\n      ^\n  try: did you mean upper(text)?"},
    {"round(n, 1, 2)", "f:1:13: round has too many arguments"},
    {"n + 1 and yes", "f:1:1: this is a number, where true or false is needed"},
    {"now() + 1", "date_add"},
    {"date(at) > 2025-01-01", "put a date in quotes"},
    {"date(at) > '03/04/2025'", "f:1:12: \"03/04/2025\" could have the day first"},
    {"n + 1 / 0", "f:1:5: division by zero"},
    {"12x", "is not a number"},
    {"n::intger", "did you mean integer?"},
    {"regexp_matches(name, '(')", "f:1:22: \"(\" is not a regular expression"},
    {"regexp_matches(name, word)", "must be a fixed text"},
    {R"(regexp_replace(name, '(a)', '\1'))", "write $1"},
    {"regexp_replace(name, '(a)', '$2')", "f:1:29:"},
    {"date_format(at, 'YYYY-MM-dd')", "Y is the year of the week"},
    {"date_format(at, 'yyyy-mm-dd')", "m is the minute"},
    {"parse_date(at, 'yyyy-MM-ddTHH')", "the letter T means nothing"},
    {"date_format(at, 'yyyy', 'Paris')", "f:1:25: \"Paris\" is not a time zone"},
    {"date_add('dya', 1, at)", "did you mean day?"},
    {"sum(n)", "works across records"},
    {"end > 1", "put it in double quotes"},
};

constexpr Case kDateSpellings[] = {
    {"2025-03-14", "2025-03-14T00:00:00Z"}, {" 2025/3/14 ", "2025-03-14T00:00:00Z"}, {"20250314", "2025-03-14T00:00:00Z"},
    {"14.03.2025", "2025-03-14T00:00:00Z"}, {"3/14/2025", "2025-03-14T00:00:00Z"}, {"03/03/2025", "2025-03-03T00:00:00Z"},
    {"14-MAR-2025", "2025-03-14T00:00:00Z"}, {"Friday, March 14th, 2025", "2025-03-14T00:00:00Z"},
    {"Sept. 4 2025 at 12:05 AM", "2025-09-04T00:05:00Z"}, {"Fri, 14 Mar 2025 09:30:00 GMT", "2025-03-14T09:30:00Z"},
    {"2025-03-14 9:30:00,123456789 +0100", "2025-03-14T08:30:00.123456Z"}, {"20250314t093000z", "2025-03-14T09:30:00Z"},
    {"04/03/2025", "day first or the month first"}, {"14/03/25", "a year of two digits"}, {"2025-02-29", "does not exist"},
    {"2025-03-14 24:00", "does not exist"}, {"2025-03-14 09:30 CST", "names its time zone by letters"},
    {"March 2025", "is not a date"}, {"45730", "is not a date"}, {"2025-03-14x", "is not a date"},
    {"1741944600", "is not a date"},
};
// clang-format on

TEST(Expression, GivesItsResultFromColumnsAndFromWholeRecords) {
  for (const Case& c : kResults) {
    EXPECT_EQ(Outcome(c.text), c.expected) << c.text;
    EXPECT_EQ(Outcome(c.text, kRecord, Batch::Shape::kObject), c.expected) << c.text;
  }
}

TEST(Expression, NamesTheCauseOfAnError) {
  for (const Case& c : kErrors) {
    EXPECT_THAT(Outcome(c.text), testing::StartsWith("error: ")) << c.text;
    EXPECT_THAT(Outcome(c.text), HasSubstr(c.expected)) << c.text;
  }
}

TEST(Expression, PointsAtAMistake) {
  for (const Case& c : kMistakes) {
    EXPECT_THAT(Outcome(c.text), testing::StartsWith("f:1:")) << c.text;
    EXPECT_THAT(Outcome(c.text), HasSubstr(c.expected)) << c.text;
  }
}

TEST(Expression, ReadsDatesAsPeopleSpellThem) {
  for (const Case& c : kDateSpellings)
    EXPECT_THAT(Outcome("timestamp($)", Value(c.text).ToJson()), HasSubstr(c.expected));
}

TEST(Expression, RefusesWhatIsTooDeepOrTooLarge) {
  std::string chain = "n";
  std::string doubling = "n";
  for (int i = 0; i < 300; ++i) chain += " + n";
  for (int i = 0; i < 40; ++i) doubling = "nullif(" + doubling + ", 1)";
  for (const std::string& text : {std::string(100'000, '('), std::string(100'000, '-') + "1", chain, doubling}) {
    EXPECT_THAT(Outcome(text), HasSubstr("the expression has over 200 levels"));
  }
}

TEST(Expression, FilterDropsFalseNullAndFailedRows) {
  for (const char* text : {"10 / x > 1 and y", "not (10 / x <= 1 or not y)", "if(10 / x > 1, y, false)"}) {
    Records records({R"({"x":1,"y":true})", R"({"x":0,"y":true})", R"({"x":20,"y":"?"})", R"({"x":2})",
                     R"({"x":"?","y":true})", R"({"X":3,"y":"yes"})", R"({"x":1,"y":true})"},
                    Batch::Shape::kWhole);
    records.batch.selection().pop_back();
    Problems problems;
    std::vector<RowError> errors;
    Expression::CompileCondition(Typed(text), problems).Filter(records.batch, Context(), errors);
    EXPECT_THAT(records.batch.selection(), ElementsAre(0, 5)) << text;
    ASSERT_GE(errors.size(), 2) << text;
    EXPECT_EQ(errors.front().row, 1);
    EXPECT_EQ(errors.back().row, 4);
  }
}

TEST(Expression, MapsAndListsBuildValues) {
  Problems problems;
  const ConfigNode source = ParseYaml({"f", "{a: n + 1, b: [\"'x'\", null]}"}, "", problems);
  const Expression expression = Expression::Compile(source, problems);
  std::vector<RowError> errors;
  const Records records({kRecord}, Batch::Shape::kWhole);
  EXPECT_EQ(expression.Evaluate(records.batch, Context(), errors)->text(), R"({"a":13,"b":["x",null]})");
}

std::string Rendered(const std::string& text, Template::Escaping escaping) {
  Problems problems;
  const Template compiled = Template::Compile(Typed(text), escaping, problems);
  if (!problems.empty()) return problems.Report();
  const Records records({kRecord}, Batch::Shape::kWhole);
  std::vector<RowError> errors;
  const Cell* cells = compiled.Render(records.batch, Context(), errors);
  return errors.empty() ? std::string(cells[0].text()) : errors[0].reason;
}

TEST(Template, KeepsValuesAsValues) {
  using enum Template::Escaping;
  EXPECT_EQ(Rendered("$5 $${n} ${n}'s ${nothing}${ {a: '}'} }", kNone), R"($5 ${n} 12's {"a":"}"})");
  EXPECT_EQ(Rendered("/a/${name || '/?'}?q=${blank}", kUrlComponent), "/a/%C3%89mile%20Zo%C3%AB%2F%3F?q=");
  EXPECT_THAT(Rendered("/a/${blank}", kUrlComponent), HasSubstr("blank is \"\", which cannot be part of the path"));
  EXPECT_THAT(Rendered("/a/${'..'}/b", kUrlComponent), HasSubstr("cannot be part of the path"));
  EXPECT_THAT(Rendered("${'a\nb'}", kHeaderValue), HasSubstr("control character"));
  EXPECT_THAT(Rendered("a ${n", kNone), HasSubstr("f:1:6: a ${ is never closed"));
}

TEST(PathTemplate, SplitsAtTheLastFixedFolder) {
  const std::array<const char*, 3> cases[] = {
      {"out/${date_format(now(), 'yyyy/MM')}/${file_stem()}-${part}.jsonl", "out", "2025/03/orders.2025-7.jsonl"},
      {"a.csv", ".", "a.csv"},
      {"/a.csv", "/", "a.csv"},
      {"file:///a.csv", "file:///", "a.csv"},
      {"sftp://h/$${x}/p-${file_path()}", "sftp://h/${x}", "p-eu/orders.2025.csv"},
      {"done/${''}/${'/x'}", "done", "x"},
  };
  for (const auto& [text, folder, rest] : cases) {
    Problems problems;
    ConfigNode path = Typed(text);
    EXPECT_EQ(PathTemplate::SplitOff(path, problems).Render(Context().file(), 7), rest);
    EXPECT_EQ(path.text, folder);
    EXPECT_EQ(problems.Report(), "");
  }
}

TEST(PathTemplate, CannotLeaveItsFolderOrReadARecord) {
  Problems problems;
  ConfigNode path = Typed("out/${file_stem()}/x");
  EXPECT_THROW(PathTemplate::SplitOff(path, problems).Render({.name = "...csv"}), Error);
  path = Typed("out/${sku}");
  PathTemplate::SplitOff(path, problems);
  EXPECT_THAT(problems.Report(), HasSubstr("f:1:7: a path is made once for a file"));
}

TEST(Regex, GivesGroupsAndToleratesAnyBytes) {
  Regex::Groups groups;
  ASSERT_TRUE(Regex("(a)(x)?(b*)").Search("-a", &groups));
  EXPECT_THAT(groups, ElementsAre("a", "a", "", ""));
  EXPECT_EQ(groups[2].data(), nullptr);
  EXPECT_NE(groups[3].data(), nullptr);
  EXPECT_FALSE(Regex(".*").Matches("a\xff"));
  EXPECT_TRUE(Regex().Matches({}));
  EXPECT_EQ(Regex("a").Replace("aaa", "<$0$0>"), "<aa><aa><aa>");
}

TEST(DatePattern, FollowsItsZone) {
  const DatePattern pattern("yyyy-MM-dd'T'HH:mm:ss.SSS", "America/New_York");
  EXPECT_EQ(pattern.Format(Timestamp(1751371200250ms)), "2025-07-01T08:00:00.250");
  EXPECT_EQ(pattern.Parse("2025-07-01T08:00:00.250"), Timestamp(1751371200250ms));
  EXPECT_EQ(pattern.Parse("2025-03-09T02:30:00.000"), std::nullopt);  // The clocks skipped it.
}

}  // namespace
}  // namespace millrace
