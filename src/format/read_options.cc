#include "format/read_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.h"
#include "data/moment.h"
#include "format/charset.h"
#include "format/option_scope.h"
#include "format/packing/content.h"
#include "format/splitter.h"

namespace millrace {
namespace {

constexpr uint64_t kLargestRecord = 1 << 30;

// Each is in the order of its enum.
const std::vector<std::string_view> kFormatNames = {"csv", "json", "jsonl", "text", "bytes", "xml", "fixed", "xlsx"};
const std::vector<std::string_view> kTypeNames = {"string", "integer", "number", "boolean", "date", "timestamp"};
const std::vector<std::string_view> kPolicyNames = {"allow", "warn", "fail"};

template <typename Enum>
std::optional<Enum> Named(const std::vector<std::string_view>& names, std::string_view name) {
  const auto found = std::ranges::find(names, AsciiLower(name));
  return found != names.end() ? std::optional(static_cast<Enum>(found - names.begin())) : std::nullopt;
}

std::optional<InputFormat> FormatOfExtension(std::string_view name) {
  const size_t dot = name.rfind('.');
  const std::string extension = dot != std::string_view::npos ? AsciiLower(name.substr(dot + 1)) : "";
  if (extension == "tsv" || extension == "tab" || extension == "psv") return InputFormat::kCsv;
  if (extension == "ndjson") return InputFormat::kJsonLines;
  if (extension == "txt" || extension == "log") return InputFormat::kText;
  if (extension == "bin") return InputFormat::kBytes;
  if (extension == "xlsm") return InputFormat::kXlsx;
  return extension != "fixed" ? Named<InputFormat>(kFormatNames, extension) : std::nullopt;
}

uint64_t SizeFrom(const Settings& settings, std::string_view name) {
  const uint64_t size = settings.Size(name);
  if (size == 0 || size > kLargestRecord) settings.Refuse(name, fmt::format("{} must be from 1 byte to 1GiB", name));
  return size;
}

std::optional<char> CharacterFrom(const Settings& settings, std::string_view name) {
  const std::string text = settings.Text(name);
  if (text.empty() || EqualsIgnoringCase(text, "none")) return std::nullopt;
  if (text.size() != 1 || Trim(text).empty()) {
    settings.Refuse(name, fmt::format("{} must be one visible ASCII character, or none", name));
  }
  return text[0];
}

std::optional<char> EscapeFrom(const Settings& settings, const ReadOptions& options) {
  const std::optional<char> escape = CharacterFrom(settings, "escape");
  if (escape && options.delimiter.find(*escape) != std::string::npos) {
    settings.Refuse("escape", "the delimiter cannot hold the escape character");
  }
  return escape == options.quote ? std::nullopt : escape;  // A doubled quote is always read.
}

std::string DelimiterFrom(const Settings& settings, std::optional<char> quote) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"tab", "\t"}, {"\\t", "\t"}, {"comma", ","}, {"semicolon", ";"}, {"pipe", "|"}, {"space", " "}};
  std::string delimiter = settings.Text("delimiter");
  for (const auto& [spelling, meaning] : kSpellings) {
    if (EqualsIgnoringCase(delimiter, spelling)) delimiter = meaning;
  }
  // Control characters are hard to type, and Hive's \x01 is a common delimiter.
  if (uint8_t code = 0; delimiter.size() == 4 && delimiter.starts_with("\\x") &&
                        std::from_chars(&delimiter[2], &delimiter[4], code, 16).ptr == &delimiter[4] && code < 0x80) {
    delimiter = static_cast<char>(code);
  }
  if (delimiter.find_first_of("\r\n") != std::string::npos || (quote && delimiter.find(*quote) != std::string::npos)) {
    settings.Refuse("delimiter", "the delimiter cannot hold a line end or the quote");
  }
  return delimiter;
}

std::vector<TypeRule> TypesFrom(const Settings& settings) {
  std::vector<TypeRule> rules;
  const ConfigNode types = settings.Node("types");
  for (const ConfigNode& entry : types.children) {
    const std::optional<ColumnType> type = Named<ColumnType>(kTypeNames, entry.text);
    if (!type) {
      settings.problems().Add(entry.place, fmt::format("there is no column type {}", Quoted(entry.text)),
                              SuggestName(entry.text, kTypeNames));
    } else if (!settings.Boolean("header") && !settings.Has("fields") && ParseInteger(entry.key).value_or(-1) < 0) {
      settings.problems().Add(entry.key_place, fmt::format("without a header no column is named {}", Quoted(entry.key)),
                              "give its index, from 0");
    } else {
      rules.push_back({.column = entry.key, .type = *type});
    }
  }
  return rules;
}

