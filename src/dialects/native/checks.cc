#include "dialects/native/checks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "engine/checks.h"

namespace millrace {
namespace {

void ReadMaxRejects(const Settings& settings, FileChecks& checks) {
  const std::string given = settings.Text("max_rejects");
  const std::string_view text = Trim(given);
  if (const std::optional<int64_t> count = ParseInteger(text); count && *count >= 0) {
    checks.most_rejects = *count;
    return;
  }
  const bool is_percent = text.ends_with('%');
  const std::optional<Decimal> number = Decimal::Parse(Trim(text.substr(0, text.size() - (is_percent ? 1 : 0))));
  // 1.0 could be one record or all of them.
  if (number && number->sign() >= 0 && (is_percent ? *number <= Decimal(100) : *number < Decimal(1))) {
    checks.most_rejects_percent = (number->Round(12) * Decimal(is_percent ? 1 : 100)).WithoutTrailingZeros();
    return;
  }
  settings.Refuse("max_rejects", fmt::format("max_rejects cannot be {}", Quoted(text)),
                  "a count such as 100, or a share such as 5%");
}

std::optional<FileChecks::Figure> ReadFigure(const Settings& trailer, std::string_view name) {
  if (!trailer.Has(name)) return std::nullopt;
  if (const std::optional<int64_t> cell = ParseInteger(trailer.Text(name)); cell && *cell >= 0) {
    return FileChecks::Figure{.cell = *cell};
  }
  const size_t problems_before = trailer.problems().size();
  const Regex pattern = Regex::Compile(trailer.Node(name), trailer.problems());
  if (pattern.group_count() != 1 && trailer.problems().size() == problems_before) {
    trailer.Refuse(name, fmt::format("{} is the index of a cell, or a regular expression with one group", name),
                   R"(1 for the second cell, or '^T(\d+)')");
  }
  return FileChecks::Figure{.pattern = pattern};
}

FileChecks::Trailer ReadTrailer(const Settings& settings) {
  FileChecks::Trailer trailer{.count = ReadFigure(settings, "count"),
                              .extra_lines = static_cast<uint64_t>(settings.Integer("extra_lines")),
                              .total = ReadFigure(settings, "total")};
  if (settings.Has("sum")) trailer.sum = Expression::Compile(settings.Node("sum"), settings.problems());
  if (settings.Has("total") != settings.Has("sum")) {
    settings.Refuse(settings.Has("sum") ? "sum" : "total", "total and sum go together", "{total: 2, sum: amount}");
  } else if (!trailer.count && !trailer.total) {
    settings.problems().Add(settings.place(), "trailer needs count or total", "trailer: {count: 1}");
  } else if (!trailer.count && settings.Has("extra_lines")) {
    settings.Refuse("extra_lines", "extra_lines is for count");
  }
  return trailer;
}

}  // namespace

const Spec& TrailerSpec() {
  using enum OptionType;
  static const Spec spec{
      .name = "trailer",
      .summary =
          "Holds each file to the figures in its last line, or in the lines that `read.skip_last_lines` sets apart. "
          "See docs/checks.md.",
      .options =
          {{"count", kText,
            "Where the count of records is: the index of a cell, from 0, or a regular expression with one group."},
           {"extra_lines", kInteger, "What that count includes besides records: 2 for a header and a trailer.", "0"},
           {"total", kText, "Where the control total is, likewise."},
           {"sum", kText, "The expression that the total adds up, over the records as they were read."}},
      .example = "trailer: {count: 1, total: 2, sum: amount}",
  };
  return spec;
}

std::string SidecarEnding(const Settings& source) {
  const std::string text = source.Text("sha256");
  const auto is = [&](std::string_view word) { return EqualsIgnoringCase(text, word); };
  return is("true") || is("yes") || is("on") ? ".sha256" : is("false") || is("no") || is("off") ? "" : text;
}

void ReadChecks(const Settings& settings, Flow& flow) {
  const Settings source = settings.Section("source");
  FileChecks checks{.sidecar = SidecarEnding(source), .skips_duplicates = source.Boolean("skip_duplicates")};
  const std::string& ending = checks.sidecar;
  if (!ending.empty() && (ending.size() < 2 || ending.find_first_of("*/", 1) != std::string::npos)) {
    source.Refuse("sha256", "sha256 is true, or the ending of a name", R"(".sha256sum", or "*.sha256")");
  }
  if (settings.Has("max_rejects")) ReadMaxRejects(settings, checks);
  if (settings.Has("trailer")) {
    checks.trailer = ReadTrailer(settings.Section("trailer"));
    if (flow.read.skip_last_lines == 0) flow.read.skip_last_lines = 1;
    if (flow.read.format == InputFormat::kJson || flow.read.format == InputFormat::kBytes ||
        flow.read.format == InputFormat::kXml || flow.read.fixed.record_length > 0) {
      settings.Refuse("trailer", "a trailer is for a format that is made of lines");
    }
  }

  const std::array<std::tuple<const Settings&, std::string_view, bool>, 4> uses{
      {{settings, "max_rejects", settings.Has("max_rejects")},
       {settings, "trailer", settings.Has("trailer")},
       {source, "sha256", !ending.empty()},
       {source, "skip_duplicates", checks.skips_duplicates}}};
  std::string signature;
  for (const auto& [section, name, is_used] : uses) {
    if (!is_used) continue;
    signature += fmt::format("\n{} {}", name, section.Node(name).ToValue().ToJson());
    if (flow.source.follow) section.Refuse(name, fmt::format("{} is for whole files, and not with follow", name));
  }
  if (signature.empty()) return;
  flow.read_signature = Hex(Checksum(flow.read_signature + signature));
  flow.checks = std::make_shared<const FileChecks>(std::move(checks));
}

}  // namespace millrace
