#pragma once

// Reading and writing an open file with many requests in flight, so that a round trip is not paid for each piece.

#include <cstdint>
#include <string_view>

#include "storage/remote/connection.h"
#include "storage/sftp/client.h"

namespace millrace::sftp {

// No more than this is written and not yet confirmed, so only so much can have landed out of order.
inline constexpr uint64_t kWriteWindow = 2 << 20;

// A run of bytes in an open file, and the most that the server takes in one request.
struct Extent {
  std::string_view handle;
  uint64_t offset = 0;
  uint64_t length = 0;
  uint32_t piece = 0;
};

// Ends early if the receiver says so or the file ends. Returns false if replies are then still on their way, which
// leaves the client of no further use.
[[nodiscard]] bool ReadPipelined(Client& client, Extent extent, const Receiver& receive);

void WritePipelined(Client& client, Extent extent, InputStream& source);

}  // namespace millrace::sftp
