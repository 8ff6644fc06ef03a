#pragma once

#include "storage/remote/protocol.h"

namespace millrace {

Protocol WebHdfsProtocol();
Protocol SecureWebHdfsProtocol();

// The port in an hdfs:// URI is that of Hadoop's own protocol. It is left alone, and `http_port` is used instead.
Protocol HdfsProtocol();

}  // namespace millrace
