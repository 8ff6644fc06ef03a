#pragma once

#include "storage/remote/protocol.h"

namespace millrace {

// sftp://, on libssh. A path is absolute, or starts with /~/ for the login folder.
Protocol SftpProtocol();

}  // namespace millrace
