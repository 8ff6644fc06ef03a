#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/value.h"
#include "expr/regex.h"

namespace millrace::wso2 {

// A JSON Schema of draft 4, with the keywords that drafts 6 and 7 added. References stay inside the document.
class JsonSchema {
 public:
  // Throws Fault::kUsage for whatever it could not check.
  explicit JsonSchema(Value schema);

  // Each violation, as "/path/to/value: why".
  std::vector<std::string> Check(const Value& json) const;

 private:
  class Checker;

  void Prepare(const Value& schema);
  const Value& Follow(const std::string& reference) const;

  Value root_;
  std::map<std::string, Regex> patterns_;
  std::vector<std::string> references_;  // Those that have been prepared.
};

}  // namespace millrace::wso2