DateOrder DateOrderFrom(const Settings& settings) {
  const std::string order = settings.Text("date_order");
  if (order.empty()) return DateOrder::kUnstated;
  return order == "dmy" ? DateOrder::kDayFirst : order == "mdy" ? DateOrder::kMonthFirst : DateOrder::kYearFirst;
}

ExpectedColumns ExpectedFrom(const Settings& settings) {
  ExpectedColumns expected{.names = settings.TextList("expected_columns")};
  const auto policy = [&](std::string_view name) {
    if (settings.Has(name) && !settings.Has("expected_columns")) {
      settings.Refuse(name, fmt::format("{} has nothing to compare a file with", name), "add expected_columns");
    }
    return Named<ExpectedColumns::Policy>(kPolicyNames, settings.Text(name)).value();
  };
  expected.missing = policy("missing_columns");
  expected.added = policy("new_columns");
  expected.reordered = policy("reordered_columns");
  std::set<std::string_view> seen;
  for (const std::string& name : expected.names) {
    if (!seen.insert(name).second) settings.Refuse("expected_columns", Quoted(name) + " is given twice");
  }
  if (!expected.names.empty() && !settings.Boolean("header")) {
    settings.Refuse("expected_columns", "without a header the columns have no names");
  }
  return expected;
}

// Empty if the file's name is to decide.
std::string GivenFormat(const Settings& settings) {
  return !settings.Has("format") && settings.Has("fields") ? "fixed" : settings.Text("format");
}

}  // namespace

std::string_view FormatName(InputFormat format) { return kFormatNames[static_cast<size_t>(format)]; }

std::string_view TypeName(ColumnType type) { return kTypeNames[static_cast<size_t>(type)]; }

std::optional<InputFormat> InputFormatOf(const ReadOptions& options, std::string_view name) {
  if (options.format) return options.format;
  const std::optional<InputFormat> format = FormatOfExtension(UnpackedName(name));
  if (format && format != InputFormat::kText) return format;
  // Tables and documents often come as .txt or .dat, and the options show which is meant.
  if (!options.sheet.empty()) return InputFormat::kXlsx;
  if (!options.delimiter.empty() || !options.types.empty() || !options.header) return InputFormat::kCsv;
  if (!options.path.empty()) return InputFormat::kJson;
  return options.expected.names.empty() ? format : InputFormat::kCsv;
}

