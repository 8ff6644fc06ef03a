#include "storage/remote/pool.h"

#include "base/error.h"
#include "base/log.h"

namespace millrace {
namespace {

// Firewalls forget a quiet connection after a few minutes, and finding that out would take a whole timeout.
constexpr std::chrono::minutes kLongestIdle{2};

// Leaves `connection` null unless it is known to be in order.
void Attempt(std::unique_ptr<Connection>& connection, const ConnectionPool::Work& work) {
  std::unique_ptr<Connection> busy = std::move(connection);
  try {
    work(*busy);
  } catch (const Error& error) {
    if (error.fault() != Fault::kUnavailable && busy->reusable()) connection = std::move(busy);
    throw;
  }
  if (busy->reusable()) connection = std::move(busy);
}

bool AttemptOnKept(std::unique_ptr<Connection>& connection, const ConnectionPool::Work& work) {
  try {
    Attempt(connection, work);
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::kUnavailable) throw;
    LogDebug("{}; connecting again", error.what());
    return false;
  }
}

}  // namespace

void ConnectionPool::Use(const Work& work) {
  std::unique_ptr<Connection> connection = TakeTurn();
  try {
    if (connection == nullptr || !AttemptOnKept(connection, work)) {
      connection = connect_();
      Attempt(connection, work);
    }
  } catch (...) {
    EndTurn(std::move(connection));
    throw;
  }
  EndTurn(std::move(connection));
}

void ConnectionPool::UseToUpload(const Work& work) {
  std::unique_lock lock(mutex_);
  turn_ended_.wait(lock, [&] { return uploads_ + 1 < limit_; });
  ++uploads_;
  lock.unlock();
  const std::shared_ptr<void> at_exit(nullptr, [this](void*) {
    const std::lock_guard ending(mutex_);
    --uploads_;
    turn_ended_.notify_all();
  });
  Use(work);
}

bool ConnectionPool::contended() const {
  const std::lock_guard lock(mutex_);
  return turns_asked_ > turns_ended_ + limit_;
}

std::unique_ptr<Connection> ConnectionPool::TakeTurn() {
  std::vector<Idle> expired;  // Closed after the lock is released.
  std::unique_lock lock(mutex_);
  const uint64_t turn = turns_asked_++;
  turn_ended_.wait(lock, [&] { return turn < turns_ended_ + limit_; });
  while (!idle_.empty() && Now() - idle_.front().since > kLongestIdle) {
    expired.push_back(std::move(idle_.front()));
    idle_.erase(idle_.begin());
  }
  if (idle_.empty()) return nullptr;
  std::unique_ptr<Connection> connection = std::move(idle_.back().connection);
  idle_.pop_back();
  return connection;
}

void ConnectionPool::EndTurn(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  if (connection != nullptr) idle_.push_back({std::move(connection), Now()});
  ++turns_ended_;
  turn_ended_.notify_all();
}

}  // namespace millrace
