#include "format/xlsx/workbook.h"

#include <fmt/core.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"

namespace millrace {
namespace {

using Type = SheetCell::Type;

constexpr uint32_t kMostSheetColumns = 16'384;
constexpr uint64_t kMostSheetRows = 1 << 24;  // LibreOffice's limit, and 16 times Excel's.
constexpr size_t kMostListed = 1 << 20;       // Sheets, styles or relationships.
constexpr size_t kMostSharedText = 1 << 30;
constexpr size_t kLargestRow = 64 << 20;

std::unique_ptr<ByteSource> CheckedSource(std::string_view bytes) {
  Workbook::CheckStart(bytes);
  return std::make_unique<MemorySource>(bytes);
}

bool IsTrue(std::string_view text) { return text == "1" || EqualsIgnoringCase(text, "true"); }

void CheckListed(size_t count, const XlsxPart& part) {
  if (count > kMostListed) part.Refuse(fmt::format("it lists over {} things", kMostListed));
}

struct Relationship {
  std::string type;  // The last word of its URI, which is the same in the strict and the transitional schema.
  std::string part;
};

// By id. `owner` is a part, or empty for the package.
std::map<std::string, Relationship> RelationshipsOf(const XlsxPackage& package, const std::filesystem::path& owner) {
  const std::filesystem::path folder = "/" / owner.parent_path();
  const std::string name = (folder / "_rels" / (owner.filename().string() + ".rels")).relative_path();
  std::map<std::string, Relationship> relationships;
  if (!package.Has(name)) return relationships;
  for (XlsxPart part(package, name); part.NextInside(0);) {
    if (part.name() != "Relationship") continue;
    const std::string type = part.Attribute("Type");
    const std::filesystem::path target = folder / ReplaceAll(part.Attribute("Target"), "\\", "/");
    relationships[part.Attribute("Id")] = {type.substr(type.rfind('/') + 1), target.lexically_normal().relative_path()};
    CheckListed(relationships.size(), part);
  }
  return relationships;
}

// Empty if there is none.
std::string PartOfType(const std::map<std::string, Relationship>& relationships, std::string_view type) {
  for (const auto& [id, relationship] : relationships) {
    if (relationship.type == type) return relationship.part;
  }
  return "";
}

// The UTF-16 unit that `text` starts with, if it is spelled _x000D_.
constexpr size_t kEscapeSize = 7;
std::optional<char16_t> EscapedUnit(std::string_view text) {
  uint16_t unit = 0;
  const bool is_escape = text.size() >= kEscapeSize && text.starts_with("_x") && text[kEscapeSize - 1] == '_' &&
                         std::from_chars(&text[2], &text[kEscapeSize - 1], unit, 16).ptr == &text[kEscapeSize - 1];
  return is_escape ? std::optional<char16_t>(unit) : std::nullopt;
}

// In place, as a character is shorter than its escape.
void Unescape(Buffer& buffer) {
  const std::string_view text = buffer.view();
  size_t size = text.find("_x");
  if (size == std::string_view::npos) return;
  for (size_t at = size; at < text.size();) {
    const std::optional<char16_t> unit = EscapedUnit(text.substr(at));
    const std::optional<char16_t> next = unit ? EscapedUnit(text.substr(at + kEscapeSize)) : std::nullopt;
    const bool is_pair = next && U16_IS_LEAD(*unit) && U16_IS_TRAIL(*next);
    if (!unit || (U16_IS_SURROGATE(*unit) && !is_pair)) {
      buffer.data()[size++] = text[at++];
      continue;
    }
    const char32_t character = is_pair ? U16_GET_SUPPLEMENTARY(*unit, *next) : *unit;
    U8_APPEND_UNSAFE(buffer.data(), size, character);
    at += is_pair ? 2 * kEscapeSize : kEscapeSize;
  }
  buffer.Resize(size);
}

// At the start of a string, which may be in runs of different fonts. The pronunciation of Japanese is no part of it.
void ReadString(XlsxPart& part, Buffer& out) {
  out.Clear();
  bool in_pronunciation = false;
  for (const size_t depth = part.depth(); part.NextInside(depth);) {
    if (part.depth() == depth + 1) in_pronunciation = part.name() == "rPh";
    if (part.name() == "t" && !in_pronunciation) part.ReadText(out);
  }
  Unescape(out);
}

}  // namespace

Workbook::Workbook(ByteSource& source, uint64_t size) : package_(source, size) { Load(); }

Workbook::Workbook(std::string_view bytes) : memory_(CheckedSource(bytes)), package_(*memory_, bytes.size()) { Load(); }

void Workbook::CheckStart(std::string_view head) {
  if (head.starts_with("PK")) return;
  if (head.empty()) throw Error(Fault::kBadFile, "it is empty", "the export may have failed");
  if (head.starts_with("\xD0\xCF\x11\xE0")) {
    throw Error(Fault::kBadFile, "it is an old xls workbook, or has a password", "save it as xlsx, with no password");
  }
  throw Error(Fault::kBadFile, fmt::format("it is no xlsx workbook, as it starts with {}", Quoted(head.substr(0, 20))),
              "set format (--from for convert) to what it is, or save it as xlsx");
}

void Workbook::Load() {
  const std::string main = PartOfType(RelationshipsOf(package_, ""), "officeDocument");
  if (main.ends_with(".bin") || (main.empty() && package_.Has("content.xml"))) {
    throw Error(Fault::kBadFile, main.empty() ? "it is an OpenDocument file" : "it is a binary workbook, xlsb",
                "save it as xlsx");
  }
  if (main.empty()) throw Error(Fault::kBadFile, "it is a zip archive, but no xlsx workbook", "check its name");
  const std::map<std::string, Relationship> relationships = RelationshipsOf(package_, main);
  for (XlsxPart part(package_, main); part.NextInside(0);) {
    if (part.depth() == 2 && part.name() == "workbookPr") counts_from_1904_ = IsTrue(part.Attribute("date1904"));
    if (part.depth() == 2 && part.name() == "calcPr") awaits_calculation_ = IsTrue(part.Attribute("fullCalcOnLoad"));
    if (part.name() != "sheet") continue;
    const auto target = relationships.find(part.Attribute("id"));
    if (target == relationships.end())
      part.Refuse(fmt::format("the sheet {} is missing", Quoted(part.Attribute("name"))));
    if (target->second.type != "worksheet") continue;
    const std::string state = part.Attribute("state");
    sheets_.push_back({part.Attribute("name"), target->second.part, state == "hidden" || state == "veryHidden"});
    if (!IsUtf8(sheets_.back().name)) part.Refuse("the name of a sheet is not valid UTF-8");
    CheckListed(sheets_.size(), part);
  }
  if (sheets_.empty()) throw Error(Fault::kBadFile, "it has no sheet of cells", "check that it is a workbook");
  // Some writers name a table of strings that they had no use for.
  if (const std::string part = PartOfType(relationships, "sharedStrings"); !part.empty() && package_.Has(part)) {
    LoadStrings(part);
  }
  if (const std::string part = PartOfType(relationships, "styles"); !part.empty()) LoadFormats(part);
}

void Workbook::LoadStrings(const std::string& name) {
  Buffer text;
  for (XlsxPart part(package_, name); part.NextInside(0);) {
    if (part.name() != "si") continue;
    ReadString(part, text);
    strings_.Append(text.view());
    string_starts_.push_back(static_cast<uint32_t>(strings_.size()));
    if (strings_.size() + string_starts_.size() * sizeof(uint32_t) > kMostSharedText) {
      throw Error(Fault::kBadFile, fmt::format("its cells share over {} of text", FormatSize(kMostSharedText)),
                  "save the sheet as CSV");
    }
  }
}

void Workbook::LoadFormats(const std::string& name) {
  std::map<int64_t, NumberFormat> custom;
  std::vector<int64_t> ids;
  std::string list;
  bool in_alternative = false;  // Which repeats the style that follows it, for programs with an extension.
  for (XlsxPart part(package_, name); part.NextInside(0);) {
    if (part.depth() == 2) list = part.name();
    if (part.depth() <= 4) in_alternative = part.name() == "Choice";
    const auto id = [&] { return ParseInteger(part.Attribute("numFmtId")).value_or(0); };
    if (list == "numFmts" && part.name() == "numFmt") custom[id()] = NumberFormat::Parse(part.Attribute("formatCode"));
    if (list == "cellXfs" && part.name() == "xf" && !in_alternative) ids.push_back(id());
    CheckListed(custom.size() + ids.size(), part);
  }
  for (const int64_t id : ids) formats_.push_back(custom.contains(id) ? custom[id] : NumberFormat::BuiltIn(id));
}

std::string ColumnLetters(size_t column) {
  return (column >= 26 ? ColumnLetters(column / 26 - 1) : "") + static_cast<char>('A' + column % 26);
}

struct SheetReader::CellTag {
  enum class Holds : uint8_t { kNumber, kSharedText, kText, kBoolean, kIsoDate };

