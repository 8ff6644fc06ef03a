#include "data/json_path.h"

#include <gmock/gmock.h>

#include "data/json.h"
#include "data/value.h"

namespace millrace {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kMill = R"({
  "name": "weir \"two\"", "a.b": {"c d": null}, "limit": 40, "levels": [41, 39.5, 43, 7],
  "gauges": [
    {"id": 9007199254740993, "cm": 41, "tags": ["x", "y"], "site": {"id": "é"}},
    {"id": 9007199254740992, "cm": 7.50, "tags": [], "dry": false},
    {"id": "3", "cm": null, "tags": ["z"]}]})";

std::string JsonOf(Cell cell) { return cell.kind == Kind::kAbsent ? "absent" : Value::FromCell(cell).ToJson(); }

std::string Evaluate(std::string_view path) {
  Arena arena;
  try {
    return JsonOf(JsonPath::Parse(path).Evaluate(ParseJson(kMill, arena), arena));
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(JsonPath, GivesAValueOrAList) {
  const std::pair<const char*, const char*> cases[] = {
      {"$.name", R"("weir \"two\"")"},
      {" gauges[0].site.id ", R"("é")"},
      {R"($['a.b']["c\u0020d"])", "null"},
      {"$.levels.[-1]", "7"},
      {"$.levels[4]", "absent"},
      {"$.levels[-5]", "absent"},
      {"$.levels['']", "absent"},
      {"$.limit.more", "absent"},
      {"$.levels[ 2, 0 ]", "[43,41]"},
      {"$.levels[1:3]", "[39.5,43]"},
      {"$.levels[-2:]", "[43,7]"},
      {"$.levels[:-3]", "[41]"},
      {"$.levels[-9:99]", "[41,39.5,43,7]"},
      {"$.gauges[*].cm", "[41,7.50,null]"},
      {"$.gauges[*].nothing", "[]"},
      {"$['a.b'].*", "[null]"},
      {"$..id", R"([9007199254740993,"é",9007199254740992,"3"])"},
      {"$..tags[0]", R"(["x","z"])"},
      {"$..[?(@.id == 'é')]", R"([{"id":"é"}])"},
      {"$.gauges[1]['dry','cm','none']", R"({"dry":false,"cm":7.50})"},
      {"$.gauges[1:]['dry','cm']", R"([{"dry":false,"cm":7.50},{"cm":null}])"},
      {"$.levels[?(@ > $.limit)]", "[41,43]"},
      {"$[?(@.limit == 40)].limit", "[40]"},
      {"$.levels.length()", "4"},
      {"$.gauges[*].tags.size()", "[2,0,1]"},
      {"$..tags.length()", "3"},
      {"$..cm.sum()", "48.5"},
      {"$.levels.max()", "43.0"},
      {"$.levels.min()", "7.0"},
      {"$.levels.avg()", "32.625"},
      {"$['a.b'].keys()", R"(["c d"])"},
  };
  for (const auto& [path, expected] : cases) EXPECT_EQ(Evaluate(path), expected) << path;
}

TEST(JsonPath, Filters) {
  const std::pair<std::string, const char*> cases[] = {
      {"@.cm>7.5", "[41]"},
      {"@.cm <= 75e-1", "[7.50]"},
      {"@.id == 9007199254740992", "[7.50]"},
      {"@.id == 3", "[null]"},
      {"@.id === 3", "[]"},
      {"@.cm == null", "[null]"},
      {"@.dry == null", "[]"},
      {"@.dry != false", "[41,null]"},
      {"@.dry", "[7.50]"},
      {"!@.dry && !(@.site)", "[null]"},
      {"@.dry || @.cm > 1 && @.site", "[41,7.50]"},
      {"(@.dry || @.cm > 1) && @.site", "[41]"},
      {"@.cm in [41, 'q', null]", "[41,null]"},
      {"@.cm NIN $.levels", "[7.50,null]"},
      {"@.tags contains 'y'", "[41]"},
      {"@.tags subsetof ['z', \"x\"]", "[7.50,null]"},
      {"@.tags all ['y', 'x']", "[41]"},
      {"@.tags anyof ['z', 'x']", "[41,null]"},
      {"@.tags noneof ['z']", "[41,7.50]"},
      {"@.site.id size 1", "[41]"},
      {"@.tags empty true", "[7.50]"},
      {"@.tags.length() >= 1", "[41,null]"},
      {"@.tags[?(@ == 'z')]", "[null]"},
  };
  for (const auto& [filter, expected] : cases) {
    EXPECT_EQ(Evaluate("$.gauges[?(" + filter + ")].cm"), expected) << filter;
  }
}

TEST(JsonPath, PatternsAreCompiledByTheCaller) {
  const auto compile = [](const std::string& pattern) -> JsonPath::Matcher {
    EXPECT_EQ(pattern, R"((?i)a\/b)");
    return [](std::string_view text) { return text == "z"; };
  };
  Arena arena;
  const JsonPath path = JsonPath::Parse(R"($.gauges[?(@.tags =~ /a\/b/i)].id)", compile);
  EXPECT_EQ(JsonOf(path.Evaluate(ParseJson(kMill, arena), arena)), R"(["3"])");
}

TEST(JsonPath, MistakesAreRefusedWithTheirPlace) {
  for (const char* path : {"",
                           "$.",
                           "$..",
                           "$a",
                           "$.a b",
                           "$[",
                           "$[]",
                           "$[a]",
                           "$['a",
                           "$['a\\",
                           "$['a',]",
                           "$[1,]",
                           "$[1:2:3]",
                           "$[99999999999999999999]",
                           "$.a.nope()",
                           "$.a.length().b",
                           "$[?(@.a = 1)]",
                           "$[?(1)]",
                           "$[?(@.a == b)]",
                           "$[?(@.a]",
                           "$[?(@.a =~ /b/)]"}) {
    EXPECT_THAT(Evaluate(path), HasSubstr("is not valid at")) << path;
  }
  EXPECT_THAT(Evaluate("$.orders[*"), HasSubstr("at its end: expected ]"));
  EXPECT_THAT(Evaluate("$[?" + std::string(100'000, '(')), HasSubstr("64 levels"));
}

TEST(JsonPath, ReplacesAndRemoves) {
  const char* cases[][3] = {
      {"$", R"([{"a":0,"b":[null,"\n",{"a":{"a":1}}],"a":true}])", "absent"},
      {"$.a", R"({"b":[null,"\n",{"a":{"a":1}}],"a":[true]})", R"({"b":[null,"\n",{"a":{"a":1}}]})"},
      {"$.b[1,0,0]", R"({"a":0,"b":[[null],["\n"],{"a":{"a":1}}],"a":true})",
       R"({"a":0,"b":[{"a":{"a":1}}],"a":true})"},
      {"$..a", R"({"b":[null,"\n",{"a":[{"a":[1]}]}],"a":[true]})", R"({"b":[null,"\n",{}]})"},
      {"$.b[?(@.a)].c", R"({"a":0,"b":[null,"\n",{"a":{"a":1}}],"a":true})",
       R"({"a":0,"b":[null,"\n",{"a":{"a":1}}],"a":true})"},
  };
  Arena arena;
  const Cell root = ParseJson(R"({"a":0,"b":[null,"\n",{"a":{"a":1}}],"a":true})", arena);
  const auto wrap = [&](Cell value) { return Value::Array({Value::FromCell(value)}).ToCell(arena); };
  for (const auto& [path, wrapped, removed] : cases) {
    EXPECT_EQ(JsonOf(JsonPath::Parse(path).Replace(root, wrap, arena)), wrapped) << path;
    EXPECT_EQ(JsonOf(JsonPath::Parse(path).Remove(root, arena)), removed) << path;
  }
}

}  // namespace
}  // namespace millrace
