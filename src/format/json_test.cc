// The readers are held to ParseJson and JsonPath, which see a whole document at once.

#include <gmock/gmock.h>

#include <random>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "data/json_path.h"
#include "data/value.h"
#include "format/kernel.h"
#include "format/splitter.h"
#include "format/testing/plain.h"
#include "format/testing/read_all.h"

namespace millrace {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Records = std::vector<std::string>;

// What a file gives, with its failure apart.
struct Outcome {
  Records records;
  std::string failure;
  Position end;
};

Outcome Read(std::string_view text, const ReadOptions& options, const ReadPlan& plan = {}) {
  ReadResult result = ReadAll(text, options, plan);
  Outcome outcome{std::move(result.records), {}, result.end};
  if (outcome.records.empty() || !outcome.records.back().starts_with("!!")) return outcome;
  outcome.failure = outcome.records.back();
  outcome.records.pop_back();
  return outcome;
}

ReadOptions At(std::string path) { return {.format = InputFormat::kJson, .path = std::move(path)}; }
const ReadOptions kLines{.format = InputFormat::kJsonLines};

std::string Joined(const Records& records) { return Join({records.begin(), records.end()}, " "); }

TEST(JsonReader, FindsTheRecordsAtAPath) {
  const char* cases[][3] = {
      {"", R"([{"a":1}, 2.50, "x]", [3], null])", R"({"a":1} 2.50 "x]" [3] null)"},
      {"", R"({"a":[1]})", R"({"a":[1]})"},
      {"", "12", "12"},
      {"", " \n", ""},
      {"", "{\"a\":1}\n{\"a\":2}{}", R"({"a":1} {"a":2} {})"},
      {"", "\xef\xbb\xbf[\r\n1\r\n]\r\n", "1"},
      {"$", "[1]\n[2]", "[1] [2]"},
      {"$.a[*]", R"({"b":{"a":[0]},"s":"\"a\":[0]","\u0061":[1,{"a":[2]}],"c":[[]]})", R"(1 {"a":[2]})"},
      {"$.a[*]", R"({"a":[]})", ""},
      {"$.a[*].b", R"({"a":[]})", ""},
      {"$.a.*", R"({"a":{"x":1,"y":[2]}})", "1 [2]"},
      {"$['a.b'][*].v", R"({"a.b":[{"v":1},{"w":2},7,{"w":3,"v":null}]})", "1 null"},
      {"$[*].a[*]", R"([{"a":[1,2]},{"a":[]},{"a":[3]}])", "1 2 3"},
      {"$[1][*]", R"([{"m":0},[1,2],[3]])", "1 2"},
  };
  for (const auto& [path, text, records] : cases) {
    const Outcome outcome = Read(text, At(path));
    EXPECT_EQ(Joined(outcome.records), records) << text;
    EXPECT_EQ(outcome.failure, "") << text;
    ExpectSameHoweverRead(text, At(path));
  }
}

TEST(JsonReader, APathThatMatchesNothingSaysHowFarItLed) {
  const char* cases[][3] = {
      {"$.order[*]", R"({"n":1,"orders":[1]})", R"(did you mean "orders"?)"},
      {"$.rows[*]", R"({"n":1,"orders":[1]})", R"(include "n", "orders")"},
      {"$.a[*]", R"({"a":{"id":1}})", "$.a is an object, not an array"},
      {"$.a[*]", R"({"a":null})", "$.a is null, not an array"},
      {"$.a[*]", R"([{"a":[1]}])", "$ is an array, not an object"},
      {"$[*].a[*].b", R"([{"a":[]},{"a":[{"c":1}]}])", R"($[*].a[*] has no key "b")"},
      {"$[2]", "[1,2]", "$ has no item 2"},
      {"$.a", "", "the file is empty"},
  };
  for (const auto& [path, text, cause] : cases) {
    ReadOptions options = At(path);
    EXPECT_THAT(Read(text, options).failure, HasSubstr(cause));
    ExpectSameHoweverRead(text, options);
    options.rules.path_may_match_nothing = true;
    EXPECT_EQ(Read(text, options).failure, "");
  }
}

