#include "format/packing/entries.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <exception>

#include "base/text.h"
#include "format/packing/cursors.h"
#include "format/packing/utf8_locale.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;
using Header = Entries::Header;
using Spot = std::pair<uint64_t, uint64_t>;  // An entry, and an offset in it.

constexpr size_t kPiece = 128 << 10;

bool IsZip(std::string_view head) { return head.starts_with("PK\3\4") || head.starts_with("PK\5\6"); }

bool IsEmptyZip(std::string_view head) {
  constexpr size_t kEndRecordSize = 22;
  return head.starts_with("PK\5\6") && head.find_first_not_of('\0', 4) >= kEndRecordSize - 2 &&
         head.size() >= kEndRecordSize;
}

bool IsTar(std::string_view head) {
  const std::string_view magic = head.substr(std::min<size_t>(head.size(), 257));
  return magic.starts_with("ustar\0"sv) || magic.starts_with("ustar  \0"sv);
}

std::string_view KindOf(std::string_view head) {
  if (IsZip(head)) return "zip";
  return head.starts_with("7z\xBC\xAF\x27\x1C") ? "7z" : head.starts_with("Rar!\x1A\x07") ? "rar" : "tar";
}

bool IsDocument(std::string_view name, std::string_view head) {
  constexpr std::array kEndings{".xlsx", ".xlsm", ".ods", ".docx"};
  constexpr std::array kFirstEntries{"[Content_Types].xml", "_rels/", "docProps/", "customXml/", "[trash]/", "xl/",
                                     "mimetypeapplication/"};
  const std::string lower = AsciiLower(UnpackedName(name));
  const std::string_view first_entry = head.substr(std::min<size_t>(head.size(), 30));
  return std::ranges::any_of(kEndings, [&](const char* ending) { return lower.ends_with(ending); }) ||
         std::ranges::any_of(kFirstEntries, [&](const char* entry) { return first_entry.starts_with(entry); });
}

// One pass of libarchive.
class Cursor {
 public:
  Cursor(Content& content, std::optional<uint64_t> size, const Allowance& allowance)
      : content_(content), kind_(KindOf(content.head())), size_(size), allowance_(allowance) {}
  Cursor(const Cursor&) = delete;
  ~Cursor() { archive_read_free(archive_); }

  Spot place() const { return place_; }
  bool is_broken() const { return is_broken_; }

  const std::optional<Header>& GoTo(uint64_t entry) {
    if (IsEmptyZip(content_.head())) return header_;  // libarchive does not know it for a zip.
    const Utf8Locale locale;
    if (place_.first == 0) Open();
    for (; place_.first < entry; place_ = {place_.first + 1, 0}) {
      if (place_.first > 0 && !header_) continue;
      archive_entry* found = nullptr;
      const int result = archive_read_next_header(archive_, &found);
      if (result == ARCHIVE_EOF) {
        End();
      } else if (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
        header_ = HeaderOf(found);
      } else {
        Fail(ARCHIVE_FATAL);
      }
    }
    return header_;
  }

  size_t Read(uint64_t offset, std::span<char> into) {
    while (place_.second < offset) {
      allowance_.CheckStop();
      if (ReadOn(into.first(std::min<uint64_t>(into.size(), offset - place_.second))) == 0) return 0;
    }
    return ReadOn(into);
  }

 private:
  void Open() {
    if (kind_ == "7z") {
      archive_read_support_format_7zip(archive_);
      if (size_) archive_read_set_seek_callback(archive_, Seek);
    } else if (kind_ == "rar") {
      archive_read_support_format_rar(archive_);
      archive_read_support_format_rar5(archive_);
    } else if (kind_ == "tar") {
      archive_read_support_format_tar(archive_);
      // Otherwise whatever follows a block of zeros is dropped without a word.
      archive_read_set_format_option(archive_, "tar", "read_concatenated_archives", "1");
    } else if (size_) {
      archive_read_support_format_zip_seekable(archive_);
      archive_read_set_seek_callback(archive_, Seek);
    } else {
      archive_read_support_format_zip_streamable(archive_);
    }
    if (size_) archive_read_set_skip_callback(archive_, Skip);
    archive_read_set_read_callback(archive_, Pull);
    archive_read_set_callback_data(archive_, this);
    if (archive_read_open1(archive_) != ARCHIVE_OK) {
      Fail(ARCHIVE_FATAL, kind_ == "zip" ? "the directory at its end is missing" : nullptr);
    }
  }

  static Header HeaderOf(archive_entry* entry) {
    const char* name = archive_entry_pathname(entry);
    const auto type = archive_entry_filetype(entry);
    const bool is_file = type == AE_IFREG && archive_entry_hardlink(entry) == nullptr;
    constexpr time_t kLatest = time_t{1} << 33;  // That a WallTime holds.
    return {.name = name != nullptr ? name : "",
            .kind = is_file            ? Header::Kind::kFile
                    : type == AE_IFDIR ? Header::Kind::kFolder
                                       : Header::Kind::kOther,
            .size = archive_entry_size_is_set(entry) != 0 ? std::optional<uint64_t>(archive_entry_size(entry))
                                                          : std::nullopt,
            .modified = WallTime(std::chrono::seconds(std::clamp<time_t>(archive_entry_mtime(entry), 0, kLatest))),
            .has_password = archive_entry_is_encrypted(entry) != 0};
  }

