// The Kafka sink's protocol against a model of Kafka: first alone, and then driven by the engine through every fault.

#include "sinks/kafka.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <atomic>
#include <random>

#include "base/log.h"
#include "base/text.h"
#include "dialects/native/flow.h"
#include "engine/run.h"
#include "kafka_model.h"
#include "state/sqlite_store.h"
#include "storage/testing/simulated_disk.h"

namespace millrace {
namespace {

using Outage = SimulatedDisk::Outage;
using Texts = std::vector<std::string>;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kProgress = "millrace-progress";

auto Fails(Fault fault, const std::string& words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::fault, fault), testing::Property(&Error::Describe, HasSubstr(words))));
}

class KafkaProtocol : public testing::Test {
 protected:
  KafkaProtocol() {
    SetLogLevel(LogLevel::kNothing);
    model_.SetTopic("out", {});
  }

  std::unique_ptr<kafka::KafkaDestination> Connect(KafkaModel::Hazard hazard = [](std::string_view) {}) {
    return std::make_unique<kafka::KafkaDestination>(model_.Connect(std::move(hazard)), kafka::TransactionOptions{},
                                                     std::make_shared<kafka::LimitMemory>(), stop_);
  }

  std::unique_ptr<kafka::KafkaDestination> Owner(int64_t epoch = 0) {
    auto owner = Connect();
    owner->TakeOver("flow", epoch, 0);
    owner->Open("out", false, true);
    return owner;
  }

  Texts Records(uint64_t known = 0) {
    Texts texts;
    for (const auto& [sequence, bytes] : Connect()->TakeOver("flow", 0, known).records) {
      texts.push_back(fmt::format("{} {}", sequence, bytes));
    }
    return texts;
  }

  void Tamper(const std::string& key, kafka::Message::Bytes value) {
    const auto producer = model_.Connect()->StartProducer("someone");
    producer->Send({kProgress, key, value});
    producer->Commit();
    model_.TimeOutTransactions();
  }

  Stop stop_;
  KafkaModel model_;
};

TEST_F(KafkaProtocol, KeepsRecordsUntilOneReplacesThem) {
  EXPECT_THAT(Records(), IsEmpty());
  Owner()->Commit({1, "one"}, true);
  Owner()->Commit({4, ""}, false);
  Owner()->Commit({5, "five"}, false);
  EXPECT_THAT(Records(), ElementsAre("1 one", "4 ", "5 five"));
  EXPECT_THAT(Records(4), ElementsAre("5 five"));
  Owner()->Commit({6, "six"}, true);
  EXPECT_THAT(Records(), ElementsAre("6 six"));
  EXPECT_EQ(Connect()->TakeOver("flow", 0, INT64_MAX).last, 6);
  EXPECT_EQ(Connect()->TakeOver("flow-2", 0, 0).last, 0);
  EXPECT_EQ(Connect()->TakeOver("flo", 0, 0).last, 0);
}

