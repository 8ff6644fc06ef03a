#include "format/xlsx/package.h"

#include <fmt/core.h>
#include <zip.h>

#include <algorithm>
#include <exception>
#include <unordered_map>

#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

using Token = XmlToken::Kind;

// The most repetitive sheets pack to about a fortieth, as each cell spells out its place.
constexpr uint64_t kFreeSize = 16 << 20;
constexpr uint64_t kMostExpansion = 200;
constexpr uint64_t kMostParts = 100'000;

// A cell holds 32,767 characters.
constexpr size_t kLargestText = 16 << 20;
constexpr size_t kPiece = 128 << 10;

// Some writers start a name with a slash, or use backslashes.
std::string KeyOf(std::string_view part) {
  std::string key = ReplaceAll(AsciiLower(part), "\\", "/");
  return key.erase(0, key.find_first_not_of('/'));
}

}  // namespace

class XlsxPackage::Impl {
 public:
  Impl(ByteSource& source, uint64_t size) : source_(source), size_(size) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* bytes = zip_source_function_create(Serve, this, &error);
    if (bytes == nullptr) throw std::bad_alloc();
    zip_.reset(zip_open_from_source(bytes, ZIP_RDONLY, &error));
    if (!zip_) {
      zip_source_free(bytes);
      zip_error_fini(&error);
      Fail("the list of its parts, at its end, is missing or damaged");
    }
    const auto count = static_cast<uint64_t>(zip_get_num_entries(zip_.get(), 0));
    if (count > kMostParts) throw Error(Fault::kBadFile, fmt::format("it has over {} parts", kMostParts));
    for (uint64_t i = 0; i < count; ++i) {
      if (const char* name = zip_get_name(zip_.get(), i, ZIP_FL_ENC_RAW)) indexes_[KeyOf(name)] = i;
    }
  }

  bool Has(std::string_view part) const { return indexes_.contains(KeyOf(part)); }

  // Also gives the size that the part claims to have.
  zip_file_t* Open(std::string_view part, uint64_t& size) const {
    const auto found = indexes_.find(KeyOf(part));
    zip_stat_t stat;
    if (found == indexes_.end() || zip_stat_index(zip_.get(), found->second, 0, &stat) != 0) {
      Fail(fmt::format("its part {} is missing", Quoted(part)));
    }
    size = stat.size;
    if (size > kFreeSize && size / kMostExpansion > std::min(stat.comp_size, size_)) {
      throw Error(Fault::kBadFile, fmt::format("its part {} unpacks to {}, over {} times its size", Quoted(part),
                                               FormatSize(size), kMostExpansion));
    }
    zip_file_t* file = zip_fopen_index(zip_.get(), found->second, 0);
    if (file == nullptr) Fail(fmt::format("its part {} cannot be opened: {}", Quoted(part), zip_strerror(zip_.get())));
    return file;
  }

  // After libzip has failed, which may be for the source's reasons.
  [[noreturn]] void Fail(const std::string& cause) const {
    if (source_error_) std::rethrow_exception(source_error_);
    throw Error(Fault::kBadFile, cause, "it may have been cut short or changed on its way; have it sent again");
  }

 private:
  static zip_int64_t Serve(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto& impl = *static_cast<Impl*>(self);
    try {
      return impl.Answer(command, data, length);
    } catch (...) {
      impl.source_error_ = std::current_exception();
      return -1;
    }
  }

  zip_int64_t Answer(zip_source_cmd_t command, void* data, uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT: {
        auto* stat = static_cast<zip_stat_t*>(data);
        stat->size = size_;
        stat->valid |= ZIP_STAT_SIZE;
        return sizeof *stat;
      }
      case ZIP_SOURCE_READ: {
        const size_t count =
            offset_ < size_ ? source_.Read(offset_, {static_cast<char*>(data), std::min(length, size_ - offset_)}) : 0;
        offset_ += count;
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t offset = zip_source_seek_compute_offset(offset_, size_, data, length, nullptr);
        if (offset >= 0) offset_ = offset;
        return offset >= 0 ? 0 : -1;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(offset_);
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_READ};
        return zip_error_to_data(&error, data, length);
      }
      default:
        return 0;
    }
  }

  ByteSource& source_;
  const uint64_t size_;
  uint64_t offset_ = 0;
  std::exception_ptr source_error_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, &zip_discard};
  std::unordered_map<std::string, uint64_t> indexes_;
};

