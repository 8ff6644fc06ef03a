#include "engine/circuit/streams.h"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <filesystem>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "engine/circuit/queue.h"
#include "format/charset.h"
#include "format/repair.h"
#include "storage/descriptor.h"

namespace millrace::circuit {
namespace {

constexpr size_t kPiece = 64 << 10;

class TemporaryFile final : public ByteSource {
 public:
  TemporaryFile() {
    const std::string folder = std::filesystem::temp_directory_path();
    file_ = Descriptor(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    if (!file_) throw SystemError(errno, "make a temporary file in", folder);
  }

  void Append(std::string_view bytes) const { WriteAll(file_.get(), bytes, "a temporary file"); }

  size_t Read(uint64_t offset, std::span<char> into) override {
    const ssize_t count = pread(file_.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0) throw SystemError(errno, "read", "a temporary file");
    return count;
  }

 private:
  Descriptor file_;
};

class OrderedSource final : public ByteSource {
 public:
  explicit OrderedSource(Item input) : input_(std::move(input)) {}

  size_t Read(uint64_t offset, std::span<char> into) override {
    if (offset != offset_) throw Error(Fault::kBadFile, "the stream cannot be read a second time");
    const size_t count = input_.input().Read(into);
    offset_ += count;
    return count;
  }

 private:
  Item input_;
  uint64_t offset_ = 0;
};

// A queue of bytes whose first kPiece are in memory, and the rest in a file that has no name.
class Spool {
 public:
  bool empty() const { return memory_.empty() && read_ == written_; }
  bool is_full() const { return memory_.size() >= kPiece && read_ == written_; }  // More would start on the file.
  size_t room() const { return read_ == written_ ? kPiece - memory_.size() : 0; }

  void Write(std::string_view bytes) {
    const std::string_view held = bytes.substr(0, room());
    memory_ += held;
    if (held.size() == bytes.size()) return;
    if (!file_) file_.emplace();
    file_->Append(bytes.substr(held.size()));
    written_ += bytes.size() - held.size();
  }

  size_t Read(std::span<char> into) {
    if (!memory_.empty() || read_ == written_) {
      const size_t count = memory_.copy(into.data(), into.size());
      memory_.erase(0, count);
      return count;
    }
    const size_t count = file_->Read(read_, into);
    read_ += count;
    if (read_ == written_) *this = {};
    return count;
  }

 private:
  std::string memory_;
  std::optional<TemporaryFile> file_;
  uint64_t written_ = 0;
  uint64_t read_ = 0;
};

class FunctionOutput final : public OutputStream {
 public:
  FunctionOutput(std::function<void(std::string_view)> write, std::function<void()> close)
      : write_(std::move(write)), close_(std::move(close)) {}

  void Write(std::string_view bytes) override { write_(bytes); }
  void Sync() override {}
  void Close() override { close_(); }

 private:
  std::function<void(std::string_view)> write_;
  std::function<void()> close_;
};

struct PipeState {
  enum class Writer { kWriting, kClosed, kGone };

  void Write(std::string_view bytes, Duration patience) {
    std::unique_lock lock(mutex);
    while (!bytes.empty()) {
      changed.wait_for(lock, patience, [&] { return !has_reader || !spool.is_full(); });
      if (!has_reader) return;
      const std::string_view piece = spool.room() == 0 ? bytes : bytes.substr(0, spool.room());
      spool.Write(piece);
      bytes.remove_prefix(piece.size());
      changed.notify_all();
    }
  }

  size_t Read(std::span<char> into, bool stalls) {
    std::unique_lock lock(mutex);
    for (std::optional<WorkQueue::Stall> stall; spool.empty() && writer == Writer::kWriting; changed.wait(lock)) {
      if (stalls && !stall) stall.emplace();
    }
    if (spool.empty() && writer == Writer::kGone) {
      throw Error(Fault::kBadFile, "the stream was cut short, because its producer failed");
    }
    changed.notify_all();
    return spool.Read(into);
  }

  void EndWriting(Writer how) {
    const std::lock_guard lock(mutex);
    if (writer == Writer::kWriting) writer = how;
    changed.notify_all();
  }

