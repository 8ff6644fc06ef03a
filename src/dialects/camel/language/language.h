#pragma once

#include <string_view>
#include <vector>

#include "config/spec.h"
#include "dialects/camel/message/exchange.h"

namespace millrace::camel {

enum class Use { kValue, kPredicate };

// An expression as it was written.
struct Phrase {
  std::string_view text;
  const Settings& settings;
  Use use;
  Formula input;  // The body, or what `source` names.
};

struct Language {
  Spec spec;
  Formula (*compile)(const Phrase& phrase);  // Throws Fault::kUsage.
};

const std::vector<Language>& Languages();

bool IsLanguage(std::string_view name);  // Also one that is refused.

// Compiles the expression that a map holds, under the name of its language or under `expression`. After a mistake,
// which goes to `problems`, the result must not be run.
Formula CompileExpression(const ConfigNode& holder, Problems& problems, Use use = Use::kValue);
Predicate CompilePredicate(const ConfigNode& holder, Problems& problems);

ConfigNode WithoutExpression(ConfigNode holder);

// "header:NAME", "property:NAME" or "variable:NAME". Unset for any other text.
Formula SourceNamed(std::string_view source);

Formula TheBody();

// With \n, \r and \t as the characters that they stand for.
std::string WithEscapes(std::string_view text);

}  // namespace millrace::camel
