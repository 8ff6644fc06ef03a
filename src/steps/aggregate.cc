#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "config/common_options.h"
#include "steps/aggregate/groups.h"
#include "steps/projection.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

using Lifetime = StepState::Lifetime;

struct AggregateOptions {
  std::string name;
  std::string signature;  // Of all that gives saved groups their meaning.
  Projection by;
  std::vector<std::pair<std::string, Expression>> results;
  std::vector<AggregateCall> calls;
  std::vector<size_t> result_of_call;
  uint64_t every = 0;  // Zero: once for the file.
  size_t max_groups = 0;
};

class AggregateStep final : public Step {
 public:
  explicit AggregateStep(AggregateOptions options)
      : options_(std::move(options)),
        groups_(options_.by.names().size(), options_.calls.size()),
        changes_(options_.calls.size()) {}

  void Process(Batch& batch, Outlet& out) override {
    RefuseIfOutdated(out.file());
    std::vector<RowError> errors;
    Input input{.by = options_.by.Evaluate(batch, out, errors)};
    RejectRows(batch, errors, out);
    for (const AggregateCall& call : options_.calls) {
      input.arguments.push_back(call.argument.Evaluate(batch, out, errors));
      RejectRows(batch, errors, out);
    }
    input.keys = KeysOf(batch, input.by);

    // With many groups, most of the time goes on cache misses. In a loop of their own they overlap.
    for (const Row row : batch.selection()) {
      const std::optional<size_t> group = groups_.Find(input.keys[row]);
      if (!group) continue;
      for (const Accumulator& accumulator : groups_.Read(*group)) {
        __builtin_prefetch(&accumulator);
        __builtin_prefetch(reinterpret_cast<const char*>(&accumulator + 1) - 1);
      }
    }

    for (const Row row : batch.selection()) {
      try {
        Add(input, row);
      } catch (const Error& error) {
        out.Reject(batch, row, error.Describe());
        continue;
      }
      out.Absorb(batch.origin(row));
      if (++taken_ == options_.every) CloseGroups(out.arena());
    }
    EmitClosed(out);
  }

  void Finish(Ending ending, Outlet& out) override {
    if (ending == Ending::kCompleted) RefuseIfOutdated(out.file());
    // As in SQL, the total of no records is a record too.
    const bool is_total = options_.by.names().empty() && options_.every == 0 && !out.file().is_replay;
    if (is_total && groups_.size() == 0 && ending == Ending::kCompleted) groups_.Add({});
    if (ending != Ending::kWithdrawn) CloseGroups(out.arena());
    EmitClosed(out);
    *this = AggregateStep(options_);
  }

  void Save(StepState& state) override {
    if (outdated_) return;
    groups_.Save(state);
    const Value head = Value::Object({{"signature", options_.signature}, {"taken", taken_}});
    state.Put(Lifetime::kFile, kHead, head.ToJson());
  }

  void Restore(Lifetime /*lifetime*/, std::string_view key, std::string_view value) override {
    if (key == kHead) {
      const Value head = Value::Parse(value);
      taken_ = head["taken"].uint64();
      outdated_ = head["signature"].text() != options_.signature;
    } else if (!outdated_) {
      groups_.Restore(value);
    }
  }

 private:
  // What is computed for a whole batch.
  struct Input {
    std::vector<Batch::Column> by;
    const Key* keys = nullptr;
    std::vector<const Cell*> arguments;  // Of each call.
  };

  static constexpr const char* kHead = "#";  // It sorts, and so is restored, before the groups.

  // Not done on restoring, since a file that was forgotten must still be able to end.
  void RefuseIfOutdated(const FileFacts& file) const {
    if (!outdated_) return;
    throw Error(Fault::kUsage, fmt::format("the step {} has changed while {} was part-way", options_.name, file.name),
                "finish that file with the step as it was, or start it again with millrace forget");
  }

  // Changes nothing if it throws.
  void Add(const Input& input, Row row) {
    std::optional<size_t> group = groups_.Find(input.keys[row]);
    if (!group && groups_.size() >= options_.max_groups) {
      throw Error(Fault::kBadRecord, fmt::format("there are already {} groups", groups_.size()), "raise max_groups");
    }
    for (size_t i = 0; i < changes_.size(); ++i) {
      const Cell value = input.arguments[i][row];
      changes_[i] = group ? Prepare(groups_.Read(*group)[i], i, value) : Prepare({}, i, value);
    }

    if (!group) {
      std::vector<Cell> values;
      values.reserve(input.by.size());
      for (const Batch::Column& column : input.by) values.push_back(column.cells[row]);
      group = groups_.Add(values);
    }
    const std::span<Accumulator> accumulators = groups_.Change(*group);
    for (size_t i = 0; i < changes_.size(); ++i) accumulators[i].Apply(changes_[i], input.arguments[i][row]);
  }

