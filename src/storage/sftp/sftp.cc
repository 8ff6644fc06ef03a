#include "storage/sftp/sftp.h"

#include <libssh/libssh.h>

#include "base/log.h"
#include "base/text.h"
#include "storage/sftp/connection.h"
#include "storage/sftp/tunnel.h"
#include "storage/uri.h"

namespace millrace {
namespace sftp {
namespace {

constexpr int kDefaultPort = 22;

class SshChannel final : public Channel {
 public:
  SshChannel(const SshOptions& options, const Stop& stop)
      : jump_(options.jump ? std::make_unique<JumpHost>(options, stop) : nullptr),
        session_(options.target, options,
                 jump_ ? jump_->TakeSocket() : ConnectThroughProxy(options.target, options, stop)),
        channel_(ssh_channel_new(session_.get())) {
    if (ssh_channel_open_session(channel_) != SSH_OK) throw SshFailure(session_.get());
    if (ssh_channel_request_subsystem(channel_, "sftp") == SSH_OK) return;
    if (!std::string_view(ssh_get_error(session_.get())).starts_with("Channel request")) {
      throw SshFailure(session_.get());
    }
    throw Reason(Fault::kDenied, "the server takes the login, but does not offer SFTP");
  }

  bool Receive(Buffer& into, std::chrono::milliseconds wait) override {
    // libssh lets the server send as far ahead as a read has room for, and tells it so in a packet each time. Offering
    // much room now and then keeps a long link full, with few such packets.
    constexpr uint32_t kWideRoom = 10 << 20;
    constexpr uint32_t kNarrowRoom = 512 << 10;
    const uint32_t room = since_wide_read_ >= kNarrowRoom ? kWideRoom : kNarrowRoom;
    if (room == kWideRoom) since_wide_read_ = 0;
    const int count = ssh_channel_read_timeout(channel_, into.Room(room), room, 0, static_cast<int>(wait.count()));
    if (count == SSH_ERROR) throw SshFailure(session_.get());
    if (count <= 0) {
      if (ssh_channel_is_eof(channel_) != 0) throw Reason(Fault::kUnavailable, "the server ended the session");
      return false;
    }
    into.Extend(count);
    since_wide_read_ += count;
    return true;
  }

  void Send(std::string_view bytes) override {
    const int count = ssh_channel_write(channel_, bytes.data(), bytes.size());
    if (count != static_cast<int>(bytes.size())) throw SshFailure(session_.get());
  }

 private:
  std::unique_ptr<JumpHost> jump_;
  SshSession session_;
  ssh_channel channel_;  // Freed with the session.
  size_t since_wide_read_ = 0;
};

std::vector<std::string> ReadIdentities(const Server& server, const Settings& connection, std::string_view option) {
  std::vector<std::string> identities = connection.TextList(option);
  for (std::string& identity : identities) {
    if (IsKeyText(identity)) {
      RegisterSecret(identity);
    } else {
      identity = server.LocalFile(identity);
    }
  }
  return identities;
}

std::vector<std::string> ReadHostKeys(const Settings& connection, std::string_view option) {
  std::vector<std::string> keys = connection.TextList(option);
  for (const std::string& key : keys) {
    if (key.find("AAAA") != std::string::npos || key.find("SHA256:") != std::string::npos) continue;
    connection.Refuse(option, Quoted(key) + " is neither a public key nor a SHA-256 fingerprint",
                      R"("ssh-ed25519 AAAA..." or "SHA256:...")");
  }
  return keys;
}

std::optional<SshLogin> ReadJumpHost(const Server& server, const Settings& connection) {
  if (!connection.Has("jump_host")) return std::nullopt;
  try {
    const ParsedUri jump = ParseAuthority(connection.Text("jump_host"));
    return SshLogin{.host = jump.host,
                    .port = jump.port != 0 ? jump.port : kDefaultPort,
                    .user = jump.user.empty() ? server.user : jump.user,
                    .password = jump.password,
                    .identities = ReadIdentities(server, connection,
                                                 connection.Has("jump_identity") ? "jump_identity" : "identity"),
                    .host_keys = ReadHostKeys(connection, "jump_host_key")};
  } catch (const Error&) {
    connection.Refuse("jump_host", "jump_host is not the address of a server", "user@host:port");
    return std::nullopt;
  }
}

bool IsProxy(const std::string& text) {
  try {
    const ParsedUri proxy = ParseUri(text);
    return proxy.port != 0 && (proxy.scheme == "http" || proxy.scheme == "socks5" || proxy.scheme == "socks5h");
  } catch (const Error&) {
    return false;
  }
}

std::shared_ptr<Storage> Open(const Server& server, const Settings& connection) {
  const SshOptions options{.target = {.host = server.host,
                                      .port = server.port,
                                      .user = server.user,
                                      .password = server.password,
                                      .identities = ReadIdentities(server, connection, "identity"),
                                      .host_keys = ReadHostKeys(connection, "host_key")},
                           .jump = ReadJumpHost(server, connection),
                           .proxy = connection.Text("proxy"),
                           .passphrase = connection.Text("passphrase"),
                           .known_hosts = server.LocalFile(connection.Text("known_hosts")),
                           .ssh_folder = server.LocalFile("~/.ssh"),
                           .legacy_algorithms = connection.Boolean("legacy_algorithms"),
                           .timeout = server.timeout};
  if (connection.Has("proxy") && !IsProxy(options.proxy)) {
    connection.Refuse("proxy", "proxy is not the address of a proxy", "http://host:port or socks5://host:port");
  }
  return MakeStorage(server, Appends::kUnknown,
                     [options, stop = server.stop] { return std::make_unique<SshChannel>(options, *stop); });
}

}  // namespace
}  // namespace sftp

Protocol SftpProtocol() {
  return {
      .scheme = "sftp",
      .default_port = sftp::kDefaultPort,
      .options =
          {{"identity", OptionType::kTextList,
            "SFTP: the private keys to try, each a path or the key itself. With neither this nor a password, the SSH "
            "agent and the usual keys in ~/.ssh are tried."},
           {"passphrase", OptionType::kSecret, "SFTP: what unlocks the private keys."},
           {"known_hosts", OptionType::kText, "SFTP: the file of trusted host keys.", "~/.ssh/known_hosts"},
           {"host_key", OptionType::kTextList,
            "SFTP: the host keys to trust in place of known_hosts, each a public key or a SHA256: fingerprint."},
           {"legacy_algorithms", OptionType::kBoolean,
            "SFTP: also allow CBC ciphers, SHA-1 and DSA, for a server that has nothing better.", "false"},
           {"proxy", OptionType::kText,
            "SFTP: a proxy to go through, as http://host:port or socks5://host:port, with user:password@ if need be."},
           {"jump_host", OptionType::kText,
            "SFTP: an SSH server to go through, as user@host:port, or user:password@host:port."},
           {"jump_identity", OptionType::kTextList, "SFTP: the keys for the jump host, if not those of identity."},
           {"jump_host_key", OptionType::kTextList, "SFTP: as host_key, for the jump host."}},
      .open = sftp::Open};
}

}  // namespace millrace