XlsxPackage::XlsxPackage(ByteSource& source, uint64_t size) : impl_(std::make_unique<Impl>(source, size)) {}

XlsxPackage::~XlsxPackage() = default;

bool XlsxPackage::Has(std::string_view part) const { return impl_->Has(part); }

class XlsxPart::Stream {
 public:
  Stream(const XlsxPackage::Impl& package, std::string_view name)
      : package_(package), name_(name), file_(package.Open(name, left_), &zip_fclose) {}

  size_t Read(std::span<char> into) {
    const zip_int64_t count = zip_fread(file_.get(), into.data(), into.size());
    if (count < 0 || static_cast<uint64_t>(count) > left_) {
      package_.Fail(fmt::format("its part {} is damaged: {}", Quoted(name_),
                                count < 0 ? zip_file_strerror(file_.get()) : "it is larger than it claims"));
    }
    left_ -= count;
    return count;
  }

 private:
  const XlsxPackage::Impl& package_;
  const std::string_view name_;
  uint64_t left_ = 0;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
};

XlsxPart::XlsxPart(const XlsxPackage& package, std::string name)
    : name_(std::move(name)), stream_(std::make_unique<Stream>(*package.impl_, name_)) {
  Refill();
  if (text_.view().substr(0, 4).find('\0') != std::string_view::npos) Refuse("it is not in UTF-8");
}

XlsxPart::~XlsxPart() = default;

bool XlsxPart::Next() {
  while (NextToken()) {
    if (tag_.opens() || tag_.kind == Token::kEnd) return true;
  }
  return false;
}

bool XlsxPart::NextInside(size_t depth) {
  while (!(depth_ == depth && tag_.kind == Token::kEmpty) && depth_ >= depth && Next()) {
    if (tag_.opens()) return true;
  }
  return false;
}

void XlsxPart::ReadText(Buffer& out) {
  if (tag_.kind == Token::kEmpty) return;
  for (const size_t depth = depth_; depth_ >= depth && NextToken();) {
    if (tag_.kind == Token::kText) Decode(tag_.body, XmlPlace::kText, out);
    if (tag_.kind == Token::kCData) Decode(tag_.body, XmlPlace::kCData, out);
    if (out.size() > kLargestText) Refuse(fmt::format("a text is larger than {}", FormatSize(kLargestText)));
  }
}

std::string XlsxPart::Attribute(std::string_view local_name) const {
  std::string_view rest = tag_.body;
  for (XmlAttribute attribute; TakeXmlAttribute(rest, attribute);) {
    if (LocalName(attribute.name) != local_name || attribute.name.starts_with("xmlns:")) continue;
    Buffer value;
    Decode(attribute.value, XmlPlace::kAttribute, value);
    return std::string(value.view());
  }
  return "";
}

void XlsxPart::Refuse(std::string_view cause) const {
  throw Error(Fault::kBadFile, fmt::format("its part {} is damaged: {}", Quoted(name_), cause),
              "open it in a spreadsheet and save it again");
}

bool XlsxPart::NextToken() {
  if (tag_.kind == Token::kEmpty) --depth_;
  for (;;) {
    tag_ = ScanXml({text_.data() + at_, text_.size() - at_});
    const bool may_go_on = tag_.kind == Token::kText && at_ + tag_.size == text_.size();
    if (tag_.size > 0 && !may_go_on) break;
    tag_ = {};
    if (Refill()) continue;
    if (depth_ > 0) Refuse("it ends too early");
    return false;
  }
  at_ += tag_.size;
  if (tag_.opens()) ++depth_;
  if (tag_.kind == Token::kEnd && depth_-- == 0) Refuse("an end tag closes nothing");
  return true;
}

bool XlsxPart::Refill() {
  const size_t held = text_.size() - at_;
  if (held > kLargestText) Refuse(fmt::format("a tag or a text is larger than {}", FormatSize(kLargestText)));
  std::memmove(text_.data(), text_.data() + at_, held);
  text_.Resize(held);
  at_ = 0;
  const size_t wanted =
      std::max(kPiece, held);  // An unfinished token is scanned again, and doubling keeps that linear.
  text_.Extend(stream_->Read({text_.Room(wanted), wanted}));
  return text_.size() > held;
}

void XlsxPart::Decode(std::string_view text, XmlPlace place, Buffer& out) const {
  const std::string_view entity = DecodeXml(text, place, out);
  if (!entity.empty()) Refuse(fmt::format("it has the unknown entity {}", Quoted(entity)));
}

}  // namespace millrace
