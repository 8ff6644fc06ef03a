#pragma once

#include <memory>

#include "storage/ftp/session.h"

namespace millrace {

// Logs in. Uses MLSD and MLST where the server offers them, and otherwise LIST, SIZE and MDTM.
std::unique_ptr<Connection> ConnectToFtp(const Server& server, const FtpSettings& settings);

}  // namespace millrace
