#pragma once

// A route under the contract of NiFi's processor: one FlowFile goes in, and one comes out on a relationship.

#include <memory>
#include <string>

#include "config/node.h"
#include "dialects/camel/program.h"
#include "format/flowfile.h"
#include "storage/storage.h"

namespace millrace::camel {

inline constexpr std::string_view kFailure = "failure";
inline constexpr std::string_view kRelationshipAttribute = "camel.relationship";

// `name` is for messages. Throws Fault::kUsage.
ConfigFile ReadRouteFile(const std::string& name, const Location& location);

// After a mistake, which goes to `problems`, the program must not be run. `stop` must outlive it.
std::shared_ptr<const Program> LoadRoute(const ConfigFile& file, const RouteOptions& options, const Stop& stop,
                                         Problems& problems);

struct Result {
  std::string relationship;
  Attributes attributes;
  Object content;
  std::string error;          // As in the attribute camel.error.message, if the route failed.
  bool fell_through = false;  // It failed only for want of a delivery.
  std::vector<Gathered> gathered;
};

Result RunRoute(const Program& program, Attributes attributes, std::string_view content);

// The same for a group that an aggregate has made, which goes through the aggregate's steps.
Result RunGroup(const Program& program, const Aggregation& aggregation, Exchange group);

// Whether the aggregate's predicate holds. One that raises an exception does not.
bool Completes(const Program& program, const Aggregation& aggregation, Exchange exchange);

void SetAttribute(Attributes& attributes, std::string_view name, std::string value);

}  // namespace millrace::camel
