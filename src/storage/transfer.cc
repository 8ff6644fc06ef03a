#include "storage/transfer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/buffer.h"
#include "base/checksum.h"
#include "base/error.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr size_t kCopySize = 1 << 20;

// Hands `consume` the stream's bytes, `limit` at most.
template <typename Consume>
void Drain(InputStream& from, uint64_t limit, Consume consume) {
  Buffer buffer;
  while (limit > 0) {
    const size_t wanted = std::min<uint64_t>(limit, kCopySize);
    const size_t count = from.Read({buffer.Room(wanted), wanted});
    if (count == 0) return;
    consume(std::string_view(buffer.data(), count));
    limit -= count;
  }
}

// Renames to the first free name. Nothing if renaming cannot reach `to`.
std::optional<std::string> RenameToFreeName(const Location& from, const Location& to) {
  if (from.storage != to.storage) return std::nullopt;
  bool folder_made = false;
  for (int number = 1;;) {
    const std::string target = NumberedPath(to.path, number);
    try {
      return to.storage->Rename(from.path, target) ? std::optional(target) : std::nullopt;
    } catch (const Error& error) {
      if (error.fault() == Fault::kExists) {
        ++number;
      } else if (error.fault() == Fault::kNotFound && !std::exchange(folder_made, true)) {
        to.storage->MakeFolder(ParentOf(target));
      } else {
        throw;
      }
    }
  }
}

std::string CopyToFreeName(const Location& from, const FileStat& original, const Location& to) {
  to.storage->MakeFolder(ParentOf(to.path));
  for (int number = 1;; ++number) {
    const Location target{to.storage, NumberedPath(to.path, number)};
    if (!to.storage->Stat(target.path)) {
      const std::string token =
          fmt::format("{} {} {}", from.Uri(), original.size, original.modified.time_since_epoch().count());
      to.storage->PutWhole(*from.storage, from.path, target.path, Hex(Checksum(token)));
      return target.path;
    }
    // The same bytes are there already if a crash fell between the copy and the removal.
    if (HaveSameBytes(from, target)) {
      to.storage->SyncFolder(ParentOf(target.path));
      return target.path;
    }
  }
}

// Whether the `count` bytes at `offset` look like the start of `addition`. A power loss can leave zeros in their place.
bool ContinuesWith(const Location& file, uint64_t offset, uint64_t count, const Location& addition) {
  if (count == 0) return true;
  constexpr uint64_t kLargestSample = 64 << 10;
  const size_t sample = std::min(count, kLargestSample);
  return std::ranges::equal(ReadRange(file, offset, sample), ReadRange(addition, 0, sample),
                            [](char found, char ours) { return found == ours || found == '\0'; });
}

}  // namespace

bool IsFolder(const Location& location) {
  if (const std::optional<FileStat> there = location.storage->Stat(location.path)) return there->is_folder;
  try {
    location.storage->List(location.path);
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::kNotFound) throw;
    return false;
  }
}

uint64_t SizeOrZero(const Location& file) { return file.storage->Stat(file.path).value_or(FileStat()).size; }

std::string ReadRange(const Location& file, uint64_t offset, size_t count) {
  std::string bytes;
  Drain(*file.storage->OpenRead(file.path, offset), count, [&](std::string_view part) { bytes += part; });
  return bytes;
}

uint64_t ChecksumOfPrefix(const Location& file, uint64_t count) {
  uint64_t checksum = 0;
  Drain(*file.storage->OpenRead(file.path, 0), count,
        [&](std::string_view part) { checksum = Checksum(part, checksum); });
  return checksum;
}

bool HaveSameBytes(const Location& a, const Location& b) {
  const std::optional<FileStat> of_b = b.storage->Stat(b.path);
  const std::optional<FileStat> of_a = of_b && !of_b->is_folder ? a.storage->Stat(a.path) : std::nullopt;
  return of_a && of_a->size == of_b->size && ChecksumOfPrefix(a, of_a->size) == ChecksumOfPrefix(b, of_a->size);
}

void CopyPrefix(const Location& from, uint64_t count, OutputStream& to) {
  Drain(*from.storage->OpenRead(from.path, 0), count, [&](std::string_view part) {
    to.Write(part);
    count -= part.size();
  });
  if (count > 0) throw Error(Fault::kCorrupt, fmt::format("{} lacks its last {} committed bytes", from.Uri(), count));
}

void CopyToEnd(InputStream& from, OutputStream& to) {
  Drain(from, UINT64_MAX, [&](std::string_view part) { to.Write(part); });
  to.Sync();
  to.Close();
}

void AppendAt(const Location& from, const Location& to, uint64_t offset) {
  const uint64_t end = offset + SizeOrZero(from);
  const uint64_t size = SizeOrZero(to);
  if (size < offset || size > end || !ContinuesWith(to, offset, size - offset, from)) {
    throw Error(Fault::kCorrupt,
                fmt::format("something else has changed {}: it has {} bytes, and millrace left it with {}", to.Uri(),
                            size, offset),
                fmt::format("put the file back as it was, or append {} to it yourself and remove that", from.Uri()));
  }
  if (offset == 0) to.storage->MakeFolder(ParentOf(to.path));
  to.storage->WriteAt(*from.storage, from.path, to.path, offset);
  if (offset == 0) to.storage->SyncFolder(ParentOf(to.path));
}

std::string MoveFile(const Location& from, const Location& to) {
  if (std::optional<std::string> renamed = RenameToFreeName(from, to)) return *renamed;
  const std::optional<FileStat> original = from.storage->Stat(from.path);
  if (!original) throw Error(Fault::kNotFound, fmt::format("cannot move {}: it is gone", from.Uri()));
  std::string copied = CopyToFreeName(from, *original, to);
  if (from.storage->Stat(from.path).value_or(*original) != *original) {
    throw Error(Fault::kChanged,
                fmt::format("{} changed while it was being copied to {}", from.Uri(), to.storage->Uri(copied)));
  }
  from.storage->Remove(from.path);
  return copied;
}

}  // namespace millrace
