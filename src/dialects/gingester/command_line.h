#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dialects/gingester/arguments.h"
#include "dialects/gingester/transformer.h"

namespace millrace::gingester {

inline constexpr const char* kSeedId = "__seed__";
inline constexpr const char* kErrorLogId = "__elog__";
inline constexpr const char* kVoidId = "__void__";

// A node as the command line has it. Ids are absolute, as in Scope$Name.
struct Draft {
  std::string id;
  Behaviour behaviour;
  Type in = kAny;
  Type out = kAny;
  unsigned traits = 0;

  std::vector<std::string> links;
  std::vector<std::string> handlers;  // One that starts in lower case is a key.
  std::vector<std::string> synced_with;
  size_t routes = 0;  // How many of the links, from the first, its transformer knows by number.
  bool is_reported = false;

  std::optional<size_t> workers;
  std::optional<size_t> queue;
  std::optional<size_t> batch;
};

// Makes a node with no links but its routes. Throws Fault::kUsage.
Draft MakeDraft(const Transformer& transformer, std::vector<Json> parameters, const Stop& stop, size_t cache = 0,
                Host host = Host::kProgram);

struct CommandLine {
  std::vector<Draft> nodes;             // The seed, then in order of definition.
  std::string last;                     // The node that was added last.
  std::string unhandled = kErrorLogId;  // Takes the failures in and after a handler that has none of its own.
  int64_t report_seconds = 2;
  bool debug = false;
  bool graceful = false;
};

// Throws Fault::kUsage with the flag that is at fault. `stop` must outlive the behaviours.
CommandLine ParseCommandLine(const Arguments& arguments, const Stop& stop, Host host = Host::kProgram);

// Makes it part of something larger: its seed can be of any type, and `take` gets what its last node emits.
void Embed(CommandLine& line, Behaviour take);

// Gives `take` the failures that would be logged, unless the seed has a handler. It must not throw.
void TakeUnhandled(CommandLine& line, Behaviour take);

// For --help, in Markdown.
std::string FlagTable();

}  // namespace millrace::gingester
