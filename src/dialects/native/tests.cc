#include "dialects/native/tests.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/decimal.h"
#include "base/text.h"
#include "engine/checks.h"
#include "engine/direct_sink.h"
#include "engine/run.h"
#include "sources/folder.h"
#include "state/sqlite_store.h"
#include "storage/stream.h"

namespace millrace {
namespace {

class RecordingSink final : public DirectSink {
 public:
  explicit RecordingSink(std::vector<Value>& records) : records_(records) {}

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    for (const Row row : packet.batch->selection()) records_.push_back(Value::FromCell(packet.batch->Record(row)));
  }

  void EndFile(Ending ending) override {
    if (ending == Ending::kWithdrawn) records_.clear();
  }

 private:
  std::vector<Value>& records_;
};

class RecordingRejects final : public RejectSink {
 public:
  explicit RecordingRejects(std::vector<std::string>& reasons) : reasons_(reasons) {}

  void Write(std::span<const Reject> rejects) override {
    for (const Reject& reject : rejects) {
      for (const SourceRecord& record : reject.records) {
        reasons_.push_back(fmt::format("record {}: {}", record.number, reject.reason));
      }
    }
  }

 private:
  std::vector<std::string>& reasons_;
};

// An object's members may come in any order, and 1.50 is 1.5.
bool Alike(const Value& a, const Value& b) {
  if (a.type() != b.type() || a.members().size() != b.members().size()) return false;
  if (a.type() == Value::Type::kNumber) {
    const std::optional<Decimal> number = Decimal::Parse(a.text());
    if (number) return number == Decimal::Parse(b.text());
  }
  const auto is_in_b = [&](const Value::Member& member) {
    const auto other = std::ranges::find(b.members(), member.name, &Value::Member::name);
    return other != b.members().end() && Alike(member.value, other->value);
  };
  return a.text() == b.text() && std::ranges::equal(a.items(), b.items(), Alike) &&
         std::ranges::all_of(a.members(), is_in_b);
}

void ReadExpected(const ConfigNode& expect, const Flow& flow, FlowTest& test, Problems& problems) {
  std::vector<std::string_view> sinks;
  for (const Node& node : flow.nodes) {
    if (std::holds_alternative<SinkPlan>(node.plan)) sinks.push_back(node.name);
  }
  if (expect.type == ConfigNode::Type::kList && sinks.size() == 1) {
    test.expected[std::string(sinks[0])] = expect.ToValue().items();
  } else if (expect.type != ConfigNode::Type::kMap || expect.children.empty()) {
    problems.Add(expect.place, "expect is a list of records, or with several sinks a map of such lists",
                 "the sinks are " + Join(sinks, ", "));
  } else {
    for (const ConfigNode& entry : expect.children) {
      if (std::ranges::find(sinks, entry.key) == sinks.end()) {
        problems.Add(entry.key_place, "there is no sink " + Quoted(entry.key), SuggestName(entry.key, sinks));
      }
      if (entry.type != ConfigNode::Type::kList) problems.Add(entry.place, "this must be a list of records");
      test.expected[entry.key] = entry.ToValue().items();
    }
  }
}

}  // namespace

const Spec& TestSpec() {
  using enum OptionType;
  static const Spec spec{
      .name = "test",
      .summary = "An item of `tests`. The flow's steps run for real; its source and sinks are left alone.",
      .options =
          {
              {"name", kText, "For the report."},
              {.name = "input",
               .type = kAny,
               .help = "A list of records, or the text of a file to be read as `read` says.",
               .required = true},
              {"file", kText, "The input's name.", "test.csv"},
              {.name = "expect",
               .type = kAny,
               .help = "The records that the sink must get, in order. With several sinks, a map from their names.",
               .required = true},
              {"rejected", kInteger, "How many records must be rejected.", "0"},
              {"fails", kBoolean, "Whether the file must fail.", "false"},
          },
      .example = "tests: [{input: [{id: 1}], expect: [{id: 1}]}]",
  };
  return spec;
}

std::vector<FlowTest> ReadTests(const ConfigNode& list, const Flow& flow, Problems& problems) {
  std::vector<FlowTest> tests;
  for (const ConfigNode& item : list.children) {
    const Settings settings(TestSpec(), item, problems);
    const ConfigNode input = settings.Node("input");
    FlowTest test{.name = settings.Has("name") ? settings.Text("name") : fmt::format("test {}", tests.size() + 1),
                  .file_name = settings.Text("file"),
                  .content = input.text,
                  .is_records = input.type == ConfigNode::Type::kList,
                  .rejected = static_cast<uint64_t>(settings.Integer("rejected")),
                  .fails = settings.Boolean("fails")};
    if (input.type == ConfigNode::Type::kMap) settings.Refuse("input", "input is a list of records, or a file's text");
    for (const ConfigNode& record : input.children) test.content += record.ToValue().ToJson() + "\n";
    if (settings.Has("expect")) ReadExpected(settings.Node("expect"), flow, test, problems);
    tests.push_back(std::move(test));
  }
  return tests;
}

std::vector<std::string> RunTest(Flow flow, const FlowTest& test, const Stop& stop) {
  std::map<std::string, std::vector<Value>> received;
  std::vector<std::string> rejects;
  for (Node& node : flow.nodes) {
    if (!std::holds_alternative<SinkPlan>(node.plan)) continue;
    node.plan = SinkPlan{.make = [&records = received[node.name]] { return std::make_unique<RecordingSink>(records); }};
  }
  flow.rejects = [&] { return std::make_unique<RecordingRejects>(rejects); };
  flow.source = PlanFolderSource({.root = BytesAsFile(test.content, test.file_name)});
  if (test.is_records) flow.read = {.format = InputFormat::kJsonLines};
  flow.replays = false;
  if (flow.checks) {
    flow.checks =
        std::make_shared<FileChecks>(FileChecks{flow.checks->most_rejects, flow.checks->most_rejects_percent,
                                                test.is_records ? FileChecks::Trailer() : flow.checks->trailer});
  }

  const std::unique_ptr<StateStore> store = MakeMemoryStore();
  const Outcome outcome = RunFlow(flow, *store, {.once = true}, stop);

  std::vector<std::string> differences;
  if (outcome.failed != test.fails) differences.emplace_back(test.fails ? "the file did not fail" : "the file failed");
  if (rejects.size() != test.rejected) {
    differences.push_back(fmt::format("{} records were rejected, not {}", rejects.size(), test.rejected));
    differences.insert(differences.end(), rejects.begin(), rejects.end());
  }
  for (const auto& [sink, expected] : test.expected) {
    const std::vector<Value>& got = received[sink];
    const auto [mine, theirs] = std::ranges::mismatch(got, expected, Alike);
    if (mine == got.end() && theirs == expected.end()) continue;
    differences.push_back(fmt::format("record {} of the sink {} is {}, and should be {}", mine - got.begin() + 1, sink,
                                      mine == got.end() ? "missing" : mine->ToJson(),
                                      theirs == expected.end() ? "absent" : theirs->ToJson()));
  }
  return differences;
}

}  // namespace millrace
