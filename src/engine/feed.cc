#include "engine/feed.h"

#include <algorithm>

#include "engine/made_files.h"
#include "engine/replay_intake.h"
#include "engine/upkeep.h"

namespace millrace {
namespace {

// Bounds what a commit holds in memory, however small the files are.
constexpr size_t kMostFilesInACommit = 2048;

// The feed is held for less time than it takes to put a thread to sleep and wake it.
std::unique_lock<std::mutex> LockEagerly(std::mutex& mutex) {
  const Instant patience = Now() + std::chrono::microseconds(200);
  do {
    if (mutex.try_lock()) return {mutex, std::adopt_lock};
  } while (Now() < patience);
  return std::unique_lock(mutex);
}

bool WithdrawsByRollingBack(const Node& node) {
  const auto* sink = std::get_if<SinkPlan>(&node.plan);
  return sink != nullptr && sink->target && sink->withdraws;
}

}  // namespace

struct Feed::Reading {
  Reading(Admission admission, const Run& run, BlockLimits limits)
      : file(std::move(admission.file)), bytes(std::move(admission.bytes)), unwrapped(std::move(admission.unwrapped)) {
    if (file->replay) {
      replay.emplace(run, *file, limits);
    } else if (unwrapped) {
      reader.emplace(run.flow.read, file->entry.name, *unwrapped, unwrapped->start(), limits);
    } else if (bytes) {
      reader.emplace(OptionsFor(file->entry, run.flow), file->entry.name, *bytes, file->entry.position, limits);
    }
  }

  void Next(Parcel& parcel) {
    if (replay) return replay->Next(parcel);
    if (!reader) {
      parcel.block.start = parcel.block.end = {};
      parcel.block.last = true;
      return;
    }
    try {
      reader->Next(parcel.block);
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      parcel.Break(error);  // Its packing is damaged, so the text in hand cannot be trusted.
    }
    if (unwrapped) parcel.stored = unwrapped->SpanOf(parcel.block);
    bytes->RequireUnchanged(parcel.block.last);
  }

  const std::shared_ptr<OpenFile> file;
  const std::unique_ptr<FileBytes> bytes;
  const std::unique_ptr<Unwrapped> unwrapped;
  std::optional<BlockReader> reader;  // One of these two, unless the engine has made the file empty.
  std::optional<ReplayReader> replay;
};

Feed::Feed(Run& run, const Pacing& pacing, Intake& intake, Authority& authority, Conveyor& conveyor,
           Committer& committer)
    : run_(run),
      intake_(intake),
      authority_(authority),
      conveyor_(conveyor),
      committer_(committer),
      limits_{run.flow.limits.bytes * pacing.batch_scale, *pacing.batch_records, pacing.batch_multiple},
      commit_every_(*pacing.commit_every),
      only_between_files_(run.flow.whole_files && std::ranges::any_of(run.flow.nodes, WithdrawsByRollingBack)) {}

Feed::~Feed() = default;

Parcel* Feed::Next() {
  const auto lock = LockEagerly(mutex_);
  if (closed_) return nullptr;
  Parcel& parcel = conveyor_.Take();
  try {
    Fill(parcel);
  } catch (const Error&) {
    error_ = std::current_exception();
    parcel.Clear();
    parcel.closing = true;
  }
  parcel.barrier = IsBarrier(parcel);
  uncommitted_ = !parcel.barrier;
  closed_ = parcel.closing;
  if (closed_) run_.closed = parcel.barrier;
  if (parcel.barrier) {
    committer_.ExpectBarrier();
    last_barrier_ = Now();
    files_since_barrier_ = 0;
  }
  conveyor_.Send(parcel);
  return &parcel;
}

bool Feed::IsBarrier(const Parcel& parcel) const {
  // Even a run that ends here: it leaves the file to the next.
  if (reading_ && (only_between_files_ || IsPage(reading_->file->entry))) return false;
  if ((!parcel.file && !parcel.archive) || files_since_barrier_ >= kMostFilesInACommit ||
      commit_every_ == Duration::zero())
    return true;
  // A slow commit puts off the next one. A file that has just ended must not have to wait for a long one.
  return !committer_.busy() && (only_between_files_ || Now() - last_barrier_ >= commit_every_);
}

void Feed::RethrowError() const {
  if (error_) std::rethrow_exception(error_);
}

void Feed::Fill(Parcel& parcel) {
  if (reading_ && reading_->file->broken_in != UINT64_MAX) reading_.reset();
  run_.yielded = run_.must_yield();
  parcel.closing = run_.yielded || run_.stop.requested();
  if (!parcel.closing && (reading_ || OpenNextFile(parcel))) Read(parcel);
}

// Returns false if the parcel needs no reading: it is a bare barrier, or it closes an archive or a file that cannot go
// on.
bool Feed::OpenNextFile(Parcel& parcel) {
  std::optional<Admission> admission = intake_.Next();
  // With nothing to read, commit first and wait afterwards. Even so a barrier goes out about every second, by which
  // rolled files close and failed moves are tried again.
  if (!admission && !uncommitted_) {
    committer_.AwaitIdle();
    PruneHistory(run_, authority_);
    if (intake_.IsThrough()) {
      run_.through = parcel.closing = true;
      return false;
    }
    intake_.Look(std::clamp<Duration>(commit_every_, std::chrono::milliseconds(100), std::chrono::seconds(1)));
    admission = intake_.Next();
  }
  if (!admission) return false;

  ++files_since_barrier_;
  if (admission->closes_archive) {
    parcel.archive = std::move(admission->file);
    return false;
  }
  parcel.first = true;
  if (admission->failure) {
    parcel.file = std::move(admission->file);
    parcel.block.start = parcel.file->entry.position;
    parcel.Break(*admission->failure);
    return false;
  }
  reading_ = std::make_unique<Reading>(std::move(*admission), run_, limits_);
  return true;
}

void Feed::Read(Parcel& parcel) {
  parcel.file = reading_->file;
  reading_->Next(parcel);
  if (parcel.block.last) reading_.reset();
}

}  // namespace millrace
