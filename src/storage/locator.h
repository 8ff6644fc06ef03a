#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/stop.h"
#include "config/spec.h"
#include "storage/storage.h"

namespace millrace {

// The options under `connection`, for every protocol.
const Spec& ConnectionSpec();

// Turns the paths and URIs of one flow into locations. It opens no connection: a storage connects when first used.
class Locator {
 public:
  // Relative paths start at `folder`, on `local`. `stop` ends the retries of remote storages, and must outlive them.
  Locator(std::string folder, std::shared_ptr<Storage> local, const Stop& stop);

  // `uri` is a path, or a URI of any protocol; `connection` was read with ConnectionSpec. Locations with the same
  // server, login and options share one Storage, and so its connections. A mistake goes to the settings' problems, and
  // the result is then still safe to hold.
  Location Locate(const ConfigNode& uri, const Settings& connection);

  Location Local(const std::string& path) const;

 private:
  Location Remote(const std::string& text, const Settings& connection);

  std::string folder_;
  std::shared_ptr<Storage> local_;
  const Stop& stop_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Storage>> remote_;  // By server, login and options.
};

}  // namespace millrace
