#pragma once

// Routes, set against the graph of one flow.

#include <map>
#include <string>
#include <vector>

#include "engine/debt.h"
#include "engine/flow.h"

namespace millrace {

// For each step and sink by name, the route that is owed a row which it rejects.
std::map<std::string, Route> RoutesOf(const Flow& flow);

// What a record that follows a route does at each node.
struct Passage {
  enum class Way : uint8_t { kThrough, kAround, kClosed };

  // Throws Fault::kBadFile if the route names what the flow no longer has.
  Passage(const Flow& flow, const Route& route);

  Links entry;
  std::vector<Way> ways;
};

}  // namespace millrace
