#include "machine.h"

#include <fmt/core.h>

#include <algorithm>

#include "dialects/native/flow.h"
#include "engine/run.h"
#include "state/sqlite_store.h"

namespace millrace {
namespace {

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

// A database that shows its table as a file, and refuses ids that end in 4. Its commits can fail before they happen or
// after.
class DatabaseOnDisk final : public Destination {
 public:
  class Table final : public Target {
   public:
    explicit Table(DatabaseOnDisk& database) : database_(database) {}

    std::unique_ptr<Encoder> MakeEncoder() override { return std::make_unique<IdEncoder>(); }

    std::vector<Refusal> Load(const std::vector<std::string>& /*columns*/, const Encoded& rows) override {
      database_.disk_.Operate("load rows");
      std::vector<Refusal> refused;
      for (size_t i = 0; i < rows.ends.size(); ++i) {
        const size_t begin = i == 0 ? 0 : rows.ends[i - 1];
        const std::string_view id = rows.bytes.view().substr(begin, rows.ends[i] - begin);
        if (id.ends_with('4')) {
          refused.push_back({i, "4 is unlucky"});
        } else {
          database_.uncommitted_.append(id).push_back(' ');
        }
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

  DatabaseOnDisk(SimulatedDisk& disk, std::string path, Machine::Database& durable)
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
  Machine::Database& durable_;
  std::string uncommitted_;
  size_t mark_ = 0;
};

}  // namespace

Machine::Machine(const Setup& setup)
    : locator_("/", disk.Mount(!setup.on_server), stop_), store_(std::make_unique<StoreOnDisk>(disk)) {
  for (const auto& [path, bytes] : setup.inputs) disk.Put(path, bytes);
  Problems problems;
  flow_ = LoadNativeFlow({"flow.yaml", setup.flow}, "/", locator_, stop_, problems);
  problems.ThrowIfAny();
  flow_.limits.records = setup.block_records;
  auto node = flow_.nodes.begin();
  for (const std::string& path : setup.databases) {
    node = std::find_if(node, flow_.nodes.end(), [](const Node& each) { return each.plan.index() == 1; });
    (node++)->plan = SinkPlan{.target = PlanDatabase(path), .withdraws = flow_.whole_files};
  }
}

bool Machine::Run(size_t threads) {
  try {
    RunFlow(flow_, *store_, {.once = true, .threads = threads, .spool = {disk.Mount(), "/spool"}}, stop_);
  } catch (const Error& error) {
    if (error.fault() != Fault::kUnavailable || !disk.has_failed()) throw;
  }
  return disk.has_failed();
}

Files Machine::Contents() const {
  Files joined;
  for (const auto& [path, bytes] : disk.Files()) joined[path.starts_with("/out/part-") ? "/out/part" : path] += bytes;
  return joined;
}

std::string Machine::Ledger() {
  std::string text;
  store_->ForEachFile([&](const LedgerEntry& file) {
    text += fmt::format("{} {} {}+{}+{}{}; ", file.name, StatusName(file.status), file.totals.delivered,
                        file.totals.filtered, file.totals.rejected, file.to_put_away ? " to put away" : "");
  });
  return text;
}

TargetPlan Machine::PlanDatabase(const std::string& path) {
  return {.server = path,
          .connect = [this, path] { return std::make_unique<DatabaseOnDisk>(disk, path, databases_[path]); },
          .make =
              [](Destination& database) {
                return std::make_unique<DatabaseOnDisk::Table>(static_cast<DatabaseOnDisk&>(database));
              }};
}

}  // namespace millrace
