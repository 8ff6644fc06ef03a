// Random flows on random files, through random failures. MILLRACE_SIMULATIONS says how many, and MILLRACE_SEED the
// first.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/log.h"
#include "machine.h"

namespace millrace {
namespace {

class Dice {
 public:
  explicit Dice(int seed) : random(seed) {}

  int Below(int limit) { return static_cast<int>(random() % limit); }
  bool OneIn(int times) { return Below(times) == 0; }
  const char* Pick(std::initializer_list<const char*> choices) { return choices.begin()[random() % choices.size()]; }

  std::mt19937 random;
};

// One case. Its flow always has the sink /out/witness.csv, which gets the id of every sound record.
class Plot {
 public:
  explicit Plot(Dice& dice) : dice_(dice), whole_files_(dice.OneIn(3)) {
    for (int file = dice.Below(4); file >= 0; --file) AddInput(fmt::format("/in/{}", setup.inputs.size()));
    std::vector<std::string> branches;
    for (int count = dice.Below(3); count > 0; --count) {
      setup.databases.push_back(fmt::format("/out/table{}", count));
      branches.push_back(fmt::format("{{steps: [{}], sink: table{}.csv}}", Steps(), count));
    }
    branches.emplace_back("{steps: [select: [id]], sink: {file: {path: out/witness.csv, header: false}}}");
    for (int count = dice.Below(4); count > 0; --count) {
      const std::string steps = Steps();
      const char* last = dice.Pick({"", "", ", chunk: 3", ", aggregate: {by: kind, compute: {sum: sum(id)}}",
                                    ", aggregate: {compute: {rows: count(), last: last(id)}, every: 4}"});
      branches.push_back(fmt::format("{{steps: [{}{}], sink: {}}}", steps, last, FileSink(count)));
    }
    const char* done = dice.Pick({"keep", "delete", "{move: done}", "{move: other/done}"});
    const char* failed = dice.Pick({"keep", "{move: failed}"});
    const char* audit = dice.Pick({"", "on_complete: {steps: [select: [file, read, rejected]], sink: out/audit.csv}"});
    setup.flow = fmt::format(
        "source: {{uri: in, stable_for: 0s, done: {}, failed: {}}}\nread: {{types: {{id: integer}}}}\n"
        "checkpoint: {}\ncommit: {}\nsink: [{}]\n{}",
        done, failed, dice.OneIn(5) ? "1h" : "0s", whole_files_ ? "file" : "stream", fmt::join(branches, ",\n  "),
        audit);
    setup.block_records = 1 + dice.Below(6);
    setup.on_server = dice.OneIn(4);
  }

  Machine::Setup setup;
  std::string witnessed;

 private:
  void AddInput(const std::string& stem) {
    const std::string extension = dice_.Pick({".csv", ".jsonl", ".json"});
    const bool is_csv = extension == ".csv";
    const bool is_array = extension == ".json";
    std::vector<std::string> records;
    std::string ids;
    for (int count = 1 + dice_.Below(16); count > 0; --count) {
      const bool is_bad = !is_array && !records.empty() && dice_.OneIn(8);
      const std::string id = is_bad ? "bad" : std::to_string(++last_id_);
      const char* kind = dice_.Pick({"x", "y", "z", "é"});
      records.push_back(is_csv ? fmt::format("{},\"{}\"", id, kind)
                               : fmt::format(R"({{"id":{},"kind":"{}"}})", id, kind));
      if (!is_bad) ids += id + "\n";
    }
    const bool is_cut_off = is_array && dice_.OneIn(2);
    setup.inputs[stem + extension] = is_array
                                         ? fmt::format("[{}{}", fmt::join(records, ","), is_cut_off ? ",{" : "]")
                                         : fmt::format("{}{}\n", is_csv ? "id,kind\n" : "", fmt::join(records, "\n"));
    if (!is_cut_off || !whole_files_) witnessed += ids;
  }

