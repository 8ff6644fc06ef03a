#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/spec.h"
#include "dialects/camel/language/language.h"
#include "dialects/camel/program.h"

namespace millrace::camel {

class Compiler;

// One step as it was written. A mistake goes to the settings' problems, and what is compiled must then not be run.
struct Clause {
  Formula Value() const { return CompileExpression(node, settings.problems()); }
  Predicate Condition() const { return CompilePredicate(node, settings.problems()); }
  Steps Body() const;

  // These three give nothing if the option is left out.
  Predicate ConditionUnder(std::string_view option) const;
  Formula Simple(std::string_view option) const;
  std::optional<Duration> Milliseconds(std::string_view option) const;

  const ConfigNode& node;
  Settings settings;  // All but its expression.
  Compiler& compiler;
};

// A kind of step, or a part of one.
struct Eip {
  Spec spec;
  bool has_expression = false;
  Action (*compile)(const Clause& clause) = nullptr;
};

// Each family has a file.
std::vector<Eip> MessageEips();
std::vector<Eip> ControlEips();
std::vector<Eip> RoutingEips();

const std::vector<Eip>& Eips();

const Eip& OnExceptionEip();
Handler CompileOnException(const ConfigNode& node, Compiler& compiler);

// An endpoint's URI, from a string or from `uri` and `parameters`.
std::string UriOf(const Settings& settings);

// The name in a direct: URI. Nothing for any other.
std::optional<std::string_view> DirectName(std::string_view uri);

class Compiler {
 public:
  Compiler(Program& program, Problems& problems) : program_(program), problems_(problems) {}

  // Of a whole document.
  void Compile(const ConfigNode& document);

  Steps CompileSteps(const ConfigNode& list);
  Clause Read(const Eip& eip, const ConfigNode& node);

  // The strategy that a class or a bean names.
  Strategy StrategyNamed(const ConfigNode& name);

  Program& program() const { return program_; }

 private:
  void AddBean(const ConfigNode& node);
  void CompileRoute(const ConfigNode& route);

  Program& program_;
  Problems& problems_;
  std::map<std::string, Strategy> beans_;
  std::vector<Handler> own_handlers_;  // Of the route, which come before those of the file.
  bool has_route_ = false;
};

}  // namespace millrace::camel
