#include "dialects/conduit/pipeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/log.h"
#include "base/utf8.h"
#include "state/ledger.h"

namespace millrace::conduit {
namespace {

// A record that a processor or a destination has turned away.
struct Nack {
  std::string node;
  std::string reason;
};

template <typename Task>
auto As(const std::string& node, Task task) {
  try {
    return task();
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadRecord) throw;
    throw Nack{node, error.Describe()};
  }
}

// One worker's instances of some processors.
class Chain {
 public:
  explicit Chain(const std::vector<Processor>& processors) : processors_(processors) {
    for (const Processor& processor : processors) transforms_.push_back(processor.work.make());
  }

  // Returns false if the record is dropped.
  bool Run(Record& record) {
    for (size_t i = 0; i < transforms_.size(); ++i) {
      const std::optional<GoTemplate>& condition = processors_[i].condition;
      const auto run = [&] { return (condition && !condition->Holds(record)) || transforms_[i](record); };
      if (!As(processors_[i].id, run)) return false;
    }
    return true;
  }

 private:
  const std::vector<Processor>& processors_;
  std::vector<Transform> transforms_;
};

// Gathers the rows of one batch for a destination.
class Exit {
 public:
  Exit(const Outflow& destination, const Stop& stop)
      : destination_(destination),
        stop_(stop),
        chain_(destination.processors),
        row_(std::max<size_t>(destination.columns.size(), 1)) {}

  void Take(const Record& record, Origin origin, Arena& arena) {
    std::optional<Record> own;
    if (!destination_.processors.empty() && !chain_.Run(own.emplace(record))) return;
    As(destination_.id, [&] { destination_.shape(own ? *own : record, arena, row_); });
    if (destination_.per_second > 0) KeepToRate();
    cells_.insert(cells_.end(), row_.begin(), row_.end());
    origins_.push_back(origin);
  }

  void Emit(Outlet& out, size_t branch) {
    if (origins_.empty()) return;
    const std::vector<std::string_view>& names = destination_.columns;
    Batch& batch = out.NewBatch(names.empty() ? Batch::Shape::kWhole : Batch::Shape::kObject, origins_.size());
    for (size_t column = 0; column < row_.size(); ++column) {
      Cell* cells = batch.AddColumn(names.empty() ? "" : out.arena().Copy(names[column]));
      for (size_t row = 0; row < origins_.size(); ++row) cells[row] = cells_[row * row_.size() + column];
    }
    auto* origins = out.arena().AllocateArray<Origin>(origins_.size());
    std::ranges::copy(origins_, origins);
    batch.set_origins(origins);
    cells_.clear();
    origins_.clear();
    out.Emit(batch, branch);
  }

 private:
  void KeepToRate() {
    const auto spacing =
        std::chrono::duration_cast<Duration>(std::chrono::duration<double>(1 / destination_.per_second));
    due_ = std::max(due_ + spacing, Now() - spacing * (destination_.burst - 1));
    if (const Duration wait = due_ - Now(); wait > Duration::zero()) stop_.Sleep(wait);
  }

  const Outflow& destination_;
  const Stop& stop_;
  Chain chain_;
  std::vector<Cell> row_;
  std::vector<Cell> cells_;
  std::vector<Origin> origins_;
  Instant due_ = Instant::min();
};

Record DeadLetter(const Record& record, const Nack& nack) {
  const std::string now = std::to_string(Duration(WallNow().time_since_epoch()).count());
  const Value metadata = Value::Object({{"conduit.dlq.nack.error", AsUtf8(MaskSecrets(nack.reason))},
                                        {"conduit.dlq.nack.node.id", nack.node},
                                        {"opencdc.createdAt", now}});
  return {record.position(), metadata, {}, record.ToOpenCdc()};
}

// Branch N is destination N, and the dead-letter queue comes last.
class PipelineStep final : public Step {
 public:
  PipelineStep(std::shared_ptr<const Pipeline> pipeline, const Stop& stop)
      : pipeline_(std::move(pipeline)), chain_(pipeline_->processors) {
    for (const Inflow& source : pipeline_->sources) source_chains_.emplace_back(source.processors);
    for (const Outflow& destination : pipeline_->destinations) exits_.emplace_back(destination, stop);
    if (pipeline_->dead_letters) dead_letters_.emplace(*pipeline_->dead_letters, stop);
  }

