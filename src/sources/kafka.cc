// The engine reads files, so the messages that have come since the last commit are shown to it as one: a *haul*, held
// in memory. Each has the name of the one before, like a file that is dropped again as soon as it has been deleted.
//
// The offsets are committed as the receipt of an output that takes no records. That puts them in the same transaction
// as everything made from the messages. The consumer group is told afterwards.

#include "sources/kafka.h"

#include <fmt/core.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "base/log.h"
#include "base/text.h"
#include "engine/scratch.h"
#include "sources/kafka_consumer.h"
#include "state/saved_time.h"
#include "storage/read_only.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using Offsets = KafkaConsumer::Offsets;
using std::chrono::milliseconds;

constexpr size_t kHaulSize = 16 << 20;
constexpr Duration kLinger = milliseconds(500);  // A haul costs a commit and an entry in the ledger.

struct Haul {
  FileStat stat;
  Buffer lines;
  Offsets end;
};

Value Save(const Offsets& offsets) {
  Value saved = Value::Array();
  for (const auto& [partition, offset] : offsets)
    saved.Append(Value::Array({partition.first, partition.second, offset}));
  return saved;
}

Offsets Load(const Value& saved) {
  Offsets offsets;
  for (const Value& entry : saved.items()) {
    const std::vector<Value>& field = entry.items();
    offsets[{field[0].text(), field[1].int64()}] = field[2].int64();
  }
  return offsets;
}

class HaulInput final : public InputStream {
 public:
  HaulInput(std::shared_ptr<const Haul> haul, uint64_t offset) : haul_(std::move(haul)), offset_(offset) {}

  size_t Read(std::span<char> into) override {
    const size_t count = haul_->lines.view().copy(into.data(), into.size(), std::min(offset_, haul_->lines.size()));
    offset_ += count;
    return count;
  }

 private:
  std::shared_ptr<const Haul> haul_;
  size_t offset_;
};

// What a flow's source and its offsets share. As a storage, it has the haul in hand at every path.
class Topics final : public ReadOnlyStorage {
 public:
  Topics(KafkaSourceOptions given, const Stop& until)
      : options(std::move(given)), stop(until), name(Join({options.topics.begin(), options.topics.end()}, ",")) {}

  std::unique_ptr<KafkaConsumer> Connect(const std::string& token) const {
    KafkaSourceOptions own = options;
    if (own.group.empty()) own.group = "millrace-" + token;
    return std::make_unique<KafkaConsumer>(std::move(own), stop);
  }

  std::shared_ptr<const Haul> haul() {
    const std::lock_guard lock(mutex_);
    return haul_;
  }

  void set_haul(std::shared_ptr<const Haul> haul) {
    const std::lock_guard lock(mutex_);
    haul_ = std::move(haul);
  }

  std::string Uri(const std::string& /*path*/) const override { return options.client.name() + "/" + name; }

  std::optional<FileStat> Stat(const std::string& /*path*/) override {
    const std::shared_ptr<const Haul> now = haul();
    return now ? std::optional(now->stat) : std::nullopt;
  }

  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override {
    std::shared_ptr<const Haul> now = haul();
    if (!now) throw Error(Fault::kNotFound, Uri(path) + " has no messages in hand");
    return std::make_unique<HaulInput>(std::move(now), offset);
  }

  // For `check --connect`.
  std::vector<FileStat> List(const std::string& /*folder*/) override {
    Connect("check")->FindPartitions();
    return {};
  }

  const KafkaSourceOptions options;
  const Stop& stop;
  const std::string name;
  std::unique_ptr<KafkaConsumer> consumer;  // From the recovery of a session to its end.

 private:
  std::mutex mutex_;
  std::shared_ptr<const Haul> haul_;
};

class KafkaSource final : public Source {
 public:
  explicit KafkaSource(std::shared_ptr<Topics> topics) : topics_(std::move(topics)) {}

  void Start(const std::string& /*token*/, bool /*in_cluster*/) override { started_ = true; }

  std::vector<Sighting> Scan() override {
    if (!started_) return {};  // An onlooker, such as the status page, must not take the flow's messages.
    KafkaConsumer& consumer = *topics_->consumer;
    if (!topics_->haul()) {
      while (lines_.empty() && consumer.is_behind() && !topics_->stop.requested()) Gather(kLinger);
      if (!lines_.empty()) {
        // The identity is also what the name of its copy in the spool ends with.
        const FileStat stat{.size = lines_.size(), .modified = WallNow(), .identity = NewScratchName("", nullptr)};
        topics_->set_haul(std::make_shared<Haul>(Haul{stat, std::exchange(lines_, {}), consumer.offsets()}));
      }
    }
    std::vector<Sighting> sightings;
    if (const auto haul = topics_->haul()) sightings.push_back({.name = topics_->name, .stat = haul->stat});
    if (consumer.is_behind()) {  // Which keeps a run with `once` going.
      sightings.push_back({.name = topics_->name + " (backlog)",
                           .state = Sighting::State::kSettling,
                           .why = "older messages are still to be fetched"});
    }
    return sightings;
  }

