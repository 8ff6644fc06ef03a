#pragma once

#include <vector>

#include "engine/circuit/circuit.h"

namespace millrace::circuit {

// The way of one node's finish signals: the nodes between it and those that it scopes.
struct Region {
  static constexpr size_t kNone = SIZE_MAX;

  struct Member {
    NodeId node;
    size_t paths = 0;          // Over which a signal must arrive.
    std::vector<size_t> next;  // Members.
    size_t state = kNone;      // Its place in `scoped`.
  };

  std::vector<Member> members;    // The first is the node itself. None if it scopes nothing.
  std::vector<size_t> member_of;  // By node.
  std::vector<NodeId> scoped;     // Downstream ones first.
  bool has_workers = false;
};

// By node. Throws Fault::kUsage if a node is scoped by one that is not upstream of it.
std::vector<Region> MapRegions(const std::vector<Node>& nodes);

}  // namespace millrace::circuit
