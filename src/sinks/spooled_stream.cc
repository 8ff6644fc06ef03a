#include "sinks/spooled_stream.h"

#include <mutex>
#include <utility>

#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

class SpooledStream final : public OutputStream {
 public:
  SpooledStream(Location remote, Location scratch) : remote_(std::move(remote)), scratch_(std::move(scratch)) {
    scratch_.storage->MakeFolder(ParentOf(scratch_.path));
    StartSegment();  // Even an empty file has to be made.
  }

  void Write(std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    if (!segment_.stream) StartSegment();
    segment_.stream->Write(bytes);
    length_ += bytes.size();
  }

  void Sync() override {
    std::unique_lock lock(mutex_);
    const Segment segment = std::exchange(segment_, {});
    lock.unlock();
    if (!segment.stream) return;
    segment.stream->Close();
    AppendAt(segment.file, remote_, segment.offset);
    segment.file.storage->Remove(segment.file.path);
  }

  void Close() override { Sync(); }

 private:
  struct Segment {
    Location file;
    uint64_t offset = 0;
    std::unique_ptr<OutputStream> stream;
  };

  void StartSegment() {
    const std::string path = scratch_.path + "." + std::to_string(++segments_);
    segment_ = {{scratch_.storage, path}, length_, scratch_.storage->Create(path)};
  }

  const Location remote_;
  const Location scratch_;
  std::mutex mutex_;
  Segment segment_;
  uint64_t segments_ = 0;
  uint64_t length_ = 0;
};

}  // namespace

std::unique_ptr<OutputStream> MakeSpooledStream(Location remote, Location scratch) {
  return std::make_unique<SpooledStream>(std::move(remote), std::move(scratch));
}

}  // namespace millrace
