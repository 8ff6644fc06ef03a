#include "dialects/conduit/processors.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/bytes.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/conduit/template_functions.h"
#include "expr/regex.h"
#include "storage/utc.h"

namespace millrace::conduit {
namespace {

using enum OptionType;

Work Stateless(Transform transform) {
  return {.make = [transform = std::move(transform)] { return transform; }};
}

std::optional<Reference> Parse(const Settings& settings, std::string_view option, std::string_view text) {
  try {
    return Reference(text);
  } catch (const Error& error) {
    if (settings.Has(option)) settings.Refuse(option, error.what(), error.hint());
    return std::nullopt;
  }
}

// Replaces the value of `field`, unless it is missing or null.
Work Replacing(const Reference& field, std::function<Value(const Value&)> change) {
  return Stateless([field, change = std::move(change)](Record& record) {
    const Value* value = record.Find(field);
    if (value != nullptr && !value->is_null()) record.Set(field, change(*value));
    return true;
  });
}

Reference ReadDataField(const Settings& settings) {
  Reference field = ReadReference(settings, "field");
  if (!field.path().empty() && !field.is_data() && !field.is_in_data()) {
    settings.Refuse("field", "this processor works only on .Key and on .Payload.Before and .Payload.After");
  }
  return field;
}

const std::string& TextIn(const Value& value) {
  if (IsText(value)) return value.text();
  throw Error(Fault::kBadRecord, Quoted(GoJson(value)) + " is neither text nor raw data");
}

Value DecodedJson(const Value& value) {
  if (IsObject(value)) return value;
  try {
    return TextIn(value).empty() ? Value() : Value::Parse(value.text());
  } catch (const JsonError& error) {
    throw Error(Fault::kBadRecord, fmt::format("byte {} is not JSON: {}", error.at(), error.what()));
  }
}

Work DecodeJson(const Settings& settings, Context& /*context*/) {
  return Replacing(ReadDataField(settings), DecodedJson);
}

Work EncodeJson(const Settings& settings, Context& /*context*/) {
  const Reference field = ReadDataField(settings);
  return Replacing(field, [is_data = field.is_data()](const Value& value) {
    return GoJson(is_data && IsText(value) ? Base64(value.text()) : value);
  });
}

Work DecodeBase64(const Settings& settings, Context& /*context*/) {
  return Replacing(ReadReference(settings, "field"), [](const Value& value) {
    if (std::optional<std::string> bytes = FromBase64(TextIn(value))) return Value(std::move(*bytes));
    throw Error(Fault::kBadRecord, Quoted(value.text()) + " is not base64");
  });
}

Work EncodeBase64(const Settings& settings, Context& /*context*/) {
  return Replacing(ReadReference(settings, "field"), [](const Value& value) {
    return Base64(value.type() < Value::Type::kText ? value.text() : TextIn(value));
  });
}

Work Unwrap(const Settings& settings, Context& /*context*/) {
  return Stateless([field = ReadReference(settings, "field")](Record& record) {
    const Value* wrapped = record.Find(field);
    record = Record::FromOpenCdc(wrapped == nullptr || wrapped->is_null() ? Value() : DecodedJson(*wrapped),
                                 record.position());
    return true;
  });
}

Work SetField(const Settings& settings, Context& context) {
  if (settings.Node("value").type > ConfigNode::Type::kScalar) {
    settings.Refuse("value", "value must be text", "quote it");
  }
  const GoTemplate value(settings.Node("value"), context.problems);
  return Stateless([field = ReadReference(settings, "field"), value](Record& record) {
    record.Set(field, value.Render(record));
    return true;
  });
}

Work RenameFields(const Settings& settings, Context& /*context*/) {
  std::vector<std::pair<Reference, Reference>> renames;
  for (const std::string& pair : ReadList(settings, "mapping")) {
    const size_t colon = std::min(pair.rfind(':'), pair.size());
    const std::optional<Reference> from = Parse(settings, "mapping", pair.substr(0, colon));
    const std::string name(Trim(std::string_view(pair).substr(std::min(colon + 1, pair.size()))));
    if (!from) continue;
    if (name.empty() || (!from->is_in_data() && !from->is_in_metadata())) {
      settings.Refuse("mapping", Quoted(pair) + " renames no field", ".Payload.After.old:new,.Metadata.old:new");
    }
    renames.emplace_back(*from, from->Sibling(name));
  }
  return Stateless([renames](Record& record) {
    for (const auto& [from, to] : renames) {
      if (record.Find(to) != nullptr) {
        throw Error(Fault::kBadRecord, fmt::format("cannot rename {}: {} is taken", from.text(), to.path().back()));
      }
      const Value* value = record.Find(from);
      record.Set(to, value != nullptr ? *value : to.is_in_metadata() ? Value("") : Value());
      record.Erase(from);
    }
    return true;
  });
}

Work ExcludeFields(const Settings& settings, Context& /*context*/) {
  std::vector<Reference> fields;
  for (const std::string& text : ReadList(settings, "fields")) {
    if (const std::optional<Reference> field = Parse(settings, "fields", text)) fields.push_back(*field);
    if (text == ".Operation") settings.Refuse("fields", "a record must keep its .Operation");
  }
  return Stateless([fields](Record& record) {
    for (const Reference& field : fields) record.Erase(field);
    return true;
  });
}

std::optional<Value> ToFloat(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return Value::Number(fmt::format("{}", number));
}

// From Unix nanoseconds, or as it is if it is RFC 3339 already.
std::optional<Value> ToTime(const std::string& text) {
  static const Regex kTime(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d))");
  const std::optional<int64_t> count = ParseInteger(text);
  if (!count) return kTime.Matches(text) && ParseUtc(text, "%Y-%m-%dT%H:%M:%S") ? std::optional(text) : std::nullopt;
  const WallTime time{Duration(*count)};
  const auto second = std::chrono::floor<std::chrono::seconds>(time);
  std::string fraction = fmt::format(".{:09}", Duration(time - second).count());
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return FormatUtc(second, "%Y-%m-%dT%H:%M:%S") + fraction + "Z";
}

Value Converted(const Value& value, const std::string& type) {
  std::string text = Printed(value);
  if (type == "string") return text;
  if (value.type() == Value::Type::kBoolean && type != "time") text = value.boolean() ? "1" : "0";
  if (value.type() == Value::Type::kNumber && !ParseInteger(text)) text = ToFloat(text).value_or(text).text();
  const std::string_view digits = std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
  const std::optional<Value> result = type == "int"     ? std::optional<Value>(ParseInteger(digits))
                                      : type == "bool"  ? std::optional<Value>(ParseGoBoolean(text))
                                      : type == "float" ? ToFloat(digits)
                                                        : ToTime(text);
  if (!result) throw Error(Fault::kBadRecord, fmt::format("{} cannot be converted to {}", Quoted(text), type));
  return *result;
}

Work ConvertField(const Settings& settings, Context& /*context*/) {
  return Stateless([field = ReadDataField(settings), type = settings.Text("type")](Record& record) {
    const Value* value = record.Find(field);
    if (value == nullptr) throw Error(Fault::kBadRecord, "the record has no " + field.text());
    if (!value->is_null()) record.Set(field, Converted(*value, type));
    return true;
  });
}

Work Filter(const Settings& /*settings*/, Context& /*context*/) {
  return Stateless([](Record& /*record*/) { return false; });
}

Work Fail(const Settings& settings, Context& context) {
  return Stateless([message = GoTemplate(settings.Node("message"), context.problems)](Record& record) -> bool {
    throw Error(Fault::kBadRecord, message.Render(record));
  });
}

const std::vector<ProcessorPlugin>& Catalog() {
  static const Option field = Required("field", kText, "A reference, such as .Payload.After.");
  static const std::vector<ProcessorPlugin> catalog{
      {{.name = "json.decode", .options = {field}}, DecodeJson},
      {{.name = "json.encode", .options = {field}}, EncodeJson},
      {{.name = "base64.decode", .options = {field}}, DecodeBase64},
      {{.name = "base64.encode", .options = {field}}, EncodeBase64},
      {{.name = "unwrap.opencdc", .options = {{"field", kText, field.help, ".Payload.After"}}}, Unwrap},
      {{.name = "field.set", .options = {field, Required("value", kAny, "A template.")}}, SetField},
      {{.name = "field.rename", .options = {Required("mapping", kText, "As in .Key.old:new.")}}, RenameFields},
      {{.name = "field.exclude", .options = {Required("fields", kText, "References.")}}, ExcludeFields},
      {{.name = "field.convert",
        .options = {field,
                    {.name = "type",
                     .type = kChoice,
                     .help = "string, int, float, bool or time.",
                     .required = true,
                     .choices = {"string", "int", "float", "bool", "time"}}}},
       ConvertField},
      {{.name = "filter"}, Filter},
      {{.name = "error", .options = {{"message", kText, "A template.", "error processor triggered"}}}, Fail},
      JavaScriptPlugin(),
      WebhookPlugin(),
  };
  return catalog;
}

}  // namespace

