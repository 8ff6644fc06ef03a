// Fails every operation of a whole run in turn, and holds the result to that of a run in which nothing failed.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <ostream>

#include "base/log.h"
#include "dialects/native/flow.h"
#include "engine/destination.h"
#include "engine/run.h"
#include "state/sqlite_store.h"
#include "storage/path.h"
#include "storage/testing/simulated_disk.h"

namespace millrace {
namespace {

using Files = std::map<std::string, std::string>;
using Outage = SimulatedDisk::Outage;

// A commit can fail before it happens or after. What SQLite does in between is its own tests' business.
class StoreOnDisk final : public StateStore {
 public:
  explicit StoreOnDisk(SimulatedDisk& disk) : disk_(disk) {}

  void Apply(const Commit& commit) override {
    disk_.Operate("commit");
    store_->Apply(commit);
    disk_.Operate("confirm the commit");
  }

  std::string Token() override { return store_->Token(); }
  Value Slot(const std::string& name) override { return store_->Slot(name); }
  int64_t NewFileId() override { return store_->NewFileId(); }
  void ReuseFileIds() override { store_->ReuseFileIds(); }
  Commit Snapshot() override { return store_->Snapshot(); }
  std::vector<LedgerEntry> Unsettled() override { return store_->Unsettled(); }
  std::optional<LedgerEntry> File(int64_t id) override { return store_->File(id); }
  std::vector<Notice> Notices() override { return store_->Notices(); }
  void ForEachFile(const std::function<void(const LedgerEntry&)>& visit) override { store_->ForEachFile(visit); }

  std::optional<LedgerEntry> Latest(const std::string& name, int64_t before_id) override {
    return store_->Latest(name, before_id);
  }

  void Search(const FileFilter& filter, int64_t before_id,
              const std::function<bool(const LedgerEntry&)>& visit) override {
    store_->Search(filter, before_id, visit);
  }

  void ForEachStepEntry(const std::string& node, int64_t file,
                        const std::function<void(std::string_view, std::string_view)>& visit) override {
    store_->ForEachStepEntry(node, file, visit);
  }

 private:
  SimulatedDisk& disk_;
  std::unique_ptr<StateStore> store_ = MakeMemoryStore();
};

// A database that shows its table as a file, and refuses the id 4. Its commits can fail before they happen or after.
class DatabaseOnDisk final : public Destination {
 public:
  struct Durable {
    std::string rows;
    std::vector<CommitRecord> records;
  };

  class Table final : public Target {
   public:
    explicit Table(DatabaseOnDisk& database) : database_(database) {}

    std::unique_ptr<Encoder> MakeEncoder() override { return std::make_unique<IdEncoder>(); }

    std::vector<Refusal> Load(const std::vector<std::string>& /*columns*/, const Encoded& rows) override {
      database_.disk_.Operate("load rows");
      std::vector<Refusal> refused;
      for (size_t i = 0; i < rows.ends.size(); ++i) {
        const char id = rows.bytes.view()[i];
        id == '4' ? refused.push_back({i, "4 is unlucky"}) : database_.uncommitted_.push_back(id);
      }
      return refused;
    }

   private:
    struct IdEncoder final : Encoder {
      void Encode(Packet& packet, const RecordContext& /*context*/) override {
        for (const Row row : packet.batch->selection()) {
          packet.encoded.bytes.Append(Value::FromCell(packet.batch->Record(row))["id"].text());
          packet.encoded.EndRecord();
        }
      }
    };

    DatabaseOnDisk& database_;
  };

  DatabaseOnDisk(SimulatedDisk& disk, std::string path, Durable& durable)
      : disk_(disk), path_(std::move(path)), durable_(durable) {}

  History TakeOver(const std::string& /*key*/, int64_t /*epoch*/, uint64_t known) override {
    disk_.Operate("take over");
    History history{.last = durable_.records.empty() ? 0 : durable_.records.back().sequence,
                    .records = durable_.records};
    std::erase_if(history.records, [&](const CommitRecord& record) { return record.sequence <= known; });
    return history;
  }

  void Mark() override { mark_ = uncommitted_.size(); }
  void RollBackToMark() override { uncommitted_.resize(mark_); }

  void Commit(const CommitRecord& record, bool replaces) override {
    disk_.Operate("commit rows");
    if (replaces) durable_.records.clear();
    durable_.records.push_back(record);
    disk_.Put(path_, durable_.rows += std::exchange(uncommitted_, ""));
    disk_.Operate("confirm the rows");
  }