  Accumulator::Change Prepare(const Accumulator& accumulator, size_t call, Cell value) const {
    try {
      return accumulator.Prepare(options_.calls[call], value);
    } catch (const Error& error) {
      const std::string& result = options_.results[options_.result_of_call[call]].first;
      throw Error(error.fault(), fmt::format("{}: {}", result, error.what()), error.hint());
    }
  }

  void CloseGroups(Arena& arena) {
    for (size_t group = 0; group < groups_.size(); ++group, ++closed_groups_) {
      for (const Cell value : groups_.KeyValues(group)) closed_.push_back(Cell::Copy(value.kind, value.text(), arena));
      for (size_t i = 0; i < options_.calls.size(); ++i) {
        try {
          closed_.push_back(groups_.Read(group)[i].Result(options_.calls[i], arena));
        } catch (const Error& error) {
          closed_.push_back(Cell::Null());
          MergeErrors(closed_errors_, {{closed_groups_, error.Describe()}});
        }
      }
    }
    groups_.Clear();
    taken_ = 0;
  }

  // Lays the closed groups out as records of their keys and the values of the calls, and computes the results on those.
  void EmitClosed(Outlet& out) {
    if (closed_groups_ == 0) return;
    Batch& batch = out.NewBatch(Batch::Shape::kObject, std::exchange(closed_groups_, 0));
    auto* origins = out.arena().AllocateArray<Origin>(batch.rows());
    std::fill_n(origins, batch.rows(), kNoOrigin);
    batch.set_origins(origins);

    std::vector<std::string> names = options_.by.names();
    for (const AggregateCall& call : options_.calls) names.push_back(call.result);
    for (size_t i = 0; i < names.size(); ++i) {
      Cell* cells = batch.AddColumn(out.arena().Copy(names[i]));
      for (const Row row : batch.selection()) cells[row] = closed_[row * names.size() + i];
    }
    closed_.clear();
    RejectRows(batch, std::exchange(closed_errors_, {}), out);

    std::vector<Batch::Column> columns = batch.columns();
    columns.resize(options_.by.names().size());
    std::vector<RowError> errors;
    for (const auto& [name, expression] : options_.results) {
      columns.push_back({out.arena().Copy(name), AbsentAsNull(batch, expression.Evaluate(batch, out, errors))});
      RejectRows(batch, errors, out);
    }
    batch.Replace(Batch::Shape::kObject, std::move(columns));
    out.Emit(batch);
  }

  AggregateOptions options_;

  Groups groups_;
  uint64_t taken_ = 0;     // Records in the open groups.
  bool outdated_ = false;  // What the store has was saved by a step with other options.

  // Groups that this call has closed, row after row.
  std::vector<Cell> closed_;
  std::vector<RowError> closed_errors_;
  Row closed_groups_ = 0;

  std::vector<Accumulator::Change> changes_;
};

StepPlan Build(const Settings& settings, BuildContext& context) {
  Problems& problems = settings.problems();
  std::string definition;
  for (const char* option : {"by", "compute", "every"}) definition += settings.Node(option).ToValue().ToJson();
  AggregateOptions options{.name = context.name,
                           .signature = Hex(Checksum(definition)),
                           .by = Projection(settings.Node("by"), problems),
                           .every = settings.Has("every") ? ReadCount(settings, "every", 1'000'000'000) : 0,
                           .max_groups = ReadCount(settings, "max_groups", 100'000'000)};
  const std::vector<std::string>& keys = options.by.names();
  for (const ConfigNode& entry : settings.Node("compute").children) {
    if (std::ranges::find(keys, entry.key) != keys.end()) {
      problems.Add(entry.key_place, Quoted(entry.key) + " is already a name under by");
    }
    options.results.emplace_back(entry.key, Expression::CompileOverGroup(entry, keys, options.calls, problems));
    options.result_of_call.resize(options.calls.size(), options.results.size() - 1);
  }
  if (!settings.Has("by") && options.results.empty()) {
    problems.Add(settings.place(), "aggregate needs by or compute", "aggregate: {by: sku, compute: {n: count()}}");
  }
  return {.make = [options] { return std::make_unique<AggregateStep>(options); },
          .ordered = true,
          .kind = StepKind::kSumsUp};
}

}  // namespace

const StepComponent& AggregateComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "aggregate",
       .summary = "Sums up the records of a file by key, and makes a record of each group when the file ends.",
       .options = {{"by", kAny, "Names of fields, or {name: expression}. Left out, all records are one group."},
                   {"compute", kMap, "Expressions over count, sum, avg, min, max, first, last and the names under by."},
                   {"every", kInteger, "Ends the groups after each chunk of this many records as well."},
                   {"max_groups", kInteger, "A record that would start one more group is rejected.", "1000000"}},
       .example = "aggregate: {by: country, compute: {orders: count(), revenue: sum(quantity * unit_price)}}"},
      &Build};
  return component;
}

}  // namespace millrace