  uint32_t column;
  Holds holds = Holds::kNumber;
  NumberFormat format;
};

SheetReader::SheetReader(const Workbook& book, const Workbook::Sheet& sheet)
    : book_(book), part_(book.package_, sheet.part) {}

bool SheetReader::Next(uint64_t least) {
  constexpr size_t kDepthOfRows = 3;  // In sheetData, in worksheet.
  while (part_.NextInside(0)) {
    if (part_.depth() != kDepthOfRows || part_.name() != "row") continue;
    uint64_t number = number_ + 1;
    std::string_view rest = part_.attributes();
    for (XmlAttribute attribute; TakeXmlAttribute(rest, attribute);) {
      if (attribute.name != "r") continue;
      number = ParseInteger(attribute.value).value_or(0);
      break;
    }
    if (number <= number_ || number > kMostSheetRows) {
      part_.Refuse(fmt::format("the row after row {} is out of order, or past row {}", number_, kMostSheetRows));
    }
    number_ = number;
    if (number_ < least) continue;
    ReadRow();
    if (!cells_.empty()) return true;
  }
  return false;
}

void SheetReader::ReadRow() {
  cells_.clear();
  arena_.Reset();
  row_size_ = 0;
  uint32_t next_column = 0;
  for (const size_t depth = part_.depth(); part_.NextInside(depth);) {
    if (part_.name() != "c") continue;
    const CellTag tag = ReadCellTag(next_column);
    ReadCell(tag);
    next_column = tag.column + 1;
  }
}

SheetReader::CellTag SheetReader::ReadCellTag(uint32_t next_column) const {
  using Holds = CellTag::Holds;
  CellTag tag{next_column};
  size_t style = 0;
  std::string_view rest = part_.attributes();
  for (XmlAttribute attribute; TakeXmlAttribute(rest, attribute);) {
    const std::string_view value = attribute.value;
    if (attribute.name == "r") {
      uint32_t count = 0;
      for (size_t i = 0; i < value.size() && value[i] >= 'A' && count <= kMostSheetColumns; ++i) {
        count = count * 26 + (value[i] & 0x1F);
      }
      tag.column = count - 1;
    } else if (attribute.name == "s") {
      style = ParseInteger(value).value_or(0);
    } else if (attribute.name == "t" && value != "n" && !value.empty()) {
      tag.holds = value == "s"   ? Holds::kSharedText
                  : value == "b" ? Holds::kBoolean
                  : value == "d" ? Holds::kIsoDate
                                 : Holds::kText;
    }
  }
  if (tag.column < next_column || tag.column >= kMostSheetColumns) {
    part_.Refuse(fmt::format("a cell of row {} is out of order, or past column XFD", number_));
  }
  if (style < book_.formats_.size()) tag.format = book_.formats_[style];
  return tag;
}

void SheetReader::ReadCell(const CellTag& tag) {
  using Holds = CellTag::Holds;
  value_.Clear();
  bool is_computed = false;
  bool has_value = false;
  for (const size_t depth = part_.depth(); part_.NextInside(depth);) {
    const std::string_view name = part_.name();
    if (name == "f") is_computed = true;
    if (name == "is") {
      ReadString(part_, value_);
      has_value = true;
    } else if (name == "v") {
      part_.ReadText(value_);
      if (tag.holds == Holds::kText) Unescape(value_);
      has_value = tag.holds == Holds::kText || !value_.empty();
    }
  }
  const std::string_view value = value_.view();
  // Libraries that write formulas cannot work them out. They leave no result, or a 0 and a note in the workbook.
  if (is_computed && (!has_value || (book_.awaits_calculation_ && tag.holds == Holds::kNumber && value == "0"))) {
    return Add(tag, Type::kUnreadable,
               "has a formula that was never calculated; open the file in a spreadsheet and save it again");
  }
  if (value.empty()) return;
  switch (tag.holds) {
    case Holds::kNumber:
      return AddNumber(tag, is_computed);
    case Holds::kText:
      return Add(tag, Type::kText, value);
    case Holds::kBoolean:
      return Add(tag, Type::kBoolean, IsTrue(Trim(value)) ? "true" : "false");
    case Holds::kIsoDate:
      return Add(tag, Type::kDate, value);
    case Holds::kSharedText:
      break;
  }
  const std::vector<uint32_t>& starts = book_.string_starts_;
  const auto index = static_cast<uint64_t>(ParseInteger(Trim(value)).value_or(-1));
  if (index >= starts.size() - 1) return Add(tag, Type::kUnreadable, "refers to a text that the workbook lacks");
  Add(tag, Type::kText, book_.strings_.view().substr(starts[index], starts[index + 1] - starts[index]));
}

void SheetReader::AddNumber(const CellTag& tag, bool is_computed) {
  constexpr size_t kExactDigits = 15;
  std::string_view text = Trim(value_.view());
  const NumberFormat format = tag.format;
  const bool is_whole = !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
  if (format.shows == NumberFormat::Shows::kNumber) {
    if (is_whole && format.digits > 0) return Add(tag, Type::kText, fmt::format("{:0>{}}", text, format.digits));
    // A writer with exact integers may have put more digits there than a double has.
    if (is_whole && (text[0] != '0' || text.size() == 1)) return Add(tag, Type::kNumber, text);
    const bool is_shortest = text.size() <= kExactDigits && IsJsonNumber(text) && text.back() != '0' &&
                             text.find_first_of("eE") == std::string_view::npos;
    if (is_shortest) return Add(tag, Type::kNumber, text);
  }
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) {
    return Add(tag, Type::kUnreadable, fmt::format("is marked as a number, but holds {}", Quoted(text)));
  }
  if (format.shows == NumberFormat::Shows::kNumber) return Add(tag, Type::kNumber, NumberAsText(number, is_computed));
  if (const std::optional<std::string> date = SerialAsText(number, format.shows, book_.counts_from_1904_)) {
    return Add(tag, Type::kDate, *date);
  }
  Add(tag, Type::kUnreadable, fmt::format("is formatted as a date, but there is no day {}; change its format", text));
}

void SheetReader::Add(const CellTag& tag, Type type, std::string_view text) {
  if (text.empty()) return;
  row_size_ += text.size();
  if (row_size_ > kLargestRow) part_.Refuse(fmt::format("row {} is larger than {}", number_, FormatSize(kLargestRow)));
  cells_.push_back({tag.column, type, arena_.Copy(text)});
}

}  // namespace millrace
