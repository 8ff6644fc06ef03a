#include "engine/checks.h"

#include <fmt/core.h>

#include "base/text.h"
#include "expr/conversion.h"
#include "format/column_type.h"
#include "format/csv_row.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr const char* kSumNote = "sum";
constexpr const char* kSeeRejects = "see its reject file for the reasons, or raise max_rejects";

Decimal NumberOf(const Value& saved) { return Decimal::Parse(saved.text()).value_or(Decimal()); }

// A trailer, read in the dialect of its file.
class TrailerText {
 public:
  TrailerText(std::string_view text, const ReadOptions& read, const std::string& context)
      : text_(text.substr(0, text.find_last_not_of(" \r\n\x1A") + 1)),
        read_(read),
        saved_(context.empty() ? Value() : Value::Parse(context)["splitter"]) {}

  uint64_t Count(const FileChecks::Figure& figure) const {
    static const Regex count(R"(\+?(\d{1,18}|\d{1,3}([,. ']\d{3}){1,5}))");
    std::string digits(Find(figure, "count"));
    if (!count.Matches(digits)) Refuse("count");
    std::erase_if(digits, [](char byte) { return byte < '0' || byte > '9'; });
    return ParseInteger(digits).value_or(0);
  }

  Decimal Total(const FileChecks::Figure& figure) const {
    Spelling spelling = SpellingOf(read_);
    if (!spelling.is_mark_stated && saved_["decimal_comma"].boolean()) spelling.decimal_mark = ',';
    spelling.is_mark_stated = true;
    Arena arena;
    Cell cell = Cell::Copy(Kind::kText, Find(figure, "total"), arena);
    ConvertCell(ColumnType::kNumber, spelling, cell, arena);
    const std::optional<Decimal> total = cell.kind == Kind::kNumber ? Decimal::Parse(cell.text()) : std::nullopt;
    if (!total) Refuse("total");
    return *total;
  }

 private:
  std::string_view Find(const FileChecks::Figure& figure, std::string_view what) const {
    if (text_.empty()) Refuse(what);
    if (!figure.cell) {
      Regex::Groups groups;
      if (!figure.pattern.Search(text_, &groups)) Refuse(what);
      return Trim(groups[1]);
    }
    const std::string& delimiter = saved_["delimiter"].text();
    if (delimiter.empty()) {
      throw Error(Fault::kBadFile, "it is not CSV, so its trailer has no cells",
                  fmt::format("give trailer.{} a regular expression", what));
    }
    std::vector<RawCell> cells;
    ScanRow(text_.substr(text_.find_last_of("\r\n") + 1),
            {.delimiter = delimiter, .quote = read_.quote, .padded = true}, kMostColumns, cells);
    if (*figure.cell >= cells.size()) Refuse(what);
    return Trim(cells[*figure.cell].text);
  }

  [[noreturn]] void Refuse(std::string_view what) const {
    throw Error(Fault::kBadFile, fmt::format("it ends with {}, which is not a trailer with a {}", Quoted(text_), what),
                fmt::format("it may have been cut short; if not, correct trailer.{}", what));
  }

  std::string_view text_;
  const ReadOptions& read_;
  Value saved_;
};

void CheckCount(const FileChecks::Trailer& rule, const TrailerText& trailer, const LedgerEntry& file) {
  const uint64_t stated = trailer.Count(*rule.count);
  const uint64_t records = file.position.records;
  if (stated == records + rule.extra_lines) return;
  const bool may_count_more = stated > records && stated - records <= 2 && rule.extra_lines == 0;
  throw Error(Fault::kBadFile,
              fmt::format("its trailer gives a count of {}, but it has {} records{}", stated, records,
                          rule.extra_lines > 0 ? fmt::format(" and {} extra lines", rule.extra_lines) : ""),
              may_count_more ? "have it sent again; if the count includes the header or the trailer, set extra_lines"
                             : "have it sent again");
}

