#include "format/signature.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "format/lines.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view what;
  std::string_view hint;
};

constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kExport = "export its data as CSV or JSON";
constexpr std::string_view kDownload = "see whether a download saved an error page; otherwise export its data as CSV";

constexpr Signature kBinary[] = {
    {"\x1F\x8B\x08", "compressed with gzip", kUnpack},
    {"\x28\xB5\x2F\xFD", "compressed with zstd", kUnpack},
    {"\xFD\x37zXZ", "compressed with xz", kUnpack},
    {"BZh91AY&SY", "compressed with bzip2", kUnpack},
    {"\x04\x22\x4D\x18", "compressed with lz4", kUnpack},
    {"\x1F\x9D\x90", "compressed with Unix compress", kUnpack},
    {"Rar!\x1A\x07", "a rar archive", kUnpack},
    {"7z\xBC\xAF", "a 7z archive", kUnpack},
    {"PK\x03\x04", "a zip archive or an xlsx or ods spreadsheet",
     "if it is xlsx, set format (--from for convert) to that"},
    {"\xD0\xCF\x11\xE0", "an xls spreadsheet or another Office document", "save the sheet as xlsx or CSV"},
    {"%PDF-", "a PDF document", kExport},
    {"PAR1\x15", "a Parquet file", kExport},
    {"SQLite format 3\0"sv, "an SQLite database", kExport},
};

// In lower case.
constexpr Signature kMarkup[] = {
    {"<!doctype html", "a web page", kDownload},
    {"<html", "a web page", kDownload},
    {"{\\rtf", "rich text", "save it as plain text"},
    {"-----begin pgp ", "PGP armor", "decrypt it first"},
};

[[noreturn]] void Refuse(const Signature& signature) {
  throw Error(Fault::kBadFile, fmt::format("it is {}", signature.what), std::string(signature.hint));
}

// A bracket and then a key or a value, which a header such as "[id],[name]" does not have.
bool OpensJson(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return false;
  const std::string_view inside = Trim(text.substr(1));
  return inside.starts_with('"') || (text[0] == '[' && (inside.starts_with('{') || inside.starts_with('[')));
}

// Read line by line, its last items would be delivered and the others rejected.
bool OpensJsonOfManyLines(std::string_view text) {
  const size_t end = FindLineEnd(text);
  if (end == text.size() || !OpensJson(text)) return false;
  const std::string_view first = Trim(text.substr(0, end));
  const std::string_view rest = text.substr(NextLine(text, end));
  const std::string_view second = Trim(rest.substr(0, FindLineEnd(rest)));
  if (rest.starts_with('{') && second.ends_with('}')) return false;  // Only the first line is damaged.
  if (first == "{" || first.ends_with('[')) return true;
  return first.starts_with('[') && (first.ends_with(',') || second.starts_with(','));
}

}  // namespace

void CheckSignature(std::string_view head, std::optional<InputFormat> format, const ReadOptions& options) {
  for (const Signature& signature : kBinary) {
    if (head.starts_with(signature.start)) Refuse(signature);
  }
  if (!format) return;
  CheckCharsetFits(head, options.charset);

  // Any text has lines, and a table may start with any text if the flow says how it is laid out.
  const bool is_described = !options.delimiter.empty() || options.skip_lines;
  if (format == InputFormat::kText || (format == InputFormat::kCsv && is_described)) return;
  const std::string text = AsciiLower(Trim(WithoutByteOrderMark(head)));
  for (const Signature& signature : kMarkup) {
    if (text.starts_with(signature.start)) Refuse(signature);
  }
  if (format != InputFormat::kXml && text.starts_with("<?xml")) {
    Refuse({.what = "XML", .hint = "set format (--from for convert) to xml, or see whether a download saved an error"});
  }
  if (format == InputFormat::kCsv && OpensJson(text)) {
    Refuse({.what = "JSON, not CSV", .hint = "set format (--from for convert) to json, or delimiter if it is a table"});
  }
  if (format == InputFormat::kJsonLines && OpensJsonOfManyLines(text)) {
    Refuse({.what = "a JSON document of many lines, not a record on each line",
            .hint = "set format (--from for convert) to json"});
  }
}

}  // namespace millrace
