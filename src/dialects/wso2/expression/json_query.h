#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "data/json_path.h"
#include "dialects/wso2/message/message.h"

namespace millrace::wso2 {

// What stands inside json-eval(...): a JSONPath on the body, or on the JSON text of a property, as in $ctx:rows[0].id.
class JsonQuery {
 public:
  explicit JsonQuery(std::string_view text);  // Throws Fault::kUsage.

  const JsonPath& path() const { return path_; }

  // Empty text if the path leads nowhere. `$` gives the JSON as it is held.
  Property Evaluate(Message& message) const;

  // The same as a cell in `arena`, which outlasts a change of the message. Absent if the path leads nowhere.
  Cell Select(Message& message, Arena& arena) const { return path_.Evaluate(Root(message, arena), arena); }

  // Replaces each selected value with what `change` makes of it, or removes it if that is absent. Returns how many.
  size_t Edit(Message& message, Arena& arena, const std::function<Cell(Cell)>& change) const;

  // For a path that ends in one key: that key, and the query for the object that holds it.
  std::optional<std::pair<JsonQuery, std::string>> SplitOffKey() const;

 private:
  // The JSON that the path starts at, in `arena`; absent if there is none.
  Cell Root(Message& message, Arena& arena) const;

  std::string text_;
  std::optional<Scope> scope_;
  std::string property_;
  JsonPath path_;
};

}  // namespace millrace::wso2