void CheckTotal(const FileChecks::Trailer& rule, const TrailerText& trailer, const LedgerEntry& file) {
  const Decimal stated = trailer.Total(*rule.total);
  const Value& note = file.notes[kSumNote];
  const Decimal sum = NumberOf(note["sum"]);
  if (stated == sum) return;
  std::string message = fmt::format("its trailer gives a total of {}, but the sum of {} is {}", stated.ToString(),
                                    rule.sum.text(), sum.ToString());
  if (const uint64_t missing = note["missing"].uint64() + file.totals.rejected_at_parse; missing > 0) {
    message += fmt::format(", without {} records that could not be read or added", missing);
  }
  if (!note["why"].is_null()) message += fmt::format(" ({})", note["why"].text());
  throw Error(Fault::kBadFile, message, "have it mended and sent again");
}

}  // namespace

std::string CompanionOf(const std::string& path, std::string_view ending) {
  if (!ending.starts_with('*')) return path + std::string(ending);
  return path.substr(0, path.size() - ExtensionOf(path).size()).append(ending.substr(1));
}

Value FileChecks::Sum(const Batch& batch, const RecordContext& context) const {
  if (!trailer.total) return {};
  std::vector<RowError> errors;
  const Cell* cells = trailer.sum.Evaluate(batch, context, errors);
  auto error = errors.begin();
  Decimal sum;
  uint64_t missing = 0;
  Value why;
  const auto miss = [&](Row row, std::string_view reason) {
    if (missing++ == 0) why = fmt::format("record {}: {}", context.RecordNumber(batch.origin(row)), reason);
  };
  for (const Row row : batch.selection()) {
    try {
      if (error != errors.end() && error->row == row) {
        miss(row, (error++)->reason);
      } else if (!expr::IsBlank(cells[row])) {
        sum = sum + expr::ToNumber(cells[row]);
      }
    } catch (const Error& failure) {
      miss(row, failure.what());
    }
  }
  return Value::Object({{"sum", sum.ToString()}, {"missing", missing}, {"why", why}});
}

void FileChecks::Add(const Value& sum, LedgerEntry& file) {
  if (sum.is_null()) return;
  const Value before = file.notes[kSumNote];
  Value note = Value::Object({{"missing", before["missing"].uint64() + sum["missing"].uint64()},
                              {"why", before["why"].is_null() ? sum["why"] : before["why"]}});
  try {
    note.Set("sum", (NumberOf(before["sum"]) + NumberOf(sum["sum"])).ToString());
  } catch (const Error& error) {
    note.Set("why", error.what());
  }
  file.notes.Set(kSumNote, std::move(note));
}

Error FileChecks::TooManyRejects(std::string_view reason) const {
  return {Fault::kBadFile, fmt::format("one reject more than max_rejects, {}: {}", *most_rejects, reason), kSeeRejects};
}

std::optional<Error> FileChecks::Judge(const LedgerEntry& file, std::string_view trailer_text,
                                       const ReadOptions& read) const {
  const uint64_t rejected = file.totals.rejected;
  const auto decimal = [](uint64_t count) { return Decimal(static_cast<int64_t>(count)); };
  if ((most_rejects && rejected > *most_rejects) ||
      (most_rejects_percent && decimal(100 * rejected) > *most_rejects_percent * decimal(file.totals.read()))) {
    return Error(Fault::kBadFile,
                 fmt::format("{} of its {} records were rejected, which is more than max_rejects, {}", rejected,
                             file.totals.read(),
                             most_rejects ? std::to_string(*most_rejects) : most_rejects_percent->ToString() + "%"),
                 kSeeRejects);
  }
  if (!trailer.count && !trailer.total) return std::nullopt;
  try {
    const TrailerText text(trailer_text, read, file.position.context);
    if (trailer.count) CheckCount(trailer, text, file);
    if (trailer.total) CheckTotal(trailer, text, file);
  } catch (const Error& error) {
    return Error(Fault::kBadFile, error.what(), error.hint());
  }
  return std::nullopt;
}

}  // namespace millrace
