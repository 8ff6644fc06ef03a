#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "sinks/kafka/brokers.h"

namespace millrace::kafka {

// What is known of the largest batch that a topic takes.
//
// A batch that a broker refuses spoils its whole transaction, so sizes are checked beforehand, against the limit that
// the brokers tell. If they tell none, or refuse a batch in spite of it, the flow goes back to its last commit once,
// and from then on a message of a size that is in doubt is first tried in a transaction of its own.
class SizeLimit {
 public:
  // Forgets what refusals have taught, if the answer is not the same as last time.
  void Told(std::optional<uint64_t> limit);

  // A batch was refused whose first message had this size.
  void Refused(uint64_t size);

  // `try_it` says whether a broker accepts the message.
  bool Allows(uint64_t size, const std::function<bool()>& try_it);

  uint64_t largest() const { return largest_; }  // No larger message is allowed.
  uint64_t batch() const { return batch_; }      // Messages must not be put together beyond this.

 private:
  std::optional<uint64_t> told_;
  uint64_t largest_ = UINT64_MAX;
  uint64_t trusted_ = UINT64_MAX;  // Up to here a message needs no trial.
  uint64_t batch_ = kBatchBytes;
};

}  // namespace millrace::kafka
