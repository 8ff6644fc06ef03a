#include "steps/js.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "expr/javascript.h"
#include "expr/regex.h"
#include "format/json_texts.h"
#include "steps/chunks.h"
#include "steps/rows.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

// Records cross as JSON text, which is much faster than building objects through the C API. The input is
// [file name, record number, record or records]. The output is a record, or for a chunk [sources, records], where a
// source is the index of the input that a record is, or -1.
constexpr std::string_view kLibrary = R"js(
var $millrace = (log => {
  const {parse, stringify, rawJSON} = JSON;
  BigInt.prototype.toJSON = function () { return rawJSON(String(this)); };
  const shown = value => typeof value === 'object' && !(value instanceof Error) ? stringify(value) : String(value);
  for (const level of ['log', 'info', 'warn', 'error']) {
    console[level] = (...values) => void log(level, values.map(shown).join(' '));
  }

  const exactly = (name, value, {source}) =>
      typeof value === 'number' && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  const decode = text => /\d{16}/.test(text) ? parse(text, exactly) : parse(text);

  // JSON.stringify writes these as null or {}, without a word.
  const strictly = (name, value) => {
    const lost = typeof value === 'number' ? !Number.isFinite(value) && String(value)
                                           : [Map, Set, Promise, RegExp, Error].find(kind => value instanceof kind)?.name;
    if (lost) throw new TypeError(`${name ? `the field "${name}"` : 'the result'} is ${lost}, which JSON cannot hold`);
    return value;
  };
  const encode = value => {
    const text = stringify(value);
    if (text === undefined) throw new TypeError(`the result is a ${typeof value}, not a record`);
    return text.includes('null') || text.includes('{}') ? stringify(value, strictly) : text;
  };

  const isDropped = value => value === null || value === false;
  const call = (script, [file_name, record_number, input]) => {
    const result = script(input, {file_name, record_number});
    return result === undefined || result === true ? input : result;
  };

  return Object.freeze({
    record(text, script) {
      const result = call(script, decode(text));
      return !isDropped(result) && encode(result);
    },
    records(text, script) {
      const input = decode(text);
      const given = input[2].slice();
      const result = call(script, input);
      if (!Array.isArray(result)) return !isDropped(result) && `[[-1],[${encode(result)}]]`;
      const kept = result.filter(record => record !== undefined && !isDropped(record));
      if (kept.some(record => typeof record === 'function')) throw new TypeError('an item is a function, not a record');
      let indexes;
      const sources = kept.map((record, index) => {
        if (record === given[index]) return index;
        indexes ??= new Map(given.map((each, at) => [each, at]));
        return typeof record === 'object' ? indexes.get(record) ?? -1 : -1;
      });
      return `[[${sources}],${encode(kept)}]`;
    },
  });
})($log);
)js";

constexpr Duration kTimeToDrain = std::chrono::seconds(5);

std::optional<std::string> LogFromScript(const HostArguments& arguments) {
  const bool is_warning = arguments.at(0) == "warn" || arguments.at(0) == "error";
  Log(is_warning ? LogLevel::kWarning : LogLevel::kInfo, arguments.at(1).value_or(""));
  return std::nullopt;
}

std::optional<double> AsDouble(Cell number) {
  double value = 0;
  if (std::from_chars(number.data, number.data + number.size, value).ec != std::errc()) return std::nullopt;
  return value;
}

// JavaScript turns 120.50 into 120.5. Returns `after`, with the digits of `before` for every fraction that is still in
// its place with its value.
Cell RestoreDigits(Cell before, Cell after, Arena& arena) {
  if (before.kind != after.kind || before.text() == after.text()) return after;
  if (after.kind == Kind::kNumber) {
    const bool is_fraction = before.text().find_first_of(".eE") != std::string_view::npos;
    return is_fraction && AsDouble(before) == AsDouble(after) ? Cell::Copy(Kind::kNumber, before.text(), arena) : after;
  }
  if (after.kind != Kind::kJson || before.is_array() != after.is_array()) return after;

  // The items of an array all have the same, empty name, and keep their order.
  using Member = std::pair<std::string_view, Cell>;
  std::vector<Member> old;
  for (JsonCursor cursor(before, arena); cursor.Next();) old.emplace_back(cursor.name(), cursor.value());
  if (before.is_object()) std::ranges::sort(old, {}, &Member::first);
  JsonBuilder builder;
  after.is_array() ? builder.StartArray() : builder.StartObject();
  size_t index = 0;
  for (JsonCursor cursor(after, arena); cursor.Next(); ++index) {
    if (after.is_object()) index = std::ranges::lower_bound(old, cursor.name(), {}, &Member::first) - old.begin();
    const bool was_there = index < old.size() && old[index].first == cursor.name();
    builder.Add(cursor.name(), was_there ? RestoreDigits(old[index].second, cursor.value(), arena) : cursor.value());
  }
  return builder.Finish(arena);
}

