#pragma once

#include <string>
#include <string_view>

#include "base/owned.h"
#include "storage/descriptor.h"
#include "storage/sftp/ssh_options.h"
#include "storage/sftp/wire.h"

struct ssh_session_struct;

namespace millrace::sftp {

// An SSH connection to a server whose key has been checked, logged in. It reads no ssh_config.
class SshSession {
 public:
  // Speaks over `tunnel` if that is open, and otherwise connects by itself. Throws Reason.
  SshSession(const SshLogin& login, const SshOptions& options, Descriptor tunnel);

  ssh_session_struct* get() const { return session_.get(); }

 private:
  Owned<ssh_session_struct> session_;
};

// Why a call on the session failed or ran out of time.
Reason SshFailure(ssh_session_struct* session);

// The two steps of a login. Each throws a Reason of Fault::kDenied that says what to do about a refusal.
void VerifyHostKey(ssh_session_struct* session, const SshLogin& login, const SshOptions& options);
void Authenticate(ssh_session_struct* session, const SshLogin& login, const SshOptions& options);

}  // namespace millrace::sftp
