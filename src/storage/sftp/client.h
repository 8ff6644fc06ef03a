#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/clock.h"
#include "storage/sftp/channel.h"
#include "storage/sftp/wire.h"

namespace millrace::sftp {

// The status in a reply, or kOk for a reply that carries a result.
Status StatusOf(PacketReader reply);

// Returns a reply of that type, or with the status kOk. For any other, throws the Reason that fits it.
PacketReader Expect(Type type, PacketReader reply);

// Keeps many requests in flight on one channel, and pairs them with replies that may come in any order.
class Client {
 public:
  // Exchanges greetings.
  Client(std::unique_ptr<Channel> channel, Duration timeout);

  // Returns the request's id. It is sent, with any others, when a reply is next waited for.
  template <typename... Fields>
  uint32_t Ask(Type type, const Fields&... fields) {
    PacketWriter packet(outbox_, type, ++last_id_);
    (packet.Add(fields), ...);
    unclaimed_.emplace(last_id_, std::nullopt);
    return last_id_;
  }

  // The reply, which is valid until the next wait.
  PacketReader Await(uint32_t id);

  // Nothing if `keep_waiting`, which is asked at each heartbeat of silence, says no.
  std::optional<PacketReader> Await(uint32_t id, const std::function<bool()>& keep_waiting);

  template <typename... Fields>
  PacketReader Call(Type type, const Fields&... fields) {
    return Await(Ask(type, fields...));
  }

  void Flush();

  bool Supports(std::string_view extension) const { return extensions_.contains(extension); }

 private:
  std::optional<std::string_view> NextPacket(const std::function<bool()>& keep_waiting);

  std::unique_ptr<Channel> channel_;
  Duration timeout_;
  Buffer outbox_;
  Inbox inbox_;
  std::set<std::string, std::less<>> extensions_;
  uint32_t last_id_ = 0;
  std::map<uint32_t, std::optional<std::string>> unclaimed_;  // By id, with the reply if it came out of turn.
  std::string claimed_;
};

}  // namespace millrace::sftp
