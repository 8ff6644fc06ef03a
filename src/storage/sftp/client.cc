#include "storage/sftp/client.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "storage/remote/connection.h"

namespace millrace::sftp {
namespace {

bool Always() { return true; }

Reason Refusal(PacketReader reply) {
  const auto status = static_cast<Status>(reply.Number());
  const std::string_view said = reply.at_end() ? "" : reply.Text();
  const std::string reason =
      "the server says " + (said.empty() ? fmt::format("status {}", static_cast<uint32_t>(status)) : Quoted(said));
  switch (status) {
    case Status::kNoSuchFile:
      return {Fault::kNotFound, reason};
    case Status::kDenied:
      return {Fault::kDenied, reason, "check the login, and what it may do there"};
    case Status::kBadMessage:
    case Status::kUnsupported:
      return {Fault::kDenied, reason};
    case Status::kFailure:
      return {Fault::kUnavailable, reason, "check that the server has space, and that the file is not in use"};
    default:
      return {Fault::kUnavailable, reason};
  }
}

}  // namespace

Status StatusOf(PacketReader reply) {
  return reply.type() == Type::kStatus ? static_cast<Status>(reply.Number()) : Status::kOk;
}

PacketReader Expect(Type type, PacketReader reply) {
  if (StatusOf(reply) != Status::kOk) throw Refusal(reply);
  if (reply.type() != type) throw Reason(Fault::kUnavailable, "the server sent a reply of the wrong kind");
  return reply;
}

Client::Client(std::unique_ptr<Channel> channel, Duration timeout) : channel_(std::move(channel)), timeout_(timeout) {
  const PacketWriter greeting(outbox_, Type::kInit, kProtocolVersion);
  PacketReader answer = Expect(Type::kVersion, PacketReader(*NextPacket(Always)));
  if (answer.id() != kProtocolVersion) {
    throw Reason(Fault::kDenied, fmt::format("the server speaks version {} of SFTP, not 3", answer.id()));
  }
  while (!answer.at_end()) {
    extensions_.emplace(answer.Text());
    answer.Text();
  }
}

PacketReader Client::Await(uint32_t id) { return *Await(id, Always); }

std::optional<PacketReader> Client::Await(uint32_t id, const std::function<bool()>& keep_waiting) {
  if (std::optional<std::string>& early = unclaimed_.at(id)) {
    claimed_ = std::move(*early);
    unclaimed_.erase(id);
    return PacketReader(claimed_);
  }
  while (const std::optional<std::string_view> packet = NextPacket(keep_waiting)) {
    const PacketReader reply(*packet);
    const auto request = unclaimed_.find(reply.id());
    if (request == unclaimed_.end() || request->second) {
      throw Reason(Fault::kUnavailable, "the server answered a request that was not made");
    }
    if (reply.id() == id) {
      unclaimed_.erase(request);
      return reply;
    }
    request->second = *packet;
  }
  return std::nullopt;
}

void Client::Flush() {
  if (!outbox_.empty()) channel_->Send(outbox_.view());
  outbox_.Clear();
}

std::optional<std::string_view> Client::NextPacket(const std::function<bool()>& keep_waiting) {
  Flush();
  for (Instant heard = Now();;) {
    if (const std::optional<std::string_view> packet = inbox_.Next()) return packet;
    if (channel_->Receive(inbox_.buffer(), kHeartbeat)) {
      heard = Now();
    } else if (Now() - heard >= timeout_) {
      throw Reason(Fault::kUnavailable, "the server was silent for " + FormatDuration(timeout_),
                   "if it is only slow, raise connection.timeout");
    } else if (!keep_waiting()) {
      return std::nullopt;
    }
  }
}

}  // namespace millrace::sftp