  std::string Steps() {
    std::string steps = "select: [id, kind]";
    for (int count = dice_.Below(3); count > 0; --count) {
      steps += dice_.Pick({", filter: id % 3 != 0", ", validate: id % 7 != 0", ", set: {kind: upper(kind)}",
                           ", dedupe: kind", ", dedupe: {key: id % 11, within: flow}"});
    }
    return steps;
  }

  std::string FileSink(int number) {
    if (number == 1 && dice_.OneIn(2)) return "{file: {path: out/part.jsonl, roll: {size: 80}}}";
    return fmt::format(dice_.OneIn(2) ? fmt::runtime("out/{}.jsonl") : fmt::runtime("'out/{}-${{file_stem()}}.jsonl'"),
                       number);
  }

  Dice& dice_;
  const bool whole_files_;
  int last_id_ = 0;
};

// Returns what went wrong, or nothing.
std::string Simulate(int seed, const std::function<void(SimulatedDisk&)>& prepare = [](SimulatedDisk&) {}) {
  Dice dice(seed);
  const Plot plot(dice);
  try {
    Machine clean(plot.setup);
    clean.Run();
    Files expected = clean.Contents();
    if (const auto witness = expected.find("/out/witness.csv");
        (witness == expected.end() ? "" : witness->second) != plot.witnessed) {
      return "a clean run is wrong:\n" + plot.setup.flow;
    }

    Machine machine(plot.setup);
    prepare(machine.disk);
    for (int failures = 1 + dice.Below(8); failures > 0; --failures) {
      if (dice.OneIn(3)) {
        machine.disk.FillAfter(dice.Below(400));
      } else {
        const int operation = dice.Below(dice.OneIn(2) ? 60 : 300);
        machine.disk.FailAt(operation, dice.OneIn(2) ? Outage::kOnce : Outage::kFromThenOn);
      }
      machine.Run(1 + dice.Below(3));
      dice.OneIn(2) ? machine.disk.LosePower(dice.random) : machine.disk.Repair();
    }
    machine.Run(2);
    if (machine.Contents() == expected && machine.Ledger() == clean.Ledger()) return "";
    return fmt::format("{}\ngave {}\n{}\nand not {}\n{}", plot.setup.flow, testing::PrintToString(machine.Contents()),
                       machine.Ledger(), testing::PrintToString(expected), clean.Ledger());
  } catch (const Error& error) {
    return fmt::format("{}\nstopped: {}", plot.setup.flow, error.Describe());
  }
}

int Setting(const char* variable, int fallback) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : fallback;
}

class SimulationTest : public testing::Test {
 protected:
  void SetUp() override { SetLogLevel(LogLevel::kNothing); }

  static bool FailsWithoutSyncs(const std::function<bool(const std::string&, bool)>& of) {
    for (int seed = 0; seed < 1000; ++seed) {
      if (!Simulate(seed, [&](SimulatedDisk& disk) { disk.IgnoreSyncs(of); }).empty()) return Simulate(seed).empty();
    }
    return false;
  }
};

TEST_F(SimulationTest, NoRecordIsLostOrRepeated) {
  const int first = Setting("MILLRACE_SEED", 0);
  for (int seed = first; seed < first + Setting("MILLRACE_SIMULATIONS", 300); ++seed) {
    ASSERT_EQ(Simulate(seed), "") << "seed " << seed;
  }
}

TEST_F(SimulationTest, NoticesAFileThatIsNotSynced) {
  EXPECT_TRUE(FailsWithoutSyncs([](const std::string& path, bool) { return path == "/out/witness.csv"; }));
}

TEST_F(SimulationTest, NoticesAFolderThatIsNotSynced) {
  EXPECT_TRUE(FailsWithoutSyncs([](const std::string& path, bool is_folder) { return is_folder && path == "/in"; }));
}

}  // namespace
}  // namespace millrace
