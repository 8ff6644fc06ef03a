#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "storage/remote/connection.h"

namespace millrace {

// Lends a bounded number of connections, first come first served, and keeps them for the next caller. Thread-safe.
//
// It cannot deadlock so long as whoever holds a connection and waits for another thread gives it up when the pool is
// `contended`, as a download does, or leaves one for that thread, as uploads do.
class ConnectionPool {
 public:
  using Connect = std::function<std::unique_ptr<Connection>()>;
  using Work = std::function<void(Connection&)>;

  ConnectionPool(size_t limit, Connect connect) : limit_(limit), connect_(std::move(connect)) {}

  // Servers drop idle connections without a word, so if a kept one fails, `work` runs again at once on a new one.
  void Use(const Work& work);

  // The same, but all uploads together leave one connection free, since their source may need it.
  void UseToUpload(const Work& work);

  // Whether someone is waiting for a connection.
  bool contended() const;

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Instant since;
  };

  std::unique_ptr<Connection> TakeTurn();  // Null if the caller is to connect.
  void EndTurn(std::unique_ptr<Connection> connection);

  const size_t limit_;
  const Connect connect_;
  mutable std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::vector<Idle> idle_;  // The longest idle first.
  uint64_t turns_asked_ = 0;
  uint64_t turns_ended_ = 0;
  size_t uploads_ = 0;  // Not a std::counting_semaphore, which can lose a wake-up (GCC bug 104928).
};

}  // namespace millrace
