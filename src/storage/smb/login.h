#pragma once

#include <cstdint>
#include <string>

#include "storage/sftp/wire.h"

namespace millrace::smb {

// The first packet that millrace-smb is sent. Arguments and the environment would show the password to others.
struct Login {
  std::string host;  // As in a URL.
  uint32_t port = 0;
  std::string domain;
  std::string user;
  std::string password;
  uint32_t timeout_ms = 0;
  bool encrypt = false;

  void WriteTo(Buffer& into) const {
    sftp::PacketWriter packet(into, sftp::Type::kExtended, 0);
    packet.Add(host).Add(port).Add(domain).Add(user).Add(password).Add(timeout_ms).Add(uint32_t{encrypt});
  }

  static Login ReadFrom(sftp::PacketReader packet) {
    const auto text = [&] { return std::string(packet.Text()); };
    return {text(), packet.Number(), text(), text(), text(), packet.Number(), packet.Number() != 0};
  }
};

}  // namespace millrace::smb
