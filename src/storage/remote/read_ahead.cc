#include "storage/remote/read_ahead.h"

#include <algorithm>

#include "base/error.h"

namespace millrace {
namespace {

constexpr size_t kRingSize = 4 << 20;
constexpr size_t kWorthWaking = 512 << 10;  // Waking the other thread for every packet would cost more than copying it.
constexpr std::chrono::milliseconds kTurn{500};  // Long enough to be worth opening the file again.
constexpr std::chrono::seconds kPatienceAfterStop{2};

}  // namespace

ReadAhead::ReadAhead(std::function<void(const Receiver&)> download, std::function<bool()> contended, const Stop& stop)
    : contended_(std::move(contended)), stop_(stop) {
  ring_.Room(kRingSize);
  thread_ = std::thread([this, download = std::move(download)] {
    std::exception_ptr failure;
    try {
      download([this](std::string_view bytes) { return Receive(bytes); });
    } catch (...) {
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
    ended_ = true;
    changed_.notify_all();
  });
}

ReadAhead::~ReadAhead() {
  {
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    changed_.notify_all();
  }
  thread_.join();
}

size_t ReadAhead::Read(std::span<char> into) {
  std::unique_lock lock(mutex_);
  for (const Instant start = Now(); waiting() == 0 && !ended_;) {
    if (stop_.requested() && Now() - start > kPatienceAfterStop) {
      throw Error(Fault::kUnavailable, "stopped while waiting for the server");
    }
    changed_.wait_for(lock, kHeartbeat);
  }
  if (waiting() == 0 && failure_) std::rethrow_exception(failure_);
  const size_t start = read_ % kRingSize;
  const size_t count = std::min({into.size(), waiting(), kRingSize - start});
  lock.unlock();
  std::copy_n(ring_.data() + start, count, into.data());
  lock.lock();
  read_ += count;
  if (kRingSize - waiting() >= kWorthWaking) changed_.notify_all();
  return count;
}

bool ReadAhead::Receive(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  if (received_ == 0) first_byte_ = Now();
  while (!bytes.empty() && !abandoned_) {
    if (waiting() == kRingSize) {
      if (MustGiveWay()) return false;
      changed_.wait_for(lock, kHeartbeat);
      continue;
    }
    const size_t start = received_ % kRingSize;
    const size_t count = std::min({bytes.size(), kRingSize - waiting(), kRingSize - start});
    lock.unlock();
    bytes.copy(ring_.data() + start, count);
    bytes.remove_prefix(count);
    lock.lock();
    received_ += count;
    if (waiting() >= kWorthWaking) changed_.notify_all();
  }
  return !abandoned_ && !MustGiveWay();
}

bool ReadAhead::MustGiveWay() const { return received_ > 0 && Now() - first_byte_ > kTurn && contended_(); }

}  // namespace millrace
