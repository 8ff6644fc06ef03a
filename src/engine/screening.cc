#include "engine/screening.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "engine/checks.h"
#include "engine/members.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

constexpr const char* kNote = "content";

std::string SlotOf(const std::string& digest) { return kSharedSlot + ("/sha256/" + digest); }

std::string Sha256Of(ByteSource& bytes, const std::string& name, const Stop& stop) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  MILLRACE_CHECK(EVP_DigestInit(hash.get(), EVP_sha256()) == 1);
  std::vector<char> piece(256 << 10);
  for (uint64_t offset = 0; const size_t count = bytes.Read(offset, piece); offset += count) {
    if (stop.requested()) throw Error(Fault::kChanged, "the run was stopped while it checked " + name);
    EVP_DigestUpdate(hash.get(), piece.data(), count);
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(hash.get(), digest.data(), nullptr);
  return HexDigits(digest);
}

// A digest is noted with the version of the file that it was taken of, so that a resumed file is not read for it again.
std::string VersionOf(const FileStat& stat) {
  return fmt::format("{} {} {}", stat.size, stat.modified.time_since_epoch().count(), stat.version);
}

bool HasDigest(const LedgerEntry& file) { return file.notes[kNote]["of"].text() == VersionOf(file.stat); }

// The digest that a sidecar gives for a file. Tools put it alone on a line, or before or after the name.
std::optional<std::string> StatedDigest(std::string text, std::string_view name) {
  static const Regex digest(R"((?<![0-9a-z])[0-9a-f]{64}(?![0-9a-z])|(?<![0-9a-z])(?:[0-9a-f]{2} ){31}[0-9a-f]{2}\b)");
  // What is not ASCII goes, from the name too, which makes UTF-16 and every code page alike.
  const auto plain = [](std::string bytes) {
    std::erase_if(bytes, [](char byte) { return byte == 0 || (byte & 0x80) != 0; });
    return AsciiLower(bytes);
  };
  text = ReplaceAll(plain(std::move(text)), "\r", "\n");
  const std::string wanted = plain(std::string(name));
  const auto names_file = [&](std::string_view line) {
    for (size_t at = line.find(wanted); at != std::string_view::npos; at = line.find(wanted, at + 1)) {
      const std::string_view rest = Trim(line.substr(at + wanted.size()));
      const bool starts = at == 0 || std::string_view(" \t*(/\\").find(line[at - 1]) != std::string_view::npos;
      if (starts && (rest.empty() || rest.starts_with(')'))) return true;
    }
    return false;
  };
  std::vector<std::string> found;
  Regex::Groups groups;
  for (const std::string_view line : Split(text, '\n')) {
    if (!digest.Search(line, &groups)) continue;
    found.push_back(ReplaceAll(groups[0], " ", ""));
    if (names_file(line)) return found.back();
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::optional<Error> HoldToSidecar(const Location& file, const std::string& ending, const std::string& digest) {
  constexpr size_t kLargestSidecar = 1 << 20;
  const Location sidecar{file.storage, CompanionOf(file.path, ending)};
  const std::string_view name = NameOf(sidecar.path);
  if (!file.storage->Stat(sidecar.path)) return Error(Fault::kBadFile, fmt::format("{} is gone", name), "put it back");
  const std::optional<std::string> stated = StatedDigest(ReadRange(sidecar, 0, kLargestSidecar), NameOf(file.path));
  if (!stated) {
    return Error(Fault::kBadFile, fmt::format("{} holds no SHA-256 for it", name), "write it as sha256sum does");
  }
  if (*stated == digest) return std::nullopt;
  return Error(Fault::kBadFile, fmt::format("its SHA-256 is {}, but {} says {}", digest, name, *stated),
               "have both sent again, as binary files");
}

// Reads each file of `inputs` through before the flow does.
class Screening : public Intake {
 public:
  Screening(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority), inputs_(std::move(inputs)) {}

  std::optional<Admission> Next() override {
    for (;;) {
      std::optional<Admission> admission = inputs_->Next();
      if (!admission || !HasContent(*admission)) return admission;
      const OpenFile& file = *admission->file;
      try {
        Examine(*admission);
        return admission;
      } catch (const Error& error) {
        // As with a file that cannot be opened: it is not at fault, and must not hold up the others.
        const bool can_wait = error.fault() == Fault::kDenied || error.fault() == Fault::kNotFound;
        if (!can_wait || file.scope.resumed || file.archive) throw;
        LogError("{} has to wait: {}", file.entry.name, error.Describe());
        run_.failed = true;
        custody_.Release(file.entry.name);
      }
    }
  }

  void Look(Duration patience) override { inputs_->Look(patience); }
  bool IsThrough() override { return inputs_->IsThrough(); }

 protected:
  static bool HasContent(const Admission& admission) { return admission.bytes && !admission.failure; }

 private:
  virtual void Examine(Admission& admission) const = 0;

  const std::unique_ptr<Intake> inputs_;
};

class SidecarCheck final : public Screening {
 public:
  using Screening::Screening;

 private:
  void Examine(Admission& admission) const override {
    OpenFile& file = *admission.file;
    LedgerEntry& entry = file.entry;
    if (file.scope.resumed && HasDigest(entry)) return;
    FileBytes bytes(entry.name, file.location, entry.stat, 0);
    const std::string digest = Sha256Of(bytes, entry.name, run_.stop);
    bytes.RequireUnchanged(true);
    admission.failure = HoldToSidecar(file.location, run_.flow.checks->sidecar, digest);
    entry.notes.Set(
        kNote,
        Value::Object({{"sha256", digest}, {"of", VersionOf(entry.stat)}, {"wrong", admission.failure.has_value()}}));
  }
};

class DuplicateFilter final : public Screening {
 public:
  using Screening::Screening;

  std::optional<Admission> Next() override {
    ReleaseSettled();
    while (next_ || (next_ = Screening::Next())) {
      if (!HasContent(*next_)) break;
      const OpenFile& file = *next_->file;
      const std::string& digest = file.entry.notes[kNote]["sha256"].text();
      // Whether it is a duplicate depends on how the file with the same content ends.
      const bool is_claimed = Claim(digest, ArchiveOf(file.entry).value_or(file.entry.name));
      if (file.scope.resumed || file.entry.position.offset > 0) break;
      if (!is_claimed) return std::nullopt;
      const std::optional<LedgerEntry> first = run_.store->File(run_.store->Slot(SlotOf(digest)).int64());
      if (!first) break;
      Skip(std::exchange(next_, std::nullopt)->file->entry, *first);
    }
    return std::exchange(next_, std::nullopt);
  }

  void Look(Duration patience) override {
    if (!next_) return Screening::Look(patience);
    if (run_.store->lane() != nullptr) run_.stop.Sleep(std::chrono::milliseconds(100));  // For another node.
  }

  bool IsThrough() override {
    while (!in_flight_.empty()) Release(in_flight_.begin());
    return !next_ && Screening::IsThrough();
  }

 private:
  // The contents that may yet complete, by digest, each with the name under which it is in custody.
  using InFlight = std::map<std::string, std::string>;

  // The same content is seldom packed into the same bytes twice: gzip adds a name and a time, and PGP a random key.
  void Examine(Admission& admission) const override {
    OpenFile& file = *admission.file;
    LedgerEntry& entry = file.entry;
    const bool is_packed = admission.unwrapped && !admission.unwrapped->content().is_plain();
    const bool is_note_current = file.scope.resumed || !run_.flow.checks->sidecar.empty();
    if (is_note_current && HasDigest(entry) && entry.notes[kNote]["unpacked"].boolean() == is_packed) return;
    FileBytes bytes(entry.name, file.location, entry.stat, 0);
    try {
      const std::string digest = is_packed ? UnpackedDigest(bytes, entry) : Sha256Of(bytes, entry.name, run_.stop);
      entry.notes.Set(kNote,
                      Value::Object({{"sha256", digest}, {"of", VersionOf(entry.stat)}, {"unpacked", is_packed}}));
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      admission.failure = error;
    }
    bytes.RequireUnchanged(true);
  }

  std::string UnpackedDigest(FileBytes& bytes, const LedgerEntry& file) const {
    const Allowance allowance{*run_.flow.unpacking, file.stat.size};
    Content content(bytes, file.name, allowance);
    return Sha256Of(content, file.name, run_.stop);
  }

  void Skip(LedgerEntry file, const LedgerEntry& first) {
    LogInfo("{} is skipped: it has the same content as {}, which was delivered before", file.name, first.name);
    file.status = FileStatus::kCompleted;
    file.finished = WallNow();
    file.to_put_away = !ArchiveOf(file);
    file.notes.Set("duplicate_of", AsUtf8(first.name));
    authority_.Apply({.files = {file}});
    Release(in_flight_.find(file.notes[kNote]["sha256"].text()));
    if (file.to_put_away) custody_.Finished(std::move(file));
  }

  bool Claim(const std::string& digest, const std::string& name) {
    Lane* lane = run_.store->lane();
    if (in_flight_.contains(digest) || (lane != nullptr && !lane->Claim(SlotOf(digest)))) return false;
    in_flight_[digest] = name;
    return true;
  }

  void Release(InFlight::iterator file) {
    if (Lane* lane = run_.store->lane()) lane->Release(SlotOf(file->first));
    in_flight_.erase(file);
  }

  // Once for each commit, or it would be quadratic in the small files of one.
  void ReleaseSettled() {
    const uint64_t commits = run_.commits_of_files;
    if (std::exchange(commits_, commits) == commits) return;
    for (auto file = in_flight_.begin(); file != in_flight_.end();) {
      const auto here = file++;
      if (!custody_.Has(here->second)) Release(here);
    }
  }

  std::optional<Admission> next_;
  InFlight in_flight_;
  uint64_t commits_ = 0;
};

}  // namespace

std::unique_ptr<Intake> AddSidecarCheck(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                        Authority& authority) {
  return std::make_unique<SidecarCheck>(std::move(inputs), run, source, custody, authority);
}

std::unique_ptr<Intake> AddDuplicateFilter(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                           Authority& authority) {
  return std::make_unique<DuplicateFilter>(std::move(inputs), run, source, custody, authority);
}

void RememberContent(const LedgerEntry& file, Commit& commit) {
  const std::string& digest = file.notes[kNote]["sha256"].text();
  if (file.status == FileStatus::kCompleted && !digest.empty()) commit.slots.emplace_back(SlotOf(digest), file.id);
}

bool FailedItsChecksum(const LedgerEntry& file) {
  return file.status == FileStatus::kFailed && file.notes[kNote]["wrong"].boolean();
}

}  // namespace millrace
