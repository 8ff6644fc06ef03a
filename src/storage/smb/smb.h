#pragma once

#include "storage/remote/protocol.h"

namespace millrace {

// smb://host/share/path, for SMB 2 and 3.
//
// libsmbclient is under the GPL and cannot be used from two threads, so each connection is a process of the program
// millrace-smb, which stands beside this one. It serves the shares as an SFTP server would, on its standard input.
Protocol SmbProtocol();

}  // namespace millrace
