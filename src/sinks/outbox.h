#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/sink.h"
#include "format/packing/codec.h"

namespace millrace {

// Output that must not be seen before it is committed. It is written to hidden local drafts, which a commit lists in
// its receipt and then publishes. A listed draft that is gone has been published, and an unlisted one never will be.
//
// In a cluster the drafts are in the target's folder, where the lane's next owner can reach them. The last owner may
// only be paused, so no draft of another's is written to, and none is cut back: what is committed of it is copied.
class Outbox {
 public:
  enum class Publishing {
    kAsNewFile,  // Under a numbered name, if its own is taken.
    kByAppending,
  };

  struct Draft {
    std::string name;
    std::string target;                    // Below the folder.
    uint64_t length = 0;                   // The file may be longer.
    uint64_t kept = 0;                     // How much of it Withdraw would leave.
    uint64_t offset = 0;                   // In the target, when appending.
    bool discard = false;                  // All of it was withdrawn.
    std::optional<std::string> header;     // See Open.
    std::shared_ptr<OutputStream> stream;  // Until it is known to be durable. The commit thread shares it.
    std::string series;                    // See TurnTo.
    bool written = false;                  // Since the last commit.
    std::optional<uint64_t> checksum;      // See Check.
  };

  // With `tentative`, what is written can be published only after Keep. `compression` is that of the targets.
  Outbox(Location folder, Publishing publishing, bool tentative, std::optional<Codec> compression = {})
      : folder_(std::move(folder)), publishing_(publishing), tentative_(tentative), compression_(compression) {}

  void Recover(const Recovery& recovery);

  const std::optional<Draft>& open() const { return open_; }
  bool in_cluster() const { return lane_ != nullptr; }
  bool empty() const { return !open_ && aside_.empty() && held_.empty() && ready_.empty(); }

  // Whether a closed draft for `target` may still be unpublished.
  bool IsBoundFor(const std::string& target) const {
    return bound_for_.contains(target) || shipped_to_.contains(target);
  }

  // Closes any open draft first. A draft with a header, which may be empty, is of lines to be appended, and gets what
  // PreambleFor says when its place in the target is known.
  void Open(std::string target, std::optional<std::string> header = std::nullopt);

  // For a new file, before its first byte: it is read back, and gets its name only if it has what was written. All of
  // it must be kept, or none.
  void Check() { open_->checksum = 0; }

  void Write(std::string_view bytes);
  void Close();  // The next commit publishes the open draft, if there is one.

  // Several series of drafts can each have one open. Sets the open draft aside, and takes up that of `series`, if it
  // has one. The first series is "". Not with `tentative`.
  void TurnTo(const std::string& series);

  void Keep();
  void Withdraw();  // Takes back everything since the last Keep.

  // The drafts are added to `receipt`, which holds whatever else the sink must remember.
  std::unique_ptr<Staged> Stage(Value receipt);

 private:
  class Shipment;

  void MakeReady(Draft draft);
  void GiveFile(Draft& draft) const;
  std::string MoveToNewFile(Draft& draft) const;  // Returns the old file's name.
  void Reopen(Draft& draft);
  void Publish(const std::vector<Draft>& drafts) const;

  const Location folder_;
  const Publishing publishing_;
  const bool tentative_;
  const std::optional<Codec> compression_;
  Location drafts_;     // The folder that holds them.
  std::string prefix_;  // Of their names.
  Location spool_;
  Lane* lane_ = nullptr;
  const Stop* stop_ = nullptr;
  std::vector<std::string> replaced_;  // Drafts that the next commit makes needless.

  std::string series_;
  std::optional<Draft> open_;
  std::map<std::string, Draft> aside_;  // By series.
  std::vector<Draft> held_;             // Closed, and waiting for Keep.
  std::vector<Draft> ready_;
  std::set<std::string> bound_for_;   // The targets of ready_.
  std::set<std::string> shipped_to_;  // Those of the last commit.
  size_t opened_ = 0;                 // Since the last commit.
};

}  // namespace millrace
