#include "storage/sftp/ssh_session.h"

#include <libssh/libssh.h>
#include <sys/socket.h>

#include <array>
#include <new>

#include "base/text.h"

namespace millrace::sftp {
namespace {

struct Algorithms {
  ssh_options_e option;
  std::string_view current;
  std::string_view legacy;
};

// AES-GCM leads because processors have instructions for it.
constexpr std::string_view kCiphers =
    "aes128-gcm@openssh.com,aes256-gcm@openssh.com,aes128-ctr,aes192-ctr,aes256-ctr,chacha20-poly1305@openssh.com";
constexpr std::string_view kLegacyCiphers = "aes128-cbc,aes192-cbc,aes256-cbc,3des-cbc";
constexpr std::string_view kMacs =
    "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512";
constexpr std::string_view kLegacyMacs = "hmac-sha1-etm@openssh.com,hmac-sha1";
constexpr std::string_view kKeyExchanges =
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521,"
    "diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512,diffie-hellman-group18-sha512,"
    "diffie-hellman-group14-sha256";
constexpr std::string_view kLegacyKeyExchanges =
    "diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1";
constexpr std::string_view kSignatures =
    "ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256";
constexpr std::string_view kLegacySignatures = "ssh-rsa,ssh-dss";

constexpr std::array<Algorithms, 7> kAlgorithms{{
    {SSH_OPTIONS_CIPHERS_C_S, kCiphers, kLegacyCiphers},
    {SSH_OPTIONS_CIPHERS_S_C, kCiphers, kLegacyCiphers},
    {SSH_OPTIONS_HMAC_C_S, kMacs, kLegacyMacs},
    {SSH_OPTIONS_HMAC_S_C, kMacs, kLegacyMacs},
    {SSH_OPTIONS_KEY_EXCHANGE, kKeyExchanges, kLegacyKeyExchanges},
    {SSH_OPTIONS_HOSTKEYS, kSignatures, kLegacySignatures},
    {SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, kSignatures, kLegacySignatures},
}};

// A server with several host keys shows the first kind that we name, which should be a kind that is pinned.
std::string PinnedKindsFirst(std::string_view signatures, const std::vector<std::string>& host_keys) {
  std::vector<std::string_view> pinned;
  std::vector<std::string_view> others;
  for (const std::string_view signature : Split(signatures, ',')) {
    const std::string_view kind = signature.starts_with("rsa-") ? "ssh-rsa" : signature;
    bool is_pinned = false;
    for (const std::string& key : host_keys) is_pinned = is_pinned || key.find(kind) != std::string::npos;
    (is_pinned ? pinned : others).push_back(signature);
  }
  pinned.insert(pinned.end(), others.begin(), others.end());
  return Join(pinned, ",");
}

timeval ToTimeval(Duration duration) {
  const int64_t microseconds = std::chrono::ceil<std::chrono::milliseconds>(duration).count() * 1000;
  return {microseconds / 1'000'000, microseconds % 1'000'000};
}

void Configure(ssh_session session, const SshLogin& login, const SshOptions& options) {
  const auto set = [&](ssh_options_e option, const void* value) {
    if (ssh_options_set(session, option, value) != SSH_OK) throw Reason(Fault::kDenied, ssh_get_error(session));
  };
  const auto set_path = [&](ssh_options_e option, const std::string& path) {
    set(option, ReplaceAll(path, "%", "%%").c_str());
  };
  const bool read_config = false;
  const int no_delay = 1;
  const timeval timeout = ToTimeval(options.timeout);
  set(SSH_OPTIONS_PROCESS_CONFIG, &read_config);
  set(SSH_OPTIONS_HOST, login.host.c_str());
  set(SSH_OPTIONS_PORT, &login.port);
  if (!login.user.empty()) set(SSH_OPTIONS_USER, login.user.c_str());
  set(SSH_OPTIONS_NODELAY, &no_delay);
  set(SSH_OPTIONS_TIMEOUT, &timeout.tv_sec);
  set(SSH_OPTIONS_TIMEOUT_USEC, &timeout.tv_usec);
  set(SSH_OPTIONS_SSH_DIR, options.ssh_folder.c_str());
  set_path(SSH_OPTIONS_KNOWNHOSTS, login.host_keys.empty() ? options.known_hosts : "/dev/null");
  if (!login.host_keys.empty()) set_path(SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
  for (const auto& [option, current, legacy] : kAlgorithms) {
    const std::string allowed = options.legacy_algorithms ? Join({current, legacy}, ",") : std::string(current);
    set(option, (option == SSH_OPTIONS_HOSTKEYS ? PinnedKindsFirst(allowed, login.host_keys) : allowed).c_str());
  }
}

void DisconnectAndFree(ssh_session session) {
  ssh_disconnect(session);
  ssh_free(session);
}

}  // namespace

// ssh_disconnect forgets a socket that it was given, while ssh_free closes it.
SshSession::SshSession(const SshLogin& login, const SshOptions& options, Descriptor tunnel)
    : session_(ssh_new(), tunnel ? ssh_free : DisconnectAndFree) {
  if (session_ == nullptr) throw std::bad_alloc();
  Configure(get(), login, options);
  if (const int socket = tunnel.Release(); socket >= 0) ssh_options_set(get(), SSH_OPTIONS_FD, &socket);
  if (ssh_connect(get()) != SSH_OK) throw SshFailure(get());
  // libssh times its waits, but then sends on a socket that blocks.
  const timeval timeout = ToTimeval(options.timeout);
  setsockopt(ssh_get_fd(get()), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  VerifyHostKey(get(), login, options);
  Authenticate(get(), login, options);
}

Reason SshFailure(ssh_session session) {
  const std::string said(Trim(ssh_get_error(session)));
  const auto mentions = [&](std::string_view text) { return said.find(text) != std::string::npos; };
  if (mentions("no match for method")) {
    return {Fault::kDenied, "there is no algorithm in common: " + said,
            "for an old server, set connection.legacy_algorithms: true"};
  }
  if (mentions("Too many authentication failures")) {
    return {Fault::kDenied, "the server takes no more attempts", "name the right key in connection.identity"};
  }
  // A refusal earlier in the login leaves its message behind, and running out of time leaves none.
  if (ssh_get_error_code(session) == SSH_FATAL) return {Fault::kUnavailable, said};
  if (ssh_is_connected(session) == 0) return {Fault::kUnavailable, "the connection was closed"};
  return {Fault::kUnavailable, "the server did not answer in time", "if it is only slow, raise connection.timeout"};
}

}  // namespace millrace::sftp
