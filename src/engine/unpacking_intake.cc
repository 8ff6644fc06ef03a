#include "engine/archive_walk.h"
#include "engine/intake.h"
#include "engine/members.h"
#include "format/packing/pgp.h"

namespace millrace {
namespace {

class UnpackingIntake final : public Intake {
 public:
  UnpackingIntake(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority), inputs_(std::move(inputs)) {}

  std::optional<Admission> Next() override {
    if (!std::exchange(started_, true)) Start();
    if (next_) return std::exchange(next_, std::nullopt);
    if (!walk_) {
      std::optional<Admission> admission = inputs_->Next();
      if (!admission) return std::nullopt;
      if (!Unwrap(*admission)) return AfterUnfinishedMember(std::move(*admission));
      walk_.emplace(run_, std::move(*admission), std::exchange(unfinished_member_, std::nullopt));
    }
    Admission admission = walk_->Next();
    if (walk_->is_over()) walk_.reset();
    return admission;
  }

  void Look(Duration patience) override { inputs_->Look(patience); }
  bool IsThrough() override { return inputs_->IsThrough(); }

 private:
  // A member is running only while its archive is, so that is the first file to come.
  void Start() {
    for (LedgerEntry& file : run_.store->Unsettled()) {
      if (ArchiveOf(file)) unfinished_member_ = std::move(file);
    }
  }

  // Returns whether it is an archive.
  bool Unwrap(Admission& admission) const {
    OpenFile& file = *admission.file;
    if (IsArchive(file.entry)) {
      file.scope.resumed = false;                                           // Steps and sinks saw only its members.
      file.entry.notes.Set(kIsArchiveNote, admission.failure.has_value());  // It may be something else by now.
    }
    if (admission.failure || file.replay || IsTakenAsItIs(file.entry.name)) return false;
    try {
      admission.unwrapped = std::make_unique<Unwrapped>(*admission.bytes, file, run_.flow);
      return admission.unwrapped->is_archive();
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      admission.bytes->RequireUnchanged(true);
      admission.failure = error;
      return false;
    }
  }

  bool IsTakenAsItIs(const std::string& name) const {
    return InputFormatOf(run_.flow.read, name) == InputFormat::kBytes && UnpackedName(name) == name &&
           run_.flow.unpacking->pgp->signers.empty();
  }

  Admission AfterUnfinishedMember(Admission admission) {
    if (!unfinished_member_) return admission;
    next_ = std::move(admission);
    return Abandon(*std::exchange(unfinished_member_, std::nullopt), *next_->file);
  }

  const std::unique_ptr<Intake> inputs_;
  bool started_ = false;
  std::optional<LedgerEntry> unfinished_member_;
  std::optional<ArchiveWalk> walk_;
  std::optional<Admission> next_;
};

}  // namespace

std::unique_ptr<Intake> AddUnpacking(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                     Authority& authority) {
  return std::make_unique<UnpackingIntake>(std::move(inputs), run, source, custody, authority);
}

}  // namespace millrace
