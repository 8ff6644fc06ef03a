#include "engine/circuit/region.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"

namespace millrace::circuit {
namespace {

using Edges = std::vector<std::vector<NodeId>>;

bool Has(const std::vector<NodeId>& ids, NodeId id) { return std::ranges::find(ids, id) != ids.end(); }

Edges EdgesOf(const std::vector<Node>& nodes) {
  Edges edges;
  for (const Node& node : nodes) {
    edges.push_back(node.links);
    edges.back().insert(edges.back().end(), node.handlers.begin(), node.handlers.end());
  }
  return edges;
}

// Lists what can be reached from `node`, itself included, each after all that it leads to.
void Descend(const Edges& edges, NodeId node, std::vector<bool>& seen, std::vector<NodeId>& order) {
  if (seen[node]) return;
  seen[node] = true;
  for (const NodeId next : edges[node]) Descend(edges, next, seen, order);
  order.push_back(node);
}

std::vector<NodeId> Downstream(const Edges& edges, NodeId node) {
  std::vector<bool> seen(edges.size());
  std::vector<NodeId> order;
  Descend(edges, node, seen, order);
  return order;
}

// A handler takes the failures of all that is downstream of its owner, so it must finish after those nodes: that holds
// for a failure on a worker, and for one in a collector's result. Where the handler leads back to them, it cannot.
void AddWaysOfFailures(const std::vector<Node>& nodes, Edges& edges) {
  Edges unhandled(nodes.size());
  for (NodeId id = 0; id < nodes.size(); ++id) {
    std::ranges::copy_if(nodes[id].links, std::back_inserter(unhandled[id]),
                         [&](NodeId link) { return nodes[link].handlers.empty(); });
  }
  for (NodeId owner = 0; owner < nodes.size(); ++owner) {
    for (const NodeId handler : nodes[owner].handlers) {
      const std::vector<NodeId> after_handler = Downstream(edges, handler);
      for (const NodeId source : Downstream(unhandled, owner)) {
        if (!Has(after_handler, source) && !Has(edges[source], handler)) edges[source].push_back(handler);
      }
    }
  }
}

Region MapRegion(const std::vector<Node>& nodes, const Edges& edges, NodeId origin) {
  Region region{.members = {{origin}}, .member_of = std::vector<size_t>(nodes.size(), Region::kNone)};
  for (const NodeId node : Downstream(edges, origin)) {
    Region::Member member{node};
    for (const NodeId next : edges[node]) {
      if (region.member_of[next] == Region::kNone) continue;
      member.next.push_back(region.member_of[next]);
      ++region.members[member.next.back()].paths;
    }
    if (node == origin) {
      region.members[0] = std::move(member);
      break;
    }
    if (Has(nodes[node].scoped_by, origin)) {
      member.state = region.scoped.size();
      region.scoped.push_back(node);
    } else if (member.next.empty()) {
      continue;
    }
    region.has_workers = region.has_workers || nodes[node].workers > 0;
    region.member_of[node] = region.members.size();
    region.members.push_back(std::move(member));
  }
  return region;
}

bool ExtendToCycle(const Edges& edges, NodeId node, std::vector<bool>& seen, std::vector<NodeId>& path) {
  if (const auto again = std::ranges::find(path, node); again != path.end()) {
    path.erase(path.begin(), again);
    path.push_back(node);
    return true;
  }
  if (seen[node]) return false;
  seen[node] = true;
  path.push_back(node);
  if (std::ranges::any_of(edges[node], [&](NodeId next) { return ExtendToCycle(edges, next, seen, path); })) {
    return true;
  }
  path.pop_back();
  return false;
}

}  // namespace

std::vector<NodeId> FindCycle(const std::vector<Node>& nodes) {
  const Edges edges = EdgesOf(nodes);
  std::vector<bool> seen(nodes.size());
  std::vector<NodeId> path;
  for (NodeId node = 0; node < nodes.size() && !ExtendToCycle(edges, node, seen, path);) ++node;
  return path;
}

std::vector<Region> MapRegions(const std::vector<Node>& nodes) {
  Edges edges = EdgesOf(nodes);
  AddWaysOfFailures(nodes, edges);
  std::vector<Region> regions(nodes.size());
  for (NodeId node = 0; node < nodes.size(); ++node) {
    for (const NodeId origin : nodes[node].scoped_by) {
      if (regions[origin].members.empty()) regions[origin] = MapRegion(nodes, edges, origin);
      if (Has(regions[origin].scoped, node)) continue;
      throw Error(Fault::kUsage,
                  fmt::format("{} is synced with {}, which is not upstream of it", nodes[node].id, nodes[origin].id));
    }
  }
  return regions;
}

}  // namespace millrace::circuit
