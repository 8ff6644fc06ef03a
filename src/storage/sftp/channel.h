#pragma once

#include <chrono>
#include <string_view>

#include "base/buffer.h"

namespace millrace::sftp {

// A stream of bytes to and from an SFTP server. Both calls throw Reason once it is broken. Its destructor never waits
// for the server.
class Channel {
 public:
  virtual ~Channel() = default;

  // Adds what has come to `into`. False if nothing came within `wait`.
  virtual bool Receive(Buffer& into, std::chrono::milliseconds wait) = 0;

  // Gives up when the server has taken nothing for its time limit.
  virtual void Send(std::string_view bytes) = 0;
};

}  // namespace millrace::sftp