class JsStep final : public Step {
 public:
  JsStep(Script script, ScriptLimits limits, size_t chunk, const Stop& stop)
      : host_(limits), chunk_(chunk), stop_(stop) {
    host_.Define("$log", &LogFromScript);
    host_.Prepare({.text = std::string(kLibrary), .file = "(millrace)"});
    script.text = fmt::format("return $millrace.{0}($input, function ({0}, context) {{{1}\n;return {0};}});",
                              chunk > 0 ? "records" : "record", script.text);
    script.parameters = "$input";
    script_ = host_.Compile(std::move(script));
  }

  void Process(Batch& batch, Outlet& out) override {
    json_.Encode(batch);
    cells_.clear();
    origins_.clear();
    const Instant deadline = Now() + kTimeToDrain;
    for (const std::span<const Row> rows : SplitIntoChunks(batch, out, chunk_)) {
      if (stop_.requested() && Now() > deadline) {
        throw Error(Fault::kUnavailable, "stopped in the middle of a slow script");
      }
      try {
        Run(batch, rows, out);
      } catch (const Error& error) {
        if (error.fault() != Fault::kBadRecord) throw;
        for (const Row row : rows) out.Reject(batch, row, error.what());
      }
    }
    if (!cells_.empty()) out.Emit(BatchOf(cells_, origins_, out));
  }

 private:
  void Run(const Batch& batch, std::span<const Row> rows, Outlet& out) {
    const size_t first = rows.data() - batch.selection().data();
    input_.Clear();
    input_.Append('[');
    AppendJsonString(out.file().name, input_);
    input_.Append(fmt::format(",{},{}", out.NumberInFile(batch.origin(rows.front())), chunk_ > 0 ? "[" : ""));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (i > 0) input_.Append(',');
      input_.Append(json_[first + i]);
    }
    input_.Append(chunk_ > 0 ? "]]" : "]");

    const auto text = host_.Run(script_, std::array{input_.view()}).text;
    if (!text) return;
    Arena& arena = out.arena();
    const Cell result = ParseJson(*text, arena);
    if (chunk_ == 0) return KeepInPlace(batch, first, result, arena);

    const size_t before = cells_.size();
    std::vector<bool> is_kept(rows.size());
    bool is_one_for_one = true;
    std::optional<Origin> all;
    JsonCursor sources(JsonItem(result, 0, arena), arena);
    for (JsonCursor records(JsonItem(result, 1, arena), arena); records.Next() && sources.Next();) {
      const auto source = static_cast<size_t>(ParseInteger(sources.value().text()).value_or(-1));
      is_one_for_one = is_one_for_one && source < rows.size() && !is_kept[source];
      if (source < rows.size()) {
        is_kept[source] = true;
        KeepInPlace(batch, first + source, records.value(), arena);
        continue;
      }
      if (!all) all = MergedOrigin(batch, rows, out);
      cells_.push_back(records.value());
      origins_.push_back(*all);
    }
    if (is_one_for_one || cells_.size() == before + 1) return;
    for (Origin& origin : std::span(origins_).subspan(before)) origin = out.Detach(origin);
  }

  // `record` takes the place of the selected row at `position`.
  void KeepInPlace(const Batch& batch, size_t position, Cell record, Arena& arena) {
    const Row row = batch.selection()[position];
    const Cell before =
        batch.shape() == Batch::Shape::kWhole ? batch.Record(row) : Cell::Of(Kind::kJson, json_[position]);
    cells_.push_back(RestoreDigits(before, record, arena));
    origins_.push_back(batch.origin(row));
  }

  static Origin MergedOrigin(const Batch& batch, std::span<const Row> rows, Outlet& out) {
    std::vector<Origin> origins(rows.size());
    std::ranges::transform(rows, origins.begin(), [&](Row row) { return batch.origin(row); });
    return out.Merge(origins);
  }

  JavaScript host_;
  JavaScript::Handle script_;
  size_t chunk_;
  const Stop& stop_;
  JsonTexts json_;
  Buffer input_;
  std::vector<Cell> cells_;
  std::vector<Origin> origins_;
};

