#include "dialects/camel/processor.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/log.h"
#include "base/names.h"
#include "dialects/camel/route.h"
#include "dialects/camel/step.h"
#include "engine/run.h"
#include "sinks/reject_files.h"
#include "sources/folder.h"
#include "state/sqlite_store.h"
#include "storage/stream.h"

namespace millrace::camel {
namespace {

constexpr std::string_view kMimeType = "mime.type";

class MemorySink final : public Sink, public Encoder {
 public:
  explicit MemorySink(std::string& bytes) : bytes_(bytes) {}

  std::unique_ptr<Encoder> MakeEncoder() override { return std::make_unique<MemorySink>(bytes_); }
  void Encode(Packet& /*packet*/, const RecordContext& /*context*/) override {}

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    for (const Row row : packet.batch->selection()) bytes_ += packet.batch->Record(row).text();
  }

 private:
  std::string& bytes_;
};

// It belongs to the connection or the login, and is no attribute in either direction.
bool IsTransportHeader(std::string_view name) {
  return IsOneOf(AsciiLower(name),
                 {"accept", "accept-encoding", "authorization", "connection", "content-encoding", "content-length",
                  "content-type", "cookie", "date", "expect", "host", "keep-alive", "proxy-authorization", "set-cookie",
                  "te", "trailer", "transfer-encoding", "upgrade", "user-agent"});
}

Attributes AttributesOf(const IncomingRequest& request) {
  Attributes attributes;
  for (const auto& [name, value] : request.headers) {
    if (!IsTransportHeader(name)) SetAttribute(attributes, name, value);
    if (EqualsIgnoringCase(name, "Content-Type")) SetAttribute(attributes, kMimeType, value);
  }
  return attributes;
}

HttpResponse AnswerPlainly(const std::shared_ptr<const Program>& program, const IncomingRequest& request) {
  constexpr size_t kLongestHeader = 8000;
  Attributes attributes = AttributesOf(request);
  HttpResponse response{.status = 200, .body = ProcessOne(program, attributes, request.body)};
  std::string type = "application/octet-stream";
  for (const auto& [name, value] : attributes) {
    std::string line = Printable(value);
    if (name == kMimeType || EqualsIgnoringCase(name, "Content-Type")) {
      type = line;
    } else if (IsHttpToken(name) && !IsTransportHeader(name) && name.size() + line.size() <= kLongestHeader) {
      response.headers.push_back({name, std::move(line)});
    } else {
      LogWarning("the attribute {} cannot be a header; send FlowFile v3 packages to keep it", Quoted(name));
    }
  }
  response.headers.push_back({"Content-Type", type});
  return response;
}

}  // namespace

Flow ProcessorFlow(const std::shared_ptr<const Program>& program, const Location& input, SinkPlan output) {
  Flow flow{.name = "camel",
            .source = PlanFolderSource({.root = input}),
            .read = FlowFileReading(program->options.max_record),
            .rejects = [] { return MakeRejectStream(STDERR_FILENO); },
            .summary =
                [](const LedgerEntry& file) {
                  return fmt::format("FlowFiles routed: {}{}{}", file.totals.delivered,
                                     file.error.empty() ? "" : ", and then ", file.error);
                }};
  flow.source.one_pass = true;
  flow.entry = {flow.Add("camel", PlanCamelProcessor(program))};
  const NodeId sink = flow.Add("output", std::move(output));
  flow.nodes[0].branches[0] = {sink};
  return flow;
}

std::string ProcessPackages(const std::shared_ptr<const Program>& program, std::string packages) {
  std::string results;
  const Flow flow = ProcessorFlow(program, BytesAsFile(std::move(packages), "request"),
                                  {.make = [&] { return std::make_unique<MemorySink>(results); }});
  const std::unique_ptr<StateStore> store = MakeMemoryStore();
  const Stop never;  // What is in hand is finished.
  const Outcome outcome = RunFlow(flow, *store, {.once = true}, never);
  if (outcome.failed) throw Error(Fault::kBadFile, store->Latest("request")->error);
  return results;
}

std::string ProcessOne(const std::shared_ptr<const Program>& program, Attributes& attributes,
                       std::string_view content) {
  const std::string result = ProcessPackages(program, PackFlowFile(std::exchange(attributes, {}), content));
  return std::string(UnpackFlowFile(result, attributes));
}

HttpResponse Answer(const std::shared_ptr<const Program>& program, IncomingRequest request, bool always_packed) {
  if (request.method != "POST" && request.method != "PUT" && request.method != "PATCH") {
    HttpResponse refusal = TextResponse(405, "send the FlowFile with POST, PUT or PATCH");
    refusal.headers.push_back({"Allow", "POST, PUT, PATCH"});
    return refusal;
  }
  const bool is_packed =
      always_packed || AsciiLower(request.Header("Content-Type").value_or("")).starts_with(kFlowFileMediaType);
  if (!is_packed) return AnswerPlainly(program, request);
  return {.status = 200,
          .headers = {{"Content-Type", std::string(kFlowFileMediaType)}},
          .body = ProcessPackages(program, std::move(request.body))};
}

}  // namespace millrace::camel
