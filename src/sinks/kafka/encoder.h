#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/sink.h"
#include "expr/expression.h"
#include "expr/template.h"

namespace millrace::kafka {

enum class ValueFormat {
  kJson,
  kText,   // A string as it is, bytes in base64, and anything else as JSON. Null is a message without a value.
  kBytes,  // The same, but bytes as they are.
};

// How to make a message of a record.
struct Recipe {
  Template topic;
  std::optional<Expression> key;    // Written as kBytes.
  std::optional<Expression> value;  // In place of the record.
  ValueFormat format = ValueFormat::kJson;
  std::vector<std::pair<std::string, Template>> headers;
  std::optional<Expression> more_headers;  // An object, with a header for each member.
};

// It makes each row a packed Message.
std::unique_ptr<Encoder> MakeEncoder(Recipe recipe);

}  // namespace millrace::kafka
