// Fails every operation of a whole run in turn, and holds the result to that of a run in which nothing failed.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <ostream>

#include "base/log.h"
#include "machine.h"
#include "storage/path.h"

namespace millrace {
namespace {

struct Scenario {
  const char* name;
  const char* done;  // The source's option.
  const char* rest;  // Of the flow.
  Files outputs;     // Of a clean run, under /out. Rolled files are joined under the name of the first.
  bool on_server = false;
  std::vector<std::string> databases;  // Each takes the place of the next sink.
  bool shows_only_committed = true;

  friend std::ostream& operator<<(std::ostream& out, const Scenario& scenario) { return out << scenario.name; }
};

Machine::Setup SetupOf(const Scenario& scenario) {
  return {.inputs = {{"/in/a.csv", "id,kind\n1,x\nbad,y\n2,y\n3,x\n4,x\nshort\n5,z\n"},
                     {"/in/b.json", R"([{"id":6,"kind":"x"},{"id":7,"kind":"y"},{"id":8,"kind":"y"},{"id)"},
                     {"/in/c.csv", "id,kind\n9,x\n"}},
          .flow = fmt::format("source: {{uri: in, stable_for: 0s, done: {}, failed: {{move: failed}}}}\n"
                              "read: {{types: {{id: integer}}}}\ncheckpoint: 0s\n{}",
                              scenario.done, scenario.rest),
          .on_server = scenario.on_server,
          .databases = scenario.databases};
}

class FaultTest : public testing::TestWithParam<Scenario> {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kNothing);
    Machine clean(SetupOf(GetParam()));
    clean.Run();
    files_ = clean.Contents();
    ledger_ = clean.Ledger();
  }

  // Gives `disrupt` a new machine and each operation in turn, until it says that the run had no such operation.
  void AtEveryOperation(const std::function<bool(Machine& machine, int operation, std::mt19937& random)>& disrupt) {
    int operation = 0;
    for (bool reached = true; reached && !HasFailure(); ++operation) {
      SCOPED_TRACE(fmt::format("operation {}", operation));
      std::mt19937 random(operation);
      Machine machine(SetupOf(GetParam()));
      reached = disrupt(machine, operation, random);
      machine.disk.Repair();
      machine.Run(2);
      EXPECT_EQ(machine.Contents(), files_);
      EXPECT_EQ(machine.Ledger(), ledger_);
      // What a finished run leaves is durable, but for drafts that the next run clears away.
      machine.disk.LosePower(random);
      machine.Run();
      EXPECT_EQ(machine.Contents(), files_) << "after a last power loss";
    }
    EXPECT_GT(operation, 50);
  }

  bool Crash(Machine& machine, int operation, Outage outage) {
    machine.disk.FailAt(operation, outage);
    const bool reached = machine.Run();
    for (const auto& [path, bytes] : machine.Contents()) {
      const bool may_be_taken_back = path.starts_with("/out/") && !GetParam().shows_only_committed;
      if (path.starts_with("/in/") || NameOf(path).starts_with('.') || may_be_taken_back) continue;
      // Zeros are what a power loss left, until recovery gets to them.
      EXPECT_THAT(files_[path], testing::StartsWith(bytes.substr(0, bytes.find('\0'))))
          << path << " showed what was never committed";
    }
    machine.disk.Repair();
    return reached;
  }

  Files files_;
  std::string ledger_;
};

TEST_P(FaultTest, ACleanRunIsRight) {
  Files outputs = files_;
  std::erase_if(outputs, [](const auto& file) { return !file.first.starts_with("/out/"); });
  EXPECT_EQ(outputs, GetParam().outputs);
  EXPECT_THAT(files_["/rejects/a.csv.rejects.jsonl"],
              testing::MatchesRegex(fmt::format("[^\n]*\"record\":2,[^\n]*\n{}[^\n]*\"record\":6,[^\n]*\n",
                                                GetParam().databases.empty() ? "" : "[^\n]*unlucky[^\n]*\n")));
  EXPECT_TRUE(files_.contains("/failed/b.json"));
  EXPECT_THAT(ledger_, testing::MatchesRegex("a.csv completed .*; b.json failed .*; c.csv completed [0-9+]*; "));
}

TEST_P(FaultTest, OneError) {
  AtEveryOperation([&](Machine& machine, int operation, auto&) { return Crash(machine, operation, Outage::kOnce); });
}

TEST_P(FaultTest, Kill) {
  AtEveryOperation(
      [&](Machine& machine, int operation, auto&) { return Crash(machine, operation, Outage::kFromThenOn); });
}

TEST_P(FaultTest, PowerLoss) {
  AtEveryOperation([&](Machine& machine, int operation, std::mt19937& random) {
    const bool reached = Crash(machine, operation, Outage::kFromThenOn);
    machine.disk.LosePower(random);
    return reached;
  });
}