  void End() {
    header_.reset();
    if (kind_ == "tar" && archive_filter_bytes(archive_, 0) == archive_read_header_position(archive_)) {
      Fail(ARCHIVE_FATAL, "its end mark is missing");
    }
    // A layer around it has its checksum at the very end.
    for (const void* ignored = nullptr; !size_;) {
      const la_ssize_t count = Pull(archive_, this, &ignored);
      if (count < 0) Fail(ARCHIVE_FATAL);
      if (count == 0) return;
    }
  }

  size_t ReadOn(std::span<char> into) {
    const la_ssize_t count = archive_read_data(archive_, into.data(), into.size());
    if (count < 0) {
      place_.second = UINT64_MAX;  // Good only for the entries after this one.
      Fail(static_cast<int>(count));
    }
    place_.second += count;
    return count;
  }

  [[noreturn]] void Fail(int result, const char* reason = nullptr) {
    is_broken_ = result == ARCHIVE_FATAL || input_error_;
    if (input_error_) std::rethrow_exception(input_error_);
    if (reason == nullptr) reason = archive_error_string(archive_);
    const std::string detail = reason != nullptr ? Printable(Trim(reason)) : "no reason is given";
    if (kind_ == "zip" && detail.starts_with("Unsupported")) {
      throw Error(Fault::kBadFile, "its zip archive cannot be read: " + detail, "have it made with plain deflate");
    }
    throw Error(Fault::kBadFile, fmt::format("its {} archive is cut short or damaged ({})", kind_, detail),
                "have it sent again");
  }

  static la_ssize_t Pull(archive* /*archive*/, void* context, const void** bytes) {
    auto& self = *static_cast<Cursor*>(context);
    try {
      if (self.size_ && self.offset_ >= *self.size_) return 0;
      char* room = self.buffer_.Room(kPiece);
      const size_t count = self.content_.Read(self.offset_, {room, kPiece});
      self.offset_ += count;
      *bytes = room;
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      self.input_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t Skip(archive* /*archive*/, void* context, la_int64_t count) {
    auto& self = *static_cast<Cursor*>(context);
    const uint64_t skipped = std::min<uint64_t>(count, *self.size_ - std::min(self.offset_, *self.size_));
    self.offset_ += skipped;
    return static_cast<la_int64_t>(skipped);
  }

  static la_int64_t Seek(archive* /*archive*/, void* context, la_int64_t offset, int whence) {
    auto& self = *static_cast<Cursor*>(context);
    const uint64_t target = (whence == SEEK_END ? *self.size_ : whence == SEEK_CUR ? self.offset_ : 0) + offset;
    if (target > *self.size_) return ARCHIVE_FATAL;
    self.offset_ = target;
    return static_cast<la_int64_t>(target);
  }

  Content& content_;
  const std::string_view kind_;
  const std::optional<uint64_t> size_;
  const Allowance& allowance_;
  archive* const archive_ = archive_read_new();
  Buffer buffer_;
  uint64_t offset_ = 0;  // In content_.
  std::exception_ptr input_error_;
  Spot place_;
  std::optional<Header> header_;
  bool is_broken_ = false;
};

}  // namespace

bool IsArchive(std::string_view name, std::string_view head) {
  return IsZip(head) ? !IsDocument(name, head) : IsTar(head);
}

bool IsNamedAsArchive(std::string_view name) {
  constexpr std::array kEndings{".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tzst"};
  const std::string lower = AsciiLower(UnpackedName(name));
  return std::ranges::any_of(kEndings, [&](const char* ending) { return lower.ends_with(ending); });
}

class Entries::Impl {
 public:
  Impl(Content& content, std::optional<uint64_t> size, const Allowance& allowance)
      : content_(content), size_(size), allowance_(allowance) {}

  template <typename Use>
  auto At(Spot place, Use use) {
    if (fault_ && place >= fault_at_) throw Error(*fault_);
    Cursor& cursor = cursors_.Before(place, [&] { return std::make_unique<Cursor>(content_, size_, allowance_); });
    try {
      cursor.GoTo(place.first);
      return use(cursor);
    } catch (const Error& error) {
      if (!cursor.is_broken()) throw;
      cursors_.DropLastUsed();
      // Only a zip's directory leads past the damage, and it has to be read again each time.
      constexpr int kMostFreshStarts = 100;
      const bool can_go_on = size_ && IsZip(content_.head()) && ++fresh_starts_ <= kMostFreshStarts;
      if (error.fault() == Fault::kBadFile && !can_go_on) std::tie(fault_, fault_at_) = std::pair(error, place);
      throw;
    }
  }

 private:
  Content& content_;
  const std::optional<uint64_t> size_;
  const Allowance& allowance_;
  Cursors<Cursor> cursors_;
  int fresh_starts_ = 0;
  std::optional<Error> fault_;
  Spot fault_at_;
};

Entries::Entries(Content& content, std::optional<uint64_t> size, const Allowance& allowance)
    : impl_(std::make_unique<Impl>(content, size, allowance)) {}

Entries::~Entries() = default;

std::optional<Header> Entries::HeaderOf(uint64_t entry) {
  return impl_->At({entry, 0}, [&](Cursor& cursor) { return cursor.GoTo(entry); });
}

size_t Entries::Read(uint64_t entry, uint64_t offset, std::span<char> into) {
  return impl_->At({entry, offset}, [&](Cursor& cursor) { return cursor.Read(offset, into); });
}

}  // namespace millrace
