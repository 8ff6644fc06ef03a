#include "engine/archive_walk.h"

#include <fmt/core.h>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/members.h"
#include "storage/path.h"
#include "storage/read_only.h"

namespace millrace {
namespace {

class MemberStream final : public InputStream {
 public:
  MemberStream(Member member, uint64_t offset) : member_(std::move(member)), offset_(offset) {}

  size_t Read(std::span<char> into) override {
    if (member_.fault) throw Error(*member_.fault);
    const std::shared_ptr<ByteSource> content = member_.content.lock();
    MILLRACE_CHECK(content != nullptr);
    const size_t count = content->Read(offset_, into);
    offset_ += count;
    return count;
  }

 private:
  const Member member_;
  uint64_t offset_;
};

// Shows one member as a file, for as long as it is the one in hand.
class MemberStorage final : public ReadOnlyStorage {
 public:
  MemberStorage(Member member, FileStat stat, std::string archive_uri, std::weak_ptr<FileBytes> archive)
      : member_(std::move(member)),
        stat_(std::move(stat)),
        uri_(std::move(archive_uri)),
        archive_(std::move(archive)) {}

  std::string Uri(const std::string& path) const override { return uri_ + path; }

  std::optional<FileStat> Stat(const std::string& /*path*/) override {
    if (const auto archive = archive_.lock()) archive->RequireUnchanged(false);
    return stat_;
  }

  std::unique_ptr<InputStream> OpenRead(const std::string& /*path*/, uint64_t offset) override {
    return std::make_unique<MemberStream>(member_, offset);
  }

