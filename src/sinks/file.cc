#include "sinks/file.h"

#include <fmt/core.h>

#include "base/text.h"
#include "expr/path_template.h"
#include "sinks/appended_file.h"
#include "sinks/spooled_appends.h"
#include "sinks/stream_sink.h"
#include "sinks/whole_files.h"
#include "storage/path.h"
#include "storage/stream.h"

namespace millrace {
namespace {

using Mode = FileSinkOptions::Mode;

std::optional<Codec> CompressionOfPath(std::string_view path) {
  const std::optional<Codec> codec = CodecOfName(path);
  return codec == Codec::kZlib ? std::nullopt : codec;
}

std::string_view WithoutCompression(std::string_view path) {
  return CompressionOfPath(path) ? path.substr(0, path.rfind('.')) : path;
}

// A copy keeps its bytes, whatever it is called. One stream or one file of JSON Lines gets chunks as records.
bool IsCopy(const std::string& path, const BuildContext& context) {
  const bool is_one_list = path.find("${") == std::string::npos && ExtensionOf(WithoutCompression(path)) == ".jsonl";
  return context.gets_chunks && !IsStream(path) && !is_one_list;
}

char ReadDelimiter(const Settings& settings) {
  const std::string text = settings.Text("delimiter");
  if (text == "\\t" || EqualsIgnoringCase(text, "tab")) return '\t';
  if (text.size() == 1 && text.find_first_of("\"\r\n") == std::string::npos) return text[0];
  settings.Refuse("delimiter", "the delimiter must be one ASCII character, and not a quote or a line break");
  return ',';
}

WriteOptions ReadWriteOptions(const Settings& settings, const BuildContext& context) {
  const std::string path = settings.Text("path");
  const std::optional<WriteOptions> known =
      WriteOptionsFor(!settings.Has("format") && IsCopy(path, context) ? "bytes" : settings.Text("format"), path);
  if (!known && settings.Has("path")) {
    settings.Refuse("path", fmt::format("the name {} does not tell which format to write", Quoted(NameOf(path))),
                    "end it in .jsonl, .csv, .tsv or .txt, or set format");
  }
  WriteOptions write = known.value_or(WriteOptions());
  for (const char* option : {"delimiter", "header", "escape_formulas"}) {
    if (settings.Has(option) && write.format != OutputFormat::kCsv) {
      settings.Refuse(option, fmt::format("{} is only for CSV", option), "remove it, or set format: csv");
    }
  }
  if (settings.Has("delimiter")) write.delimiter = ReadDelimiter(settings);
  write.header = settings.Boolean("header");
  write.escape_formulas = settings.Boolean("escape_formulas");
  return write;
}

// "orders.jsonl" becomes "orders-000001.jsonl", and likewise with ".gz" after it.
std::string WithPart(const std::string& name, uint64_t part) {
  const std::string_view plain = WithoutCompression(name);
  const size_t stem_end = plain.size() - ExtensionOf(plain).size();
  return fmt::format("{}-{:06}{}", name.substr(0, stem_end), part, name.substr(stem_end));
}

void ReadRoll(const Settings& settings, FileSinkOptions& options) {
  const Settings roll = settings.Section("roll");
  if (roll.Has("size")) options.roll_size = roll.Size("size");
  if (roll.Has("records")) options.roll_records = roll.Integer("records");
  if (roll.Has("idle")) options.roll_idle = roll.Interval("idle");
  if (roll.Has("every")) options.roll_every = roll.Interval("every");
  if (settings.Node("roll").children.empty() || options.roll_size == 0 || options.roll_records == 0 ||
      std::min(options.roll_every, options.roll_idle) == Duration::zero()) {
    settings.Refuse("roll", "roll needs a size, a count or an interval above zero", "roll: {size: 1GB, every: 1h}");
  }
}

// Also reports the options that do not go with it.
Mode ReadMode(const Settings& settings, const PathTemplate& name, bool follows) {
  if (settings.Has("roll")) {
    if (settings.Boolean("per_input") && !name.uses_file()) {
      settings.Refuse("per_input", "rolled files for each input need its name", "put ${file_stem()} in the path");
    }
    return Mode::kRolled;
  }
  const bool per_input = settings.Has("per_input") ? settings.Boolean("per_input") : name.uses_file() && !follows;
  if (per_input && follows) {
    settings.Refuse("per_input", "a followed file is never whole", "leave per_input out to append, or add roll");
  }
  if (name.uses_part()) settings.Refuse("path", "only rolled files have a part", "add roll: {size: 1GB}");
  return per_input ? Mode::kPerInput : Mode::kAppend;
}

SinkPlan Build(const Settings& settings, BuildContext& context) {
  FileSinkOptions options{.write = ReadWriteOptions(settings, context), .whole_files = context.whole_files};
  options.compression = settings.Has("compression") ? CodecNamed(settings.Text("compression"))
                                                    : CompressionFor(options.write, settings.Text("path"));
  if (IsStream(settings.Text("path"))) {
    if (settings.Has("per_input") || settings.Has("roll") || context.whole_files) {
      settings.Refuse("path", "a stream cannot be rolled, split or held back", "write to a file");
    }
    return PlanStreamSink(settings.Text("path"), options.write, options.compression);
  }

  ConfigNode path = settings.Node("path");
  const PathTemplate name = PathTemplate::SplitOff(path, settings.problems());
  options.folder = context.locator.Locate(path, settings.Section("connection"));
  options.name_uses_file = !name.is_constant();
  options.mode = ReadMode(settings, name, context.follows);
  if (options.mode == Mode::kRolled) ReadRoll(settings, options);
  options.whole_files = options.whole_files || options.makes_copies();

  const bool adds_part = options.mode == Mode::kRolled && !name.uses_part();
  options.name = [name, adds_part](const FileFacts& file, uint64_t part) {
    return adds_part ? WithPart(name.Render(file), part) : name.Render(file, part);
  };
  const bool is_appended = options.mode == Mode::kAppend;
  SinkPlan plan = PlanFileSink(std::move(options));
  plan.is_one_file = is_appended && name.is_constant();
  if (is_appended) {
    plan.unless_alone = Error(
        Fault::kUsage, "several nodes would append to one file",
        std::string("add roll: {size: 1GB, every: 1m}") +
            (context.follows || name.uses_file() ? "" : ", or put ${file_stem()} in the path for a file per input"));
  }
  plan.file_name = name.is_constant() && !adds_part ? name.text() : WithPart(name.text(), 1);
  return plan;
}

}  // namespace

SinkPlan PlanFileSink(FileSinkOptions options) {
  SinkPlan plan{.withdraws = options.whole_files, .folders = {options.folder}};
  const Duration soonest_roll = std::min(options.roll_every, options.roll_idle);
  if (soonest_roll != Duration::max()) plan.pacing.commit_every = soonest_roll;
  const bool in_place = options.mode == Mode::kAppend && options.folder.storage->is_local() && options.create_empty &&
                        !options.whole_files && !options.name_uses_file && !options.prefix;
  plan.make = [in_place, options = std::move(options)] {
    if (in_place) return MakeAppendedFile(options.folder / options.name({}, 0), options.write, options.compression);
    return options.mode == Mode::kAppend ? MakeSpooledAppends(options) : MakeWholeFiles(options);
  };
  return plan;
}

SinkPlan PlanStreamSink(std::string path, WriteOptions write, std::optional<Codec> compression) {
  return {.make = [=, path = std::move(path)] { return MakeStreamSink(path, write, compression); }};
}

std::optional<Codec> CompressionFor(const WriteOptions& write, std::string_view path) {
  const std::string_view plain = WithoutCompression(path);
  const bool is_added = plain.ends_with("${file_name()}") || plain.ends_with("${file_path()}") ||
                        OutputFormatOfPath(plain) == OutputFormat::kBytes;
  return write.format != OutputFormat::kBytes || is_added ? CompressionOfPath(path) : std::nullopt;
}

std::optional<WriteOptions> WriteOptionsFor(std::string_view format, std::string_view path) {
  if (format.empty() && IsStream(std::string(path))) return WriteOptions();
  path = WithoutCompression(path);
  const std::optional<OutputFormat> known = format.empty() ? OutputFormatOfPath(path) : OutputFormatNamed(format);
  if (!known) return std::nullopt;
  const bool tabs = EqualsIgnoringCase(format, "tsv") || EqualsIgnoringCase(ExtensionOf(path), ".tsv");
  return WriteOptions{.format = *known, .delimiter = tabs ? '\t' : ','};
}

const SinkComponent& FileSinkComponent() {
  static const Spec roll{
      .name = "roll",
      .summary = "When a rolled file is finished. The last one is finished when the run ends.",
      .options = {{"size", OptionType::kSize,
                   "The most that a file holds, before compression, unless one record is larger."},
                  {"records", OptionType::kInteger, "The most records in a file."},
                  {"every", OptionType::kDuration, "The longest that a file stays open."},
                  {"idle", OptionType::kDuration, "The longest that it stays open without a new record."}},
  };
  static const SinkComponent component{
      .spec = {.name = "file",
               .summary = "Writes records to one growing file, a file for each input, or rolled files. Exactly once, "
                          "except on standard output.",
               .options =
                   {
                       {.name = "path",
                        .type = OptionType::kText,
                        .help = "A path or a URI, or `-` for standard output. It may hold expressions, such as "
                                "`${file_stem()}`.",
                        .required = true},
                       {.name = "format",
                        .type = OptionType::kChoice,
                        .help = "By the extension when left out, or `bytes` for a [transfer](transfer.md).",
                        .choices = {"jsonl", "csv", "tsv", "text", "bytes"}},
                       {.name = "compression",
                        .type = OptionType::kChoice,
                        .help = "By the extension when left out, as in `orders.jsonl.gz`.",
                        .choices = {"none", "gzip", "zstd", "bzip2", "xz"}},
                       {"per_input", OptionType::kBoolean,
                        "A file for each input, which appears when whole. On by default if the path names the input."},
                       {.name = "roll",
                        .type = OptionType::kSection,
                        .help = "A series of files, each of which appears when whole. They are numbered before the "
                                "extension, or where the path has `${part}`.",
                        .section = &roll},
                       {"delimiter", OptionType::kText, "Between CSV cells: a comma, or a tab in TSV."},
                       {"header", OptionType::kBoolean, "Whether a CSV file starts with its columns' names.", "true"},
                       {"escape_formulas", OptionType::kBoolean,
                        "Keeps a spreadsheet from running CSV cells as formulas.", "false"},
                       {.name = "connection",
                        .type = OptionType::kSection,
                        .help = "How to reach a server.",
                        .section = &ConnectionSpec()},
                   },
               .shorthand = "path",
               .example = "file: {path: out/orders.jsonl, roll: {size: 1GB, every: 1h}}"},
      .build = Build,
  };
  return component;
}

}  // namespace millrace
