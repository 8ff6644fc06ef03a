#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/retry.h"
#include "config/spec.h"
#include "storage/storage.h"

namespace millrace {

// A server and how to deal with it: what a URI and the common `connection` options say.
struct Server {
  std::string scheme;
  std::string host;  // An IPv6 address has no brackets.
  int port = 0;      // The URI's, or else the protocol's default.
  std::string user;
  std::string password;
  Duration timeout{};  // The longest that the server may stay silent.
  RetryPolicy retry;
  size_t connections = 0;
  const Stop* stop = nullptr;
  std::string flow_folder;  // Where relative paths in options start.
  std::string root;         // "scheme://user@host:port", with no password and no default port.

  std::string Uri(std::string_view path) const;

  // "cannot ACTION URI: REASON".
  Error Failure(Fault fault, std::string_view action, std::string_view path, std::string_view reason,
                std::string hint = {}) const;

  // The file on this machine that an option names: from the flow's folder, or after "~/" from the user's home.
  std::string LocalFile(std::string_view path) const;
};

// One URI scheme, listed in the table in locator.cc.
struct Protocol {
  std::string_view scheme;
  int default_port = 0;

  // What it adds to `connection`. Protocols that declare the same name share the option.
  std::vector<Option> options;

  // Does no I/O. Reports mistakes to the settings' problems, and returns a storage all the same.
  std::shared_ptr<Storage> (*open)(const Server& server, const Settings& connection) = nullptr;
};

}  // namespace millrace
