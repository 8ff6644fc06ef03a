#include "cli/inspect/proposal.h"

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "cli/inspect/likely_fields.h"
#include "cli/inspect/likely_types.h"
#include "data/json.h"
#include "format/charset.h"
#include "format/csv_layout.h"
#include "format/csv_sniffer.h"
#include "format/lines.h"
#include "format/xml/path.h"
#include "format/xml/prolog.h"
#include "storage/path.h"

namespace millrace {
namespace {

ConfigNode With(ConfigNode read, const std::string& key, std::string value) {
  std::erase_if(read.children, [&](const ConfigNode& entry) { return entry.key == key; });
  return read.Add(key, std::move(value));
}

ConfigNode ListOf(const std::vector<std::string>& texts) {
  ConfigNode list = ConfigNode::List();
  for (const std::string& text : texts) list.children.push_back(ConfigNode::Scalar(text));
  return list;
}

std::string StepTo(std::string_view key) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (!key.empty() && std::ranges::all_of(key, is_plain)) return "." + std::string(key);
  return key.find_first_of("\\'$") == std::string_view::npos ? "['" + std::string(key) + "']" : ".*";
}

// The path to a list of objects that takes up most of a JSON object, of which `head` is the start. Empty if none does.
std::string FindEnvelopedList(std::string_view head) {
  struct Open {
    size_t at;
    std::string path;  // Empty inside an array.
  };
  std::vector<Open> open;
  std::string_view key;
  const auto is_the_list = [&](const Open& list, size_t end) {
    return !list.path.empty() && head[list.at] == '[' && Trim(head.substr(list.at + 1)).starts_with('{') &&
           (end - list.at) * 2 > head.size();
  };
  for (size_t at = 0; at < head.size() && open.size() < kMaxNesting; ++at) {
    if (head[at] == '"') {
      const size_t begin = at + 1;
      for (at = begin; at < head.size() && head[at] != '"';) at += head[at] == '\\' ? 2 : 1;
      key = head.substr(begin, at - begin);
    } else if (head[at] == '{' || head[at] == '[') {
      const bool is_member = !open.empty() && !open.back().path.empty() && head[open.back().at] == '{';
      open.push_back({at, open.empty() ? "$" : is_member ? open.back().path + StepTo(key) : ""});
    } else if ((head[at] == '}' || head[at] == ']') && !open.empty()) {
      if (open.size() > 1 && is_the_list(open.back(), at)) return open.back().path + "[*]";
      open.pop_back();
    }
  }
  for (size_t depth = 1; depth < open.size(); ++depth) {
    if (is_the_list(open[depth], head.size())) return open[depth].path + "[*]";
  }
  return "";
}

// Lines of prose or of a log may each have a comma too.
bool IsPlainlyTable(const Sample& sample) {
  const auto* layout = dynamic_cast<const CsvLayout*>(sample.layout.get());
  if (layout == nullptr || layout->columns.size() < 2 || sample.records.empty()) return false;
  if (layout->dialect.delimiter != ",") return true;
  return std::ranges::all_of(layout->columns, [&](const CsvLayout::Column& column) {
    const bool has_digits = column.name.find_first_of("0123456789") != std::string::npos;
    return std::ranges::count(column.name, ' ') < (layout->dialect.padded ? 2 : 4) &&
           (layout->columns.size() > 2 || !has_digits);
  });
}

bool IsYear(std::string_view text) {
  const int64_t year = ParseInteger(text).value_or(0);
  return year >= 1900 && year < 2100;
}

// A cell of a sheet that is true or false has a type already, and an element that holds others can have none.
bool IsTextOrNumbers(const SampleColumn& column) {
  return std::ranges::all_of(column.values, [](const Value* value) {
    return value->is_null() || value->type() == Value::Type::kText || value->type() == Value::Type::kNumber;
  });
}

// For a column whose text is all of `type`. In a sheet, numbers that were typed in as text stand among real ones.
ColumnType TypeOfAll(const SampleColumn& column, ColumnType type) {
  const auto is_number = [](const Value* value) { return value->type() == Value::Type::kNumber; };
  if (std::ranges::none_of(column.values, is_number)) return type;
  return type == ColumnType::kInteger || type == ColumnType::kNumber ? ColumnType::kNumber : ColumnType::kString;
}

class Proposer {
 public:
  Proposer(const Specimen& file, ConfigNode given) : file_(file), proposal_{std::move(given)} {}

