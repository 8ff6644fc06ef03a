#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/conveyor.h"
#include "engine/custody.h"
#include "engine/graph.h"

namespace millrace {

// Makes commits. It works on a thread of its own, on one commit at a time, while the workers go on:
//
//   1. Every output makes what it has staged durable, and gives a receipt.
//   2. The receipts, the positions and the steps' changes are stored in one transaction of the authority.
//      This is the commit point.
//   3. The outputs publish.
//   4. Finished files are put away.
//
// A crash before 2 leaves output that recovery drops. After 2, recovery repeats 3 and 4 from what was stored.
class Committer {
 public:
  Committer(Run& run, Graph& graph, Authority& authority, const Conveyor& conveyor, Custody& custody)
      : run_(run), graph_(graph), authority_(authority), conveyor_(conveyor), custody_(custody) {}

  // Brings every output back to the last commit. Comes before all else.
  void Recover();

  // After the closing commit, records that it was published, so that the outputs may be changed before the next run.
  void Settle();

  // The thread's work, until Retire, which lets the commit in flight finish.
  void Serve();
  void Retire();

  // Ends the waits below, once the conveyor has been halted.
  void NoticeHalt();

  // For the feed. A commit is due from when its barrier is sent until it is over.
  void ExpectBarrier() { ++due_; }
  bool busy() const { return due_ > 0; }
  void AwaitIdle();

  // For delivery, at a barrier: waits for the previous commit, stages every output, and starts the next. With a
  // destination, which has one transaction at a time, it also waits for step 2.
  void Submit(std::vector<std::shared_ptr<OpenFile>> finished, Commit commit, bool closing);

 private:
  struct Job {
    std::vector<std::shared_ptr<OpenFile>> finished;
    Commit commit;
    std::vector<std::unique_ptr<Staged>> staged;  // By output.
  };

  template <typename Condition>
  void Await(std::unique_lock<std::mutex>& lock, Condition condition);

  Value CheckFormerOutputs() const;
  std::vector<std::unique_ptr<Staged>> StageAll(bool closing);
  void Perform(Job& job);
  void Report(const OpenFile& file);

  Run& run_;
  Graph& graph_;
  Authority& authority_;
  const Conveyor& conveyor_;
  Custody& custody_;
  std::vector<Value> receipts_;  // As stored, by output.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Job> job_;
  bool decided_ = false;  // The last job has passed step 2.
  bool retired_ = false;
  std::atomic<int> due_ = 0;
};

}  // namespace millrace