TEST(JsonReader, ABrokenFileFailsAfterItsGoodRecords) {
  const char* cases[][3] = {
      {R"({"a":[1,23)", "1", "ends inside"},
      {R"({"a":[1,{"b":"})", "1", "ends inside"},
      {R"({"a":[1])", "1", "ends before the closing }"},
      {R"({"a":[1,]})", "1", R"(expected a value after the comma, but found "]")"},
      {R"({"a":[1 2]})", "1", "expected a comma or ]"},
      {R"({"a":[1}})", "1", "expected a comma or ]"},
      {R"({"a":[1,{"b":2x},3]})", "1", "near \"2x"},
      {R"({"a":[1],"b":[01]})", "1", "not valid JSON"},
      {R"({"b":"\q","a":[1]})", "", "bad escape"},
      {"{\"b\":\"\xe9\",\"a\":[1]}", "", "charset"},
      {R"({a:[1]})", "", "a key in double quotes"},
      {R"({"a":[1]} 2)", "1", "is complete, but"},
  };
  for (const auto& [text, records, cause] : cases) {
    const Outcome outcome = Read(text, At("$.a[*]"));
    EXPECT_EQ(Joined(outcome.records), records) << text;
    EXPECT_THAT(outcome.failure, HasSubstr(cause)) << text;
    ExpectSameHoweverRead(text, At("$.a[*]"));
  }
  EXPECT_THAT(Read("[1,2]\n[3,4]\n", At("")).failure, HasSubstr("set the format to jsonl"));
}

TEST(JsonReader, LimitsAreExact) {
  const auto nested = [](size_t depth) {
    return "{\"a\":" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
  };
  for (const char* path : {"", "$.a[*]", "$.b"}) {
    ReadOptions options = At(path);
    options.rules.path_may_match_nothing = true;
    EXPECT_EQ(Read(nested(kMaxNesting), options).failure, "");
    EXPECT_THAT(Read(nested(kMaxNesting + 1), options).failure, HasSubstr("deeper than 1024"));
  }
  EXPECT_THAT(Read(nested(kMaxNesting) + "\n" + nested(kMaxNesting + 1), kLines).records,
              ElementsAre(nested(kMaxNesting), HasSubstr("deeper than 1024")));

  ReadOptions options = At("$.a[*]");
  options.max_record = 8;
  for (const std::string large : {"123456789", "\"1234567\"", "[1234567]"}) {
    for (const size_t bytes : {1, 100}) {
      const Outcome outcome =
          Read(R"({"b":[1,2,3,4,5,6],"a":[12345678,[123456],)" + large + "]}", options, {.limits = {bytes}});
      EXPECT_THAT(outcome.records, ElementsAre("12345678", "[123456]"));
      EXPECT_THAT(outcome.failure, HasSubstr("larger than max_record"));
    }
  }
}

TEST(JsonReader, RefusesPathsThatItCannotStreamOrResume) {
  for (const char* path : {"$..a", "$[-1]", "$[1:]", "$[0,1]", "$[?(@.a)]", "$.a.length()"}) {
    EXPECT_THAT(CheckStreamPath(path), HasSubstr("cannot be streamed"));
  }
  EXPECT_THAT(CheckStreamPath("$.a["), HasSubstr("not valid"));
  EXPECT_EQ(CheckStreamPath("orders[*]"), "");
  EXPECT_THROW(MakeJsonSplitter(At("$.b[*]"), MakeJsonSplitter(At("$.a[*]"), {})->Save()), Error);
}

TEST(JsonReader, ObjectsThatAgreeOnTheirOrderBecomeColumns) {
  const auto is_columns = [](const std::string& lines) {
    Block block;
    block.text.Append(lines);
    MakeJsonLinesSplitter(kLines, {})->Split(block, 0, true, 8192);
    Arena arena;
    Batch batch;
    batch.Reset(arena, Batch::Shape::kWhole, block.records.size());
    std::vector<RowError> bad;
    MakeJsonLinesParser()->Parse(block, batch, bad);
    return batch.shape() == Batch::Shape::kObject;
  };
  EXPECT_TRUE(
      is_columns("{\"a\":1,\"b\":2}\n{ \"a\" : [1], \"c\": \"\\n\" } \n{\"b\":1,\"\\u0063\":2}\n{}\n{\"a\":x}"));
  EXPECT_FALSE(is_columns("{\"a\":1,\"b\":2}\n{\"b\":1,\"a\":2}"));
  EXPECT_FALSE(is_columns("{\"a\":1,\"a\":2}"));
  EXPECT_FALSE(is_columns("{\"a\":1}\n2"));
  std::string sparse;
  for (int key = 0; key < 1000; ++key) sparse += "{\"" + std::to_string(key) + "\":1}\n";
  EXPECT_FALSE(is_columns(sparse));
}

