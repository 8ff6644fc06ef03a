#include "engine/file_bytes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "storage/transfer.h"

namespace millrace {

Glimpse Glimpse::Of(const Location& file, size_t most) {
  const std::string bytes = ReadRange(file, 0, most);
  return {bytes.size(), Checksum(bytes)};
}

bool IsAnotherFile(const FileStat& a, const FileStat& b) {
  return !a.identity.empty() && !b.identity.empty() && a.identity != b.identity;
}

FileBytes::FileBytes(std::string name, Location location, FileStat stat, uint64_t offset)
    : name_(std::move(name)),
      location_(std::move(location)),
      stat_(std::move(stat)),
      stream_(location_.storage->OpenRead(location_.path, offset)),
      offset_(offset) {}

FileBytes::FileBytes(std::string name, Location location, FileStat stat, uint64_t offset, std::string_view before,
                     Glimpse top)
    : FileBytes(std::move(name), std::move(location), std::move(stat), offset - before.size()) {
  top_ = top;
  // Through the stream itself, since another file can take the name at any moment.
  anchor_ = {offset_, ""};
  std::string found(before.size(), '\0');
  while (offset_ < offset) Read(offset_, std::span(found).last(offset - offset_));
  const std::optional<FileStat> now = stat_.identity.empty() ? stat_ : location_.storage->Stat(location_.path);
  if (found != before || !now || IsAnotherFile(*now, stat_)) throw Changed();
}

size_t FileBytes::Read(uint64_t offset, std::span<char> into) {
  if (grows()) into = into.first(std::min<uint64_t>(into.size(), stat_.size - offset));
  if (into.empty()) return 0;
  if (offset != offset_) stream_ = location_.storage->OpenRead(location_.path, offset);
  const size_t count = stream_->Read(into);
  offset_ = offset + count;
  if (grows() && count == 0) throw Changed();
  if (grows() && offset == anchor_->offset + anchor_->bytes.size()) {
    constexpr size_t kAnchorSize = 8192;
    anchor_->bytes.append(into.data(), std::min(count, kAnchorSize - anchor_->bytes.size()));
  }
  return count;
}

void FileBytes::RequireUnchanged(bool at_end) {
  if (!at_end && !location_.storage->is_local() && Now() < next_look_) return;
  next_look_ = Now() + std::chrono::seconds(1);
  const std::optional<FileStat> now = location_.storage->Stat(location_.path);
  if (!now || *now == stat_ || IsAnotherFile(*now, stat_)) return;
  const bool has_only_grown = grows() && now->size >= stat_.size && top_.Fits(location_) &&
                              ReadRange(location_, anchor_->offset, anchor_->bytes.size()) == anchor_->bytes;
  if (!has_only_grown) throw Changed();
}

Error FileBytes::Changed() const {
  return {Fault::kChanged, grows() ? name_ + " was rotated while it was being read"
                                   : name_ + " changed while it was being read; it goes on once it has settled"};
}

}  // namespace millrace