 private:
  const Member member_;
  const FileStat stat_;
  const std::string uri_;
  const std::weak_ptr<FileBytes> archive_;
};

Admission Close(std::shared_ptr<OpenFile> file, std::string_view what) {
  file->entry.whereabouts = Whereabouts::kGone;
  const Position& at = file->entry.position;
  Error failure(Fault::kBadFile, fmt::format("it {} at byte {}, after {} records", what, at.offset, at.records));
  return {.file = std::move(file), .failure = std::move(failure)};
}

}  // namespace

Admission Abandon(LedgerEntry member, const OpenFile& archive) {
  const Location location{archive.location.storage,
                          archive.location.path + member.name.substr(ArchiveOf(member)->size())};
  std::shared_ptr<OpenFile> file = Open(std::move(member), location, true);
  file->superseded = !archive.entry.vanished;
  file->entry.vanished = true;
  return Close(std::move(file), "could no longer be found in its archive, and ended");
}

ArchiveWalk::ArchiveWalk(Run& run, Admission archive, std::optional<LedgerEntry> unfinished)
    : run_(run),
      file_(std::move(archive.file)),
      name_(file_->entry.name),
      key_(file_->entry.key),
      stat_(file_->entry.stat),
      bytes_(std::move(archive.bytes)),
      unwrapped_(std::move(archive.unwrapped)),
      first_id_(file_->entry.id),
      unfinished_(std::move(unfinished)) {
  file_->entry.notes.Set(kIsArchiveNote, true);
  while (const std::optional<LedgerEntry> before = run.store->Latest(name_, first_id_)) {
    if (before->whereabouts == Whereabouts::kGone && !before->vanished) break;
    first_id_ = before->id;
  }
  Start();
}

void ArchiveWalk::Start() {
  Content& content = unwrapped_->content();
  const bool can_seek = content.is_plain() && stat_.size > 0;  // A pipe has no size.
  fault_.reset();
  try {
    members_.emplace(name_, content, can_seek ? std::optional(stat_.size) : std::nullopt, unwrapped_->allowance());
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    fault_ = error;
  }
}

std::optional<Member> ArchiveWalk::NextMember() {
  try {
    unwrapped_->allowance().CheckStop();
    return fault_ ? std::nullopt : members_->Next();
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    fault_ = error;
    return std::nullopt;
  }
}

Admission ArchiveWalk::Next() {
  for (;; Start()) {
    while (const std::optional<Member> member = NextMember()) {
      if (unfinished_ && member->name == unfinished_->name) return Resume(*member);
      if (judged_.contains(Checksum(member->name))) continue;
      if (std::optional<Admission> admission = Judge(*member)) return std::move(*admission);
    }
    bytes_->RequireUnchanged(true);
    if (unfinished_) return Abandon(*std::exchange(unfinished_, std::nullopt), *file_);
    if (!std::exchange(must_walk_again_, false)) break;
  }
  is_over_ = true;
  if (!fault_ && judged_.empty()) LogWarning("{} holds no files", name_);
  return {.file = file_, .failure = fault_, .closes_archive = !fault_};
}

Admission ArchiveWalk::Resume(const Member& member) {
  std::shared_ptr<OpenFile> file = Open(*std::exchange(unfinished_, std::nullopt), Locate(member), true);
  const bool forgotten = file->entry.whereabouts == Whereabouts::kGone;
  if (!forgotten && IsIntact(*file, member)) {
    judged_.insert(Checksum(member.name));
    return Admit(GoOn(std::move(file), StatOf(member), "resumes at"), member);
  }
  must_walk_again_ = file->superseded = true;
  file->archive = file_;
  return Close(std::move(file), forgotten ? "was forgotten"
                                          : "no longer starts with the bytes that were read, so it is read as a new "
                                            "file; the old one ended");
}

// Nothing if it needs no reading now.
std::optional<Admission> ArchiveWalk::Judge(const Member& member) {
  const FileStat now = StatOf(member);
  const std::optional<LedgerEntry> last = Remembered(member.name);
  const bool is_covered = Covers(last, now, "", run_.flow);
  if (!is_covered && unfinished_) {
    must_walk_again_ = true;
    return std::nullopt;
  }
  judged_.insert(Checksum(member.name));
  if (is_covered) {
    if (last->status == FileStatus::kFailed) ++file_->failed_members;
    return std::nullopt;
  }

  const Location location = Locate(member);
  if (const auto known = last && HasDelivered(*last) ? Open(*last, location, false) : nullptr;
      known && IsIntact(*known, member)) {
    if (last->status == FileStatus::kCompleted && now.size == last->position.offset) {
      LogInfo("{} has the same content as before, so it is not read again", member.name);
      return std::nullopt;
    }
    if (!run_.flow.whole_files) {
      return Admit(GoOn(known, now, "has changed after its delivered part, and goes on from"), member);
    }
  }
  LedgerEntry entry{.id = run_.store->NewFileId(), .name = member.name, .stat = now, .started = WallNow()};
  entry.key = Hex(Checksum(fmt::format("{} {} {}", key_, member.name, last ? last->id : 0)));
  entry.notes.Set(kMemberOfNote, SaveName(name_));
  std::shared_ptr<OpenFile> file = Open(std::move(entry), location, false);
  file->predecessor = last;
  return Admit({std::move(file), std::make_unique<FileBytes>(member.name, location, now, 0)}, member);
}

Admission ArchiveWalk::Admit(Admission admission, const Member& member) const {
  OpenFile& file = *admission.file;
  file.archive = file_;
  try {
    if (member.fault) throw Error(*member.fault);
    file.entry.position.context = Unsealed(file.entry.position.context, run_.flow);
    file.is_secret = member.is_encrypted;
  } catch (const Error& error) {
    bytes_->RequireUnchanged(true);
    admission.failure = error;
  }
  return admission;
}

std::optional<LedgerEntry> ArchiveWalk::Remembered(const std::string& name) const {
  std::optional<LedgerEntry> last = run_.store->Latest(name);
  // One that the ledger still has as running was closed just now.
  if (last && (last->id < first_id_ || last->status == FileStatus::kRunning)) {
    last->whereabouts = Whereabouts::kGone;
    last->vanished = false;
  }
  return last;
}

bool ArchiveWalk::IsIntact(OpenFile& file, const Member& member) const {
  try {
    return millrace::IsIntact(file, StatOf(member), run_.flow);
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    return false;
  }
}

// Any change to the archive changes it, so that the member's content has to vouch for it.
FileStat ArchiveWalk::StatOf(const Member& member) const {
  return {.name = std::string(NameOf(member.name)),
          .size = member.size,
          .modified = member.modified,
          .version = fmt::format("{} {} {} {}", stat_.size, stat_.modified.time_since_epoch().count(), stat_.identity,
                                 stat_.version)};
}

Location ArchiveWalk::Locate(const Member& member) const {
  return {std::make_shared<MemberStorage>(member, StatOf(member), file_->location.Uri(), bytes_),
          member.name.substr(name_.size())};
}

}  // namespace millrace