  Proposal Propose() {
    FindCharset();
    FindFormat();
    if (sample_.failure) return proposal_;
    using enum InputFormat;
    if (format() == kCsv || format() == kXlsx) {
      DoubtLastRow();
      DoubtHeader();
    }
    if (format() == kCsv || format() == kXlsx || format() == kFixed || format() == kXml) FindTypes();
    if (format() == kXml) FindLists();
    if (format() != kFixed) ExpectColumns();
    return proposal_;
  }

 private:
  ConfigNode& read() { return proposal_.read; }
  bool Has(std::string_view key) const { return proposal_.read.Find(key) != nullptr; }
  InputFormat format() const { return sample_.file->format; }
  Sample Try(const ConfigNode& section) const { return TakeSample(file_, section); }

  ReadOptions Options() const {
    Problems problems;
    ReadOptions options = ReadOptionsFrom(Settings(ReadSpec(), proposal_.read, problems));
    problems.ThrowIfAny();
    return options;
  }

  Spelling Spelled() const {
    Spelling spelling = SpellingOf(Options());
    const auto* table = dynamic_cast<const CsvLayout*>(sample_.layout.get());
    spelling.doubts_point = table != nullptr && table->spelling.doubts_point;
    return spelling;
  }

  void Guess(const std::string& key, std::string value, std::string remark) {
    read() = With(read(), key, std::move(value));
    if (!remark.empty()) proposal_.remarks[key] = std::move(remark);
  }

  // Also takes the name and the head of the file, or of the member that stands for an archive.
  void FindCharset() {
    const ConfigNode lines = ConfigNode::Map().Add("format", "text").Add("max_record", "1MiB");
    Sample sample = Try(Has("charset") ? With(lines, "charset", Options().charset) : lines);
    start_ = sample.start;
    // XML tells its own.
    if (const std::string declared = Has("charset") ? "" : DeclaredXmlCharset(start_); !declared.empty()) {
      sample = Try(With(lines, "charset", declared));
    }
    for (const char* wide : {"UTF-32LE", "UTF-32BE", "UTF-16LE", "UTF-16BE"}) {
      if (Has("charset") || !sample.failure || sample.failure->hint().find(wide) == std::string::npos) continue;
      Guess("charset", wide, "");
      sample = Try(With(lines, "charset", wide));
    }
    name_ = sample.member.empty() ? file_.location.path : sample.member;
    if (sample.failure) return;  // It is of a kind that is not read, and the next try will say which.
    head_ = Trim(WithoutByteOrderMark(sample.head));
    fields_ = FindLikelyFields(WithoutByteOrderMark(sample.head));
    if (Has("charset") || !sample.file->charset.empty() || Options().format == InputFormat::kBytes) return;
    // A line that is damaged does not make the rest another charset.
    const auto is_beyond_ascii = [](const Value& line) { return ResemblesUtf8(line.text()); };
    const auto is_invalid = [](const Sample::Reject& line) { return line.reason.find("UTF-8") != std::string::npos; };
    if (std::ranges::count_if(sample.rejects, is_invalid) > std::ranges::count_if(sample.records, is_beyond_ascii)) {
      Guess("charset", "windows-1252", "a guess, since the file is not UTF-8: check the letters above");
    }
  }

  // The formats to try, the likeliest first.
  std::vector<InputFormat> Candidates() const {
    using enum InputFormat;
    const ReadOptions options = Options();
    if (options.format) return {*options.format};
    if (start_.starts_with("PK\3\4")) return {kXlsx};  // Any other zip has been opened.
    if (head_.find('\0') != std::string::npos) return {kBytes};
    const std::optional<InputFormat> named = InputFormatOf(options, name_);
    std::vector<InputFormat> formats;
    if (named && named != kText) formats.push_back(*named);
    if (head_.starts_with('{') || head_.starts_with('[')) {
      if (FindLineEnd(head_) < head_.size()) formats.push_back(kJsonLines);
      formats.push_back(kJson);
    }
    if (head_.starts_with('<') && named != kXml) formats.push_back(kXml);
    if (named != kCsv) formats.push_back(kCsv);
    if (named && named != kText) return formats;
    if (!fields_.children.empty()) formats.push_back(kFixed);
    formats.push_back(kText);
    return formats;
  }

  void FindFormat() {
    const Proposal before = proposal_;
    const std::vector<InputFormat> formats = Candidates();
    const bool is_named_table = InputFormatOf(Options(), name_) == InputFormat::kCsv;
    for (const InputFormat candidate : formats) {
      proposal_ = before;
      if (formats.size() > 1 && !Suits(candidate)) continue;
      ReadAs(candidate);
      if (formats.size() == 1) return;
      if (sample_.reads_well() && (candidate != InputFormat::kCsv || is_named_table || IsPlainlyTable(sample_))) return;
    }
    proposal_ = before;
    ReadAs(formats.front());
  }

