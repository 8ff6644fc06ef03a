#include "sinks/stream_sink.h"

#include "base/error.h"
#include "sinks/encoding_sink.h"
#include "storage/stream.h"

namespace millrace {
namespace {

class StreamSink final : public EncodingSink {
 public:
  StreamSink(const std::string& path, const WriteOptions& write, std::optional<Codec> compression)
      : EncodingSink(write, compression), name_(path == "-" ? "standard output" : path), stream_(OpenStream(path)) {}

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    const bool is_first = !columns_;
    if (!FitToColumns(packet)) return;
    if (is_first) Send(Stored(Header()));
    Send(Stored(packet));
  }

  std::unique_ptr<Staged> Stage(bool closing) override {
    if (closing && !columns_) Send(EmptyFile());
    return nullptr;
  }

 private:
  void Send(std::string_view bytes) {
    try {
      WriteAll(stream_.get(), bytes, name_);
    } catch (const Error& error) {
      throw Error(Fault::kCorrupt, error.what());  // Starting again would repeat records, or write to nobody.
    }
  }

  std::string name_;
  Descriptor stream_;
};

}  // namespace

std::unique_ptr<Sink> MakeStreamSink(const std::string& path, const WriteOptions& write,
                                     std::optional<Codec> compression) {
  return std::make_unique<StreamSink>(path, write, compression);
}

}  // namespace millrace
