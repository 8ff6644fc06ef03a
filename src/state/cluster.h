#pragma once

// Nodes that share a flow. Each works in a lane: one series of commits, with its own receipts and at most one file
// part-way. A node leases a lane, and claims files for it. To take over from a node is to lease its lane under a higher
// epoch, and to recover there as after any crash.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/stop.h"
#include "state/store.h"

namespace millrace {

// A lease on a lane, which renews itself. Once another node has the lane, the store that it came with commits nothing,
// and throws Fault::kFenced. Thread-safe.
class Lane {
 public:
  virtual int64_t number() const = 0;
  virtual int64_t epoch() const = 0;

  virtual void Check() = 0;  // Throws if the lane is no longer ours.

  // Takes a name for this lane, unless another has it. A claim outlasts the lease, and passes to the lane's next owner.
  virtual bool Claim(const std::string& name) = 0;

  // Neither releases a file that is running or has yet to be put away.
  virtual void Release(const std::string& name) = 0;
  virtual void ReleaseAll() = 0;

  // From 1, and never the same twice in the cluster.
  virtual uint64_t NextNumber(const std::string& counter) = 0;

  // Ends the lease in good order, after a closing commit.
  virtual void Leave() = 0;

 protected:
  ~Lane() = default;
};

// For a short turn at something that only one lane may do at a time. Throws if a stop is requested first.
void ClaimOrWait(Lane& lane, const std::string& name, const Stop& stop);

struct LaneStatus {
  int64_t number = 0;
  int64_t epoch = 0;
  std::string node;  // Its host and process.
  bool live = false;
  bool has_work = false;  // It was not left in good order, or was left with a file part-way.
};

// Thread-safe, and must outlive the stores that it gives.
class Cluster {
 public:
  virtual ~Cluster() = default;

  // Leases a lane, one with work first. Null if the flow may have no more.
  virtual std::unique_ptr<StateStore> Join() = 0;

  // Leases a lane that has work and no live node, if there is one.
  virtual std::unique_ptr<StateStore> Adopt() = 0;

  // The whole state, with no lease. Null, like the list of lanes empty, if no flow has run there.
  virtual std::unique_ptr<StateStore> View() = 0;
  virtual std::vector<LaneStatus> Lanes() = 0;
};

struct ClusterOptions {
  Duration lease = std::chrono::seconds(15);  // Within this, a silent node's lane is taken over.
  bool one_at_a_time = false;                 // The other nodes stand by.
};

// Connects when it is first used. `stop` must outlive it.
std::unique_ptr<Cluster> MakePostgresCluster(const std::string& url, const std::string& flow,
                                             const ClusterOptions& options, const Stop& stop);

}  // namespace millrace
