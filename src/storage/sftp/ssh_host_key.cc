#include <fmt/core.h>
#include <libssh/libssh.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/owned.h"
#include "base/text.h"
#include "storage/sftp/ssh_session.h"

namespace millrace::sftp {
namespace {

struct HostKey {
  std::string kind;
  std::string base64;
  std::string fingerprint;
};

std::string TakeText(char* text) {
  const auto owned = Own(text, ssh_string_free_char);
  if (text == nullptr) throw Reason(Fault::kUnavailable, "the host key cannot be read");
  return text;
}

HostKey KeyOfServer(ssh_session session) {
  ssh_key key = nullptr;
  if (ssh_get_server_publickey(session, &key) != SSH_OK) throw SshFailure(session);
  const auto owned = Own(key, ssh_key_free);
  char* base64 = nullptr;
  ssh_pki_export_pubkey_base64(key, &base64);
  HostKey shown{.kind = ssh_key_type_to_char(ssh_key_type(key)), .base64 = TakeText(base64)};
  unsigned char* hash = nullptr;
  size_t hash_size = 0;
  ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &hash_size);
  char* fingerprint = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, hash_size);
  ssh_clean_pubkey_hash(&hash);
  shown.fingerprint = TakeText(fingerprint);
  return shown;
}

// So a line of a .pub file, of known_hosts, or from ssh-keygen -l will do.
bool Mentions(std::string_view line, const HostKey& key) {
  const std::string spaced = ReplaceAll(Trim(line), "\t", " ");
  return std::ranges::any_of(Split(spaced, ' '), [&](std::string_view word) {
    return word == key.base64 || word == key.fingerprint || word == key.fingerprint + "=";
  });
}

// libssh skips such lines.
bool IsRevoked(const HostKey& key, const std::string& known_hosts) {
  std::ifstream file(known_hosts);
  for (std::string line; std::getline(file, line);) {
    if (Trim(line).starts_with("@revoked") && Mentions(line, key)) return true;
  }
  return false;
}

std::string ShellQuoted(std::string_view text) { return "'" + ReplaceAll(text, "'", "'\\''") + "'"; }

}  // namespace

void VerifyHostKey(ssh_session session, const SshLogin& login, const SshOptions& options) {
  const HostKey key = KeyOfServer(session);
  const auto refusal = [&](std::string_view verdict, const std::string& remedy) {
    return Reason(Fault::kDenied, fmt::format("its host key, {} {}, {}", key.kind, key.fingerprint, verdict),
                  "confirm that fingerprint with whoever runs the server, then " + remedy);
  };
  if (!login.host_keys.empty()) {
    if (std::ranges::any_of(login.host_keys, [&](const std::string& pin) { return Mentions(pin, key); })) return;
    throw refusal("is not the one that is pinned", "pin that key in its place");
  }
  if (IsRevoked(key, options.known_hosts)) {
    throw Reason(Fault::kDenied, fmt::format("its host key is revoked in {}", options.known_hosts));
  }
  const std::string name = login.port == 22 ? login.host : fmt::format("[{}]:{}", login.host, login.port);
  const std::string file = ShellQuoted(options.known_hosts);
  const std::string add = fmt::format("echo {} >> {}", ShellQuoted(Join({name, key.kind, key.base64}, " ")), file);
  switch (ssh_session_is_known_server(session)) {
    case SSH_KNOWN_HOSTS_OK:
      return;
    case SSH_KNOWN_HOSTS_NOT_FOUND:
    case SSH_KNOWN_HOSTS_UNKNOWN:
      throw refusal("is not in " + options.known_hosts, "run: " + add);
    case SSH_KNOWN_HOSTS_CHANGED:
    case SSH_KNOWN_HOSTS_OTHER:
      throw refusal("differs from the one in " + options.known_hosts + ", so this may be an impostor",
                    fmt::format("run: ssh-keygen -R {} -f {} && {}", ShellQuoted(name), file, add));
    default:
      throw Reason(Fault::kDenied, fmt::format("its host key cannot be looked up in {}", options.known_hosts),
                   "mend that file's line for " + name);
  }
}

}  // namespace millrace::sftp
