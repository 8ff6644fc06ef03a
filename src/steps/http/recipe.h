#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/spec.h"
#include "expr/expression.h"
#include "expr/template.h"
#include "net/http.h"

namespace millrace {

enum class BodyFormat { kNone, kJson, kJsonLines, kCsv, kText };

// How to make a request of a record.
struct RequestRecipe {
  struct Header {
    std::string name;
    Template value;
  };

  std::string node;  // The name of the step or the sink.
  std::string method;
  Template url;
  std::vector<Header> headers;
  std::vector<HttpHeader> fixed_headers;
  bool adds_key = true;  // Unless the flow has an Idempotency-Key of its own.
  BodyFormat format = BodyFormat::kNone;
  std::optional<Expression> body;  // In place of the record.
  size_t chunk = 0;
};

// From settings of HttpEndpointOptions, to whose problems it reports mistakes. Registers the credentials as secrets.
RequestRecipe ReadRequestRecipe(const Settings& settings, const std::string& node);

}  // namespace millrace
