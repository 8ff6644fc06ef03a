#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/checksum.h"
#include "base/text.h"
#include "steps/accumulator.h"
#include "steps/chunks.h"
#include "steps/key.h"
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

// Each group is saved under its number, and again whenever it has changed.
class AggregateStep final : public Step {
 public:
  explicit AggregateStep(AggregateOptions options) : options_(std::move(options)), changes_(options_.calls.size()) {}

  void Process(Batch& batch, Outlet& out) override {
    RefuseIfOutdated(out.file());
    std::vector<RowError> errors;
    const std::vector<Batch::Column> keys = options_.by.Evaluate(batch, out, errors);
    RejectRows(batch, errors, out);
    std::vector<const Cell*> arguments;
    for (const AggregateCall& call : options_.calls) {
      arguments.push_back(call.argument.Evaluate(batch, out, errors));
      RejectRows(batch, errors, out);
    }

    for (const Row row : batch.selection()) {
      try {
        Add(keys, arguments, row);
      } catch (const Error& error) {
        out.Reject(batch, row, error.Describe());
        continue;
      }
      out.Absorb(batch.origin(row));
      if (++taken_ == options_.every) CloseGroups(out);
    }
    EmitClosed(out);
  }

  void Finish(Ending ending, Outlet& out) override {
    if (ending == Ending::kCompleted) RefuseIfOutdated(out.file());
    // As in SQL, the total of no records is a record too.
    const bool is_total = options_.by.names().empty() && options_.every == 0;
    if (is_total && groups_.empty() && ending == Ending::kCompleted) AddGroup({}, {});
    if (ending != Ending::kWithdrawn) CloseGroups(out);
    EmitClosed(out);
    *this = AggregateStep(options_);
  }

  void Save(StepState& state) override {
    if (outdated_) return;
    for (size_t number = groups_.size(); number < stored_; ++number) state.Erase(Lifetime::kFile, Hex(number));
    stored_ = groups_.size();
    for (const size_t number : std::exchange(changed_, {})) {
      Group& group = groups_[number];
      std::string packed = group.key_cells;
      for (const Accumulator& accumulator : group.accumulators) accumulator.Save(packed);
      state.Put(Lifetime::kFile, Hex(number), std::move(packed));
      group.changed = false;
    }
    const Value head = Value::Object({{"signature", options_.signature}, {"taken", taken_}});
    state.Put(Lifetime::kFile, kHead, head.ToJson());
  }

  void Restore(Lifetime /*lifetime*/, std::string_view key, std::string_view value) override {
    if (key == kHead) return RestoreHead(Value::Parse(value));
    if (outdated_) return;
    std::vector<Cell> cells(options_.by.names().size());
    std::vector<Batch::Column> keys;
    for (Cell& cell : cells) {
      cell = Unpack(value);
      keys.push_back({{}, &cell});
    }
    MakeKey(keys, 0, key_);
    for (Accumulator& accumulator : groups_[AddGroup(keys, 0)].accumulators) accumulator.Restore(value);
    stored_ = groups_.size();
  }

 private:
  struct Group {
    std::string key_cells;  // Packed, as its first record had them.
    std::vector<Accumulator> accumulators;
    bool changed = false;
  };

  static constexpr const char* kHead = "#";  // It sorts, and so is restored, before the groups.

  void RestoreHead(const Value& head) {
    taken_ = head["taken"].uint64();
    outdated_ = head["signature"].text() != options_.signature;
  }

  // Not done on restoring, since a file that was forgotten must still be able to end.
  void RefuseIfOutdated(const FileFacts& file) const {
    if (!outdated_) return;
    throw Error(Fault::kUsage, fmt::format("the step {} has changed while {} was part-way", options_.name, file.name),
                "finish that file with the step as it was, or start it again with millrace forget");
  }

  // Changes nothing if it throws.
  void Add(std::span<const Batch::Column> keys, std::span<const Cell* const> arguments, Row row) {
    MakeKey(keys, row, key_);
    const auto found = numbers_.find(key_);
    const bool is_new = found == numbers_.end();
    if (is_new && groups_.size() >= options_.max_groups) {
      throw Error(Fault::kBadRecord, fmt::format("there are already {} groups", groups_.size()), "raise max_groups");
    }
    for (size_t i = 0; i < arguments.size(); ++i) {
      static const Accumulator empty;
      changes_[i] = Prepare(is_new ? empty : groups_[found->second].accumulators[i], i, arguments[i][row]);
    }

    const size_t number = is_new ? AddGroup(keys, row) : found->second;
    Group& group = groups_[number];
    for (size_t i = 0; i < arguments.size(); ++i) group.accumulators[i].Apply(changes_[i], arguments[i][row]);
    if (!std::exchange(group.changed, true)) changed_.push_back(number);
  }

  Accumulator::Change Prepare(const Accumulator& accumulator, size_t call, Cell value) const {
    try {
      return accumulator.Prepare(options_.calls[call], value);
    } catch (const Error& error) {
      const auto& result = options_.results[options_.result_of_call[call]];
      throw Error(error.fault(), fmt::format("{}: {}", result.first, error.what()), error.hint());
    }
  }

  // For the key in key_.
  size_t AddGroup(std::span<const Batch::Column> keys, Row row) {
    Group& group = groups_.emplace_back(Group{.accumulators = std::vector<Accumulator>(options_.calls.size())});
    for (const Batch::Column& column : keys) Pack(column.cells[row], group.key_cells);
    return numbers_[key_] = groups_.size() - 1;
  }

  void CloseGroups(Outlet& out) {
    for (const Group& group : groups_) {
      for (std::string_view packed = group.key_cells; !packed.empty();) {
        const Cell cell = Unpack(packed);
        closed_.push_back(Cell::Copy(cell.kind, cell.text(), out.arena()));
      }
      for (size_t i = 0; i < options_.calls.size(); ++i) {
        try {
          closed_.push_back(group.accumulators[i].Result(options_.calls[i], out.arena()));
        } catch (const Error& error) {
          closed_.push_back(Cell::Null());
          MergeErrors(closed_errors_, {{closed_groups_, error.Describe()}});
        }
      }
      ++closed_groups_;
    }
    groups_.clear();
    numbers_.clear();
    changed_.clear();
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

  std::deque<Group> groups_;  // In the order of their first records.
  std::unordered_map<std::string, size_t> numbers_;
  uint64_t taken_ = 0;  // Records in the open groups.

  bool outdated_ = false;        // What the store has was saved by a step with other options.
  std::vector<size_t> changed_;  // Since the last commit.
  size_t stored_ = 0;            // How many groups the store has.

  // Groups that this call has closed, row after row.
  std::vector<Cell> closed_;
  std::vector<RowError> closed_errors_;
  Row closed_groups_ = 0;

  std::string key_;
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
    CheckForCutExpression(entry, problems);
    options.results.emplace_back(entry.key, Expression::CompileOverGroup(entry, keys, options.calls, problems));
    options.result_of_call.resize(options.calls.size(), options.results.size() - 1);
  }
  if (!settings.Has("by") && options.results.empty()) {
    problems.Add(settings.place(), "aggregate needs by or compute", "aggregate: {by: sku, compute: {n: count()}}");
  }
  return {.make = [options] { return std::make_unique<AggregateStep>(options); }, .ordered = true};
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