  // With what the format cannot do without.
  ConfigNode As(InputFormat candidate) const {
    ConfigNode section = With(proposal_.read, "format", std::string(FormatName(candidate)));
    if (candidate == InputFormat::kFixed && !Has("fields")) section.Add("fields", fields_);
    return section;
  }

  // Whether the options that the user gave are for this format.
  bool Suits(InputFormat candidate) const {
    Problems problems;
    ReadOptionsFrom(Settings(ReadSpec(), As(candidate), problems));
    return problems.empty();
  }

  void ReadAs(InputFormat candidate) {
    if (candidate == InputFormat::kFixed && !Has("fields")) {
      proposal_.remarks["format"] = "a guess, from the gaps between the columns: check the widths";
    }
    read() = As(candidate);
    if (candidate == InputFormat::kBytes) {
      std::erase_if(read().children, [](const ConfigNode& entry) { return entry.key == "charset"; });
    }
    if (candidate == InputFormat::kJson && !Has("path")) {
      const std::string path = FindEnvelopedList(head_);
      if (!path.empty()) Guess("path", path, "without it, the whole document is one record");
    }
    if (candidate == InputFormat::kXml && !Has("path")) {
      const std::string path = XmlPath::Likeliest(head_);
      if (!path.empty()) Guess("path", path, "whatever lies outside these elements is dropped");
    }
    sample_ = Try(read());
    if (candidate != InputFormat::kCsv) return;
    TryRareDelimiters();
    if (sample_.failure && sample_.failure->hint().starts_with("set quote")) Remedy("quote", "'", "");
    if (head_.find('\\') != std::string::npos) Remedy("escape", "\\", "");
    for (const char* count : {"1", "2", "3"}) {
      if (!sample_.reads_well() && Remedy("skip_lines", count, "a guess: check the names above", true)) break;
    }
  }

  // For a header that the usual ones leave in one piece.
  void TryRareDelimiters() {
    const auto* layout = dynamic_cast<const CsvLayout*>(sample_.layout.get());
    if (Has("delimiter") || layout == nullptr || layout->header.size() != 1) return;
    const bool is_named_table = InputFormatOf({}, name_) == InputFormat::kCsv;  // A log is full of colons.
    for (const char sign : std::string_view("\x01\x1F^~:")) {
      if (layout->header[0].find(sign) == std::string::npos || (sign == ':' && !is_named_table)) continue;
      const std::string delimiter = Printable({&sign, 1});
      Sample sample = Try(With(read(), "delimiter", delimiter));
      if (sample.failure || sample.records.empty() || !sample.rejects.empty()) continue;
      Guess("delimiter", delimiter, "a guess: check the columns above");
      sample_ = std::move(sample);
      return;
    }
  }

  // Takes an option if the file reads better with it.
  bool Remedy(const std::string& key, const std::string& value, const std::string& remark, bool needs_table = false) {
    if (Has(key) || (!sample_.failure && sample_.rejects.empty())) return false;
    Sample sample = Try(With(read(), key, value));
    if (sample.failure || (!sample_.failure && sample.rejects.size() >= sample_.rejects.size())) return false;
    if (needs_table) {
      // Skipping lines cures any fault of the header, by taking a row of data for it.
      const bool asks_for_it = sample_.failure ? sample_.failure->hint().starts_with("set skip_lines")
                                               : sample_.rejects[0].reason.find("skip_lines") != std::string::npos;
      if (!asks_for_it || !sample.reads_well() || !IsPlainlyTable(sample)) return false;
    }
    Guess(key, value, remark);
    sample_ = std::move(sample);
    return true;
  }

  // A row of totals would be delivered, and would cost the first column its type.
  void DoubtLastRow() {
    if (Has("skip_last_lines") || !sample_.is_whole_file || sample_.records.empty()) return;
    std::string row;
    for (const auto& [name, value] : sample_.records.back().members()) {
      row += (value.type() == Value::Type::kText ? value.text() : value.is_null() ? "" : value.ToJson()) + '\t';
    }
    if (!IsRowOfTotals(row, {.delimiter = "\t"})) return;
    Sample shorter = Try(With(read(), "skip_last_lines", "1"));
    if (shorter.records.size() + 1 != sample_.records.size()) return;  // A footer follows it.
    Guess("skip_last_lines", "1", "the last row holds totals; remove this if other files have none");
    sample_ = std::move(shorter);
  }