TEST_F(KafkaProtocol, CutsLargeRecordsAndClearsTheirChunksAway) {
  model_.SetTopic(kProgress, {.limit = 500, .policy = "compact"});
  std::mt19937 random(1);
  std::string large(20'000, 0);
  for (char& byte : large) byte = static_cast<char>(random());
  Owner()->Commit({1, large}, true);
  EXPECT_THAT(Records(), ElementsAre("1 " + large));
  Owner()->Commit({2, "small"}, true);
  EXPECT_THAT(Records(), ElementsAre("2 small"));
  EXPECT_THAT(model_.Committed(kProgress), testing::SizeIs(3)) << "a chunk, its head, and the latest claim";
}

TEST_F(KafkaProtocol, WaitsForAnotherFlowsTransactionThatHidesTheLastCommit) {
  const auto owner = Owner();
  const auto other = model_.Connect()->StartProducer("other");
  other->Send({kProgress, "other", "open"});
  other->Flush();
  owner->Commit({1, "hidden"}, true);

  int fetches = 0;
  const auto successor = Connect([&](std::string_view what) {
    if (what == "fetch" && ++fetches == 2) model_.TimeOutTransactions();
  });
  EXPECT_EQ(successor->TakeOver("flow", 0, 0).last, 1);
  EXPECT_EQ(fetches, 2);
}

TEST_F(KafkaProtocol, AnOwnerThatWasReplacedCommitsNothing) {
  const auto old = Owner();
  old->Add({"out", "k", "old"}, 100);
  old->Settle();
  const auto successor = Owner();
  EXPECT_THAT([&] { old->Commit({1, "old"}, true); }, Fails(Fault::kFenced, "another process has taken"));
  successor->Add({"out", "k", "new"}, 100);
  successor->Commit({1, "new"}, true);
  EXPECT_THAT(model_.Committed("out"), ElementsAre("k=new"));
}

TEST_F(KafkaProtocol, ATimeoutIsNotTakenForASuccessor) {
  const auto owner = Owner();
  owner->Add({"out", "k", "late"}, 100);
  owner->Settle();
  model_.TimeOutTransactions();
  EXPECT_THAT([&] { owner->Commit({1, ""}, true); }, Fails(Fault::kInterrupted, "transaction_timeout"));
  EXPECT_THAT(model_.Committed("out"), IsEmpty());
}

TEST_F(KafkaProtocol, ANodeWithAnOldEpochCannotComeBack) {
  const auto rightful = Owner(7);
  EXPECT_THAT([&] { Owner(6); }, Fails(Fault::kInterrupted, "another node"));
  // Its attempt has fenced the rightful owner, which only has to start again.
  EXPECT_THAT([&] { rightful->Commit({1, "lost"}, true); }, Fails(Fault::kInterrupted, ""));
  Owner(7)->Commit({1, "kept"}, true);
  EXPECT_THAT(Records(), ElementsAre("1 kept"));
}

TEST_F(KafkaProtocol, StopsAtProgressThatItCannotTrust) {
  Owner()->Commit({1, "one"}, true);
  Tamper("flow/0", "other");
  EXPECT_THAT([&] { Owner(); }, Fails(Fault::kCorrupt, "checksum"));
  Tamper("flow/0", std::nullopt);
  EXPECT_THAT([&] { Owner(); }, Fails(Fault::kCorrupt, "lost its chunk 0"));
  Tamper("flow", R"({"format":2})");
  EXPECT_THAT([&] { Owner(); }, Fails(Fault::kCorrupt, "newer millrace"));
  Tamper("flow", "\xFF");
  EXPECT_THAT([&] { Owner(); }, Fails(Fault::kCorrupt, "cannot be read"));
  Tamper("flow", std::nullopt);
  Tamper("flow/3", "stray");
  EXPECT_THAT([&] { Owner(); }, Fails(Fault::kCorrupt, "lost its head"));
  model_.SetTopic(kProgress, {.policy = "compact,delete"});
  EXPECT_THAT([&] { Owner(); }, Fails(Fault::kUsage, "would expire"));
}

// A flow from /in, whose records are {id, text}, to each of the given clusters. Without a hazard of its
// own, Kafka shares the disk's fate, and a file gets the records too.
class Machine {
 public:
  Machine(const std::vector<KafkaModel*>& clusters, const std::vector<Texts>& files,
          const KafkaModel::Hazard& hazard = {})
      : locator_("/", disk.Mount(), stop_) {
    for (size_t file = 0, id = 0; file < files.size(); ++file) {
      std::string csv = "id,text\n";
      for (const std::string& text : files[file]) csv += fmt::format("{},{}\n", ++id, text);
      disk.Put(fmt::format("/in/{}.csv", file), csv);
    }
    Problems problems;
    flow_ = LoadNativeFlow({"flow.yaml", "source: {uri: in, stable_for: 0s}\ncheckpoint: 0s\nsink: all.csv"}, "/",
                           locator_, stop_, problems);
    flow_.limits.records = 2;
    if (hazard) {
      flow_.nodes.clear();
      flow_.entry.clear();
    }
    for (KafkaModel* cluster : clusters) {
      const std::string name = fmt::format("kafka{}", flow_.nodes.size());
      const KafkaSinkOptions options{
          .transactions = {.client = {.brokers = name}},
          .recipe = {.topic = Template::Compile(ConfigNode::Scalar("out"), Template::Escaping::kNone, problems),
                     .key = Expression::Compile(ConfigNode::Scalar("id"), problems),
                     .value = Expression::Compile(ConfigNode::Scalar("text"), problems),
                     .format = kafka::ValueFormat::kText},
          .connect = [=, this] {
            return cluster->Connect(hazard ? hazard : [this](std::string_view what) { disk.Operate(what); });
          }};
      flow_.entry.push_back(flow_.Add(name, PlanKafkaSink(options, stop_)));
    }
    problems.ThrowIfAny();
  }

  void Run() {
    const RetryPolicy at_once{.delay = {}};
    RunFlow(flow_, *store, {.once = true, .spool = {disk.Mount(), "/spool"}, .restart = at_once}, stop_);
  }

  // Returns whether the run had such an operation.
  bool RunFailing(int operation, Outage outage) {
    disk.FailAt(operation, outage);
    try {
      Run();
    } catch (const Error& error) {
      EXPECT_TRUE(error.fault() == Fault::kUnavailable && disk.has_failed()) << error.what();
    }
    const bool reached = disk.has_failed();
    disk.Repair();
    return reached;
  }

  // The numbers of the rejected records of the first file.
  std::vector<int64_t> Rejected() const {
    std::vector<int64_t> numbers;
    const std::string lines = disk.Files()["/rejects/0.csv.rejects.jsonl"];
    for (const std::string_view line : Split(lines, '\n')) {
      if (!line.empty()) numbers.push_back(Value::Parse(line)["record"].int64());
    }
    return numbers;
  }

  SimulatedDisk disk;
  std::unique_ptr<StateStore> store = MakeMemoryStore();

 private:
  Stop stop_;
  Locator locator_;
  Flow flow_;
};

const std::string kHuge(3000, 'x');
const std::vector<Texts> kInput{{"a", "b", kHuge, "d", "e"}, {"f", "g"}};
const Texts kOutput{"1=a", "2=b", "4=d", "5=e", "6=f", "7=g"};

struct Scenario {
  const char* name;
  bool tells_limit = true;
  bool follows = false;  // The topic with the limit is in a second cluster, which commits after the first.

  friend std::ostream& operator<<(std::ostream& out, const Scenario& scenario) { return out << scenario.name; }
};

class KafkaFaults : public testing::TestWithParam<Scenario> {
 protected:
  // Fails each request, each reply and each file operation in turn.
  void AtEveryOperation(const std::function<bool(Machine&, int operation, std::mt19937& random)>& disrupt) {
    SetLogLevel(LogLevel::kNothing);
    int operation = 0;
    for (bool reached = true; reached && !HasFailure(); ++operation) {
      SCOPED_TRACE(fmt::format("operation {}", operation));
      std::mt19937 random(operation);
      KafkaModel first;
      KafkaModel limited;
      first.SetTopic("out", {});
      limited.SetTopic("out", {.limit = 2000, .tells = GetParam().tells_limit});
      Machine machine(GetParam().follows ? std::vector{&first, &limited} : std::vector{&limited}, kInput);
      reached = disrupt(machine, operation, random);
      machine.Run();
      EXPECT_EQ(limited.Committed("out"), kOutput);
      EXPECT_THAT(first.Committed("out"), testing::SizeIs(GetParam().follows ? 7 : 0));
      EXPECT_THAT(machine.Rejected(), ElementsAre(3));
      EXPECT_EQ(machine.disk.Files()["/all.csv"], "id,text\n1,a\n2,b\n3," + kHuge + "\n4,d\n5,e\n6,f\n7,g\n");
    }
    EXPECT_GT(operation, 50);
  }
};

TEST_P(KafkaFaults, OneError) {
  AtEveryOperation([](Machine& machine, int operation, auto&) { return machine.RunFailing(operation, Outage::kOnce); });
}

TEST_P(KafkaFaults, PowerLossAndMoreDuringRecovery) {
  AtEveryOperation([](Machine& machine, int operation, std::mt19937& random) {
    const bool reached = machine.RunFailing(operation, Outage::kFromThenOn);
    for (uint32_t again = random() % 3; machine.disk.LosePower(random), again > 0; --again) {
      machine.RunFailing(static_cast<int>(random() % 48), Outage::kFromThenOn);
    }
    return reached;
  });
}

TEST_P(KafkaFaults, AKillThatLosesTheStateToo) {
  AtEveryOperation([](Machine& machine, int operation, auto&) {
    const bool reached = machine.RunFailing(operation, Outage::kFromThenOn);
    machine.store = MakeMemoryStore();
    return reached;
  });
}

INSTANTIATE_TEST_SUITE_P(, KafkaFaults,
                         testing::Values(Scenario{"LimitTold"}, Scenario{"LimitUntold", false},
                                         Scenario{"SecondCluster", false, true}),
                         testing::PrintToStringParamName());

// Gives `meanwhile` its turn at each call to Kafka, with the run held up, and then lets the run go on.
void AtEveryCall(const std::function<void(KafkaModel&, Machine&)>& meanwhile, bool may_be_fenced) {
  SetLogLevel(LogLevel::kNothing);
  const std::vector<Texts> input{{"a", "b", "c"}, {"d", "e"}};
  int call = 0;
  int fenced = 0;
  for (std::atomic<int> calls = 1; calls >= call && !testing::Test::HasFailure(); ++call) {
    SCOPED_TRACE(fmt::format("call {}", call));
    KafkaModel model;
    model.SetTopic("out", {});
    Machine other({&model}, input, [](std::string_view) {});
    calls = 0;
    Machine machine({&model}, input, [&](std::string_view) {
      if (calls++ == call) meanwhile(model, other);
    });
    try {
      machine.Run();
    } catch (const Error& error) {
      EXPECT_EQ(error.fault(), Fault::kFenced) << error.what();
      ++fenced;
    }
    EXPECT_THAT(model.Committed("out"), ElementsAre("1=a", "2=b", "3=c", "4=d", "5=e"));
  }
  EXPECT_GT(call, 20);
  EXPECT_EQ(fenced > 0, may_be_fenced);
}

TEST(KafkaPause, TransactionsTimeOut) {
  AtEveryCall([](KafkaModel& model, Machine&) { model.TimeOutTransactions(); }, false);
}

TEST(KafkaPause, AnotherProcessDoesTheWork) {
  AtEveryCall([](KafkaModel&, Machine& other) { other.Run(); }, true);
}

TEST(KafkaLimit, RejectsExactlyWhatTheBrokerWouldRefuse) {
  SetLogLevel(LogLevel::kNothing);
  for (uint32_t seed = 0; seed < 32 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    const uint64_t limit = 100 + random() % (seed < 26 ? 2'000 : 400'000);
    Texts texts;
    Texts expected;
    std::vector<int64_t> rejected;
    for (int64_t id = 1; id <= 12; ++id) {
      const std::string& text =
          texts.emplace_back(random() % 2 == 0 ? limit - 75 + random() % 8 : 1 + random() % limit, 'x');
      const std::string key = std::to_string(id);
      kafka::Message{"out", key, text}.Size() > limit ? rejected.push_back(id)
                                                      : expected.push_back(fmt::format("{}={}", key, text));
    }
    KafkaModel model;
    model.SetTopic("out", {.limit = limit, .tells = seed % 2 == 0});
    Machine machine({&model}, {texts}, [](std::string_view) {});
    machine.Run();
    EXPECT_TRUE(model.Committed("out") == expected);
    EXPECT_EQ(machine.Rejected(), rejected);
  }
}

TEST(KafkaLimit, MayBeLoweredWhileTheFlowRuns) {
  SetLogLevel(LogLevel::kNothing);
  KafkaModel model;
  model.SetTopic("out", {});
  int descriptions = 0;
  Machine machine({&model}, kInput, [&](std::string_view what) {
    if (what == "confirm describe" && ++descriptions == 3) model.SetTopic("out", {.limit = 2000});
  });
  machine.Run();
  EXPECT_GT(descriptions, 3);
  EXPECT_EQ(model.Committed("out"), kOutput);
  EXPECT_THAT(machine.Rejected(), ElementsAre(3));
}

}  // namespace
}  // namespace millrace
