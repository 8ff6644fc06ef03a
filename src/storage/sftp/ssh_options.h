#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace millrace::sftp {

// One SSH server, and how to log in to it.
struct SshLogin {
  std::string host;
  int port = 0;
  std::string user;  // Empty for the user that runs millrace.
  std::string password;
  std::vector<std::string> identities;  // Each a private key, or the path of one.
  std::vector<std::string> host_keys;   // If there are any, known_hosts is not used.
};

struct SshOptions {
  SshLogin target;
  std::optional<SshLogin> jump;
  std::string proxy;  // Leads to the jump host if there is one.
  std::string passphrase;
  std::string known_hosts;
  std::string ssh_folder;  // ~/.ssh
  bool legacy_algorithms = false;
  Duration timeout{};
};

inline bool IsKeyText(std::string_view identity) { return identity.find("-----BEGIN") != std::string_view::npos; }

}  // namespace millrace::sftp
