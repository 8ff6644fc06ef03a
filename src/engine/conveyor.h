#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <vector>

#include "engine/parcel.h"

namespace millrace {

// Keeps parcels in order among the workers. It has a fixed number of them, which is what holds memory flat.
class Conveyor {
 public:
  // Unwinds a worker that waited for a turn which will never come.
  struct Halted {};

  Conveyor(size_t parcels, size_t nodes);

  // For the feed: waits for an empty parcel and numbers it. Send lets it go.
  Parcel& Take();
  void Send(const Parcel& parcel);

  // The turnstile before an ordered step, which every parcel must pass. There is one more, after the last node's, for
  // what must be done in order before any step.
  void AwaitTurn(NodeId node, const Parcel& parcel);
  void EndTurn(NodeId node);

  // A worker hands in its parcel and never waits: if the parcel is next for delivery, it gets it back to deliver.
  // Recycle then returns the one after, if another worker has handed that in meanwhile.
  Parcel* HandIn(Parcel& parcel);
  Parcel* Recycle(Parcel& delivered);

  // Ends every wait. The first error is kept.
  void Halt(std::exception_ptr error);
  bool halted() const { return halted_; }
  void RethrowError() const;

 private:
  template <typename Condition>
  std::unique_lock<std::mutex> Await(std::condition_variable& signal, Condition condition);

  std::mutex mutex_;
  std::condition_variable recycled_;
  std::condition_variable turn_ended_;
  std::deque<Parcel> parcels_;
  std::vector<Parcel*> empty_;
  const Parcel* oversized_ = nullptr;
  uint64_t next_sequence_ = 0;
  std::vector<uint64_t> turns_;
  std::map<uint64_t, Parcel*> handed_in_;
  uint64_t next_delivery_ = 0;
  std::atomic<bool> halted_ = false;
  std::exception_ptr error_;
};

}  // namespace millrace
