#include "engine/circuit/queue.h"

#include <algorithm>

namespace millrace::circuit {
namespace {

constexpr Duration kBatchTime = std::chrono::milliseconds(3);

// Cheap items make long batches, and a full queue of those would not be flat memory.
constexpr size_t kMostWaiting = 8192;

thread_local WorkQueue* this_threads_queue = nullptr;

}  // namespace

WorkQueue::Stall::Stall() {
  if (this_threads_queue == nullptr) return;
  const std::lock_guard lock(this_threads_queue->mutex_);
  ++this_threads_queue->stalls_;
  this_threads_queue->has_room_.notify_all();
}

WorkQueue::Stall::~Stall() {
  if (this_threads_queue != nullptr) --this_threads_queue->stalls_;
}

WorkQueue::WorkQueue(const Node& node, std::function<void(const Entry&)> work) : node_(node), work_(std::move(work)) {}

WorkQueue::~WorkQueue() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void WorkQueue::Push(Entry entry, bool urgent) {
  std::unique_lock lock(mutex_);
  while (workers_.size() < node_.workers) workers_.emplace_back([this] { Work(); });
  has_room_.wait(lock, [&] {
    return urgent || stalls_ == node_.workers ||
           entries_.size() < std::max(node_.queue, std::min(node_.queue * batch_, kMostWaiting));
  });
  entries_.push_back(std::move(entry));
  const bool someone_is_free = in_hand_.size() < node_.workers;
  lock.unlock();
  if (someone_is_free) has_work_.notify_one();
}

bool WorkQueue::AwaitIdle() {
  std::unique_lock lock(mutex_);
  if (is_idle()) return false;
  has_room_.wait(lock, [&] { return is_idle(); });
  return true;
}

bool WorkQueue::Take(std::vector<Entry>& batch, Ticket& ticket) {
  for (; !entries_.empty() && entries_.front().is_signal; entries_.pop_front()) {
    held_signals_.emplace_back(front_++, std::move(entries_.front()));
  }
  if (!held_signals_.empty() && (in_hand_.empty() || *in_hand_.begin() > held_signals_.front().first)) {
    ticket = held_signals_.front().first;
    batch.push_back(std::move(held_signals_.front().second));
    held_signals_.pop_front();
    return true;
  }
  ticket = front_;
  const size_t share = std::min(batch_, entries_.size() / node_.workers + 1);
  for (; batch.size() < share && !entries_.empty() && !entries_.front().is_signal; entries_.pop_front(), ++front_) {
    batch.push_back(std::move(entries_.front()));
  }
  return !batch.empty();
}

void WorkQueue::Work() {
  this_threads_queue = this;
  std::vector<Entry> batch;
  std::unique_lock lock(mutex_);
  for (Ticket ticket = 0;;) {
    const bool has_batch = Take(batch, ticket);
    has_room_.notify_all();
    if (!has_batch) {
      if (closing_) return;
      has_work_.wait(lock);
      continue;
    }
    in_hand_.insert(ticket);
    if (!entries_.empty()) has_work_.notify_one();
    lock.unlock();

    const Instant start = Now();
    for (Entry& entry : batch) work_(std::exchange(entry, {}));
    const size_t fitting = kBatchTime * batch.size() / std::max(Duration(Now() - start), Duration(1));
    batch.clear();

    lock.lock();
    batch_ = std::clamp<size_t>(std::min(fitting, 2 * batch_), 1, node_.batch);
    in_hand_.erase(ticket);
  }
}

}  // namespace millrace::circuit
