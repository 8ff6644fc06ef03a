#include "engine/routes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace millrace {
namespace {

using Way = Passage::Way;

template <typename Visit>
void ForEachLinks(const Node& node, Visit visit) {
  for (const Links& branch : node.branches) visit(branch);
  visit(node.on_error);
}

void AddSinksBelow(const Flow& flow, NodeId id, std::vector<std::string>& sinks) {
  const Node& node = flow.nodes[id];
  if (std::holds_alternative<SinkPlan>(node.plan)) sinks.push_back(node.name);
  ForEachLinks(node, [&](const Links& links) {
    for (const NodeId next : links) AddSinksBelow(flow, next, sinks);
  });
}

// Only links side by side each get a row. A step's branches are alternatives, and a mended row may take another.
void AddRoutes(const Flow& flow, const Links& links, const Route& above, std::map<std::string, Route>& routes) {
  for (const NodeId id : links) {
    const Node& node = flow.nodes[id];
    Route route = above;
    if (links.size() > 1) {
      route.to.clear();
      AddSinksBelow(flow, id, route.to);
    }
    routes[node.name] = route;
    if (node.Is(StepKind::kDropsRepeats)) route.past.push_back(node.name);
    ForEachLinks(node, [&](const Links& next) { AddRoutes(flow, next, route, routes); });
  }
}

NodeId Find(const Flow& flow, const std::string& name) {
  const auto node = std::ranges::find(flow.nodes, name, &Node::name);
  if (node != flow.nodes.end()) return node - flow.nodes.begin();
  throw Error(Fault::kBadFile, fmt::format("its records are owed to {}, which the flow no longer has", Quoted(name)),
              "give that name to the step or sink that took its place, or change it in the reject file");
}

bool LeadsTo(const Flow& flow, NodeId id, const std::vector<std::string>& wanted) {
  std::vector<std::string> sinks;
  AddSinksBelow(flow, id, sinks);
  return std::ranges::find_first_of(sinks, wanted) != sinks.end();
}

void CloseOthers(const Flow& flow, const Links& links, const Route& route, std::vector<Way>& ways) {
  const auto leads = [&](NodeId id) { return LeadsTo(flow, id, route.to); };
  for (const NodeId id : links) {
    const Node& node = flow.nodes[id];
    if (!leads(id)) {
      ways[id] = Way::kClosed;
      continue;
    }
    for (const Links& branch : node.branches) CloseOthers(flow, branch, route, ways);
    // A row that fails on the way must still get to its handler.
    if (std::ranges::any_of(node.on_error, leads)) CloseOthers(flow, node.on_error, route, ways);
  }
}

}  // namespace

std::map<std::string, Route> RoutesOf(const Flow& flow) {
  std::map<std::string, Route> routes;
  for (const Links* links : {&flow.entry, &flow.on_complete, &flow.on_failure}) AddRoutes(flow, *links, {}, routes);
  return routes;
}

Passage::Passage(const Flow& flow, const Route& route)
    : entry(route.from.empty() ? flow.entry : Links{Find(flow, route.from)}), ways(flow.nodes.size(), Way::kThrough) {
  for (NodeId id = 0; id < ways.size(); ++id) {
    const Node& node = flow.nodes[id];
    if (node.Is(StepKind::kDropsRepeats) && std::ranges::count(route.past, node.name) > 0) ways[id] = Way::kAround;
  }
  for (const std::string& sink : route.to) Find(flow, sink);
  if (!route.to.empty()) CloseOthers(flow, entry, route, ways);
}

}  // namespace millrace
