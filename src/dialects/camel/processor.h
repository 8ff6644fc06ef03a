#pragma once

#include <memory>
#include <string>

#include "dialects/camel/program.h"
#include "engine/flow.h"
#include "format/flowfile.h"
#include "net/http_server.h"

namespace millrace::camel {

// The flow that stands for NiFi's processor: it reads `input` as a FlowFile v3 stream, and writes one to `output`.
Flow ProcessorFlow(const std::shared_ptr<const Program>& program, const Location& input, SinkPlan output);

// Runs that flow on a stream in memory. Throws Fault::kBadFile if the stream is broken.
std::string ProcessPackages(const std::shared_ptr<const Program>& program, std::string packages);

// The same for one FlowFile. Returns the content of the result, and replaces the attributes with its own.
std::string ProcessOne(const std::shared_ptr<const Program>& program, Attributes& attributes, std::string_view content);

// Answers NiFi's InvokeHTTP. The body is a FlowFile v3 stream if its type says so, or with `always_packed`.
HttpResponse Answer(const std::shared_ptr<const Program>& program, IncomingRequest request, bool always_packed);

}  // namespace millrace::camel