  // A header that converts like the rows below it is one of them.
  void DoubtHeader() {
    if (Has("header") || Has("types") || Has("expected_columns") || sample_.records.empty()) return;
    const std::vector<SampleColumn> columns = ColumnsOf(sample_);
    const LikelyTypes below = FindLikelyTypes(columns, Spelled());
    Sample headless = Try(With(read(), "header", "false"));
    if (headless.failure || headless.records.size() != sample_.records.size() + 1) return;
    const LikelyTypes all = FindLikelyTypes(ColumnsOf(headless), Spelled());
    bool any = false;
    for (size_t i = 0; i < std::min(below.columns.size(), all.columns.size()); ++i) {
      if (below.columns[i].type == ColumnType::kString) continue;
      if (all.columns[i].type == ColumnType::kString) return;
      any = any || (!IsYear(columns[i].name) && all.columns[i].type != ColumnType::kBoolean);
    }
    if (!any) return;
    Guess("header", "false", "a guess, since the first row looks like the others");
    sample_ = std::move(headless);
  }

  // No type can name a value that stands beside the header of a sheet, and only those are missing from a row.
  size_t LeastValues() const { return format() == InputFormat::kXlsx ? sample_.records.size() : 0; }

  void FindTypes() {
    const ReadOptions given = Options();
    std::vector<SampleColumn> columns = format() == InputFormat::kXml ? FieldsOf(sample_) : ColumnsOf(sample_);
    for (SampleColumn& column : columns) {
      if (!IsTextOrNumbers(column) || column.values.size() < LeastValues()) column.values.clear();
    }
    const LikelyTypes likely = FindLikelyTypes(columns, Spelled());
    ConfigNode types = Has("types") ? *read().Find("types") : ConfigNode::Map();
    for (size_t i = 0; i < columns.size(); ++i) {
      const std::string& name = columns[i].name;
      const auto is_given = [&](const TypeRule& rule) {
        return rule.column == name || rule.column == std::to_string(i);
      };
      if (std::ranges::any_of(given.types, is_given)) continue;
      const ColumnType type = TypeOfAll(columns[i], likely.columns[i].type);
      if (type != ColumnType::kString) types.Add(name, std::string(TypeName(type)));
      if (!likely.columns[i].question.empty()) proposal_.questions[name] = likely.columns[i].question;
    }
    std::erase_if(read().children, [](const ConfigNode& entry) { return entry.key == "types"; });
    if (!types.children.empty()) read().Add("types", std::move(types));
    if (!likely.decimal_mark.empty()) read().Add("decimal_mark", likely.decimal_mark);
    if (!likely.date_order.empty()) read().Add("date_order", likely.date_order);
    if (!likely.nulls.empty()) read().Add("nulls", ListOf(likely.nulls));
  }

  // Otherwise a record with only one would have another shape.
  void FindLists() {
    std::vector<std::string> lists;
    for (const SampleColumn& field : FieldsOf(sample_)) {
      if (field.is_list) lists.push_back(field.name);
    }
    if (!lists.empty() && !Has("lists")) read().Add("lists", ListOf(lists));
  }

  void ExpectColumns() {
    constexpr size_t kMostExpected = 200;
    const auto is_object = [](const Value& record) { return record.type() == Value::Type::kObject; };
    if (Has("expected_columns") || !std::ranges::all_of(sample_.records, is_object)) return;
    std::vector<std::string> names;
    bool is_sparse = false;
    for (const SampleColumn& column : ColumnsOf(sample_)) {
      names.push_back(column.name);
      is_sparse = is_sparse || column.values.size() < sample_.records.size();
    }
    if (names.empty() || names.size() > kMostExpected || std::ranges::any_of(names, HoldsSubstitution)) return;
    read().Add("expected_columns", ListOf(names));
    // Records that have not been seen may leave a key out, which a table's rows cannot.
    const bool is_table = format() == InputFormat::kCsv || format() == InputFormat::kXlsx;
    if (is_sparse || !is_table) read().Add("missing_columns", is_sparse ? "allow" : "warn");
  }

  const Specimen& file_;
  Proposal proposal_;
  std::string name_;
  std::string start_;
  std::string head_;
  ConfigNode fields_;  // If it were fixed-width text.
  Sample sample_;      // As the proposal reads the file, but for its types.
};

}  // namespace

Proposal Propose(const Specimen& file, ConfigNode given) { return Proposer(file, std::move(given)).Propose(); }

bool HoldsSubstitution(std::string_view text) {
  return text.find("${env:") != std::string_view::npos || text.find("${file:") != std::string_view::npos;
}

}  // namespace millrace
