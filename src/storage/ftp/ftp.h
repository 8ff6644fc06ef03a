#pragma once

#include "storage/remote/protocol.h"

namespace millrace {

Protocol FtpProtocol();

// Explicit TLS, or implicit on request and on port 990.
Protocol FtpsProtocol();

}  // namespace millrace
