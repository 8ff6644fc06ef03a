#pragma once

// What the protocols that run over TLS share.

#include <string>

#include "storage/remote/protocol.h"

namespace millrace {

inline Option CaFileOption() {
  return {"ca_file", OptionType::kText,
          "FTPS, S3 and HDFS: a file of PEM certificates to trust in place of the system's authorities."};
}

// Empty if the option was not given.
inline std::string CaFile(const Server& server, const Settings& connection) {
  return connection.Has("ca_file") ? server.LocalFile(connection.Text("ca_file")) : "";
}

}  // namespace millrace
