#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dialects/conduit/config.h"
#include "dialects/conduit/record.h"
#include "dialects/conduit/template.h"

namespace millrace::conduit {

// Changes a record, and returns false to drop it. Fault::kBadRecord rejects it.
using Transform = std::function<bool(Record& record)>;

// What a processor's plugin makes of its settings.
struct Work {
  std::function<Transform()> make;  // For each worker.
  bool has_effects = false;         // So it matters in which order it sees records.
  bool is_slow = false;
};

struct Processor {
  std::string id;
  std::optional<GoTemplate> condition;
  size_t workers = 1;
  Work work;
};

// Those of a pipeline or a connector, whose id `owner_id` is.
std::vector<Processor> ReadProcessors(const Settings& owner, const std::string& owner_id, Context& context);

// For the plugins that have files of their own.
using ProcessorPlugin = Plugin<Work(const Settings& settings, Context& context)>;
ProcessorPlugin JavaScriptPlugin();
ProcessorPlugin WebhookPlugin();
Reference ReadReference(const Settings& settings, std::string_view option);  // Of a field that can be set.

}  // namespace millrace::conduit
