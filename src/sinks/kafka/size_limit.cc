#include "sinks/kafka/size_limit.h"

#include <algorithm>

namespace millrace::kafka {

void SizeLimit::Told(std::optional<uint64_t> limit) {
  if (limit == told_) return;
  told_ = limit;
  largest_ = trusted_ = limit.value_or(UINT64_MAX);
  batch_ = std::min(largest_, kBatchBytes);
}

// Each refusal costs a restart, and a run with `once` has only a few, so the steps are large.
void SizeLimit::Refused(uint64_t size) {
  constexpr uint64_t kStep = 8;
  const bool went_alone = size > batch_;
  if (!went_alone) batch_ /= kStep;
  trusted_ = batch_;
}

bool SizeLimit::Allows(uint64_t size, const std::function<bool()>& try_it) {
  if (size > trusted_ && size <= largest_) {
    if (try_it()) {
      trusted_ = size;
    } else {
      largest_ = size - 1;
    }
  }
  return size <= largest_;
}

}  // namespace millrace::kafka