// JSON in many spellings, with strings that look like structure and lengths that cross every register's edge.
class Generator {
 public:
  explicit Generator(int seed) : random_(seed), is_tidy_(seed % 4 != 0), is_spaced_(seed % 3 == 0) {}

  size_t Below(size_t limit) { return random_() % limit; }

  std::string Record() { return is_tidy_ || Below(4) > 0 ? Object(0) : Any(0); }

  std::string Document() {
    std::string records;
    for (size_t count = 2 + Below(5); count > 0; --count) records += Spaced(Record()) + (count > 1 ? ",\n" : "");
    return "{\"before\":" + Spaced(Any(0)) + "," + Spaced("\"a\"") + ":[" + records + "],\"z\":" + Any(0) + "}";
  }

  std::string Damaged(std::string json) {
    constexpr std::string_view kBytes = "\"\\{}[],: \t0-.eEx";
    const size_t at = Below(json.size());
    return json.replace(at, (json[at] & 0x80) != 0 ? 0 : Below(2), Below(2), kBytes[Below(kBytes.size())]);
  }

 private:
  std::string Pick(std::initializer_list<const char*> choices) { return choices.begin()[Below(choices.size())]; }
  std::string Spaced(const std::string& json) {
    return is_spaced_ ? Pick({"", " ", " \t"}) + json + Pick({"", " "}) : json;
  }

  std::string Object(int depth) {
    std::vector<std::string> keys = {"id", "", "a", "\\\"é\\u00e9", std::string(28, 'k'), std::string(70, 'k')};
    if (!is_tidy_) keys[Below(keys.size())] = keys[Below(keys.size())];
    std::string members;
    for (const std::string& key : keys) {
      if (Below(depth + 3) > 1) continue;
      members += (members.empty() ? "" : ",") + Spaced('"' + key + '"') + ":" + Spaced(Any(depth + 1));
    }
    return "{" + Spaced(members) + "}";
  }

  std::string Any(int depth) {
    const size_t kind = Below(depth < 2 ? 10 : 8);
    if (kind == 0) return Pick({"true", "false", "null"});
    if (kind < 4) {
      return Pick({"", "-"}) + (Below(4) == 0 ? "0" : std::string(1 + Below(Below(4) == 0 ? 40 : 4), '7')) +
             Pick({"", "", ".0", ".250"}) + Pick({"", "", "", "e5", "E-07"});
    }
    if (kind == 8) return Object(depth);
    if (kind == 9) return Below(3) == 0 ? "[]" : "[" + Spaced(Any(depth + 1)) + "," + Any(depth + 1) + "]";
    std::string text(Below(4) == 0 ? Below(70) : 0, 'x');
    for (size_t count = Below(5); count > 0; --count) {
      text +=
          Pick({"a", " ", "}", "]", "{", "[", ",", ":", "é", "\\\\", "\\\\", "\\\"", "\\n", "\\/", "\\ud83d\\ude00"});
    }
    return '"' + text + '"';
  }

  std::mt19937 random_;
  bool is_tidy_;  // Only objects, with their keys in one order.
  bool is_spaced_;
};

class JsonProperty : public ::testing::TestWithParam<std::string_view> {
  void SetUp() override { SelectKernel(GetParam()); }
  void TearDown() override { SelectKernel(SupportedKernels().front()); }
};

INSTANTIATE_TEST_SUITE_P(Kernels, JsonProperty, ::testing::ValuesIn(SupportedKernels()));

constexpr const char* kPaths[] = {"$.a[*]", "$.a[*]", "$.*", "$.a[1]", "$"};

