#include "sinks/http.h"

#include "steps/http/caller.h"

namespace millrace {
namespace {

class HttpEncoder final : public Encoder {
 public:
  explicit HttpEncoder(const std::shared_ptr<HttpEndpoint>& endpoint)
      : caller_(endpoint), ordered_(endpoint->ordered()) {}

  void Encode(Packet& packet, const RecordContext& context) override {
    if (!ordered_) caller_.Call(*packet.batch, context, packet.refused);
  }

 private:
  HttpCaller caller_;
  bool ordered_;
};

// Sends from Write if the server is promised the order of the file, and otherwise from every worker. Either way a
// record has been answered before a commit covers it, so there is nothing to stage or to recover.
class HttpSink final : public Sink {
 public:
  explicit HttpSink(const std::shared_ptr<HttpEndpoint>& endpoint) : endpoint_(endpoint), caller_(endpoint) {}

  std::unique_ptr<Encoder> MakeEncoder() override { return std::make_unique<HttpEncoder>(endpoint_); }

  void Write(Packet& packet, const RecordContext& context) override {
    if (endpoint_->ordered()) caller_.Call(*packet.batch, context, packet.refused);
  }

 private:
  std::shared_ptr<HttpEndpoint> endpoint_;
  HttpCaller caller_;
};

SinkPlan Build(const Settings& settings, BuildContext& context) {
  constexpr uint64_t kMaxResponse = 64 << 10;  // Only ever quoted in a message.
  const auto endpoint = std::make_shared<HttpEndpoint>(settings, context, kMaxResponse);
  return {.make = [=] { return std::make_unique<HttpSink>(endpoint); }, .pacing = endpoint->pacing()};
}

}  // namespace

const SinkComponent& HttpSinkComponent() {
  static const SinkComponent component{
      {.name = "http",
       .summary = "Sends each record, or each chunk, to a server. At least once: see docs/http.md.",
       .options = HttpEndpointOptions(),
       .shorthand = "url",
       .example = "http: {url: 'https://shop.example/orders', chunk: 100, concurrency: 32}"},
      &Build};
  return component;
}

}  // namespace millrace
