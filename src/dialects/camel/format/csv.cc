#include <fmt/core.h>

#include <set>

#include "base/error.h"
#include "base/utf8.h"
#include "dialects/camel/format/data_format.h"
#include "dialects/camel/language/language.h"
#include "dialects/camel/message/exception.h"
#include "format/csv_row.h"

namespace millrace::camel {
namespace {

using Cells = std::vector<std::string>;

class Csv {
 public:
  explicit Csv(const Settings& settings)
      : dialect_{.delimiter = WithEscapes(settings.Text("delimiter")),
                 .padded = settings.Boolean("ignoreSurroundingSpaces"),
                 .escape = Character(settings, "escape")},
        separator_(WithEscapes(settings.Text("recordSeparator"))),
        header_(settings.TextList("header")),
        skips_header_(settings.Boolean("skipHeaderRecord")),
        uses_maps_(settings.Boolean("useMaps") || settings.Boolean("useOrderedMaps")),
        trims_(settings.Boolean("trim")),
        quotes_all_(settings.Text("quoteMode") == "ALL") {
    if (!settings.Boolean("quoteDisabled")) dialect_.quote = Character(settings, "quote");
    if (dialect_.escape == dialect_.quote) dialect_.escape.reset();
    if (dialect_.delimiter.empty()) settings.Refuse("delimiter", "the delimiter is empty");
    if (header_.size() == 1) {
      const std::string names = header_[0];
      header_.clear();
      for (const std::string_view name : Split(names, ',')) header_.emplace_back(Trim(name));
    }
  }

  Object Read(std::string_view text) const {
    std::optional<Cells> names = header_.empty() ? std::nullopt : std::optional(header_);
    bool skips = skips_header_ || (uses_maps_ && !names);
    std::vector<Object> rows;
    std::string_view rest = WithoutByteOrderMark(text);
    for (size_t number = 1; rest.find_first_not_of("\r\n") != rest.npos; ++number) {
      Cells cells = TakeRow(rest, number);
      if (std::exchange(skips, false)) {
        if (!names) names = std::move(cells);
        if (uses_maps_ && std::set(names->begin(), names->end()).size() < names->size()) {
          Raise("IllegalArgumentException", "The header contains a duplicate name");
        }
        continue;
      }
      std::vector<Object> items;
      for (std::string& cell : cells) items.emplace_back(Object::Type::kString, std::move(cell));
      if (uses_maps_ && items.size() > names->size()) {
        Raise("IOException",
              fmt::format("row {} has {} cells, and the header {}", number, items.size(), names->size()));
      }
      const auto count = std::ssize(items);
      rows.push_back(uses_maps_ ? Object::Map({names->begin(), names->begin() + count}, std::move(items))
                                : Object::List(std::move(items)));
    }
    return Object::List(std::move(rows));
  }

  std::string Write(const Object& body) const {
    if (!body.is_list() && !body.is_map()) Raise("TypeConversionException", "CSV is written from a list or a map");
    std::string text;
    std::vector<Object> cells;
    for (const std::string& name : header_) cells.push_back(Object::String(name));
    if (!header_.empty() && !skips_header_) AppendRow(cells, text);
    for (const Object& row : body.is_map() ? std::vector{body} : body.items()) {
      if (!row.is_list() && !row.is_map()) Raise("TypeConversionException", "a row of CSV is a list or a map");
      const bool is_by_name = row.is_map() && !header_.empty();
      for (size_t i = 0; is_by_name && i < header_.size(); ++i) cells[i] = row.Get(header_[i]);
      AppendRow(is_by_name ? cells : row.items(), text);
    }
    return text;
  }

 private:
  static std::optional<char> Character(const Settings& settings, std::string_view name) {
    const std::string text = settings.Text(name);
    if (text.size() > 1) settings.Refuse(name, fmt::format("{} is one ASCII character", name));
    return text.empty() ? std::nullopt : std::optional(text[0]);
  }

