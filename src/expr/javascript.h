#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace millrace {

struct Script {
  enum class Form {
    kProgram,       // Its result is the value of its last statement.
    kFunctionBody,  // Its result is what it returns.
  };

  std::string text;
  std::string file;  // With `first_line`, where errors say that the text stands.
  int first_line = 1;
  Form form = Form::kProgram;
  std::string parameters;  // Of a function body: "record, file".
};

struct ScriptMistake {
  int line;  // In the script's file.
  std::string message;
};

// The first syntax error, if there is one. Runs nothing.
std::optional<ScriptMistake> CheckSyntax(const Script& script);

// For one run. Both are looked at four times a second, but not in the middle of a built-in function.
struct ScriptLimits {
  Duration time = std::chrono::seconds(5);  // Of the processor, so that a busy machine rejects no records.
  uint64_t memory = 512 << 20;
};

struct ScriptResult {
  std::optional<std::string> text;  // If it is a string.
  bool is_false = false;            // If it is the boolean.
};

// Null and undefined arrive as nothing, and any other value as String(value). Nothing goes back as null. What it throws
// becomes an Error in the script. It must not call its host.
using HostArguments = std::vector<std::optional<std::string>>;
using HostFunction = std::function<std::optional<std::string>(HostArguments arguments)>;

// A JavaScript engine with a heap of its own, one for each worker. Scripts get the language and what Define gives them:
// no files, no network, no timers. For one thread at a time.
//
// The library is loaded, and the engine started, by the first Run, so a flow with no script pays nothing.
class JavaScript {
 public:
  using Handle = size_t;

  explicit JavaScript(ScriptLimits limits = {});
  JavaScript(const JavaScript&) = delete;
  JavaScript& operator=(const JavaScript&) = delete;
  ~JavaScript();

  // These two make the globals that every run starts with, in the order of the calls: a function, and whatever a
  // program declares or assigns.
  void Define(std::string name, HostFunction function);
  void Prepare(Script program);

  // Prepares a script to be run any number of times.
  Handle Compile(Script script);

  // Runs a script, and any promises that it settles. `arguments` are the strings for a function body's parameters.
  // Afterwards its variables are gone, implicit globals too; only changes to built-in and prepared objects remain.
  //
  // Throws Fault::kBadRecord, as "FILE:LINE: TypeError: ...", if the script throws or passes a limit. The host stays
  // usable: after a limit, it starts again with an empty heap.
  ScriptResult Run(Handle script, std::span<const std::string_view> arguments = {});

 private:
  class Machine;
  struct Definitions;

  ScriptLimits limits_;
  std::unique_ptr<Definitions> definitions_;
  std::unique_ptr<Machine> machine_;
};

}  // namespace millrace
