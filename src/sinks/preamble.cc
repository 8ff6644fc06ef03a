#include "sinks/preamble.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

// Hands `take` one piece of the text after another, until it returns false.
void Unpack(const Location& file, Codec codec, const std::function<bool(std::string_view piece)>& take) {
  if (SizeOrZero(file) == 0) return;
  const std::unique_ptr<InputStream> stream = file.storage->OpenRead(file.path, 0);
  Decompressor decompressor(codec, [&](std::span<char> into) { return stream->Read(into); });
  std::string piece(128 << 10, '\0');
  try {
    while (const size_t count = decompressor.Read(piece)) {
      if (!take({piece.data(), count})) return;
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    throw Error(Fault::kCorrupt, fmt::format("cannot append to {}: {}", file.Uri(), error.what()),
                "move that file away, or write to another");
  }
}

std::string StartOf(const Location& file, size_t count, std::optional<Codec> compression) {
  count += kByteOrderMark.size();
  std::string start = compression ? "" : ReadRange(file, 0, count);
  if (compression)
    Unpack(file, *compression, [&](std::string_view piece) { return start.append(piece).size() < count; });
  return std::string(WithoutByteOrderMark(start));
}

bool EndsInsideALine(const Location& file, uint64_t size, std::optional<Codec> compression) {
  const std::string mark = compression ? Compress(*compression, "") : "\n";
  if (size >= mark.size() && ReadRange(file, size - mark.size(), mark.size()) == mark) return false;
  if (!compression) return true;
  char last = '\n';
  Unpack(file, *compression, [&](std::string_view piece) {
    last = piece.back();
    return true;
  });
  return last != '\n';
}

std::string PreambleText(const Location& file, uint64_t size, const std::string& header,
                         std::optional<Codec> compression) {
  if (size == 0) return header;
  if (!header.empty()) {
    const std::string_view names(header.data(), header.size() - 1);
    const std::string start = StartOf(file, header.size(), compression);
    if (compression && start.empty()) return header;
    const size_t line_end = std::min(start.find_first_of("\r\n", names.size()), start.size());
    if (start.substr(0, line_end) != names) throw OtherHeader(file, header);
  }
  if (!EndsInsideALine(file, size, compression)) return "";
  // What Windows PowerShell writes. Its last byte is never a line end.
  constexpr std::string_view kUtf16Mark = "\xFF\xFE";
  if (StartOf(file, kUtf16Mark.size(), compression).starts_with(kUtf16Mark)) {
    throw Error(Fault::kCorrupt,
                fmt::format("cannot append to {}: it is in UTF-16, and records are written in UTF-8", file.Uri()),
                "save it as UTF-8, move it away, or write to another");
  }
  return "\n";
}

}  // namespace

std::string FirstLineOf(const Location& file, std::optional<Codec> compression) {
  constexpr size_t kLongestLine = 64 << 10;
  const std::string start = StartOf(file, kLongestLine, compression);
  return start.substr(0, start.find_first_of("\r\n"));
}

std::string PreambleFor(const Location& file, uint64_t size, const std::string& header,
                        std::optional<Codec> compression) {
  const std::string text = PreambleText(file, size, header, compression);
  return compression && !text.empty() ? Compress(*compression, text) : text;
}

Error OtherHeader(const Location& file, const std::string& header) {
  return {
      Fault::kCorrupt,
      fmt::format("{} does not start with the header that these records need, {}", file.Uri(), Quoted(Trim(header))),
      "move that file away, write to another, or select its columns"};
}

}  // namespace millrace
