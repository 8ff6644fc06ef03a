#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <span>
#include <thread>

#include "base/buffer.h"
#include "base/stop.h"
#include "storage/remote/connection.h"

namespace millrace {

// Runs one download on a thread of its own, a bounded way ahead of the thread that reads it.
class ReadAhead {
 public:
  // The download is ended early, once it has had a fair turn, if `contended` says that its connection is wanted.
  ReadAhead(std::function<void(const Receiver&)> download, std::function<bool()> contended, const Stop& stop);
  ~ReadAhead();

  // Once every byte that came has been read, returns 0 or throws what the download threw. A stop ends a download that
  // has fallen silent.
  size_t Read(std::span<char> into);

 private:
  bool Receive(std::string_view bytes);
  bool MustGiveWay() const;
  size_t waiting() const { return received_ - read_; }

  const std::function<bool()> contended_;
  const Stop& stop_;
  Buffer ring_;
  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t received_ = 0;
  uint64_t read_ = 0;
  Instant first_byte_;
  bool abandoned_ = false;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace millrace