Reference ReadReference(const Settings& settings, std::string_view option) {
  Reference field = Parse(settings, option, settings.Text(option)).value_or(Reference());
  if (field.text() == ".Metadata" || field.text() == ".Payload") {
    settings.Refuse(option, fmt::format("{} cannot be set as a whole", field.text()), "name a field of it");
  }
  return field;
}

std::vector<Processor> ReadProcessors(const Settings& owner, const std::string& owner_id, Context& context) {
  static const Spec spec{
      .name = "processor",
      .options = {Required("id", kText, "Its name in messages."),
                  {"plugin", kText, "What it does."},
                  {"type", kText, "What plugin was called before version 2.2."},
                  {"settings", kMap, "The plugin's."},
                  {"workers", kInteger, "How many records a script or a webhook may work on at once.", "1"},
                  {"condition", kText, "A template. The processor passes over a record unless it gives true."}}};
  std::vector<Processor> processors;
  for (const Settings& item : ReadItems(owner, "processors", spec)) {
    if (!item.Has("plugin") && !item.Has("type")) context.problems.Add(item.place(), "a processor needs a plugin");
    constexpr int64_t kMostWorkers = 64;
    Processor processor{.id = owner_id + ":" + item.Text("id"),
                        .workers = static_cast<size_t>(std::clamp<int64_t>(item.Integer("workers"), 1, kMostWorkers))};
    if (!Trim(item.Text("condition")).empty()) processor.condition.emplace(item.Node("condition"), context.problems);
    const ConfigNode name = item.Node(item.Has("plugin") ? "plugin" : "type");
    if (const ProcessorPlugin* plugin = FindPlugin(name, Catalog(), "processor", context.problems)) {
      processor.work = plugin->build(ReadSettings(item, plugin->spec), context);
      processors.push_back(std::move(processor));
    }
  }
  return processors;
}

}  // namespace millrace::conduit
