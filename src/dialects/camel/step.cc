#include "dialects/camel/step.h"

#include <fmt/core.h>

#include "base/java.h"
#include "base/log.h"
#include "base/utf8.h"
#include "data/json.h"
#include "dialects/camel/aggregates.h"
#include "engine/timed_step.h"
#include "expr/expression.h"
#include "steps/rows.h"

namespace millrace {
namespace {

using camel::Result;

enum class Form { kContent, kMessage, kFlowFile };

struct CamelOptions {
  std::shared_ptr<const camel::Program> program;
  Expression body;
  Expression headers;
  Form form = Form::kContent;
  std::vector<std::string> branches;  // Their relationships.
  StepState::Lifetime lifetime = StepState::Lifetime::kFile;
  bool is_processor = false;  // Each record is a package, and has one result on the main line, a failure too.
};

Attributes AttributesOf(Cell object, Arena& arena) {
  Attributes attributes;
  if (object.is_null()) return attributes;
  for (JsonCursor cursor(object, arena); cursor.Next();) {
    if (!cursor.value().is_null()) attributes.emplace_back(cursor.name(), cursor.value().text());
  }
  return attributes;
}

// An object or an array if it is one in JSON, else text, else bytes.
Cell ContentCell(std::string_view content, Arena& arena) {
  if (!IsUtf8(content)) return Cell::Copy(Kind::kBytes, content, arena);
  const std::string_view text = Trim(content);
  Cell cell = Cell::Absent();
  if (text.starts_with('{') || text.starts_with('[')) camel::Catching([&] { cell = ParseJson(text, arena); });
  return cell.kind == Kind::kJson ? cell : Cell::Copy(Kind::kText, content, arena);
}

Cell RecordOf(Result& result, Form form, Arena& arena) {
  if (form == Form::kContent) return ContentCell(result.content.text(), arena);
  if (form == Form::kFlowFile) {
    camel::SetAttribute(result.attributes, camel::kRelationshipAttribute, result.relationship);
    for (auto& [name, value] : result.attributes) {
      if (name == "uuid") value = RandomUuid();  // It is another FlowFile.
    }
    return Cell::Copy(Kind::kBytes, PackFlowFile(result.attributes, result.content.text()), arena);
  }
  JsonBuilder object;
  object.StartObject();
  for (const auto& [name, value] : result.attributes) object.Add(name, Cell::Copy(Kind::kText, value, arena));
  const Cell attributes = object.Finish(arena);
  object.StartObject();
  object.Add("relationship", Cell::Copy(Kind::kText, result.relationship, arena));
  object.Add("attributes", attributes);
  object.Add("content", ContentCell(result.content.text(), arena));
  return object.Finish(arena);
}

std::string ReasonOf(const Result& result) {
  return result.error.empty() ? "the route sent it to direct:failure" : ReplaceAll(Trim(result.error), "\n\t", " ");
}

class CamelStep final : public TimedStep {
 public:
  explicit CamelStep(CamelOptions options)
      : options_(std::move(options)),
        aggregates_(*options_.program, options_.lifetime),
        lanes_(options_.branches.size() + 1) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> errors;
    const Cell* bodies = options_.body.Evaluate(batch, out, errors);
    RejectRows(batch, errors, out);
    const Cell* headers = options_.headers.Evaluate(batch, out, errors);
    RejectRows(batch, errors, out);

    aggregates_.EndDue();
    for (const Row row : batch.selection()) {
      if (!headers[row].is_null() && !headers[row].is_object()) {
        out.Reject(batch, row, "headers must give an object, and not " + Quoted(headers[row].text()));
        continue;
      }
      Attributes attributes = AttributesOf(headers[row], out.arena());
      std::string_view content = bodies[row].is_null() ? "" : bodies[row].text();
      if (options_.is_processor) content = UnpackFlowFile(content, attributes);
      Result result = RunRoute(*options_.program, std::move(attributes), content);
      aggregates_.Take(result.gathered);
      if (IsAbsorbed(result)) {
        out.Absorb(batch.origin(row));
      } else if (!Pass(result, batch.origin(row), out)) {
        out.Reject(batch, row, ReasonOf(result));
      }
      PassGroups(aggregates_.RunComplete(), out);
    }
    Emit(out);
  }

  void Finish(Ending ending, Outlet& out) override {
    PassGroups(aggregates_.Finish(ending), out);
    Emit(out);
  }

  WallTime due() const override { return aggregates_.due(); }

  void Save(StepState& state) override { aggregates_.Save(state); }

  void Restore(StepState::Lifetime lifetime, std::string_view key, std::string_view value) override {
    aggregates_.Restore(lifetime, key, value);
  }

 private:
  // What goes down one branch.
  struct Lane {
    std::vector<Cell> records;
    std::vector<Origin> origins;
  };

  bool IsAbsorbed(const Result& result) const {
    return !options_.is_processor && result.fell_through && !result.gathered.empty();
  }

  // False for a failure that has nowhere to go.
  bool Pass(Result& result, Origin origin, Outlet& out) {
    const auto named = std::ranges::find(options_.branches, result.relationship);
    const bool has_branch = named != options_.branches.end();
    const bool has_failed = result.relationship == camel::kFailure;
    if (has_failed && !has_branch && !options_.is_processor) return false;
    const bool needs_reason = has_failed && options_.form == Form::kContent;
    Lane& lane = lanes_[has_branch ? named - options_.branches.begin() + 1 : 0];
    lane.records.push_back(RecordOf(result, needs_reason ? Form::kMessage : options_.form, out.arena()));
    lane.origins.push_back(origin);
    return true;
  }

