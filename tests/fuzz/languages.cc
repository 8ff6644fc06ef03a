#include <gtest/gtest.h>

#include "base/utf8.h"
#include "data/json.h"
#include "data/json_path.h"
#include "data/value.h"
#include "dialects/gingester/template/template.h"
#include "expr/expression.h"
#include "expr/java_regex.h"
#include "expr/template.h"
#include "targets.h"

namespace millrace::fuzz {
namespace {

constexpr std::string_view kRecord = R"({"n": 12, "price": 120.50, "x": -0.001, "big": 9223372036854775807,
  "nothing": null, "paid": true, "name": "Émile Zoë", "s": "", "t": "2025-12-31T23:30:05.25-05:00",
  "tags": ["a", 2, null], "a": {"b": "Oslo", "lines": [{"q": 1}, {"q": 5}]}})";

class OneRecord : public RecordContext {
 public:
  OneRecord() {
    batch.Reset(arena_, Batch::Shape::kWhole, 1);
    *batch.AddColumn() = ParseJson(kRecord, arena_);
  }

  const FileFacts& file() const override { return file_; }
  uint64_t RecordNumber(Origin origin) const override { return origin + 1; }

  Batch batch;

 private:
  Arena arena_;
  FileFacts file_{.name = "eu/orders.csv", .uri = "/in/eu/orders.csv"};
};

// The config readers let nothing but UTF-8 through.
ConfigNode Typed(std::string_view text) {
  if (!IsUtf8(text)) throw Error(Fault::kUsage, "not UTF-8");
  const auto file = std::make_shared<const ConfigFile>(ConfigFile{"flow.yaml", std::string(text)});
  return ConfigNode::Scalar(file->text, {file, 1, 1});
}

// Sinks copy a cell without looking at it again.
void ExpectSound(Cell cell) {
  if (cell.kind == Kind::kAbsent) return;
  Buffer json;
  AppendJson(cell, json);
  EXPECT_NO_THROW(Value::Parse(json.view())) << json.view();
}

void Evaluate(std::string_view input) {
  Problems problems;
  const Expression expression = Expression::Compile(Typed(input), problems);
  problems.ThrowIfAny();
  const OneRecord record;
  std::vector<RowError> errors;
  const Cell* cells = expression.Evaluate(record.batch, record, errors);
  if (errors.empty()) ExpectSound(cells[0]);
}

void Render(std::string_view input) {
  using enum Template::Escaping;
  for (const Template::Escaping escaping : {kNone, kUrlComponent, kHeaderValue, kPartOfName}) {
    Problems problems;
    const Template text = Template::Compile(Typed(input), escaping, problems);
    problems.ThrowIfAny();
    const OneRecord record;
    std::vector<RowError> errors;
    const Cell* cells = text.Render(record.batch, record, errors);
    if (errors.empty()) ExpectSound(cells[0]);
  }
}

void Query(std::string_view input) {
  const JsonPath path = JsonPath::Parse(Typed(input).text);
  Arena arena;
  const Cell root = ParseJson(kRecord, arena);
  ExpectSound(path.Evaluate(root, arena));
  ExpectSound(path.Remove(root, arena));
  if (!path.segments().empty() && path.segments().back().type == JsonPath::Segment::Type::kFunction) return;
  EXPECT_EQ(SelectParts({JsonTree::Of(root)}, path.segments()).size(), path.Select(root, arena).size());
}

void RenderFreeMarker(std::string_view input) {
  using gingester::Template;
  Arena arena;
  const JsonTree::Ptr variables = JsonTree::Of(ParseJson(kRecord, arena));
  const Template text(input, input.starts_with('[') ? Template::Syntax::kSquare : Template::Syntax::kAngle);
  text.Render(nullptr, gingester::Item::Text("item"), variables.get());
}

// A line each for the pattern, the replacement and the text.
void ReplaceAsJava(std::string_view input) {
  const std::string text = Typed(input).text;
  const auto [pattern, rest] = Cut(text, '\n');
  const auto [replacement, subject] = Cut(rest, '\n');
  const Regex regex = JavaRegex(pattern);
  regex.ForEachMatch(subject, [](const Regex::Groups& groups) { EXPECT_TRUE(IsUtf8(groups[0])); });
  EXPECT_TRUE(IsUtf8(regex.Replace(subject, JavaReplacement(replacement, regex.group_count()))));
}

}  // namespace

std::vector<Target> LanguageTargets() {
  return {{"expression", Evaluate},
          {"template", Render},
          {"jsonpath", Query},
          {"freemarker", RenderFreeMarker},
          {"regex", ReplaceAsJava}};
}

}  // namespace millrace::fuzz
