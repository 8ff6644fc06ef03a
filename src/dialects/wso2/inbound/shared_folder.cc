#include "dialects/wso2/inbound/shared_folder.h"

#include <fmt/core.h>

#include <atomic>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"

namespace millrace::wso2 {
namespace {

constexpr size_t kLongestName = 240;

class SharedFolder final : public Source {
 public:
  SharedFolder(std::unique_ptr<Source> folder, Customs customs)
      : folder_(std::move(folder)), customs_(std::move(customs)) {}

  Location Locate(const std::string& name) const override { return folder_->Locate(name); }
  Wake AwaitChange(Duration at_most, const Stop& stop) override { return folder_->AwaitChange(at_most, stop); }
  void NoteGone(const FileFacts& file, bool failed) override { folder_->NoteGone(file, failed); }
  bool Keeps(bool failed) const override { return folder_->Keeps(failed); }
  void Sync() override { folder_->Sync(); }

  void Start(const std::string& token, bool in_cluster) override {
    swept_ = in_cluster;  // Where a lock with our token may be a live node's.
    if (customs_.locking) locks_.emplace(*customs_.locking, token);
    has_locks_ = locks_.has_value();
  }

  std::vector<Sighting> Scan() override {
    std::vector<Sighting> files = folder_->Scan();
    std::unordered_set<std::string> marked;
    std::erase_if(files, [&](const Sighting& file) {
      const bool is_lock = file.name.ends_with(kLockEnding);
      if (!is_lock && !file.name.ends_with(kFailedMoveEnding)) return false;
      const std::string owner = file.name.substr(0, file.name.rfind('.'));
      if (!is_lock) marked.insert(owner);
      if (is_lock && has_locks_ && !swept_) locks_->Sweep(Locate(owner));
      return true;
    });
    swept_ = true;
    detained_before_ = std::exchange(detained_, {});
    for (Sighting& file : files) {
      if (file.state == Sighting::State::kIgnored) continue;
      if (marked.contains(file.name)) {
        Detain(file, fmt::format("it was read before and could not be moved; delete {}{} to have it read again",
                                 file.name, kFailedMoveEnding));
      } else if (file.stat.name.size() > kLongestName) {
        Detain(file, fmt::format("its name is over {} bytes, which leaves no room for its lock and error files",
                                 kLongestName));
      } else if (file.stat.size > customs_.largest_file) {
        Detain(file, fmt::format("it is over {}, too large for one message; use the mode RECORD or CHUNK",
                                 FormatSize(customs_.largest_file)));
      }
    }
    return files;
  }

  std::optional<std::string> Claim(const std::string& name) override {
    if (customs_.suspended) return "the endpoint is suspended";
    return has_locks_ ? locks_->Take(Locate(name)) : std::nullopt;
  }

  void Release(const std::string& name) override {
    if (has_locks_) locks_->Release(Locate(name));
  }

  void KeepAlive() override {
    if (has_locks_) locks_->Refresh();
  }

  std::optional<std::string> PutAway(const FileFacts& facts, bool failed) override {
    const Location file = Locate(facts.name);
    customs_.failed_moves.Unmark(file);
    try {
      return folder_->PutAway(facts, failed);
    } catch (const Error& error) {
      std::optional<std::string> refuge = Record(file);
      if (!refuge) throw;
      LogWarning("{} went to {} instead: {}", facts.name, *refuge, error.Describe());
      return refuge;
    }
  }

 private:
  void Detain(Sighting& file, std::string why) {
    detained_.insert(file.name);
    if (!detained_before_.contains(file.name)) LogWarning("{} is left where it is: {}", file.name, why);
    file.state = Sighting::State::kWaiting;
    file.why = std::move(why);
  }

  // The first error is the one to report.
  std::optional<std::string> Record(const Location& file) {
    try {
      return customs_.failed_moves.Record(file);
    } catch (const Error& error) {
      LogWarning("{}", error.Describe());
      return std::nullopt;
    }
  }

  const std::unique_ptr<Source> folder_;
  Customs customs_;
  std::optional<Locks> locks_;
  std::atomic<bool> has_locks_ = false;  // KeepAlive may come before Start.
  bool swept_ = false;
  std::unordered_set<std::string> detained_;
  std::unordered_set<std::string> detained_before_;  // By the scan before, so they have had their warning.
};

}  // namespace

std::unique_ptr<Source> MakeSharedFolder(std::unique_ptr<Source> folder, Customs customs) {
  return std::make_unique<SharedFolder>(std::move(folder), std::move(customs));
}

}  // namespace millrace::wso2