  void PassGroups(std::vector<Result> results, Outlet& out) {
    for (Result& result : results) {
      if (options_.is_processor) {
        if (!result.error.empty() && !result.fell_through) LogWarning("a group failed: {}", ReasonOf(result));
      } else if (!IsAbsorbed(result) && !Pass(result, kNoOrigin, out)) {
        const Cell record = RecordOf(result, Form::kMessage, out.arena());
        out.Reject(BatchOf({&record, 1}, {&kNoOrigin, 1}, out), 0, ReasonOf(result));
      }
    }
  }

  void Emit(Outlet& out) {
    for (size_t branch = 0; branch < lanes_.size(); ++branch) {
      const Lane lane = std::exchange(lanes_[branch], {});
      if (!lane.records.empty()) out.Emit(BatchOf(lane.records, lane.origins, out), branch);
    }
  }

  const CamelOptions options_;
  camel::Aggregates aggregates_;
  std::vector<Lane> lanes_;
};

StepPlan Plan(CamelOptions options) {
  StepPlan plan = options.program->aggregations.empty() ? StepPlan() : PlanGathering(options.lifetime);
  plan.make = [options = std::move(options)] { return std::make_unique<CamelStep>(options); };
  return plan;
}

std::optional<ConfigFile> ReadRoute(const Settings& settings, const Locator& locator) {
  try {
    if (settings.Has("route")) {
      return camel::ReadRouteFile(settings.Text("route"), locator.Local(settings.Text("route")));
    }
  } catch (const Error& error) {
    settings.Refuse("route", error.what(), "a relative path starts at the flow's folder");
  }
  return std::nullopt;
}

void ReadBranches(const Settings& settings, CamelOptions& options, BuildContext& context) {
  const auto& declared = options.program->relationships;
  std::vector<std::string_view> names(declared.begin(), declared.end());
  names.push_back(camel::kFailure);
  for (const ConfigNode& branch : settings.Node("branches").children) {
    if (std::ranges::find(names, branch.key) == names.end()) {
      settings.problems().Add(branch.key_place, "the route has no relationship " + Quoted(branch.key),
                              SuggestName(branch.key, names));
    }
    options.branches.push_back(branch.key);
    context.branches.push_back(branch);
  }
  context.takes_all = std::ranges::all_of(declared, [&](const std::string& name) {
    return name == camel::kFailure || std::ranges::find(options.branches, name) != options.branches.end();
  });
}

StepPlan Build(const Settings& settings, BuildContext& context) {
  const std::optional<ConfigFile> file = ReadRoute(settings, context.locator);
  if (!file) return {};
  Problems& problems = settings.problems();
  constexpr uint64_t kLargestBody = 1 << 30;
  const camel::RouteOptions route{.ignore_input_body = settings.Boolean("ignore_input_body"),
                                  .ignore_output_body = settings.Boolean("ignore_output_body"),
                                  .max_record = std::min(settings.Size("max_record"), kLargestBody)};
  const std::string form = settings.Text("emit");
  CamelOptions options{.program = camel::LoadRoute(*file, route, context.stop, problems),
                       .body = Expression::Compile(settings.Node("body"), problems),
                       .form = form == "content"   ? Form::kContent
                               : form == "message" ? Form::kMessage
                                                   : Form::kFlowFile};
  if (!options.program->aggregations.empty()) options.lifetime = ReadWithin(settings, context);
  if (settings.Has("headers")) options.headers = Expression::Compile(settings.Node("headers"), problems);
  ReadBranches(settings, options, context);
  return Plan(std::move(options));
}

}  // namespace

const StepComponent& CamelComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "camel",
       .summary = "Runs each record through a Camel route, whose relationships are branches.",
       .options = {{.name = "route", .type = kText, .help = "A file in YAML or XML.", .required = true},
                   {"body", kAny, "An expression. Text and bytes are the body as they are, and all else as JSON.", "$"},
                   {"headers", kAny, "A map of expressions, or one expression that gives an object."},
                   {"branches", kMap,
                    "For each relationship: steps and sink. One that is left out goes on to the next step, but "
                    "`failure` is then rejected."},
                   {.name = "emit",
                    .type = kChoice,
                    .help = "What goes on: the content; an object of `relationship`, `attributes` and `content`; or "
                            "the bytes of a FlowFile v3 package.",
                    .fallback = "content",
                    .choices = {"content", "message", "flowfile"}},
                   {"ignore_input_body", kBoolean, "The route gets an empty body.", "false"},
                   {"ignore_output_body", kBoolean, "The content stays as it came.", "false"},
                   {"max_record", kSize, "The most that the route may decompress a body to.", "64MiB"},
                   WithinOption()},
       .shorthand = "route",
       .example = "camel: {route: parcels.yaml, headers: {weight: kg}, branches: {freight: {sink: freight.jsonl}}}"},
      &Build};
  return component;
}

StepPlan PlanCamelProcessor(std::shared_ptr<const camel::Program> program) {
  Problems none;
  return Plan({.program = std::move(program),
               .body = Expression::Compile(ConfigNode::Scalar("$"), none),
               .form = Form::kFlowFile,
               .is_processor = true});
}

}  // namespace millrace
