#include "engine/conveyor.h"

namespace millrace {

Conveyor::Conveyor(size_t parcels, size_t nodes) : parcels_(parcels), turns_(nodes + 1) {
  for (Parcel& parcel : parcels_) {
    parcel.waiting.resize(nodes);
    empty_.push_back(&parcel);
  }
}

template <typename Condition>
std::unique_lock<std::mutex> Conveyor::Await(std::condition_variable& signal, Condition condition) {
  std::unique_lock lock(mutex_);
  signal.wait(lock, [&] { return halted_ || condition(); });
  if (halted_) throw Halted();
  return lock;
}

Parcel& Conveyor::Take() {
  const auto lock = Await(recycled_, [&] { return !empty_.empty() && oversized_ == nullptr; });
  Parcel& parcel = *empty_.back();  // The last one used is the likeliest to be in cache.
  empty_.pop_back();
  parcel.sequence = next_sequence_++;
  return parcel;
}

void Conveyor::Send(const Parcel& parcel) {
  // Huge records travel one at a time, so that memory does not grow with the number of workers.
  constexpr size_t kOversized = 16 << 20;
  if (parcel.block.text.size() < kOversized) return;
  const std::lock_guard lock(mutex_);
  oversized_ = &parcel;
}

void Conveyor::AwaitTurn(NodeId node, const Parcel& parcel) {
  Await(turn_ended_, [&] { return turns_[node] == parcel.sequence; });
}

void Conveyor::EndTurn(NodeId node) {
  const std::lock_guard lock(mutex_);
  ++turns_[node];
  turn_ended_.notify_all();
}

Parcel* Conveyor::HandIn(Parcel& parcel) {
  const std::lock_guard lock(mutex_);
  if (parcel.sequence == next_delivery_) return &parcel;
  handed_in_.emplace(parcel.sequence, &parcel);
  return nullptr;
}

Parcel* Conveyor::Recycle(Parcel& delivered) {
  delivered.Clear();
  const std::lock_guard lock(mutex_);
  if (oversized_ == &delivered) oversized_ = nullptr;
  empty_.push_back(&delivered);
  recycled_.notify_one();
  const auto next = handed_in_.extract(++next_delivery_);
  return next ? next.mapped() : nullptr;
}

void Conveyor::Halt(std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  if (!error_) error_ = std::move(error);
  halted_ = true;
  recycled_.notify_all();
  turn_ended_.notify_all();
}

void Conveyor::RethrowError() const {
  if (error_) std::rethrow_exception(error_);
}

}  // namespace millrace
