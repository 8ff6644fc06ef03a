#include "format/packing/archive.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"

namespace millrace {
namespace {

std::string_view LastPart(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// Keeps the end, which tells the format, and does not split a character.
std::string_view LastBytes(std::string_view text, size_t count) {
  if (text.size() <= count) return text;
  text.remove_prefix(text.size() - count);
  while (!text.empty() && !StartsCharacter(text[0])) text.remove_prefix(1);
  return text;
}

// A relative path that stays below its folder, and that is short enough to name a reject file or an output after.
std::string SafePath(std::string_view given) {
  constexpr size_t kLongestPart = 200;
  constexpr size_t kLongestPath = 512;
  std::string path(LastBytes(given, kLongestPath));
  std::ranges::replace(path, '\\', '/');
  std::ranges::replace_if(path, [](char byte) { return static_cast<uint8_t>(byte) < ' ' || byte == '\x7F'; }, '_');
  std::vector<std::string_view> parts;
  for (const std::string_view whole : Split(path, '/')) {
    const std::string_view part = LastBytes(whole, kLongestPart);
    // "..." and "...csv" have ".." for a stem.
    if (!part.empty() && part != ".") parts.push_back(part == ".." || part.starts_with("...") ? "__" : part);
  }
  return parts.empty() ? "unnamed" : Join(parts, "/");
}

// What macOS, Windows and Office leave beside the files that were meant.
bool IsLitter(std::string_view path) {
  const std::string name = AsciiLower(LastPart(path));
  return path.starts_with("__MACOSX/") || name.starts_with("._") || name.starts_with("~$") || name == ".ds_store" ||
         name == "thumbs.db" || name == "desktop.ini";
}

}  // namespace

// An entry, as it is in its archive, with its content.
class Archive::Opened final : public ByteSource {
 public:
  Opened(Entries& entries, uint64_t entry, std::optional<uint64_t> size, uint64_t before, const Allowance& allowance)
      : entries_(entries), entry_(entry), size_(size), before_(before), allowance_(allowance) {}

  size_t Read(uint64_t offset, std::span<char> into) override {
    const size_t count = entries_.Read(entry_, offset, into);
    allowance_.Check(before_ + offset + count);
    if (size_ && count > 0 && offset + count > *size_) {
      throw Error(Fault::kBadFile, "it is longer than its archive says", "have the archive sent again");
    }
    return count;
  }

  std::optional<Content> content;

 private:
  Entries& entries_;
  const uint64_t entry_;
  const std::optional<uint64_t> size_;
  const uint64_t before_;  // Unpacked from earlier entries.
  const Allowance& allowance_;
};

struct Archive::Level {
  std::string name;
  std::shared_ptr<Opened> opened;  // Unless it is the outermost.
  Wrapping wrapping;
  std::unique_ptr<Entries> entries;
  uint64_t entry = 0;  // The last that was reached.
};

Archive::Archive(std::string name, Content& content, std::optional<uint64_t> size, const Allowance& allowance)
    : name_(std::move(name)), allowance_(allowance), is_sized_(size.has_value()) {
  Enter(name_, nullptr, content, size);
}

Archive::~Archive() = default;

void Archive::Enter(std::string name, std::shared_ptr<Opened> opened, Content& content, std::optional<uint64_t> size) {
  Wrapping wrapping = content.wrapping();
  wrapping.Deepen(allowance_.options);
  levels_.push_back(std::make_unique<Level>(
      Level{std::move(name), std::move(opened), wrapping, std::make_unique<Entries>(content, size, allowance_)}));
}

std::optional<Member> Archive::Next() {
  const Unpacking& options = allowance_.options;
  while (!levels_.empty()) {
    member_.reset();
    if (is_sized_) allowance_.Check(unpacked_);
    Level& level = *levels_.back();
    std::optional<Entries::Header> header;
    try {
      header = level.entries->HeaderOf(++level.entry);
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile || levels_.size() == 1) throw;
      Member broken{.name = std::move(level.name), .fault = error};
      levels_.pop_back();
      return broken;
    }
    if (!header) {
      levels_.pop_back();
      continue;
    }
    if (++entries_ > options.max_members) {
      throw Error(Fault::kBadFile, fmt::format("it has more than {} members, which is the limit", options.max_members),
                  "if the file is sound, raise unpack.max_members (--max-members for convert)");
    }
    const std::string path = SafePath(header->name);
    if (header->kind == Entries::Header::Kind::kFolder || IsLitter(path)) continue;
    std::string name = level.name + "/" + path;
    if (!IsWanted(name) && !IsNamedAsArchive(name)) {
      unwanted_ = path;
    } else if (header->kind == Entries::Header::Kind::kOther) {
      LogWarning("{} is a link or a special file, so it is not read", name);
    } else if (std::optional<Member> member = Open(Unique(name), *header)) {
      any_wanted_ = true;
      return member;
    }
  }
  if (any_wanted_ || unwanted_.empty()) return std::nullopt;
  throw Error(Fault::kBadFile, fmt::format("none of its members is wanted; one is {}", Quoted(unwanted_)),
              "correct unpack.members (--members for convert)");
}

bool Archive::IsWanted(const std::string& name) const {
  const std::string_view path = std::string_view(name).substr(name_.size() + 1);
  const auto fits = [&](const std::string& glob) {
    const std::string_view subject = glob.find('/') != std::string::npos ? path : LastPart(path);
    return fnmatch(glob.c_str(), std::string(subject).c_str(), FNM_CASEFOLD) == 0 ||
           fnmatch(glob.c_str(), std::string(UnpackedName(subject)).c_str(), FNM_CASEFOLD) == 0;
  };
  return allowance_.options.members.empty() || std::ranges::any_of(allowance_.options.members, fits);
}

// The second "a.csv" becomes "a.2.csv".
std::string Archive::Unique(const std::string& name) {
  const int number = ++names_[Checksum(name)];
  if (number == 1) return name;
  const size_t dot = std::min(name.find('.', name.rfind('/') + 2), name.size());
  return Unique(fmt::format("{}.{}{}", name.substr(0, dot), number, name.substr(dot)));
}

void Archive::Count(uint64_t size) { unpacked_ += std::min(size, UINT64_MAX / 2 - unpacked_); }

// Nothing if it is an archive, which is then entered.
std::optional<Member> Archive::Open(std::string name, const Entries::Header& header) {
  Level& level = *levels_.back();
  member_ = std::make_shared<Opened>(*level.entries, level.entry, header.size, unpacked_, allowance_);
  Count(header.size.value_or(0));
  if (is_sized_) allowance_.Check(unpacked_);

  Member member{.name = std::move(name), .size = header.size.value_or(0), .modified = header.modified};
  uint64_t measured = 0;
  try {
    if (header.has_password) {
      throw Error(Fault::kBadFile, "it is locked with a zip password", "have it sent without, or encrypted with PGP");
    }
    Content& content = member_->content.emplace(*member_, member.name, allowance_, level.wrapping);
    content.Verify();
    if (IsArchive(member.name, content.head())) {
      Enter(member.name, member_, content, std::nullopt);
      return std::nullopt;
    }
    content.wrapping().RequireSigned(allowance_.options);
    if (!header.size || !content.is_plain()) {
      content.Measure(measured);
      member.size = measured;
    }
    member.is_encrypted = content.wrapping().is_encrypted;
    member.content = std::shared_ptr<ByteSource>(member_, &content);
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    member.fault = error;
  }
  Count(measured);
  return member;
}

}  // namespace millrace
