#include "dialects/native/schema.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "dialects/native/chain.h"
#include "dialects/native/flow.h"
#include "sinks/catalog.h"

namespace millrace {
namespace {

Value Json(std::string_view text) { return Value::Parse(text); }
Value Reference(std::string_view name) { return Value::Object({{"$ref", "#/definitions/" + std::string(name)}}); }
Value AnyOf(std::vector<Value> schemas) { return Value::Object({{"anyOf", Value::Array(std::move(schemas))}}); }
Value ListOf(Value items) { return Value::Object({{"type", "array"}, {"items", std::move(items)}}); }

Value Closed(Value properties) {
  return Value::Object({{"type", "object"}, {"properties", std::move(properties)}, {"additionalProperties", false}});
}

Value Described(Value schema, std::string_view description) {
  return Value::Object({{"description", description}, {"allOf", Value::Array({std::move(schema)})}});
}

class SchemaWriter {
 public:
  Value Write() {
    const Value name = Described(Reference("text"), "Its name in state, totals and rejects.");
    Value steps = Value::Object({{"name", name}, {"on_error", Define(ChainSpec())}});
    Value bare_steps = Value::Array();
    for (const StepComponent* step : NativeSteps()) {
      steps.Set(step->spec.name, Described(Define(step->spec), step->spec.summary));
      bare_steps.Append(step->spec.name);
    }
    Value sinks = Value::Object({{"name", name}});
    for (const SinkComponent* sink : SinkCatalog()) {
      sinks.Set(sink->spec.name, Described(Define(sink->spec), sink->spec.summary));
    }
    definitions_.Set("text", Json(R"({"type":["string","number","boolean"]})"));
    definitions_.Set("from-outside", Json(R"({"type":"string","pattern":"\\$\\{(env|file):"})"));
    definitions_.Set("steps", ListOf(AnyOf({Closed(steps), Value::Object({{"enum", bare_steps}})})));
    definitions_.Set("sinks",
                     AnyOf({Reference("text"), Closed(sinks), LongForm(ChainSpec()), ListOf(Reference("sinks"))}));

    Value schema = LongForm(FlowSpec());
    schema.Set("$schema", "http://json-schema.org/draft-07/schema#");
    schema.Set("title", "A millrace flow");
    schema.Set("definitions", definitions_);
    return schema;
  }

 private:
  Value Define(const Spec& spec) {
    const auto [known, is_new] = names_.try_emplace(&spec, ReplaceAll(spec.name, " ", "-"));
    std::string& name = known->second;
    if (!is_new) return Reference(name);
    while (!definitions_[name].is_null()) name += "_";  // A step and a sink can share a name.
    definitions_.Set(name, true);
    std::vector<Value> forms{LongForm(spec), Json(R"({"type":"null"})")};
    if (!spec.shorthand.empty()) forms.push_back(TypeOf(spec, *spec.Find(spec.shorthand)));
    definitions_.Set(name, AnyOf(std::move(forms)));
    return Reference(name);
  }

  Value LongForm(const Spec& spec) {
    Value properties = Value::Object();
    Value required = Value::Array();
    for (const Option& option : spec.options) {
      const std::string fallback = option.fallback.empty() ? "" : fmt::format(" Default: {}.", option.fallback);
      properties.Set(option.name, Described(TypeOf(spec, option), std::string(option.help) + fallback));
      if (option.required) required.Append(option.name);
    }
    Value schema = Closed(std::move(properties));
    if (!required.items().empty()) schema.Set("required", std::move(required));
    return schema;
  }

  Value Branches() {
    Value keys = LongForm(ChainSpec())["properties"];
    keys.Set("when", Described(Reference("text"), "The condition. The last branch may leave it out."));
    return Value::Object({{"type", "object"}, {"additionalProperties", AnyOf({Closed(keys), Reference("steps")})}});
  }

  Value TypeOf(const Spec& spec, const Option& option) {
    if (&spec == &FlowSpec() || &spec == &ChainSpec()) {
      if (option.name == "steps") return Reference("steps");
      if (option.name == "sink") return Reference("sinks");
      if (option.name == "tests") return ListOf(Define(TestSpec()));
    }
    if (spec.name == "route") return Branches();
    const auto or_from_outside = [](Value schema) { return AnyOf({std::move(schema), Reference("from-outside")}); };
    switch (option.type) {
      case OptionType::kBoolean:
        return or_from_outside(Json(R"({"type":"boolean"})"));
      case OptionType::kInteger:
        return or_from_outside(Json(R"({"type":"integer","minimum":0})"));
      case OptionType::kChoice:
        return or_from_outside(Value::Object({{"enum", Value::Array({option.choices.begin(), option.choices.end()})}}));
      case OptionType::kTextList:
        return AnyOf({Reference("text"), ListOf(Reference("text"))});
      case OptionType::kMap:
        return Json(R"({"type":["object","null"]})");
      case OptionType::kList:
        return Json(R"({"type":["array","null"]})");
      case OptionType::kSection:
        return Define(*option.section);
      case OptionType::kAny:
        return option.section == nullptr ? Value::Object()
                                         : AnyOf({Define(*option.section), ListOf(Define(*option.section))});
      default:
        return Reference("text");
    }
  }

  std::map<const Spec*, std::string> names_;
  Value definitions_ = Value::Object();
};

}  // namespace

std::string FlowSchema() { return SchemaWriter().Write().ToJson() + "\n"; }

}  // namespace millrace
