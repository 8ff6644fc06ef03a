#pragma once

#include <memory>
#include <optional>
#include <string>

#include "dialects/wso2/inbound/reading.h"
#include "dialects/wso2/mediators/compiler.h"
#include "expr/context.h"

namespace millrace::wso2 {

// What every message of one inbound endpoint has in common, be it a unit or a callback.
struct Inbound {
  std::shared_ptr<Project> project;
  Reading reading;
  Properties headers;
  std::optional<ConfigNode> on_error;

  // A sequence, under the endpoint's fault handler.
  Mediator Entry(const ConfigNode& sequence, Compiler& compiler) const {
    return compiler.Entry(sequence, on_error ? &*on_error : nullptr);
  }

  // It has the transport headers, and nothing else.
  Message BlankMessage(const FileFacts& file) const;
};

// The transport headers that repeat parameters.
Properties SharedHeaders(const Parameters& parameters);

// A local path becomes a file:// URI.
std::string UriOf(const FileFacts& file);

// Without its sub-folder.
std::string BaseNameOf(const std::string& name);

}  // namespace millrace::wso2
