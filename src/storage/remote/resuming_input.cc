#include "storage/remote/resuming_input.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "storage/remote/read_ahead.h"

namespace millrace {
namespace {

constexpr size_t kOverlap = 4 << 10;       // Read twice on resuming, since sizes and times can match by chance.
constexpr size_t kLargestPeek = 64 << 10;  // A first read up to this size is often the only one.
constexpr size_t kSmallFile = 1 << 20;

// A place in a remote file, and what it takes to know the file again there.
class Cursor {
 public:
  Cursor(const Server& server, std::string path, FileStat file, uint64_t position)
      : server_(&server), path_(std::move(path)), file_(std::move(file)), position_(position) {}

  uint64_t remaining() const { return file_.size - std::min(position_, file_.size); }

  // Downloads up to `limit` more bytes. If `receive` declines some, they still count as passed.
  void Fetch(Connection& connection, uint64_t limit, const Receiver& receive) {
    if (std::exchange(started_, true)) Recognise(connection.Stat(path_));
    if (std::exchange(interrupted_, true)) LogInfo("resuming {} at byte {}", server_->Uri(path_), position_);
    const uint64_t end = position_ + std::min(limit, remaining());
    const std::string overlap = tail_;
    std::string_view expected = overlap;
    bool differs = false;
    bool wanted = true;
    const uint64_t start = position_ - overlap.size();
    const Receiver check = [&](std::string_view bytes) {
      const size_t repeated = std::min(bytes.size(), expected.size());
      differs = differs || bytes.substr(0, repeated) != expected.substr(0, repeated);
      if (differs || !wanted) return false;
      expected.remove_prefix(repeated);
      bytes = bytes.substr(repeated, end - position_);
      Pass(bytes);
      wanted = receive(bytes);
      return wanted;
    };
    if (position_ < end) connection.Download(path_, file_, start, end - start, check);
    if (differs) throw Changed("its content is not what it was");
    if (wanted && position_ < end) {
      throw server_->Failure(Fault::kUnavailable, "read", path_,
                             fmt::format("the transfer ended at byte {} of {}", position_, file_.size));
    }
    interrupted_ = false;
  }

  // Takes in any growth since the file was last examined.
  void LookForMore(Connection& connection) {
    const std::optional<FileStat> now = connection.Stat(path_);
    if (now && now->size > file_.size) Recognise(now);
  }

  // Moves past bytes that were fetched.
  void Pass(std::string_view bytes) {
    position_ += bytes.size();
    tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kOverlap));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kOverlap));
  }

  // Takes over what a copy that ran ahead has learned about the file, but not its place.
  void LearnFrom(const Cursor& ahead) {
    file_ = ahead.file_;
    started_ = ahead.started_;
    interrupted_ = ahead.interrupted_;
  }

 private:
  void Recognise(const std::optional<FileStat>& now) {
    if (!now) throw Changed("it is gone");
    if (now->identity != file_.identity) throw Changed("another file has taken its name");
    if (now->size < file_.size) throw Changed(fmt::format("it shrank from {} to {} bytes", file_.size, now->size));
    if (now->size == file_.size && (now->modified != file_.modified || now->version != file_.version)) {
      throw Changed("it was overwritten");
    }
    file_ = *now;
  }

  Error Changed(std::string_view how) const {
    return {Fault::kChanged, fmt::format("{} changed while it was being read: {}", server_->Uri(path_), how),
            "have the sender upload under another name and rename when done"};
  }

  const Server* server_;
  std::string path_;
  FileStat file_;
  uint64_t position_;
  std::string tail_;  // The bytes just before the position, as far as they were read.
  bool started_ = false;
  bool interrupted_ = false;
};

class ResumingInput final : public InputStream {
 public:
  ResumingInput(const Server& server, ConnectionPool& pool, const Cursor& start)
      : pool_(pool), stop_(*server.stop), retry_(server.retry, stop_), cursor_(start), ahead_(start) {}

  size_t Read(std::span<char> into) override {
    if (into.empty()) return 0;
    const size_t count = retry_.Run([&] { return TryToRead(into); });
    retry_.Progressed();
    first_read_ = false;
    return count;
  }

 private:
  size_t TryToRead(std::span<char> into) {
    for (;;) {
      if (read_ahead_) {
        if (const size_t count = ReadWhatCame(into)) return count;
      }
      if (cursor_.remaining() == 0) pool_.Use([&](Connection& connection) { cursor_.LookForMore(connection); });
      if (cursor_.remaining() == 0) return 0;
      const bool peek = first_read_ && into.size() <= kLargestPeek;
      if (peek || cursor_.remaining() <= std::min(into.size(), kSmallFile)) return ReadDirectly(into);
      StartReadAhead();
    }
  }

  // With no thread, and no byte fetched that was not asked for.
  size_t ReadDirectly(std::span<char> into) {
    size_t count = 0;
    try {
      pool_.Use([&](Connection& connection) {
        cursor_.Fetch(connection, into.size() - count, [&](std::string_view bytes) {
          count += bytes.copy(into.data() + count, bytes.size());
          return true;
        });
      });
    } catch (const Error& error) {
      if (count == 0 || error.fault() != Fault::kUnavailable) throw;  // Otherwise the next read takes it from here.
    }
    return count;
  }

  void StartReadAhead() {
    ahead_ = cursor_;
    const auto download = [this](const Receiver& receive) {
      bool wanted = true;
      pool_.Use([&](Connection& connection) {
        if (!wanted) return;  // The connection failed after bytes were declined, so there is a gap.
        ahead_.Fetch(connection, UINT64_MAX, [&](std::string_view bytes) { return wanted = receive(bytes); });
      });
    };
    read_ahead_.emplace(download, [this] { return pool_.contended(); }, stop_);
  }

  // Returns 0 when the download is over.
  size_t ReadWhatCame(std::span<char> into) {
    try {
      const size_t count = read_ahead_->Read(into);
      cursor_.Pass({into.data(), count});
      if (count == 0) EndReadAhead();
      return count;
    } catch (const Error&) {
      EndReadAhead();
      throw;
    }
  }

  void EndReadAhead() {
    read_ahead_.reset();
    cursor_.LearnFrom(ahead_);
  }

  ConnectionPool& pool_;
  const Stop& stop_;
  Retry retry_;
  bool first_read_ = true;
  Cursor cursor_;  // The reader's.
  Cursor ahead_;   // The read-ahead thread's, while that runs.
  std::optional<ReadAhead> read_ahead_;
};

}  // namespace

std::unique_ptr<InputStream> OpenResumingInput(const Server& server, ConnectionPool& pool, std::string path,
                                               FileStat file, uint64_t offset) {
  return std::make_unique<ResumingInput>(server, pool, Cursor(server, std::move(path), std::move(file), offset));
}

}  // namespace millrace
