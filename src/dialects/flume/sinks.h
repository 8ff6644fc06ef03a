#pragma once

#include <functional>
#include <optional>
#include <string>

#include "dialects/flume/headers.h"
#include "dialects/flume/properties.h"
#include "engine/component.h"

namespace millrace::flume {

// One of the agent's sinks, as it serves one source. It takes batches of bodies.
struct SinkParts {
  SinkPlan plan;
  std::optional<StepPlan> prelude;  // Makes records of the bodies first. Only Kafka has one.
};

// A sink that has been read and checked. Each source that reaches it gets parts of its own.
using SinkMaker = std::function<SinkParts(const HeaderRecipe& headers)>;

struct SinkContext {
  BuildContext build;
  bool has_stand_in = false;  // Another sink of its group takes over when it fails, so it need not try again.
};

std::string SinkType(const Properties& sink);  // As Properties::Type.

// The maker must be called while the properties' problems are still there. After a mistake it is still safe to call.
SinkMaker ReadSink(const Properties& sink, SinkContext& context);

SinkMaker ReadFileRollSink(const Properties& sink, SinkContext& context);
SinkMaker ReadHdfsSink(const Properties& sink, SinkContext& context);
SinkMaker ReadHttpSink(const Properties& sink, SinkContext& context);
SinkMaker ReadKafkaSink(const Properties& sink, SinkContext& context);

}  // namespace millrace::flume