// Recovery takes some tens of operations. MILLRACE_FAULT_ROUNDS tries more of them for each first fault.
TEST_P(FaultTest, MoreFaultsDuringRecovery) {
  const char* rounds = std::getenv("MILLRACE_FAULT_ROUNDS");
  for (int round = 0; round < (rounds != nullptr ? std::stoi(rounds) : 2) && !HasFailure(); ++round) {
    SCOPED_TRACE(fmt::format("round {}", round));
    AtEveryOperation([&](Machine& machine, int operation, std::mt19937& random) {
      random.seed(operation * 1000 + round);
      const auto any_outage = [&] { return random() % 2 == 0 ? Outage::kOnce : Outage::kFromThenOn; };
      const bool reached = Crash(machine, operation, any_outage());
      for (int again = 0; again < 3; ++again) {
        if (random() % 2 == 0) machine.disk.LosePower(random);
        Crash(machine, static_cast<int>(random() % 48), any_outage());
      }
      machine.disk.LosePower(random);
      return reached;
    });
  }
}

constexpr const char* kOfA = "1,x\n2,y\n3,x\n4,x\n5,z\n";
constexpr const char* kOfB = "6,x\n7,y\n8,y\n";
constexpr const char* kOfC = "9,x\n";
const std::string kHeader = "id,kind\n";

const std::vector<Scenario> kScenarios{
    {.name = "Appended",
     .done = "{move: done}",
     .rest = "sink: out/all.csv",
     .outputs = {{"/out/all.csv", kHeader + kOfA + kOfB + kOfC}},
     .shows_only_committed = false},
    {.name = "Followed",
     .done = "{move: done}, follow: true, finish_after: 0s",
     .rest = "sink: out/all.csv",
     .outputs = {{"/out/all.csv", kHeader + kOfA + kOfB + kOfC}},
     .shows_only_committed = false},
    {.name = "AppendedByWholeFiles",
     .done = "delete",
     .rest = "commit: file\nsink: out/all.csv",
     .outputs = {{"/out/all.csv", kHeader + kOfA + kOfC}}},
    {.name = "ForEachInput",
     .done = "{move: other/done}",
     .rest = "commit: file\nsink: out/${file_stem()}.csv",
     .outputs = {{"/out/a.csv", kHeader + kOfA}, {"/out/c.csv", kHeader + kOfC}}},
    {.name = "Rolled",
     .done = "keep",
     .rest = "sink: {file: {path: out/part.csv, header: false, roll: {size: 12}}}",
     .outputs = {{"/out/part", std::string(kOfA) + kOfB + kOfC}}},
    {.name = "OnAServer",
     .done = "{move: done}",
     .rest = "sink: [out/all.csv, 'out/${file_stem()}.csv']",
     .outputs = {{"/out/all.csv", kHeader + kOfA + kOfB + kOfC},
                 {"/out/a.csv", kHeader + kOfA},
                 {"/out/b.csv", kHeader + kOfB},
                 {"/out/c.csv", kHeader + kOfC}},
     .on_server = true},
    {.name = "WithStepsThatRemember",
     .done = "delete",
     .rest = "sink: [{steps: [dedupe: {key: kind, within: flow}], sink: out/first.csv},\n"
             "       {steps: [aggregate: {by: kind, compute: {sum: sum(id)}}], sink: out/sums.csv},\n"
             "       {steps: [select: [id], chunk: 3], sink: out/chunks.jsonl}]",
     .outputs = {{"/out/first.csv", kHeader + "1,x\n2,y\n5,z\n"},
                 {"/out/sums.csv", "kind,sum\nx,8\ny,2\nz,5\nx,6\ny,15\nx,9\n"},
                 {"/out/chunks.jsonl", R"([{"id":1},{"id":2},{"id":3}])"
                                       "\n"
                                       R"([{"id":4},{"id":5}])"
                                       "\n"
                                       R"([{"id":6},{"id":7},{"id":8}])"
                                       "\n"
                                       R"([{"id":9}])"
                                       "\n"}},
     .shows_only_committed = false},
    {.name = "TwoDatabasesAndAFile",
     .done = "delete",
     .rest = "sink: [1.csv, 2.csv, 'out/${file_stem()}.csv']",
     .outputs = {{"/out/authority", "1 2 3 5 6 7 8 9 "},
                 {"/out/follower", "1 2 3 5 6 7 8 9 "},
                 {"/out/a.csv", kHeader + kOfA},
                 {"/out/b.csv", kHeader + kOfB},
                 {"/out/c.csv", kHeader + kOfC}},
     .databases = {"/out/authority", "/out/follower"}},
    {.name = "TwoDatabasesByWholeFiles",
     .done = "delete",
     .rest = "commit: file\nsink: [1.csv, 2.csv]",
     .outputs = {{"/out/authority", "1 2 3 5 9 "}, {"/out/follower", "1 2 3 5 9 "}},
     .databases = {"/out/authority", "/out/follower"}},
};

INSTANTIATE_TEST_SUITE_P(, FaultTest, testing::ValuesIn(kScenarios), testing::PrintToStringParamName());

}  // namespace
}  // namespace millrace
