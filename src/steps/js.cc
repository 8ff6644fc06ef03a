#include "steps/js.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "data/json.h"
#include "expr/javascript.h"
#include "format/json_texts.h"
#include "steps/chunks.h"
#include "steps/js/digits.h"
#include "steps/js/script.h"
#include "steps/rows.h"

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

StepPlan Build(const Settings& settings, BuildContext& context) {
  constexpr uint64_t kLeastMemory = 16 << 20;
  const size_t chunk = ReadChunkSize(settings);
  const ScriptLimits limits{.time = settings.Interval("timeout"), .memory = settings.Size("max_memory")};
  if (limits.time == Duration::zero()) settings.Refuse("timeout", "a script needs some time", "timeout: 5s");
  if (limits.memory < kLeastMemory)
    settings.Refuse("max_memory", "a script needs at least 16MiB", "max_memory: 512MiB");
  const Script script = ReadFunctionBody(settings, context.locator, chunk > 0 ? "records, context" : "record, context");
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
