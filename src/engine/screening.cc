#include "engine/screening.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "engine/checks.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

constexpr const char* kNote = "content";

std::string SlotOf(const std::string& digest) { return kSharedSlot + ("/sha256/" + digest); }

std::string Sha256Of(const Location& file, const Stop& stop) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  MILLRACE_CHECK(EVP_DigestInit(hash.get(), EVP_sha256()) == 1);
  const std::unique_ptr<InputStream> stream = file.storage->OpenRead(file.path, 0);
  std::vector<char> piece(256 << 10);
  while (const size_t count = stream->Read(piece)) {
    if (stop.requested()) throw Error(Fault::kChanged, "the run was stopped while it checked " + file.Uri());
    EVP_DigestUpdate(hash.get(), piece.data(), count);
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(hash.get(), digest.data(), nullptr);
  std::string hex;
  for (const unsigned char byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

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

class Screening final : public Intake {
 public:
  Screening(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority), inputs_(std::move(inputs)), checks_(*run.flow.checks) {}

  std::optional<Admission> Next() override {
    ReleaseSettled();
    while (next_ || (next_ = NextExamined())) {
      const OpenFile& file = *next_->file;
      const std::string& digest = file.entry.notes[kNote]["sha256"].text();
      if (next_->failure || !checks_.skips_duplicates) break;
      // Whether it is a duplicate depends on how the file with the same content ends.
      const bool has_content = Claim(digest, file.entry.name);
      if (file.scope.resumed || file.entry.position.offset > 0) break;
      if (!has_content) return std::nullopt;
      const std::optional<LedgerEntry> first = run_.store->File(run_.store->Slot(SlotOf(digest)).int64());
      if (!first) break;
      Skip(std::exchange(next_, std::nullopt)->file->entry, *first);
    }
    return std::exchange(next_, std::nullopt);
  }

  void Look(Duration patience) override {
    if (!next_) return inputs_->Look(patience);
    if (run_.store->lane() != nullptr) run_.stop.Sleep(std::chrono::milliseconds(100));  // For another node.
  }

  bool IsThrough() override {
    while (!in_flight_.empty()) Release(in_flight_.begin());
    return !next_ && inputs_->IsThrough();
  }

 private:
  using InFlight = std::map<std::string, std::string>;  // The files that may yet complete, by digest.

  std::optional<Admission> NextExamined() {
    for (;;) {
      std::optional<Admission> admission = inputs_->Next();
      if (!admission || admission->failure) return admission;
      try {
        Examine(*admission);
        return admission;
      } catch (const Error& error) {
        // As with a file that cannot be opened: it is not at fault, and must not hold up the others.
        const bool can_wait = error.fault() == Fault::kDenied || error.fault() == Fault::kNotFound;
        if (!can_wait || admission->file->scope.resumed) throw;
        LogError("{} has to wait: {}", admission->file->entry.name, error.Describe());
        run_.failed = true;
        custody_.Release(admission->file->entry.name);
      }
    }
  }

  void Examine(Admission& admission) const {
    OpenFile& file = *admission.file;
    const FileStat& stat = file.entry.stat;
    const std::string version =
        fmt::format("{} {} {}", stat.size, stat.modified.time_since_epoch().count(), stat.version);
    if (file.scope.resumed && file.entry.notes[kNote]["of"].text() == version) return;
    const std::string digest = Sha256Of(file.location, run_.stop);
    admission.bytes->RequireUnchanged(true);
    if (!checks_.sidecar.empty()) admission.failure = HoldToSidecar(file.location, checks_.sidecar, digest);
    file.entry.notes.Set(
        kNote, Value::Object({{"sha256", digest}, {"of", version}, {"wrong", admission.failure.has_value()}}));
  }

  void Skip(LedgerEntry file, const LedgerEntry& first) {
    LogInfo("{} is skipped: it has the same content as {}, which was delivered before", file.name, first.name);
    file.status = FileStatus::kCompleted;
    file.finished = WallNow();
    file.to_put_away = true;
    file.notes.Set("duplicate_of", AsUtf8(first.name));
    authority_.Apply({.files = {file}});
    Release(in_flight_.find(file.notes[kNote]["sha256"].text()));
    custody_.Finished(std::move(file));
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

  const std::unique_ptr<Intake> inputs_;
  const FileChecks& checks_;
  std::optional<Admission> next_;
  InFlight in_flight_;
  uint64_t commits_ = 0;
};

}  // namespace

std::unique_ptr<Intake> AddScreening(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                     Authority& authority) {
  return std::make_unique<Screening>(std::move(inputs), run, source, custody, authority);
}

void RememberContent(const LedgerEntry& file, Commit& commit) {
  const std::string& digest = file.notes[kNote]["sha256"].text();
  if (file.status == FileStatus::kCompleted && !digest.empty()) commit.slots.emplace_back(SlotOf(digest), file.id);
}

bool FailedItsChecksum(const LedgerEntry& file) {
  return file.status == FileStatus::kFailed && file.notes[kNote]["wrong"].boolean();
}

}  // namespace millrace
