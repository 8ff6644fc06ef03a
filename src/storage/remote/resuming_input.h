#pragma once

#include <memory>
#include <string>

#include "storage/remote/pool.h"
#include "storage/remote/protocol.h"

namespace millrace {

// The stream of every remote storage. It reads `path`, which Stat has just described as `file`, and holds a connection
// only while bytes are flowing. After a failure it backs off, connects again, checks that the file is the same or has
// only grown, and goes on at the exact byte. `server` and `pool` must outlive it.
std::unique_ptr<InputStream> OpenResumingInput(const Server& server, ConnectionPool& pool, std::string path,
                                               FileStat file, uint64_t offset);

}  // namespace millrace