TEST_P(JsonProperty, EveryCutAndEveryResumeGiveThePlainRecords) {
  for (int seed = 0; seed < 5; ++seed) {
    const std::string json = Generator(seed).Document();
    const ReadOptions options = At(kPaths[seed % std::size(kPaths)]);
    const Records expected = SelectPlainly(json, options.path).value();
    for (size_t bytes = 1; bytes <= json.size(); ++bytes) {
      const ReadPlan plan{.limits = {.bytes = bytes}, .read_size = bytes, .restart = bytes % 2 == 1};
      ASSERT_EQ(ReadAll(json, options, plan).records, expected) << "seed " << seed << ", blocks of " << bytes;
    }
  }
}

TEST(JsonReader, AFileThatWasCutShortGoesOnWhenItIsComplete) {
  for (int seed = 0; seed < 5; ++seed) {
    const std::string json = Generator(seed).Document();
    const ReadOptions options = At(kPaths[seed % std::size(kPaths)]);
    for (size_t size = 0; size < json.size(); ++size) {
      Outcome outcome = Read(json.substr(0, size), options, {.limits = {.bytes = 1 + size * 7 % 500}});
      ASSERT_NE(outcome.failure, "") << json.substr(0, size);
      const Records rest = ReadAll(json, options, {.from = outcome.end}).records;
      outcome.records.insert(outcome.records.end(), rest.begin(), rest.end());
      ASSERT_EQ(outcome.records, SelectPlainly(json, options.path)) << "seed " << seed << ", cut at " << size;
    }
  }
}

TEST(JsonReader, AFileGoesOnFromABadRecordWhenItIsMended) {
  const ReadOptions options = At("$[*].a[*]");
  const Outcome outcome = Read(R"([{"a":[1]},{"a":[2,{"b":x},4]},{"a":[5]}])", options);
  EXPECT_THAT(outcome.records, ElementsAre("1", "2"));
  EXPECT_THAT(ReadAll(R"([{"a":[1]},{"a":[2,{"b":3},4]},{"a":[5]}])", options, {.from = outcome.end}).records,
              ElementsAre(R"({"b":3})", "4", "5"));
}

TEST_P(JsonProperty, DamageIsFoundWhereverThePlainParserFindsIt) {
  for (int seed = 0; seed < 1000; ++seed) {
    Generator generator(seed);
    const std::string json = generator.Damaged(generator.Document());
    ReadOptions options = At(kPaths[seed % std::size(kPaths)]);
    options.rules.path_may_match_nothing = true;
    if (!IsUtf8(json)) continue;
    const Outcome outcome = Read(json, options);
    const auto expected = SelectPlainly(json, options.path);
    ASSERT_EQ(outcome.failure.empty(), expected.has_value()) << json << "\n" << outcome.failure;
    ASSERT_EQ(outcome.records, expected.value_or(outcome.records)) << json;
    const Outcome in_pieces = Read(json, options, {.limits = {.bytes = 1 + generator.Below(100)}});
    ASSERT_EQ(in_pieces.records, outcome.records) << json;
    ASSERT_EQ(in_pieces.failure, outcome.failure) << json;
  }
}

TEST_P(JsonProperty, EachLineIsReadOrRejectedAsIfItWereAlone) {
  for (int seed = 0; seed < 200; ++seed) {
    Generator generator(seed);
    std::string lines;
    Records expected;
    while (expected.size() < 20) {
      const std::string line =
          generator.Below(3) == 0 ? generator.Damaged(generator.Record() + " ") : generator.Record();
      if (!IsUtf8(line) || line.find_first_not_of(" \t") == std::string::npos) continue;
      lines += (lines.empty() ? "" : generator.Below(8) == 0 ? "\r\n \n" : "\n") + line;
      try {
        expected.push_back(Value::Parse(line).ToJson());
      } catch (const JsonError& error) {
        expected.push_back(std::string("!") + error.what());
      }
    }
    ASSERT_EQ(Read(lines, kLines).records, expected) << lines;
    ASSERT_EQ(Read(lines, kLines, {.limits = {.bytes = 1 + generator.Below(400)}}).records, expected) << lines;
  }
}

}  // namespace
}  // namespace millrace