  Location Locate(const std::string& name) const override { return {topics_, "/" + name}; }

  Wake AwaitChange(Duration at_most, const Stop& stop) override {
    if (failed_) {
      throw Error(Fault::kCorrupt, "messages of " + topics_->name + " failed as a whole",
                  "remove the cause; the next run reads them again");
    }
    if (topics_->haul()) return stop.Sleep(milliseconds(10)) ? Wake::kChange : Wake::kNothing;
    const bool was_behind = topics_->consumer->is_behind();
    Gather(at_most);
    return was_behind || !lines_.empty() ? Wake::kChange : Wake::kNothing;
  }

  std::optional<std::string> PutAway(const FileFacts& /*file*/, bool failed) override {
    failed_ = failed;
    if (failed) return std::nullopt;
    topics_->set_haul(nullptr);
    return "";
  }

  bool Keeps(bool /*failed*/) const override { return false; }

 private:
  void Gather(Duration at_most) {
    KafkaConsumer& consumer = *topics_->consumer;
    const bool was_behind = consumer.is_behind();
    for (Instant deadline = Now() + at_most; lines_.size() < kHaulSize && consumer.is_behind() == was_behind;) {
      const Instant now = Now();
      if (now >= deadline || topics_->stop.requested()) return;
      consumer.Poll(std::clamp<Duration>(deadline - now, milliseconds(1), milliseconds(50)), lines_);
      if (!lines_.empty()) deadline = std::min(deadline, now + kLinger);
    }
  }

  const std::shared_ptr<Topics> topics_;
  bool started_ = false;
  Buffer lines_;
  std::atomic<bool> failed_ = false;
};

// A commit that falls inside a haul leaves a copy of it in the spool, since Kafka would not send the same again.
class KeptOffsets final : public Sink {
 public:
  explicit KeptOffsets(std::shared_ptr<Topics> topics) : topics_(std::move(topics)) {}
  ~KeptOffsets() override { topics_->consumer.reset(); }

  void Recover(const Recovery& recovery) override {
    spool_ = recovery.spool;
    prefix_ = ScratchPrefix(recovery.token, nullptr);
    offsets_ = Load(recovery.receipt["offsets"]);
    const Value& saved = recovery.receipt["haul"];
    const std::shared_ptr<Haul> haul = saved.is_null() || !recovery.mid_file ? nullptr : Reload(saved);
    if (haul) copy_ = prefix_ + haul->stat.identity;
    RemoveLeftovers(spool_, prefix_, nullptr, {copy_});

    topics_->consumer = topics_->Connect(recovery.token);
    Offsets& start = haul ? haul->end : offsets_;
    topics_->consumer->Start(start);
    start = topics_->consumer->offsets();
    topics_->set_haul(open_ = haul);
  }

  std::unique_ptr<Encoder> MakeEncoder() override { return nullptr; }  // No node leads here.

  // A replay or a timer's tick can come first while a haul is in hand.
  void BeginFile(const FileScope& file) override {
    open_ = file.facts.name == topics_->name && !file.facts.is_replay ? topics_->haul() : nullptr;
  }

  void EndFile(Ending ending) override {
    if (open_ && ending == Ending::kCompleted) offsets_ = open_->end;
    open_.reset();
  }

  std::unique_ptr<Staged> Stage(bool /*closing*/) override { return std::make_unique<Shipment>(*this); }

 private:
  class Shipment final : public Staged {
   public:
    explicit Shipment(KeptOffsets& owner) : owner_(owner), offsets_(owner.offsets_), open_(owner.open_) {}

    Value Prepare() override {
      Value receipt = Value::Object({{"offsets", Save(offsets_)}});
      const std::string copy = open_ ? owner_.prefix_ + open_->stat.identity : "";
      if (copy != owner_.copy_) needless_ = std::exchange(owner_.copy_, copy);
      if (open_) receipt.Set("haul", owner_.Keep(*open_));
      return receipt;
    }

    void Publish() override {
      if (!needless_.empty()) owner_.spool_.storage->Remove((owner_.spool_ / needless_).path);
      owner_.TellGroup(offsets_);
    }