 private:
  SimulatedDisk& disk_;
  std::string path_;
  Durable& durable_;
  std::string uncommitted_;
  size_t mark_ = 0;
};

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

class Machine {
 public:
  explicit Machine(const Scenario& scenario) : locator_("/", disk.Mount(!scenario.on_server), stop_) {
    disk.Put("/in/a.csv", "id,kind\n1,x\nbad,y\n2,y\n3,x\n4,x\nshort\n5,z\n");
    disk.Put("/in/b.json", R"([{"id":6,"kind":"x"},{"id":7,"kind":"y"},{"id":8,"kind":"y"},{"id)");
    disk.Put("/in/c.csv", "id,kind\n9,x\n");
    const std::string text = fmt::format(
        "source: {{uri: in, stable_for: 0s, done: {}, failed: {{move: failed}}}}\n"
        "read: {{types: {{id: integer}}}}\ncheckpoint: 0s\n{}",
        scenario.done, scenario.rest);
    Problems problems;
    flow_ = LoadNativeFlow({"flow.yaml", text}, "/", locator_, stop_, problems);
    problems.ThrowIfAny();
    flow_.limits.records = 2;
    auto node = flow_.nodes.begin();
    for (const std::string& path : scenario.databases) {
      node = std::find_if(node, flow_.nodes.end(), [](const Node& each) { return each.plan.index() == 1; });
      (node++)->plan = SinkPlan{.target = PlanDatabase(path), .withdraws = flow_.whole_files};
    }
  }

  // Returns whether the disk failed.
  bool Run(size_t threads = 1) {
    try {
      RunFlow(flow_, store_, {.once = true, .threads = threads, .spool = {disk.Mount(), "/spool"}}, stop_);
    } catch (const Error& error) {
      EXPECT_TRUE(error.fault() == Fault::kUnavailable && disk.has_failed()) << error.what();
    }
    return disk.has_failed();
  }

  std::string Ledger() {
    std::string text;
    store_.ForEachFile([&](const LedgerEntry& file) {
      text += fmt::format("{} {} {}+{}+{}{}; ", file.name, StatusName(file.status), file.totals.delivered,
                          file.totals.filtered, file.totals.rejected, file.to_put_away ? " to put away" : "");
    });
    return text;
  }

  SimulatedDisk disk;

 private:
  TargetPlan PlanDatabase(const std::string& path) {
    return {.server = path,
            .connect = [this, path] { return std::make_unique<DatabaseOnDisk>(disk, path, databases_[path]); },
            .make =
                [](Destination& database) {
                  return std::make_unique<DatabaseOnDisk::Table>(static_cast<DatabaseOnDisk&>(database));
                }};
  }

  std::map<std::string, DatabaseOnDisk::Durable> databases_;
  Stop stop_;
  Locator locator_;
  StoreOnDisk store_{disk};
  Flow flow_;
};

// Where a rolled file is cut depends on when runs ended.
Files JoinRolled(const Files& files) {
  Files joined;
  for (const auto& [path, bytes] : files) joined[path.starts_with("/out/part-") ? "/out/part" : path] += bytes;
  return joined;
}

class FaultTest : public testing::TestWithParam<Scenario> {
 protected:
  void SetUp() override {
    SetLogLevel(LogLevel::kNothing);
    Machine clean(GetParam());
    clean.Run();
    files_ = JoinRolled(clean.disk.Files());
    ledger_ = clean.Ledger();
  }

  // Gives `disrupt` a new machine and each operation in turn, until it says that the run had no such operation.
  void AtEveryOperation(const std::function<bool(Machine& machine, int operation, std::mt19937& random)>& disrupt) {
    int operation = 0;
    for (bool reached = true; reached && !HasFailure(); ++operation) {
      SCOPED_TRACE(fmt::format("operation {}", operation));
      std::mt19937 random(operation);
      Machine machine(GetParam());
      reached = disrupt(machine, operation, random);
      machine.disk.Repair();
      machine.Run(2);
      EXPECT_EQ(JoinRolled(machine.disk.Files()), files_);
      EXPECT_EQ(machine.Ledger(), ledger_);
      // What a finished run leaves is durable, but for drafts that the next run clears away.
      machine.disk.LosePower(random);
      machine.Run();
      EXPECT_EQ(JoinRolled(machine.disk.Files()), files_) << "after a last power loss";
    }
    EXPECT_GT(operation, 50);
  }

  bool Crash(Machine& machine, int operation, Outage outage) {
    machine.disk.FailAt(operation, outage);
    const bool reached = machine.Run();
    for (const auto& [path, bytes] : JoinRolled(machine.disk.Files())) {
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
     .outputs = {{"/out/authority", "12356789"},
                 {"/out/follower", "12356789"},
                 {"/out/a.csv", kHeader + kOfA},
                 {"/out/b.csv", kHeader + kOfB},
                 {"/out/c.csv", kHeader + kOfC}},
     .databases = {"/out/authority", "/out/follower"}},
    {.name = "TwoDatabasesByWholeFiles",
     .done = "delete",
     .rest = "commit: file\nsink: [1.csv, 2.csv]",
     .outputs = {{"/out/authority", "12359"}, {"/out/follower", "12359"}},
     .databases = {"/out/authority", "/out/follower"}},
};

INSTANTIATE_TEST_SUITE_P(, FaultTest, testing::ValuesIn(kScenarios), testing::PrintToStringParamName());

}  // namespace
}  // namespace millrace
