#pragma once

// The three kinds of byte stream that can be an item.

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/circuit/item.h"
#include "format/lookahead.h"
#include "format/reader.h"
#include "storage/storage.h"

namespace millrace::circuit {

// Bytes that can be read once. One thread at a time.
class Input final : public Lookahead {
 public:
  explicit Input(Source source) : Lookahead(std::move(source)) {}
  explicit Input(Item text_or_bytes) : Lookahead(text_or_bytes.text()), whole_(std::move(text_or_bytes)) {}

 private:
  Item whole_;
};

Item InputOf(Input::Source source);
Item InputOf(Item text_or_bytes);

// A source from a function that appends the next bytes, which may be none, and returns false after the last.
Input::Source InPieces(std::function<bool(Buffer& out)> produce);

// The same bytes in valid UTF-8, with U+FFFD for what is not valid in `charset`. An empty charset is UTF-8.
Input::Source Decoded(Item input, const std::string& charset);

// The rest of a stream, for a reader of files. It can only be read on from the last read.
std::unique_ptr<ByteSource> InOrder(Item input);

// The same for a reader that goes to and fro: a copy in a temporary file. Sets `size`.
std::unique_ptr<ByteSource> CopyToDisk(Input& input, uint64_t& size);

// Writes to a stream through a buffer, from any thread. What is still in the buffer is written when it is dropped.
class Output final : public OutputStream {
 public:
  Output(std::shared_ptr<OutputStream> stream, size_t buffer_size)
      : stream_(std::move(stream)), buffer_size_(buffer_size) {}
  ~Output() override;

  void Write(std::string_view bytes) override;
  void Sync() override;  // Only empties the buffer.
  void Close() override;

 private:
  void Flush();

  std::mutex mutex_;
  std::shared_ptr<OutputStream> stream_;  // Null once closed.
  size_t buffer_size_;
  std::string buffer_;
};

// Bytes that their producer pushes. Each consumer attaches a destination when it gets the item. What is written while
// the item is still on its way to the first one is kept for it, on disk if it is much.
class Sink : public std::enable_shared_from_this<Sink> {
 public:
  Sink();
  ~Sink();

  void Attach(std::shared_ptr<OutputStream> destination);

  // Errors are the destinations'. One that has failed is dropped, and is never closed.
  void Write(std::string_view bytes);
  void Close();

 private:
  struct Backlog;

  template <typename Action>
  void ForEachDestination(Action action);

  std::mutex mutex_;
  std::vector<std::shared_ptr<OutputStream>> destinations_;
  std::unique_ptr<Backlog> backlog_;
  bool was_attached_ = false;
  bool closed_ = false;
};

// A destination made of two functions.
std::shared_ptr<OutputStream> Destination(std::function<void(std::string_view bytes)> write,
                                          std::function<void()> close);

struct Pipe {
  std::shared_ptr<OutputStream> writer;  // Dropped without a Close, it makes the reader fail.
  Item reader;
};

// Holds 64 KiB. Past that, the writer waits up to `patience` for the reader to make room, and then goes on into a
// temporary file, so that a reader which is busy elsewhere can never hang it. If the writer is upstream
// in the circuit, a worker that waits for it is stalled (see queue.h).
Pipe MakePipe(Duration patience, bool is_fed_from_upstream = false);

}  // namespace millrace::circuit