  bool IsSpecial(char byte) const {
    return byte == '\r' || byte == '\n' || byte == dialect_.quote || byte == dialect_.delimiter[0] ||
           byte == dialect_.escape;
  }

  Cells TakeRow(std::string_view& rest, size_t number) const {
    rest.remove_prefix(rest.find_first_not_of("\r\n"));
    std::vector<RawCell> raw;
    const RowScan scan = ScanRow(rest, dialect_, kMostColumns, raw);
    if (scan.stop != RowScan::Stop::kRowEnd) {
      Raise("IOException", fmt::format("row {} has {}", number,
                                       scan.stop == RowScan::Stop::kOpenQuote        ? "a quote that is never closed"
                                       : scan.stop == RowScan::Stop::kTextAfterQuote ? "text after a closing quote"
                                                                                     : "too many cells"));
    }
    rest.remove_prefix(scan.end);
    Cells cells;
    for (const RawCell& cell : raw) {
      std::string text(cell.text.size(), '\0');
      text.resize(Unescape(cell, dialect_, text.data()));
      cells.emplace_back(trims_ ? Trim(text) : text);
    }
    return cells;
  }

  void AppendRow(const std::vector<Object>& cells, std::string& out) const {
    for (const Object& cell : cells) {
      const bool is_first = &cell == cells.data();
      if (!is_first) out += dialect_.delimiter;
      const std::string text = cell.ToText();
      if (!cell.is_null()) AppendCell(trims_ ? Trim(text) : text, is_first, out);
    }
    out += separator_;
  }

  // Commons CSV also quotes what starts as a comment might, or has white space at either end.
  void AppendCell(std::string_view text, bool is_first, std::string& out) const {
    const auto is_special = [&](char byte) { return IsSpecial(byte); };
    const auto code = [](char byte) { return static_cast<unsigned char>(byte); };
    const bool is_quoted =
        dialect_.quote && (quotes_all_ || (text.empty() ? is_first
                                                        : code(text.front()) <= '#' || code(text.back()) <= ' ' ||
                                                              std::ranges::any_of(text, is_special)));
    if (is_quoted) out += *dialect_.quote;
    for (const char byte : text) {
      const bool is_escaped =
          is_quoted ? byte == dialect_.quote || byte == dialect_.escape : dialect_.escape && is_special(byte);
      if (is_escaped) out += dialect_.escape.value_or(byte);
      out += is_escaped && byte == '\n' ? 'n' : is_escaped && byte == '\r' ? 'r' : byte;
    }
    if (is_quoted) out += *dialect_.quote;
  }

  CsvDialect dialect_;
  std::string separator_;
  Cells header_;
  bool skips_header_;
  bool uses_maps_;
  bool trims_;
  bool quotes_all_;
};

Conversions Compile(const Settings& settings) {
  const Csv csv(settings);
  return {[csv](Exchange& exchange) { exchange.body = {Object::Type::kBytes, csv.Write(exchange.body)}; },
          [csv](Exchange& exchange) { exchange.body = csv.Read(exchange.body.ToText()); }};
}

}  // namespace

DataFormat CsvFormat() {
  using enum OptionType;
  return {{"csv",
           "A list of rows, each a list or a map of strings. `lazyLoad` changes nothing.",
           {{"delimiter", kText, "", ","},
            {"header", kTextList},
            {"skipHeaderRecord", kBoolean},
            {"useMaps", kBoolean},
            {"useOrderedMaps", kBoolean},
            {"recordSeparator", kText, "", "\\r\\n"},
            {"quote", kText, "", "\""},
            {"quoteDisabled", kBoolean},
            {.name = "quoteMode", .type = kChoice, .fallback = "MINIMAL", .choices = {"MINIMAL", "ALL"}},
            {"escape", kText},
            {"trim", kBoolean},
            {"ignoreSurroundingSpaces", kBoolean},
            {"lazyLoad", kBoolean}},
           "delimiter"},
          &Compile};
}

}  // namespace millrace::camel