const Spec& ReadSpec() {
  static const Spec spec{
      .name = "read",
      .summary = "How a file is cut into records.",
      .options =
          {
              {.name = "format",
               .type = OptionType::kChoice,
               .help = "By the file's extension when left out.",
               .choices = kFormatNames},
              {"charset", OptionType::kText,
               "Any that ICU knows, such as windows-1252 or Shift_JIS. A byte-order mark overrides it.", "UTF-8"},
              {"max_record", OptionType::kSize, "A larger record is rejected. At most 1GiB.", "64MiB"},
              {"delimiter", OptionType::kText,
               "CSV: what separates cells; one or more characters, or `tab`. Found from the file when left out."},
              {"quote", OptionType::kText, "CSV: the character that encloses a cell, or `none`.", "\""},
              {"escape", OptionType::kText,
               "CSV: a character, such as `\\`, that makes text of the quote, delimiter or line end after it."},
              {"header", OptionType::kBoolean,
               "Whether the first row of a table names the columns. If not, rows are arrays.", "true"},
              {"skip_lines", OptionType::kInteger,
               "How many lines stand above the table. Found from the file when left out."},
              {"skip_last_lines", OptionType::kInteger,
               "How many lines at the end are no records, such as totals. Blank lines do not count.", "0"},
              {"pad_short_rows", OptionType::kBoolean,
               "CSV: whether a row with too few cells is filled up with nulls, and not rejected.", "false"},
              {"nulls", OptionType::kTextList, "The spellings of a cell that has no value, such as `n/a`."},
              {"types", OptionType::kMap,
               "`integer`, `number`, `boolean`, `date`, `timestamp` or `string` for a column, by name or by "
               "index from 0."},
              {.name = "decimal_mark",
               .type = OptionType::kChoice,
               .help = "What starts the fraction in a `number` column. Found from the file when left out.",
               .choices = {"point", "comma"}},
              {.name = "date_order",
               .type = OptionType::kChoice,
               .help = "The order of day, month and year in a date such as `03/04/2025`. Never guessed.",
               .choices = {"dmy", "mdy", "ymd"}},
              {"expected_columns", OptionType::kTextList, "The names in a file's header, or the keys of its records."},
              {"missing_columns", OptionType::kChoice, "What to do with a file that lacks an expected column.", "fail",
               false, kPolicyNames},
              {"new_columns", OptionType::kChoice, "What to do with a file that has a column that is not expected.",
               "warn", false, kPolicyNames},
              {"reordered_columns", OptionType::kChoice,
               "What to do with a file that has the expected columns in another order.", "allow", false, kPolicyNames},
              {"path", OptionType::kText,
               "JSON and XML: where the records are, such as `$.orders[*]`. When left out, the items of a top-level "
               "array or the children of the root element, or else the whole document."},
              {"lists", OptionType::kTextList, "XML: the fields that are arrays even where a record has only one."},
              {"attribute_prefix", OptionType::kText, "XML: what the key of an attribute starts with.", "@"},
              {"keep_prefixes", OptionType::kBoolean, "XML: whether keys keep their namespace prefixes.", "false"},
              {"sheet", OptionType::kText,
               "xlsx: the name of the sheet, or its number from 1. When left out, the first that has values."},
              {"fields", OptionType::kMap,
               "Fixed width: for each field its width, or its first and last position from 1, such as `13-20`."},
              {.name = "width_unit",
               .type = OptionType::kChoice,
               .help = "Fixed width: what widths count. Characters when left out, unless there is a `record_length`.",
               .choices = {"characters", "bytes"}},
              {"record_length", OptionType::kInteger, "Fixed width: the bytes in a record, if no line ends follow it."},
              {"chunk_size", OptionType::kSize, "Bytes: the size of each record but the last.", "1MiB"},
          },
      .shorthand = "format",
      .example = "read: {format: csv, delimiter: \";\", types: {order_id: integer, unit_price: number}}",
  };
  return spec;
}

ReadOptions ReadOptionsFrom(const Settings& settings) {
  ReadOptions options;
  options.format = Named<InputFormat>(kFormatNames, GivenFormat(settings));
  if (options.format) RefuseOptionsNotFor(*options.format, settings);

  if (settings.Has("charset")) options.charset = settings.Text("charset");
  if (!options.charset.empty() && !IsKnownCharset(options.charset)) {
    settings.Refuse("charset", fmt::format("there is no charset {}", Quoted(options.charset)),
                    "use a name such as UTF-8, UTF-16LE, windows-1252, ISO-8859-1 or Shift_JIS");
  }
  options.max_record = SizeFrom(settings, "max_record");
  options.chunk_size = SizeFrom(settings, "chunk_size");
  options.skip_last_lines = settings.Integer("skip_last_lines");
  options.expected = ExpectedFrom(settings);

  options.quote = CharacterFrom(settings, "quote");
  options.delimiter = DelimiterFrom(settings, options.quote);
  options.escape = EscapeFrom(settings, options);
  options.header = settings.Boolean("header");
  options.pad_short_rows = settings.Boolean("pad_short_rows");
  if (settings.Has("skip_lines")) options.skip_lines = settings.Integer("skip_lines");
  options.types = TypesFrom(settings);
  if (settings.Has("decimal_mark")) options.decimal_mark = settings.Text("decimal_mark") == "comma" ? ',' : '.';
  options.date_order = DateOrderFrom(settings);
  for (const std::string& spelling : settings.TextList("nulls")) options.nulls.emplace_back(Trim(spelling));

  options.path = settings.Text("path");
  const std::string obstacle = options.path.empty() ? "" : CheckStreamPath(options.path);
  if (!obstacle.empty()) settings.Refuse("path", obstacle);
  options.xml = {settings.Text("attribute_prefix"), settings.Boolean("keep_prefixes"), settings.TextList("lists")};
  options.fixed = FixedOptionsFrom(settings, options.types);
  options.sheet = settings.Text("sheet");
  return options;
}

}  // namespace millrace
