// The custom.javascript processor.

#include "expr/javascript.h"

#include <fmt/core.h>

#include <array>
#include <memory>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "dialects/conduit/processors.h"
#include "storage/transfer.h"

namespace millrace::conduit {
namespace {

// A record crosses as a JSON array. Raw data is a string in it, with a character for each byte.
constexpr std::string_view kPrelude = R"js(
function RawData(text = '') { return __conduit.toBytes(unescape(encodeURIComponent(text))); }
function StructuredData() { return {}; }
function Record() { return {Position: null, Operation: '', Metadata: {}, Key: null, Payload: {Before: null, After: null}}; }
var logger = Object.fromEntries(['Trace', 'Debug', 'Info', 'Warn', 'Error'].map(level => [level, () => {
  let fields = '';
  const event = {Msg: text => __log(level, text + fields), Send: () => event.Msg('')};
  event.Msgf = (format, ...values) => event.Msg(format.replace(/%[+#]?[svd]/g, () => values.shift()));
  for (const kind of ['Str', 'Int', 'Bool', 'Any']) event[kind] = (name, value) => (fields += ` ${name}=${value}`, event);
  return event;
}]));
var __conduit = {
  toBytes(text) {
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
    return bytes;
  },
  take(data) { return typeof data === 'string' ? this.toBytes(data) : data; },
  give(data) {
    if (typeof data === 'string') data = RawData(data);
    if (!(data instanceof Uint8Array)) return data;
    let text = '';
    for (let i = 0; i < data.length; i += 8192) text += String.fromCharCode.apply(null, data.subarray(i, i + 8192));
    return text;
  },
  run(json) {
    const [position, Operation, Metadata, key, before, after] = JSON.parse(json);
    const out = process({Position: this.take(position), Operation, Metadata, Key: this.take(key),
                         Payload: {Before: this.take(before), After: this.take(after)}});
    if (out === null || out === undefined) return false;
    if (!out.Payload) throw new TypeError('process must return a record, or null');
    return JSON.stringify([out.Operation, {...out.Metadata}, this.give(out.Key), this.give(out.Payload.Before),
                           this.give(out.Payload.After)]);
  },
};
)js";

Value Widened(const Value& data) {
  if (!IsText(data)) return data;
  std::string text;
  for (const unsigned char byte : data.text()) {
    if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return text;
}

Value Narrowed(const Value& data) {
  if (!IsText(data)) return data;
  std::string bytes;
  const std::string& text = data.text();
  for (size_t i = 0; i < text.size(); ++i) {
    const char lead = text[i];
    bytes += (lead & 0x80) == 0 ? lead : static_cast<char>((lead & 3) << 6 | (text[++i] & 0x3F));
  }
  return bytes;
}

std::optional<std::string> LogForScript(HostArguments arguments) {
  arguments.resize(2);
  const std::string level = arguments[0].value_or("");
  Log(level == "Error"  ? LogLevel::kError
      : level == "Warn" ? LogLevel::kWarning
      : level == "Info" ? LogLevel::kInfo
                        : LogLevel::kDebug,
      arguments[1].value_or(""));
  return std::nullopt;
}

class Host {
 public:
  explicit Host(const Script& script) {
    engine_.Define("__log", LogForScript);
    engine_.Prepare({.text = std::string(kPrelude), .file = "millrace"});
    engine_.Prepare(script);
    run_ = engine_.Compile({.text = "return __conduit.run(json)",
                            .file = script.file,
                            .form = Script::Form::kFunctionBody,
                            .parameters = "json"});
  }

  bool Process(Record& record) {
    const std::string json =
        GoJson(Value::Array({Widened(record.position()), record.operation(), record.metadata(), Widened(record.key()),
                             Widened(record.before()), Widened(record.after())}));
    const ScriptResult result = engine_.Run(run_, std::array{std::string_view(json)});
    if (!result.text) return false;
    const Value parts = Value::Parse(*result.text);
    const auto part = [&](size_t place) { return place < parts.items().size() ? parts.items()[place] : Value(); };
    record = Record::FromOpenCdc(
        Value::Object({{"operation", part(0)}, {"metadata", part(1)}, {"payload", Value::Object()}}),
        record.position());
    static const std::array kData{Reference(".Key"), Reference(".Payload.Before"), Reference(".Payload.After")};
    for (size_t i = 0; i < kData.size(); ++i) record.Set(kData[i], Narrowed(part(2 + i)));
    return true;
  }

 private:
  JavaScript engine_;
  JavaScript::Handle run_ = 0;
};

Script ReadScript(const Settings& settings, Context& context) {
  if (settings.Has("script")) {
    const Place place = settings.Node("script").PlaceOf(0);
    return {.text = settings.Text("script"), .file = place.file->name, .first_line = place.line};
  }
  constexpr size_t kLargest = 4 << 20;
  Script script{.file = settings.Text("script.path")};
  script.text = ReadRange(context.locator.Local(script.file), 0, kLargest + 1);
  if (script.text.size() > kLargest) throw Error(Fault::kUsage, "the script is over " + FormatSize(kLargest));
  return script;
}

Work Build(const Settings& settings, Context& context) {
  if (settings.Has("script") == settings.Has("script.path")) {
    context.problems.Add(settings.place(), "custom.javascript needs either script or script.path");
    return {};
  }
  const std::string_view option = settings.Has("script") ? "script" : "script.path";
  Script script;
  try {
    script = ReadScript(settings, context);
  } catch (const Error& error) {
    settings.Refuse(option, error.what(), "a relative path starts at the pipeline file's folder");
    return {};
  }
  if (const std::optional<ScriptMistake> mistake = CheckSyntax(script)) {
    settings.Refuse(option, fmt::format("{}:{}: {}", script.file, mistake->line, mistake->message));
  } else if (script.text.find("process") == std::string::npos) {
    settings.Refuse(option, "the script defines no process(record)");
  }
  const auto make = [script]() -> Transform {
    return [host = std::make_shared<Host>(script)](Record& record) { return host->Process(record); };
  };
  return {.make = make, .has_effects = true};
}

}  // namespace

ProcessorPlugin JavaScriptPlugin() {
  return {{.name = "custom.javascript",
           .options = {{"script", OptionType::kText, "A program that defines process(record)."},
                       {"script.path", OptionType::kText, "The file that holds it."}}},
          Build};
}

}  // namespace millrace::conduit
