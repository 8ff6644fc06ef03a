#include "dialects/flume/sinks.h"

#include <fmt/core.h>

#include <iterator>

#include "base/log.h"
#include "engine/direct_sink.h"

namespace millrace::flume {
namespace {

// As Commons IO lays it out, less the first line's offset.
std::string HexDump(std::string_view bytes) {
  constexpr size_t kWidth = 16;
  std::string dump;
  for (size_t at = 0; at < bytes.size(); at += kWidth) {
    std::string digits;
    std::string text;
    for (const unsigned char byte : bytes.substr(at, kWidth)) {
      fmt::format_to(std::back_inserter(digits), "{:02X} ", byte);
      text += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '.';
    }
    dump += fmt::format("{} {:<{}}{}", at == 0 ? "" : fmt::format("\n{:08X}", at), digits, 3 * kWidth, text);
  }
  return dump;
}

class LoggerSink final : public DirectSink {
 public:
  LoggerSink(HeaderRecipe headers, size_t most_bytes) : headers_(std::move(headers)), most_bytes_(most_bytes) {}

  void Write(Packet& packet, const RecordContext& context) override {
    std::string headers;
    for (const auto& [name, value] : InJavaOrder(headers_.For(context.file()))) {
      headers += fmt::format("{}{}={}", headers.empty() ? "" : ", ", name, value);
    }
    for (const Row row : packet.batch->selection()) {
      const std::string_view body = packet.batch->Record(row).text().substr(0, most_bytes_);
      LogInfo("Event: {{ headers:{{{}}} body:{} }}", headers, HexDump(body));
    }
  }

 private:
  const HeaderRecipe headers_;
  const size_t most_bytes_;
};

SinkMaker ReadLoggerSink(const Properties& sink) {
  static const Spec spec{.name = "logger",
                         .options = {{"maxBytesToLog", OptionType::kInteger, "How much of a body is shown.", "16"}}};
  return [most_bytes = sink.Read(spec).Integer("maxBytesToLog")](const HeaderRecipe& headers) {
    return SinkParts{{.make = [=] { return std::make_unique<LoggerSink>(headers, most_bytes); }}};
  };
}

SinkParts Discard(const HeaderRecipe& /*headers*/) {
  return {{.make = [] { return std::make_unique<DirectSink>(); }}};
}

}  // namespace

std::string SinkType(const Properties& sink) {
  return sink.Type("sink", {"logger", "null", "file_roll", "hdfs", "http", "kafka"});
}

SinkMaker ReadSink(const Properties& sink, SinkContext& context) {
  static const Spec null_spec{.name = "null",
                              .options = {{"batchSize", OptionType::kInteger, "No effect."},
                                          {"logEveryNEvents", OptionType::kInteger, "No effect."}}};
  const std::string type = SinkType(sink);
  if (type == "logger") return ReadLoggerSink(sink);
  if (type == "file_roll") return ReadFileRollSink(sink, context);
  if (type == "hdfs") return ReadHdfsSink(sink, context);
  if (type == "http") return ReadHttpSink(sink, context);
  if (type == "kafka") return ReadKafkaSink(sink, context);
  sink.Read(null_spec);
  return Discard;
}

}  // namespace millrace::flume
