#include "dialects/wso2/inbound/reading.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "dialects/wso2/message/charset.h"
#include "format/charset.h"
#include "format/splitter.h"

namespace millrace::wso2 {
namespace {

template <typename T, size_t N>
std::optional<T> Named(const std::array<std::pair<std::string_view, T>, N>& names, std::string_view name) {
  const auto found =
      std::ranges::find_if(names, [&](const auto& each) { return EqualsIgnoringCase(each.first, name); });
  return found == names.end() ? std::nullopt : std::optional(found->second);
}

InputFormat FormatOf(const Parameters& parameters) {
  using enum InputFormat;
  constexpr std::array<std::pair<std::string_view, InputFormat>, 4> kFormats{
      {{"text", kText}, {"csv", kCsv}, {"json", kJson}, {"jsonl", kJsonLines}}};
  const std::string name = parameters.Text("StreamingInputFormat", "text");
  const std::optional<InputFormat> format = Named(kFormats, name);
  if (!format) {
    parameters.Refuse("StreamingInputFormat", fmt::format("the format {} cannot be streamed", Quoted(name)),
                      "csv, json, jsonl or text; or the mode ENTIRE_FILE");
  }
  return format.value_or(kText);
}

void CheckCharset(const Parameters& parameters, std::string_view name, const std::string& charset) {
  if (charset.empty() || IsKnownCharset(charset)) return;
  parameters.Refuse(name, "there is no charset " + Quoted(charset), "a name such as UTF-8, UTF-16LE or windows-1252");
}

std::string FirstCharacter(const Parameters& parameters, std::string_view name, std::string_view fallback) {
  const std::string text = parameters.Text(name, fallback);
  const std::string first(FirstCharacters(text, 1));
  if (first != text) {
    parameters.Warn(
        name, fmt::format("only the first character of {} counts, which is {}; write a tab as &#9;", name, first));
  }
  return first;
}

std::optional<TypeRule> TypeRuleOf(const Value& rule) {
  using enum ColumnType;
  constexpr std::array<std::pair<std::string_view, ColumnType>, 4> kTypes{
      {{"String", kString}, {"Integer", kInteger}, {"Number", kNumber}, {"Boolean", kBoolean}}};
  const std::string_view column = Trim(rule["Column Name Or Index"].text());
  const std::string_view is_name = Trim(rule["Is Column Name"].text());
  const std::optional<ColumnType> type = Named(kTypes, Trim(rule["Data Type"].text()));
  if (!type || column.empty()) return std::nullopt;
  if (is_name.empty() || EqualsIgnoringCase(is_name, "Yes")) {
    return TypeRule{.column = std::string(column), .type = *type};
  }
  const int64_t index = ParseInteger(column).value_or(-1);
  return index < 0 ? std::nullopt : std::optional(TypeRule{.index = index, .type = *type});
}

std::vector<TypeRule> TypesOf(const Parameters& parameters) {
  const char* name = parameters.Has("StreamingCsvDataTypes") ? "StreamingCsvDataTypes" : "csvDataTypes";
  constexpr std::string_view kExample = R"([{"Column Name Or Index":"price","Data Type":"Number"}])";
  Value rules;
  try {
    rules = Value::Parse(parameters.Text(name, "[]"));
    if (rules.type() != Value::Type::kArray) parameters.Refuse(name, "the column types are not an array", kExample);
  } catch (const Error& error) {
    parameters.Refuse(name, fmt::format("the column types are not JSON: {}", error.what()), kExample);
  }
  std::vector<TypeRule> types;
  for (const Value& rule : rules.items()) {
    if (std::optional<TypeRule> type = TypeRuleOf(rule)) {
      types.push_back(std::move(*type));
    } else {
      parameters.Warn(
          name,
          fmt::format("the rule {} is skipped: it needs a column, and the type String, Integer, Number or Boolean",
                      rule.ToJson()));
    }
  }
  return types;
}

void ReadCsv(const Parameters& parameters, Reading& reading) {
  ReadOptions& options = reading.options;
  options.header = parameters.Flag("StreamingCsvHasHeader", true);
  options.delimiter = FirstCharacter(parameters, "StreamingCsvDelimiter", ",");
  const std::string quote = FirstCharacter(parameters, "StreamingCsvQuote", "\"");
  if (quote.size() > 1 || quote == options.delimiter) {
    parameters.Refuse("StreamingCsvQuote", "the quote must be an ASCII character other than the delimiter");
  }
  options.quote = quote[0];
  const bool names_cells = parameters.Flag("StreamingAddHeadersToEachResult") && options.header;
  const bool to_body = reading.output_property.empty();
  reading.repeats_header = names_cells && to_body;
  options.rules.array_rows = !names_cells || to_body;
  if (!to_body) options.types = TypesOf(parameters);
}

size_t ParallelismOf(const Parameters& parameters) {
  constexpr int64_t kMost = 256;
  const std::optional<int64_t> given = ParseInteger(parameters.Text("StreamingParallelism", "1"));
  const int64_t used = std::clamp<int64_t>(given.value_or(1), 1, kMost);
  if (given != used) {
    parameters.Warn("StreamingParallelism",
                    fmt::format("StreamingParallelism is from 1 to {}; {} is used", kMost, used));
  }
  return used;
}

Reading EntireFiles(const Parameters& parameters) {
  Reading reading{.options = {.format = InputFormat::kBytes,
                              .max_record = Reading::kLargestEntireFile,
                              .chunk_size = Reading::kLargestEntireFile},
                  .content_type = parameters.Text("ContentType")};
  CheckCharset(parameters, "ContentType", CharsetOf(reading.content_type));
  return reading;
}

}  // namespace

Reading ReadingOf(const Parameters& parameters) {
  const std::string_view mode = parameters.Choice("StreamingMode", {"ENTIRE_FILE", "RECORD", "CHUNK"}, "ENTIRE_FILE");
  if (mode == "ENTIRE_FILE") return EntireFiles(parameters);
  if (!parameters.Flag("Streaming")) {
    parameters.Warn("StreamingMode", "each file is one message, since transport.vfs.Streaming is not true");
    return EntireFiles(parameters);
  }
  if (!parameters.Flag("StreamingCheckpointEnabled", true)) {
    parameters.Warn("StreamingCheckpointEnabled", "checkpoints are always on, since they keep lines from repeating");
  }

  Reading reading{
      .mode = mode == "RECORD" ? Reading::Mode::kRecord : Reading::Mode::kChunk,
      .options = {.format = FormatOf(parameters),
                  .charset = parameters.Text("StreamingCharset"),
                  .rules = {.find_layout = false,
                            .keep_ragged_rows = true,
                            .keep_unconverted = true,
                            .bad_quote_fails_file = true,
                            .path_may_match_nothing = true}},
      .parallelism = ParallelismOf(parameters),
      .output_property = parameters.Text("StreamingOutputProperty", parameters.Text("StreamingOutputVariable"))};
  CheckCharset(parameters, "StreamingCharset", reading.options.charset);
  if (reading.mode == Reading::Mode::kChunk) {
    reading.unit_records = std::clamp<int64_t>(parameters.Integer("StreamingChunkSize", 1), 1, INT32_MAX);
  }
  if (reading.options.format == InputFormat::kCsv) ReadCsv(parameters, reading);
  if (reading.options.format == InputFormat::kJson) {
    reading.options.path = parameters.Text("StreamingJsonPath", "$[*]");
    const std::string obstacle = CheckStreamPath(reading.options.path);
    if (!obstacle.empty()) parameters.Refuse("StreamingJsonPath", obstacle);
  }
  return reading;
}

}  // namespace millrace::wso2
