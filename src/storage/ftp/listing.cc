#include "storage/ftp/listing.h"

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "storage/utc.h"

namespace millrace {
namespace {

using Kind = FtpEntry::Kind;

FtpEntry Entry(Kind kind, std::string_view name) { return {kind, {.name = std::string(name)}}; }

FtpEntry Folder(std::string_view name) {
  if (name == "." || name == "..") return {};
  return {Kind::kExact, {.name = std::string(name), .is_folder = true}};
}

bool HasOnly(std::string_view word, std::string_view characters) {
  return !word.empty() && word.find_first_not_of(characters) == std::string_view::npos;
}

bool IsNumber(std::string_view word) { return HasOnly(word, "0123456789"); }
bool IsClock(std::string_view word) { return HasOnly(word, "0123456789:.") && word.find(':') < 3; }
bool IsNumericDate(std::string_view word) {
  return word.size() >= 8 && IsNumber(word.substr(0, 1)) && HasOnly(word, "0123456789-/.") && !IsNumber(word);
}

std::vector<std::string_view> Words(std::string_view line) {
  std::vector<std::string_view> words = Split(line, ' ');
  std::erase(words, std::string_view());
  return words;
}

// What follows `word`, which is a view into `line`.
std::string_view After(std::string_view line, std::string_view word) {
  return line.substr(word.data() + word.size() - line.data());
}

// The number of columns between the permissions and the size varies, and months have names in every language. So the
// date is found by its shape, after a number: "Jan 2 03:04", "2 janv. 2025" or "2025-01-02 03:04".
std::optional<std::string_view> LastWordOfDate(const std::vector<std::string_view>& words) {
  for (size_t at = 3; at + 1 < words.size(); ++at) {
    if (!IsNumber(words[at - 1])) continue;
    if (IsNumericDate(words[at]) && IsClock(words[at + 1])) return words[at + 1];
    if (at + 2 == words.size()) break;
    const auto is_day = [](std::string_view word) { return word.size() <= 3 && HasOnly(word, "0123456789."); };
    const bool day_and_month =
        is_day(words[at]) ? !IsNumber(words[at + 1]) : is_day(words[at + 1]) && !IsNumber(words[at]);
    const std::string_view last = words[at + 2];
    if (day_and_month && (IsClock(last) || (last.size() == 4 && IsNumber(last)))) return last;
  }
  return std::nullopt;
}

// "-rw-r--r--  1 ftp ftp  3 Jan 02 03:04 a.csv"
std::optional<FtpEntry> ParseUnixLine(std::string_view line, const std::vector<std::string_view>& words) {
  const char type = line.front();
  if (std::string_view("bcps").find(type) != std::string_view::npos) return FtpEntry{};
  const std::optional<std::string_view> date = LastWordOfDate(words);
  if (!date || After(line, *date).size() < 2) return std::nullopt;
  const std::string_view name = After(line, *date).substr(1);  // Further spaces belong to the name.
  if (type == 'd') return Folder(name);
  return type == 'l' ? Entry(Kind::kLink, name.substr(0, name.find(" -> "))) : Entry(Kind::kVague, name);
}

// "01-02-25  03:04AM      <DIR>     old" and "01-02-2025  03:04        3 a.csv"
std::optional<FtpEntry> ParseDosLine(std::string_view line, const std::vector<std::string_view>& words) {
  const size_t size_at = words[2] == "AM" || words[2] == "PM" ? 3 : 2;
  if (size_at + 1 >= words.size()) return std::nullopt;
  const std::string_view size = words[size_at];
  const std::string_view name = Trim(After(line, size));
  if (size == "<DIR>" || size == "<JUNCTION>") return Folder(name);
  return HasOnly(size, "0123456789,.") ? std::optional(Entry(Kind::kVague, name)) : std::nullopt;
}

}  // namespace

std::optional<FtpEntry> ParseFacts(std::string_view line) {
  const size_t end = line.find("; ");  // The target of a link can hold a plain space.
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view name = line.substr(end + 2);
  const std::string facts = AsciiLower(line.substr(0, end));
  std::string_view type;
  std::optional<int64_t> size;
  std::optional<WallTime> modified;
  for (const std::string_view fact : Split(facts, ';')) {
    if (fact.starts_with("type=")) type = fact.substr(5);
    if (fact.starts_with("size=")) size = ParseInteger(fact.substr(5));
    if (fact.starts_with("modify=")) modified = ParseUtc(fact.substr(7), kFtpTime);
  }
  if (type == "dir") return Folder(name);
  if (type == "file" && size >= 0 && modified) {
    return FtpEntry{Kind::kExact,
                    {.name = std::string(name), .size = static_cast<uint64_t>(*size), .modified = *modified}};
  }
  if (type.find("link") != std::string_view::npos) return Entry(Kind::kLink, name);
  return type.empty() || type == "file" ? Entry(Kind::kVague, name) : FtpEntry{};
}

std::optional<FtpEntry> ParseListLine(std::string_view line) {
  const std::vector<std::string_view> words = Words(line);
  if (words.size() == 2 && EqualsIgnoringCase(words[0], "total")) return FtpEntry{};
  if (words.size() < 4) return std::nullopt;
  if (IsNumericDate(words[0])) return ParseDosLine(line, words);
  const bool has_permissions = words[0].size() >= 10 && HasOnly(words[0].substr(1, 9), "-rwxsStTlL");
  return has_permissions ? ParseUnixLine(line, words) : std::nullopt;
}

}  // namespace millrace
