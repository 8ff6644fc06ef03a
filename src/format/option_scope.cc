#include "format/option_scope.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace millrace {
namespace {

struct Scope {
  std::string_view option;
  std::vector<InputFormat> formats;
  bool differs_from_default = false;

  bool Has(InputFormat format) const { return std::ranges::count(formats, format) > 0; }
};

// Of the options that some format has no use for.
std::vector<Scope> ScopesOf(const ReadOptions& options) {
  using enum InputFormat;
  const ReadOptions usual;
  const std::vector tables = {kCsv, kXlsx, kFixed};
  const std::vector typed = {kCsv, kXlsx, kFixed, kXml};
  return {
      {"charset", {kCsv, kJson, kJsonLines, kText, kXml, kFixed}, !options.charset.empty()},
      {"delimiter", {kCsv}, !options.delimiter.empty()},
      {"quote", {kCsv}, options.quote != usual.quote},
      {"escape", {kCsv}, options.escape.has_value()},
      {"pad_short_rows", {kCsv}, options.pad_short_rows},
      {"header", tables, !options.header},
      {"skip_lines", tables, options.skip_lines.has_value()},
      {"skip_last_lines", {kCsv, kXlsx, kFixed, kJsonLines, kText}, options.skip_last_lines > 0},
      {"types", typed, !options.types.empty()},
      {"decimal_mark", typed, options.decimal_mark.has_value()},
      {"date_order", typed, options.date_order != usual.date_order},
      {"nulls", typed, !options.nulls.empty()},
      {"expected_columns", {kCsv, kXlsx, kJson, kJsonLines, kXml}, !options.expected.names.empty()},
      {"path", {kJson, kXml}, !options.path.empty()},
      {"lists", {kXml}, !options.xml.lists.empty()},
      {"attribute_prefix", {kXml}, options.xml.attribute_prefix != usual.xml.attribute_prefix},
      {"keep_prefixes", {kXml}, options.xml.keep_prefixes},
      {"fields", {kFixed}, !options.fixed.fields.empty()},
      {"width_unit", {kFixed}, options.fixed.unit.has_value()},
      {"record_length", {kFixed}, options.fixed.record_length > 0},
      {"sheet", {kXlsx}, !options.sheet.empty()},
      {"chunk_size", {kBytes}, options.chunk_size != usual.chunk_size},
  };
}

}  // namespace

void RefuseOptionsNotFor(InputFormat format, const Settings& settings) {
  for (const Scope& scope : ScopesOf({})) {
    if (!settings.Has(scope.option) || scope.Has(format)) continue;
    std::vector<std::string_view> names(scope.formats.size());
    std::ranges::transform(scope.formats, names.begin(), FormatName);
    settings.Refuse(scope.option, fmt::format("{} is for {}, but the format is {}", scope.option, Join(names, " or "),
                                              FormatName(format)));
  }
}

void WarnOfOptionsNotFor(InputFormat format, const ReadOptions& options, std::string_view file) {
  std::vector<std::string_view> unused;
  for (const Scope& scope : ScopesOf(options)) {
    if (scope.differs_from_default && !scope.Has(format)) unused.push_back(scope.option);
  }
  if (unused.empty()) return;
  LogWarning("{}: its name makes it {}, which has no use for {}; set format if it is something else", file,
             FormatName(format), Join(unused, ", "));
}

}  // namespace millrace
