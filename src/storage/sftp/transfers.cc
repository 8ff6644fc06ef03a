#include "storage/sftp/transfers.h"

#include <algorithm>
#include <deque>

namespace millrace::sftp {
namespace {

// The window opens as replies come, so that little is wasted on a read that is soon given up.
constexpr uint64_t kFirstReadWindow = 1 << 20;
constexpr uint64_t kLargestReadWindow = 8 << 20;  // 400 MB/s at a round trip of 20 ms.
constexpr size_t kMostRequests = 256;
constexpr uint32_t kSmallestPiece = 4 << 10;
constexpr std::chrono::milliseconds kLongestDrain{500};  // After that, a new login is the cheaper way.

class Download {
 public:
  Download(Client& client, Extent extent) : client_(client), unasked_(extent) {}

  void Run(const Receiver& receive) {
    const std::function<bool()> still_wanted = [&] { return receive({}); };
    for (FillWindow(); !requests_.empty(); FillWindow()) {
      const Request request = requests_.front();
      const std::optional<PacketReader> reply = client_.Await(request.id, still_wanted);
      if (!reply) return;
      requests_.pop_front();
      if (StatusOf(*reply) == Status::kEnd) return;
      const std::string_view bytes = Expect(Type::kData, *reply).Text();
      if (bytes.size() > request.length) throw Reason(Fault::kUnavailable, "the server sent more than was asked for");
      if (bytes.empty() || !receive(bytes)) return;
      const auto count = static_cast<uint32_t>(bytes.size());
      in_flight_ -= count;
      window_ = std::min(window_ + count, kLargestReadWindow);
      if (count < request.length) {  // A server may cap its replies, and is then asked for no more than that at once.
        requests_.push_front(Ask(request.offset + count, request.length - count));
        unasked_.piece = std::min(unasked_.piece, std::max(count, kSmallestPiece));
      }
    }
  }

  bool Drain() {
    const Instant deadline = Now() + kLongestDrain;
    const std::function<bool()> in_time = [&] { return Now() < deadline; };
    while (!requests_.empty() && in_time() && client_.Await(requests_.front().id, in_time)) requests_.pop_front();
    return requests_.empty();
  }

 private:
  struct Request {
    uint32_t id;
    uint64_t offset;
    uint32_t length;
  };

  Request Ask(uint64_t offset, uint32_t length) {
    return {client_.Ask(Type::kRead, unasked_.handle, offset, length), offset, length};
  }

  // Waits until there is room for a good many requests, which then share a packet.
  void FillWindow() {
    if (in_flight_ > window_ - window_ / 8) return;
    while (unasked_.length > 0 && in_flight_ < window_ && requests_.size() < kMostRequests) {
      const auto length = static_cast<uint32_t>(std::min<uint64_t>(unasked_.piece, unasked_.length));
      requests_.push_back(Ask(unasked_.offset, length));
      unasked_.offset += length;
      unasked_.length -= length;
      in_flight_ += length;
    }
  }

  Client& client_;
  Extent unasked_;
  std::deque<Request> requests_;  // In the order of the file.
  uint64_t in_flight_ = 0;
  uint64_t window_ = kFirstReadWindow;
};

}  // namespace

bool ReadPipelined(Client& client, Extent extent, const Receiver& receive) {
  Download download(client, extent);
  download.Run(receive);
  return download.Drain();
}

void WritePipelined(Client& client, Extent extent, InputStream& source) {
  std::deque<uint32_t> unconfirmed;
  const auto confirm_down_to = [&](size_t count) {
    for (; unconfirmed.size() > count; unconfirmed.pop_front()) {
      Expect(Type::kStatus, client.Await(unconfirmed.front()));
    }
  };
  Buffer piece;
  while (extent.length > 0) {
    const size_t wanted = std::min<uint64_t>(extent.piece, extent.length);
    const size_t count = source.Read({piece.Room(wanted), wanted});
    MILLRACE_CHECK(count > 0);
    confirm_down_to(std::min(kWriteWindow / extent.piece, kMostRequests) - 1);
    unconfirmed.push_back(
        client.Ask(Type::kWrite, extent.handle, extent.offset, std::string_view(piece.data(), count)));
    client.Flush();
    extent.offset += count;
    extent.length -= count;
  }
  confirm_down_to(0);
}

}  // namespace millrace::sftp
