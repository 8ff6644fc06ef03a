#include "sinks/preamble.h"

#include <fmt/core.h>

#include "base/text.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string StartOf(const Location& file, size_t count) {
  const std::string start = ReadRange(file, 0, kByteOrderMark.size() + count);
  return start.substr(start.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace

std::string FirstLineOf(const Location& file) {
  const std::string start = StartOf(file, 64 << 10);
  return start.substr(0, start.find_first_of("\r\n"));
}

std::string PreambleFor(const Location& file, uint64_t size, const std::string& header) {
  if (size == 0) return header;
  if (!header.empty()) {
    const std::string_view names(header.data(), header.size() - 1);
    const std::string start = StartOf(file, header.size());
    if (!start.starts_with(names) || !Trim(start.substr(names.size(), 1)).empty()) throw OtherHeader(file, header);
  }
  return ReadRange(file, size - 1, 1) != "\n" ? "\n" : "";
}

Error OtherHeader(const Location& file, const std::string& header) {
  return {
      Fault::kCorrupt,
      fmt::format("{} does not start with the header that these records need, {}", file.Uri(), Quoted(Trim(header))),
      "move that file away, write to another, or select its columns"};
}

}  // namespace millrace
