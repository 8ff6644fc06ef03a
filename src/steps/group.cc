#include <algorithm>

#include "base/text.h"
#include "config/common_options.h"
#include "data/json.h"
#include "engine/timed_step.h"
#include "format/json_texts.h"
#include "steps/gatherer.h"
#include "steps/projection.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

// A group's label is the start of its record, up to the bracket of the array. Each item has a comma after it.
class GroupStep final : public TimedStep {
 public:
  GroupStep(Projection by, std::string into, Gatherer gatherer)
      : by_(std::move(by)), into_(std::move(into)), gatherer_(std::move(gatherer)) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> errors;
    const std::vector<Batch::Column> by = by_.Evaluate(batch, out, errors);
    RejectRows(batch, errors, out);
    const Key* keys = KeysOf(batch, by);
    json_.Encode(batch);

    const WallTime now = WallNow();
    gatherer_.EndDue(now);
    std::string item;
    for (size_t place = 0; const Row row : batch.selection()) {
      item.assign(json_[place++]).push_back(',');
      gatherer_.Add(keys[row], item, now, [&] { return LabelOf(by, row); });
      out.Absorb(batch.origin(row));
    }
    EmitEnded(out);
  }

  void Finish(Ending ending, Outlet& out) override {
    gatherer_.Finish(ending);
    EmitEnded(out);
  }

  WallTime due() const override { return gatherer_.due(); }

  void Save(StepState& state) override { gatherer_.Save(state); }

  void Restore(StepState::Lifetime lifetime, std::string_view key, std::string_view value) override {
    gatherer_.Restore(lifetime, key, value);
  }

 private:
  std::string LabelOf(std::span<const Batch::Column> by, Row row) {
    text_.Clear();
    text_.Append('{');
    for (const Batch::Column& column : by) {
      AppendJsonString(column.name, text_);
      text_.Append(':');
      AppendJson(column.cells[row], text_);
      text_.Append(',');
    }
    AppendJsonString(into_, text_);
    text_.Append(":[");
    return std::string(text_.view());
  }

  void EmitEnded(Outlet& out) {
    std::vector<Cell> records;
    for (Gatherer::Group& group : gatherer_.TakeEnded()) {
      std::string record = std::move(group.label) + std::move(group.items);
      record.replace(record.size() - 1, 1, "]}");
      records.push_back(Cell::Copy(Kind::kJson, record, out.arena()));
    }
    if (!records.empty()) out.Emit(BatchOf(records, std::vector(records.size(), kNoOrigin), out));
  }

  const Projection by_;
  const std::string into_;
  Gatherer gatherer_;
  JsonTexts json_;
  Buffer text_;
};

std::optional<Duration> ReadWait(const Settings& settings, std::string_view name) {
  if (!settings.Has(name)) return std::nullopt;
  if (settings.Interval(name) == Duration::zero()) settings.Refuse(name, "a group needs some time", "such as 5s");
  return settings.Interval(name);
}

StepPlan Build(const Settings& settings, BuildContext& context) {
  Projection by(settings.Node("by"), settings.problems());
  const std::string into = settings.Text("into");
  if (std::ranges::find(by.names(), into) != by.names().end()) {
    settings.Refuse("by", Quoted(into) + " is also where the records go", "give into another name");
  }
  for (const char* option : {"size", "max_memory"}) {
    if (settings.Size(option) == 0 || settings.Size(option) > (1 << 30)) settings.Refuse(option, "give 1 byte to 1GiB");
  }
  const Gatherer::Limits limits{.count = settings.Has("count") ? ReadCount(settings, "count", INT32_MAX) : UINT64_MAX,
                                .bytes = settings.Size("size"),
                                .age = ReadWait(settings, "time"),
                                .idle = ReadWait(settings, "idle"),
                                .memory = settings.Size("max_memory"),
                                .lifetime = ReadWithin(settings, context)};
  const bool has_end = settings.Has("count") || settings.Has("size") || limits.age || limits.idle;
  if (limits.lifetime == StepState::Lifetime::kFlow && !has_end) {
    settings.Refuse("within", "nothing would end these groups", "add count, size, time or idle");
  }
  StepPlan plan = PlanGathering(limits.lifetime);
  plan.make = [by = std::move(by), into, name = context.name, limits] {
    return std::make_unique<GroupStep>(by, into, Gatherer(name, limits));
  };
  return plan;
}

}  // namespace

const StepComponent& GroupComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "group",
       .summary = "Gathers the records of each key into one, by count, size or time.",
       .options = {{"by", kAny, "Names of fields, or {name: expression}. Left out, all records have one key."},
                   {"count", kInteger, "A group ends with this many records."},
                   {"size", kSize, "A group ends rather than let the JSON of its records grow past this.", "64MiB"},
                   {"time", kDuration, "A group ends this long after its first record came."},
                   {"idle", kDuration, "A group ends this long after its last record came."},
                   WithinOption(),
                   {"into", kText, "The field that gets the array of records.", "records"},
                   {"max_memory", kSize, "For all open groups. Past it the oldest end early.", "256MiB"}},
       .example = "group: {by: customer, count: 100, time: 5m, within: flow}"},
      &Build};
  return component;
}

}  // namespace millrace