Script ReadScript(const Settings& settings, const BuildContext& context) {
  constexpr size_t kLongestScript = 16 << 20;
  if (settings.Has("script") == settings.Has("file")) {
    settings.problems().Add(settings.place(), "js needs either script or file", "js: return record.quantity > 0");
    return {};
  }
  if (settings.Has("script")) {
    const ConfigNode node = settings.Node("script");
    const Place start = node.PlaceOf(0);
    return {.text = node.text, .file = start.file ? start.file->name : "script", .first_line = std::max(start.line, 1)};
  }
  const std::string path = settings.Text("file");
  try {
    std::string text = ReadRange(context.locator.Local(path), 0, kLongestScript + 1);
    if (text.size() <= kLongestScript && IsUtf8(text)) return {.text = std::move(text), .file = path};
    settings.Refuse("file", Quoted(path) + " is not a script", "save it as UTF-8, in at most 16 MiB");
  } catch (const Error& error) {
    settings.Refuse("file", error.what(), "a relative path starts at the flow's folder");
  }
  return {};
}

// Other tools take a function or a condition for a script. Here either would pass every record on, unchanged.
void ReportIfIdle(const Script& script, const Settings& settings) {
  const Regex function(R"(^\s*((async\s+)?function\b|(\w+|\([\w\s,{}]*\))\s*=>))");
  const Regex effect(R"([(`]|\+\+|--|(^|[^=!<>]|<<|>>)=(?!=)|\b(delete|new)\b)");
  const std::string_view text = Trim(script.text);
  const std::string expression = fmt::format("({}\n)", text.substr(0, text.find_last_not_of(';') + 1));
  if (CheckSyntax({.text = expression})) return;
  const std::string_view option = settings.Has("file") ? "file" : "script";
  if (function.Search(text)) {
    settings.Refuse(option, "the script defines a function, and never calls it", "give the function's body alone");
  } else if (!effect.Search(text)) {
    settings.Refuse(option, "the script computes a value, and does nothing with it", "put return before it");
  }
}

void ReportMistakes(const Script& script, const Settings& settings) {
  const auto mistake = CheckSyntax(script);
  if (!mistake) return ReportIfIdle(script, settings);
  if (settings.Has("file")) {
    return settings.Refuse("file", fmt::format("{}:{}: {}", script.file, mistake->line, mistake->message));
  }
  size_t offset = 0;
  for (int line = script.first_line; line < mistake->line; ++line) offset = script.text.find('\n', offset) + 1;
  settings.problems().Add(settings.Node("script").PlaceOf(offset), mistake->message);
}

StepPlan Build(const Settings& settings, BuildContext& context) {
  const size_t chunk = ReadChunkSize(settings);
  const ScriptLimits limits{.time = settings.Interval("timeout"), .memory = settings.Size("max_memory")};
  if (limits.time == Duration::zero()) settings.Refuse("timeout", "a script needs some time", "timeout: 5s");
  if (limits.memory < (16 << 20)) settings.Refuse("max_memory", "a script needs at least 16MiB", "max_memory: 512MiB");
  Script script = ReadScript(settings, context);
  script.form = Script::Form::kFunctionBody;
  script.parameters = chunk > 0 ? "records, context" : "record, context";
  ReportMistakes(script, settings);
  return {.make = [=, &stop = context.stop] { return std::make_unique<JsStep>(script, limits, chunk, stop); },
          .pacing = {.batch_multiple = std::max<size_t>(chunk, 1)},
          .kind = chunk > 0 ? StepKind::kSplits : StepKind::kPlain};
}

}  // namespace

const StepComponent& JsComponent() {
  static const StepComponent component{
      {.name = "js",
       .summary = "Runs JavaScript on each record, or on each chunk of records. See docs/javascript.md.",
       .options = {{"script", OptionType::kText,
                    "The body of a function of record and context. It changes the record, returns another, or returns "
                    "null to drop it."},
                   {"file", OptionType::kText, "A file that holds the script."},
                   {"chunk", OptionType::kInteger,
                    "Runs the script on up to this many at a time, as the array records."},
                   {"timeout", OptionType::kDuration, "The processor time for one record or chunk.", "5s"},
                   {"max_memory", OptionType::kSize, "The heap of each worker.", "512MiB"}},
       .shorthand = "script",
       .example = "js: record.domain = record.email.split('@')[1]"},
      &Build};
  return component;
}

}  // namespace millrace
