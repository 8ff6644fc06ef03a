#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <set>
#include <thread>

#include "engine/circuit/circuit.h"

namespace millrace::circuit {

// The workers of one node. Items are taken in order, in batches of about 3 ms of work. A finish signal is acted on only
// when everything that was queued before it is done.
class WorkQueue {
 public:
  struct Entry {
    Context context;
    Item item;
    bool is_signal = false;
  };

  // Marks the worker on this thread, if it is one, as waiting for something that is still to be done upstream. To
  // hold the upstream back then would be a deadlock, so the bounds on entries and signals give way.
  class Stall {
   public:
    Stall();
    ~Stall();
    Stall(const Stall&) = delete;
    Stall& operator=(const Stall&) = delete;
  };

  WorkQueue(const Node& node, std::function<void(const Entry& entry)> work);
  ~WorkQueue();

  // Waits for room, unless `urgent`.
  void Push(Entry entry, bool urgent);

  // Returns whether it had to wait.
  bool AwaitIdle();

  bool has_stall() const { return stalls_ > 0; }

 private:
  using Ticket = uint64_t;  // The place of an entry in the order of arrival.

  void Work();
  bool Take(std::vector<Entry>& batch, Ticket& ticket);
  bool is_idle() const { return entries_.empty() && held_signals_.empty() && in_hand_.empty(); }

  const Node& node_;
  const std::function<void(const Entry&)> work_;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<Entry> entries_;
  Ticket front_ = 0;
  std::set<Ticket> in_hand_;                           // The first of each batch that a worker has.
  std::deque<std::pair<Ticket, Entry>> held_signals_;  // Passed over, to wait for earlier batches.
  size_t batch_ = 1;
  std::atomic<size_t> stalls_ = 0;
  bool closing_ = false;
  std::vector<std::thread> workers_;  // Started with the first entry.
};

}  // namespace millrace::circuit