  void EndReading() {
    const std::lock_guard lock(mutex);
    has_reader = false;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  Spool spool;
  Writer writer = Writer::kWriting;
  bool has_reader = true;
};

}  // namespace

Item InputOf(Input::Source source) { return Item::Of(std::make_shared<Input>(std::move(source))); }
Item InputOf(Item text_or_bytes) { return Item::Of(std::make_shared<Input>(std::move(text_or_bytes))); }

Input::Source InPieces(std::function<bool(Buffer&)> produce) {
  return [produce = std::move(produce), piece = std::make_shared<Buffer>(), given = size_t{0},
          more = true](std::span<char> into) mutable {
    while (given == piece->size() && more) {
      piece->Clear();
      given = 0;
      more = produce(*piece);
    }
    const size_t count = piece->view().copy(into.data(), into.size(), given);
    given += count;
    return count;
  };
}

Input::Source Decoded(Item input, const std::string& charset) {
  if (!charset.empty()) {
    return InPieces([input, transcoder = std::make_shared<Transcoder>(charset)](Buffer& out) {
      const std::string_view bytes = input.input().Peek().substr(0, kPiece);
      Buffer text;
      Buffer widths;
      transcoder->Decode(bytes, bytes.empty(), text, widths);
      input.input().Skip(bytes.size());
      out.Append(RepairUtf8(std::string(text.view())));
      return !bytes.empty();
    });
  }
  // Valid text, which is nearly all, goes straight to where it is wanted.
  return [input = std::move(input), cut_off = std::string(), repaired = std::string()](std::span<char> into) mutable {
    MILLRACE_CHECK(into.size() > 4);
    for (bool at_end = false; repaired.empty() && !at_end;) {
      const size_t held = cut_off.copy(into.data(), cut_off.size());
      std::string_view text(into.data(), held + input.input().Read(into.subspan(held)));
      at_end = text.size() == held;
      cut_off = text.substr(at_end ? text.size() : WholeCharacters(text));
      text.remove_suffix(cut_off.size());
      if (!text.empty() && IsUtf8(text)) return text.size();
      repaired = RepairUtf8(std::string(text));
    }
    const size_t count = repaired.copy(into.data(), WholeCharacters(std::string_view(repaired).substr(0, into.size())));
    repaired.erase(0, count);
    return count;
  };
}

std::unique_ptr<ByteSource> InOrder(Item input) { return std::make_unique<OrderedSource>(std::move(input)); }

std::unique_ptr<ByteSource> CopyToDisk(Input& input, uint64_t& size) {
  auto copy = std::make_unique<TemporaryFile>();
  size = 0;
  input.Drain([&](std::string_view bytes) {
    copy->Append(bytes);
    size += bytes.size();
  });
  return copy;
}

Output::~Output() {
  try {
    Flush();
  } catch (const Error& error) {
    LogError("{}", error.Describe());
  }
}

void Output::Flush() {
  if (buffer_.empty()) return;
  try {
    stream_->Write(buffer_);
  } catch (const Error&) {
    buffer_.clear();
    throw;
  }
  buffer_.clear();
}

void Output::Write(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (!stream_) throw Error(Fault::kBadRecord, "the stream has been closed");
  if (buffer_.size() + bytes.size() > buffer_size_) Flush();
  if (bytes.size() >= buffer_size_) return stream_->Write(bytes);
  buffer_ += bytes;
}

void Output::Sync() {
  const std::lock_guard lock(mutex_);
  Flush();
}

void Output::Close() {
  const std::lock_guard lock(mutex_);
  Flush();
  if (const std::shared_ptr<OutputStream> stream = std::move(stream_)) stream->Close();
}

struct Sink::Backlog : Spool {};

Sink::Sink() = default;
Sink::~Sink() = default;

void Sink::Attach(std::shared_ptr<OutputStream> destination) {
  const std::lock_guard lock(mutex_);
  was_attached_ = true;
  if (const std::unique_ptr<Backlog> backlog = std::move(backlog_)) {
    std::string piece(kPiece, '\0');
    while (!backlog->empty()) destination->Write({piece.data(), backlog->Read(piece)});
  }
  if (closed_) return destination->Close();
  destinations_.push_back(std::move(destination));
}

template <typename Action>
void Sink::ForEachDestination(Action action) {
  std::exception_ptr failure;
  for (std::shared_ptr<OutputStream>& destination : destinations_) {
    try {
      action(*destination);
    } catch (const Error&) {
      failure = std::current_exception();
      destination = nullptr;
    }
  }
  if (!failure) return;
  std::erase(destinations_, nullptr);
  std::rethrow_exception(failure);
}

void Sink::Write(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  if (!was_attached_ && weak_from_this().use_count() > 1) {
    if (!backlog_) backlog_ = std::make_unique<Backlog>();
    backlog_->Write(bytes);
  }
  ForEachDestination([&](OutputStream& destination) { destination.Write(bytes); });
}

void Sink::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  ForEachDestination([](OutputStream& destination) { destination.Close(); });
  destinations_.clear();
}

std::shared_ptr<OutputStream> Destination(std::function<void(std::string_view)> write, std::function<void()> close) {
  return std::make_shared<FunctionOutput>(std::move(write), std::move(close));
}

Pipe MakePipe(Duration patience, bool is_fed_from_upstream) {
  const auto state = std::make_shared<PipeState>();
  // Each end's last owner tells the other end.
  const std::shared_ptr<PipeState> writing(state.get(),
                                           [state](auto*) { state->EndWriting(PipeState::Writer::kGone); });
  const std::shared_ptr<PipeState> reading(state.get(), [state](auto*) { state->EndReading(); });
  return {Destination([writing, patience](std::string_view bytes) { writing->Write(bytes, patience); },
                      [writing] { writing->EndWriting(PipeState::Writer::kClosed); }),
          InputOf([=](std::span<char> into) { return reading->Read(into, is_fed_from_upstream); })};
}

}  // namespace millrace::circuit
