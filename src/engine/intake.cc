#include "engine/intake.h"

#include "base/log.h"
#include "engine/rotation_names.h"
#include "engine/screening.h"
#include "storage/transfer.h"

namespace millrace {

ReadOptions OptionsFor(const LedgerEntry& file, const Flow& flow) {
  ReadOptions options = flow.read;
  if (flow.source.follow) options.format = InputFormatOf(options, WithoutRotationSuffix(file.first_name));
  return options;
}

std::shared_ptr<OpenFile> Open(LedgerEntry entry, const Location& location, bool resumed) {
  auto file = std::make_shared<OpenFile>();
  file->scope = {entry.id, FactsOf(entry, location), resumed};
  file->location = location;
  file->entry = std::move(entry);
  return file;
}

bool IsIntact(OpenFile& file, const FileStat& now, const Flow& flow) {
  const uint64_t offset = file.entry.position.offset;
  return now.size >= offset && file.ReadEnds() &&
         (offset == 0 || now == file.entry.stat || flow.source.one_pass ||
          ChecksumOfPrefix(file.location, offset) == file.entry.fingerprint.whole);
}

bool MayWorkNow(const LedgerEntry& file, const Flow& flow) {
  return file.status == FileStatus::kFailed && file.totals.delivered == 0 && file.read_signature != flow.read_signature;
}

bool Covers(const std::optional<LedgerEntry>& last, const FileStat& now, const std::string& marker, const Flow& flow) {
  if (!last || last->status == FileStatus::kRunning || last->whereabouts == Whereabouts::kGone) return false;
  if (last->status == FileStatus::kSkipped) return last->stat.size == now.size && last->stat.modified == now.modified;
  if (FailedItsChecksum(*last) && last->marker != marker) return false;
  return last->stat == now && !last->to_put_away && !MayWorkNow(*last, flow);
}

bool HasDelivered(const LedgerEntry& last) {
  return (last.whereabouts == Whereabouts::kInSource || last.vanished) &&
         (last.status == FileStatus::kCompleted ? last.position.records : last.totals.delivered) > 0;
}

Admission GoOn(std::shared_ptr<OpenFile> file, const FileStat& now, std::string_view occasion) {
  LedgerEntry& entry = file->entry;
  entry.stat = now;
  entry.status = FileStatus::kRunning;
  entry.whereabouts = Whereabouts::kInSource;
  entry.vanished = false;
  entry.role = Role::kNone;
  entry.error.clear();
  entry.moved_to.clear();
  entry.resumed_from_byte = entry.position.offset;
  entry.resumed_from_record = entry.position.records;
  file->scope.facts = FactsOf(entry, file->location);
  LogInfo("{} {} byte {}, after {} records", entry.name, occasion, entry.position.offset, entry.position.records);
  auto bytes = std::make_unique<FileBytes>(entry.name, file->location, now, entry.position.offset);
  return {std::move(file), std::move(bytes)};
}

void Intake::PublishNotices(std::map<std::string, Notice> notices) {
  // In a cluster the queue is nobody's own, and status works it out from a listing.
  if (run_.store->lane() != nullptr)
    std::erase_if(notices, [](const auto& notice) { return notice.second.why == kQueued; });
  if (notices_ == notices) return;
  Commit commit{.notices = std::vector<Notice>()};
  for (const auto& [name, notice] : notices) commit.notices->push_back(notice);
  if (notices_ || *commit.notices != run_.store->Notices()) run_.store->Apply(commit);
  notices_ = std::move(notices);
}

}  // namespace millrace
