#pragma once

#include <memory>

#include "storage/storage.h"

namespace millrace {

// Writes a new file on a server with the promises of a local stream: one thread may sync while another writes, and
// what was synced is on the server, whatever its protocol. Until then the bytes wait in files named after `scratch`.
std::unique_ptr<OutputStream> MakeSpooledStream(Location remote, Location scratch);

}  // namespace millrace
