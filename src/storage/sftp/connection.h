#pragma once

#include <functional>
#include <memory>

#include "storage/remote/protocol.h"
#include "storage/sftp/channel.h"

namespace millrace::sftp {

// Whether a server can write after the end of a file and leave the rest alone.
enum class Appends { kUnknown, kYes, kNo };

// A storage that speaks SFTP on the channels that `open` makes. That may throw Reason, and runs on any thread.
std::shared_ptr<Storage> MakeStorage(const Server& server, Appends appends,
                                     std::function<std::unique_ptr<Channel>()> open);

}  // namespace millrace::sftp