   private:
    KeptOffsets& owner_;
    const Offsets offsets_;
    const std::shared_ptr<const Haul> open_;
    std::string needless_;
  };

  Value Keep(const Haul& haul) const {
    Storage& storage = *spool_.storage;
    if (const std::string path = (spool_ / copy_).path; !storage.Stat(path)) {
      storage.MakeFolder(spool_.path);
      const std::unique_ptr<OutputStream> file = storage.Create(path);
      file->Write(haul.lines.view());
      file->Sync();
      file->Close();
      storage.SyncFolder(spool_.path);
    }
    return Value::Object({{"identity", haul.stat.identity},
                          {"size", haul.stat.size},
                          {"modified", SaveTime(haul.stat.modified)},
                          {"end", Save(haul.end)}});
  }

  std::shared_ptr<Haul> Reload(const Value& saved) const {
    auto haul = std::make_shared<Haul>();
    haul->stat = {
        .size = saved["size"].uint64(), .modified = LoadTime(saved["modified"]), .identity = saved["identity"].text()};
    haul->end = Load(saved["end"]);
    const Location copy = spool_ / (prefix_ + haul->stat.identity);
    if (copy.storage->Stat(copy.path).value_or(FileStat()).size != haul->stat.size) {
      throw Error(Fault::kCorrupt, copy.Uri() + " held messages that are part-way, and is missing or damaged",
                  "put it back, or use millrace forget on " + topics_->name + " to have them all read again");
    }
    haul->lines.Append(ReadRange(copy, 0, haul->stat.size));
    return haul;
  }

  // Brokers forget the offsets of a group without members after some days, so they are told again now and then.
  void TellGroup(const Offsets& offsets) {
    if (offsets.empty() || (offsets == told_ && Now() < tell_again_)) return;
    const std::string failure = topics_->consumer->Commit(offsets);
    if (!failure.empty() && failure != failure_) {
      LogWarning("the group's offsets for {} lag behind the flow's own: {}", topics_->name, failure);
    }
    failure_ = failure;
    told_ = offsets;
    tell_again_ = Now() + std::chrono::seconds(failure.empty() ? 3600 : 10);
  }

  const std::shared_ptr<Topics> topics_;
  Location spool_;
  std::string prefix_;
  Offsets offsets_;  // After the last haul that was completed.
  std::shared_ptr<const Haul> open_;

  // The commit thread's.
  std::string copy_;
  Offsets told_;
  Instant tell_again_;
  std::string failure_;
};

}  // namespace

void SetKafkaSource(KafkaSourceOptions options, const Stop& stop, Flow& flow) {
  const auto topics = std::make_shared<Topics>(std::move(options), stop);
  flow.source = {.make = [topics] { return std::make_unique<KafkaSource>(topics); }, .folders = {{topics, "/"}}};
  flow.read = {.format = InputFormat::kJsonLines, .max_record = 1 << 30};
  flow.keep_history = std::chrono::days(7);  // A busy topic adds two hauls to it every second.
  flow.Add("kafka offsets", SinkPlan{.make = [topics] { return std::make_unique<KeptOffsets>(topics); },
                                     .unless_alone = Error(Fault::kUsage, "every node would read every partition",
                                                           "keep the state in a folder, and run one process")});
}

const Spec& KafkaSourceSpec() {
  static const Spec spec{
      .name = "kafka source",
      .summary = "Reads the messages of Kafka topics in place of files, exactly once: see docs/kafka.md.",
      .options = WithKafkaOptions({
          {.name = "topics", .type = OptionType::kTextList, .help = "Every partition is read.", .required = true},
          {"group", OptionType::kText,
           "The consumer group that is told the offsets. One of the flow's own by default."},
          {.name = "start",
           .type = OptionType::kChoice,
           .help = "`new` skips the messages that are there on the first run, unless the group has offsets.",
           .fallback = "all",
           .choices = {"all", "new"}},
      }),
      .example = "source: {kafka: {brokers: 'kafka1:9092', topics: orders, group: archive}}"};
  return spec;
}

KafkaSourceOptions ReadKafkaSource(const Settings& settings, const Locator& locator) {
  KafkaSourceOptions options{
      .client = ReadKafkaOptions(settings, [&](const std::string& name) { return locator.Local(name).path; }),
      .topics = settings.TextList("topics"),
      .group = settings.Text("group"),
      .from_beginning = settings.Text("start") == "all"};
  if (options.topics.empty() && settings.Has("topics")) settings.Refuse("topics", "no topic is named");
  return options;
}

}  // namespace millrace