  void Process(Batch& batch, Outlet& out) override {
    size_t source = pipeline_->sources.size() - 1;
    while (!out.file().name.starts_with(pipeline_->sources[source].prefix)) --source;
    const MakeRecord make = pipeline_->sources[source].open(batch, out);
    for (const Row row : batch.selection()) {
      Record record = make(row);
      const auto attempt = [&](auto task) {
        try {
          task();
        } catch (const Nack& nack) {
          Reject(record, nack, batch, row, out);
        }
      };
      bool goes_on = false;
      attempt([&] { goes_on = source_chains_[source].Run(record) && chain_.Run(record); });
      if (!goes_on) continue;
      for (Exit& exit : exits_) attempt([&] { exit.Take(record, batch.origin(row), out.arena()); });
    }
    for (size_t branch = 0; branch < exits_.size(); ++branch) exits_[branch].Emit(out, branch);
    if (dead_letters_) dead_letters_->Emit(out, exits_.size());
  }

 private:
  void Reject(const Record& record, const Nack& nack, const Batch& batch, Row row, Outlet& out) {
    std::string reason = fmt::format("{}: {}", nack.node, nack.reason);
    try {
      if (dead_letters_) dead_letters_->Take(DeadLetter(record, nack), batch.origin(row), out.arena());
    } catch (const Nack& again) {
      reason += fmt::format("; also {}: {}", again.node, again.reason);
    }
    out.Reject(batch, row, std::move(reason));
  }

  const std::shared_ptr<const Pipeline> pipeline_;
  std::vector<Chain> source_chains_;
  Chain chain_;
  std::vector<Exit> exits_;
  std::optional<Exit> dead_letters_;
};

void Pace(const std::vector<Processor>& processors, StepPlan& plan) {
  constexpr size_t kSlowBatch = 16;
  for (const Processor& processor : processors) {
    plan.ordered = plan.ordered || (processor.work.has_effects && processor.workers == 1);
    if (!processor.work.is_slow) continue;
    plan.pacing.workers = std::max(plan.pacing.workers, processor.workers);
    plan.pacing.batch_records = std::min(kSlowBatch, plan.pacing.batch_records.value_or(kSlowBatch));
  }
}

// A batch reaches its sink all at once, so under a rate it must be no larger than a burst.
void Pace(const Outflow& destination, StepPlan& plan) {
  Pace(destination.processors, plan);
  if (destination.per_second == 0) return;
  plan.ordered = true;
  const auto burst = static_cast<size_t>(destination.burst);
  plan.pacing.batch_records = std::min(burst, plan.pacing.batch_records.value_or(burst));
}

}  // namespace

void AddPipeline(Pipeline pipeline, const Stop& stop, Flow& flow) {
  InstallSources(pipeline.sources, flow);
  const auto shared = std::make_shared<const Pipeline>(std::move(pipeline));
  StepPlan plan{.make = [shared, &stop] { return std::make_unique<PipelineStep>(shared, stop); }};
  Pace(shared->processors, plan);
  for (const Inflow& source : shared->sources) Pace(source.processors, plan);
  for (const Outflow& destination : shared->destinations) Pace(destination, plan);
  if (shared->dead_letters) Pace(*shared->dead_letters, plan);

  flow.entry = {flow.Add("pipeline", std::move(plan))};
  std::vector<Links> branches;
  for (const Outflow& destination : shared->destinations) {
    branches.push_back({flow.Add(destination.id, destination.sink)});
  }
  if (const auto& queue = shared->dead_letters) branches.push_back({flow.Add(queue->id, queue->sink)});
  flow.nodes[flow.entry[0]].branches = std::move(branches);
}

}  // namespace millrace::conduit
