#pragma once

// Ways to an SSH server that cannot be reached directly. Each yields a socket that behaves as if it could.

#include <thread>

#include "base/stop.h"
#include "storage/descriptor.h"
#include "storage/sftp/ssh_session.h"

struct ssh_channel_struct;

namespace millrace::sftp {

// Through options.proxy, by HTTP CONNECT or SOCKS. Not open if there is no proxy. Throws Reason.
Descriptor ConnectThroughProxy(const SshLogin& server, const SshOptions& options, const Stop& stop);

// Has options.jump forward a connection to options.target, and carries its bytes on a thread for as long as it lives.
class JumpHost {
 public:
  JumpHost(const SshOptions& options, const Stop& stop);  // Throws Reason.
  ~JumpHost();

  Descriptor TakeSocket() { return std::move(far_end_); }

 private:
  void Carry();

  SshSession session_;
  ssh_channel_struct* channel_;  // Freed with the session.
  Descriptor jump_socket_;       // A second descriptor, since libssh closes its own when it likes.
  Descriptor near_end_;
  Descriptor far_end_;
  std::thread carrier_;
};

}  // namespace millrace::sftp
