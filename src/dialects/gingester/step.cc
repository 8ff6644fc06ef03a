#include "dialects/gingester/step.h"

#include <mutex>

#include "base/utf8.h"
#include "data/json.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/failures.h"
#include "dialects/gingester/wiring.h"
#include "engine/circuit/streams.h"
#include "steps/rows.h"

namespace millrace {
namespace gingester {
namespace {

constexpr Duration kTimeToDrain = std::chrono::seconds(5);

Item SeedOf(Cell record) {
  if (record.kind == Kind::kText) return Item::Text(std::string(record.text()));
  return record.kind == Kind::kBytes ? Item::Bytes(std::string(record.text())) : Item::Json(JsonTree::Of(record));
}

// What a stream held.
Item ContentOf(std::string bytes) {
  const Type type = IsUtf8(bytes) ? kText : kBytes;
  return Item::Text(std::move(bytes), type);
}

class CircuitStep final : public Step {
 public:
  CircuitStep(CommandLine line, const Stop& stop) : stop_(stop), circuit_(PlanOf(std::move(line))) {}

  void Process(Batch& batch, Outlet& out) override {
    arena_ = &out.arena();
    records_.clear();
    std::vector<Origin> origins;
    std::vector<RowError> errors;
    const Instant deadline = Now() + kTimeToDrain;
    for (const Row row : batch.selection()) {
      circuit_.Run(SeedOf(batch.Record(row)), stop_);
      if (stop_.requested() && (was_interrupted_ || Now() > deadline)) {
        throw Error(Fault::kUnavailable, "stopped in the middle of a gingester step");
      }
      if (failure_) {
        errors.push_back({row, *std::exchange(failure_, std::nullopt)});
        records_.resize(origins.size());
      }
      origins.resize(records_.size(), batch.origin(row));
    }
    FlushOutput();
    RejectRows(batch, errors, out);
    Batch& results = BatchOf(records_, origins, out);
    out.Split(results);
    out.Emit(results);
  }

 private:
  circuit::Plan PlanOf(CommandLine line) {
    Embed(line, [this](V v) { Take(v.in); });
    TakeUnhandled(line, [this](V v) { Reject(v); });
    circuit::Plan plan = Wire(std::move(line), stop_).plan;
    // A failure that a stop has caused is not the record's, whoever handles it.
    plan.describe = [this, describe = plan.describe](const circuit::Failure& failure, Stash& stash) {
      if (stop_.requested()) was_interrupted_ = true;
      return describe(failure, stash);
    };
    return plan;
  }

  void Take(const Item& item) {
    if (item.type() == kInput) return Take(ContentOf(item.input().ReadAll()));
    if (item.type() == kSink) {
      const auto bytes = std::make_shared<std::string>();
      return item.sink().Attach(circuit::Destination([bytes](std::string_view more) { bytes->append(more); },
                                                     [this, bytes] { Take(ContentOf(std::move(*bytes))); }));
    }
    const std::lock_guard lock(mutex_);
    records_.push_back(ToJson(item)->ToCell(*arena_));
  }

  void Reject(V v) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = SummaryOfFailure(v);
  }

  const Stop& stop_;
  std::atomic<bool> was_interrupted_ = false;
  Arena* arena_ = nullptr;

  std::mutex mutex_;  // The circuit may have workers.
  std::vector<Cell> records_;
  std::optional<std::string> failure_;  // The first for the record in hand.

  circuit::Circuit circuit_;
};

Arguments ArgumentsOf(const Settings& settings, const Locator& locator) {
  if (settings.Has("file")) return {"-cf", locator.Local(settings.Text("file")).path};
  const ConfigNode args = settings.Node("args");
  return args.children.empty() ? ArgumentsOfFile(args.text, nullptr) : WithoutComments(settings.TextList("args"));
}

StepPlan Build(const Settings& settings, BuildContext& context) {
  if (settings.Has("args") == settings.Has("file")) {
    settings.problems().Add(settings.place(), "gingester needs either args or file", "gingester: -t JsonFlatten");
    return {};
  }
  try {
    const CommandLine line = ParseCommandLine(ArgumentsOf(settings, context.locator), context.stop, Host::kStep);
    if (line.nodes.size() == 1) Refuse("it has no transformer", "add one, as in -t JsonFlatten");
    for (const Draft& node : line.nodes) {
      if ((node.traits & kEndless) != 0) Refuse(node.id + " never ends, so it cannot run for each record");
    }
    StepPlan plan{.make = [line, &stop = context.stop] { return std::make_unique<CircuitStep>(line, stop); },
                  .ordered = settings.Boolean("ordered"),
                  .kind = StepKind::kSplits};
    plan.make();  // The wiring has refusals too.
    return plan;
  } catch (const Error& error) {
    settings.Refuse(settings.Has("file") ? "file" : "args", error.what(), error.hint());
    return {};
  }
}

}  // namespace
}  // namespace gingester

const StepComponent& GingesterComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "gingester",
       .summary = "Runs a Gingester command line on each record, and passes on what its last node emits. See "
                  "docs/gingester.md.",
       .options = {{"args", kTextList, "A list of arguments, or one text that is read as a cli file."},
                   {"file", kText, "A cli file."},
                   {"ordered", kBoolean, "Takes one record at a time in file order, for the sake of side effects.",
                    "false"}},
       .shorthand = "args",
       .example = "gingester: -t JsonTrim -t JsonFlatten"},
      &gingester::Build};
  return component;
}

}  // namespace millrace
