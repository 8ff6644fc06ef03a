#pragma once

// The engine's form for work that goes one item at a time: an acyclic graph whose items carry a context, and whose
// scopes open, carry items and finish, clean or flawed. A step of a flow runs a circuit for each record.
//
// An emitted item goes depth first through each link in turn, unless a node has workers, in which case it waits in
// that node's queue. When an item leaves a node that others are scoped by, a scope opens in each of those, and a finish
// signal follows the item over every path.

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/stop.h"
#include "engine/circuit/item.h"

namespace millrace {
struct Encoded;
}

namespace millrace::circuit {

struct Node;
struct Scope;
struct Station;

using NodeId = size_t;
using Stash = std::vector<std::pair<std::string, Item>>;

// What one node added to an item's context. Never changed once emitted, but for `flawed`.
struct Frame {
  Frame(std::shared_ptr<const Frame> older, const Node& by, Stash stashed);
  ~Frame();

  std::shared_ptr<const Frame> parent;
  std::shared_ptr<const Frame> group;  // Comes between this frame and its parent, without its own parents.
  const Node& owner;
  Stash stash;
  bool is_ordinal = false;
  mutable std::atomic<bool> flawed = false;  // An item below it failed, and no handler in between took that.
  std::unique_ptr<Scope> scope;
};

using Context = std::shared_ptr<const Frame>;

// The newest frame that passes `test`, or null.
template <typename Test>
const Frame* FindFrame(const Context& context, Test test) {
  for (const Frame* frame = context.get(); frame != nullptr; frame = frame->parent.get()) {
    if (test(*frame)) return frame;
    if (frame->group && test(*frame->group)) return frame->group.get();
  }
  return nullptr;
}

// A node's way to its links. It can be kept, to emit later, for as long as the node has a finish signal to come.
class Port {
 public:
  static constexpr size_t kEveryLink = SIZE_MAX;

  explicit Port(Station& station) : station_(&station) {}

  // What fails downstream is dealt with there, so none of these throws.
  void Emit(const Context& context, const Item& item, Stash stash = {}, size_t link = kEveryLink) const;

  // For a node that groups. A group is a scope under `outer` that carries any number of items.
  Context OpenGroup(const Context& outer, Stash stash) const;
  void EmitInGroup(const Context& group, const Context& context, const Item& item, Stash stash = {}) const;
  void CloseGroup(const Context& group) const;

  // Whether nothing downstream could tell a run of records, given at once and with no frames, from the same as items.
  bool takes_runs() const;
  void EmitRun(const Context& context, const Encoded& lines) const;

  // Fails one item, for a node that goes on with the next.
  void Fail(const Context& context, const std::exception& error) const;

  // Has the node's behaviour in `scope` visited with kTimer at that time, on another thread, if it is still open.
  void WakeAt(Instant time, const Context& scope) const;

 private:
  Station* station_;
};

// One call of a node's behaviour. An exception fails the item, or the opening or finishing.
struct Visit {
  enum class Event : uint8_t { kItem, kRun, kOpen, kTimer, kFinish };

  bool opening() const { return event == Event::kOpen; }
  bool finishing() const { return event == Event::kFinish; }

  void Emit(const Item& item) const { out.Emit(context, item); }
  void Emit(const Item& item, Stash stash) const { out.Emit(context, item, std::move(stash)); }
  void Emit(const Item& item, std::string_view key, Item stashed) const;

  Event event;
  const Context& context;  // The item's, or else the scope's.
  const Context& scope;    // Null unless the node is scoped.
  const Item& in;          // Null unless the event is kItem.
  const Encoded* run;      // For kRun. Each record is followed by a line feed.
  Port out;
};

// A scoped node's behaviour is copied for each scope, and each copy is visited by one thread at a time. Any other
// node's is shared by all threads.
using Behaviour = std::function<void(const Visit& visit)>;

struct Node {
  enum class Runs : uint8_t {
    kRefused,
    kPassed,  // Its behaviour leaves the bytes of a record as they are, so a run can skip it.
    kTaken,   // Its behaviour handles kRun.
  };

  std::string id;
  Behaviour behaviour;
  std::vector<NodeId> links;
  std::vector<NodeId> handlers;   // They get its failures, and those downstream that no nearer node handles.
  std::vector<NodeId> scoped_by;  // All upstream of it. Empty if it keeps no state.

  bool hears_open = false;
  bool hears_finish = false;
  bool always_frames = false;  // Even if it stashes nothing.
  bool is_ordinal = false;     // Copied to its frames.
  Runs runs = Runs::kRefused;

  size_t workers = 0;
  size_t queue = 100;  // In batches. Also the most finish signals of its own that can be under way.
  size_t batch = 65536;
};

struct Failure {
  const std::exception& error;
  const Node& node;
  const Node& caught_by;
  Visit::Event event;
  const Item& in;
};

struct Plan {
  static constexpr NodeId kSeed = 0;  // It needs no behaviour, but it must have a handler that never fails.

  std::vector<Node> nodes;

  // The item that handlers get, and the frame that is added to its context.
  std::function<Item(const Failure& failure, Stash& stash)> describe;
};

// The ids of the nodes on a cycle of links and handlers, with the first again at the end. Empty if there is none.
std::vector<NodeId> FindCycle(const std::vector<Node>& nodes);

class Circuit {
 public:
  // Throws Fault::kUsage if a node is scoped by one that is not upstream of it. There must be no cycle.
  explicit Circuit(Plan plan);
  ~Circuit();

  // Emits `seed` from the seed node, and returns when all that follows from it is done. A stop request interrupts this
  // thread until that emit returns, and the scopes then finish as usual.
  void Run(const Item& seed, const Stop& stop, const Context& outer = nullptr);

  uint64_t inputs(NodeId node) const;  // Thread-safe.

  class Impl;

 private:
  std::unique_ptr<Impl> impl_;
};

// Asks the nearest source on this thread to give up. Unheard, it lapses when the seed item or a worker's item is
// through.
void InterruptThisThread();

// For sources. Throws Fault::kInterrupted, once for each interrupt, and every time after a stop request.
void HeedInterrupt();

// Sleeps for `duration`, or until the descriptor is readable, and heeds interrupts.
void Sleep(Duration duration, int wake_on = -1);

}  // namespace millrace::circuit
