#include "storage/locator.h"

#include "storage/path.h"

namespace millrace {

const Spec& ConnectionSpec() {
  static const Spec spec{.name = "connection", .summary = "How to reach a server."};
  return spec;
}

Locator::Locator(std::string folder, std::shared_ptr<Storage> local, const Stop& stop)
    : folder_(std::move(folder)), local_(std::move(local)), stop_(stop) {}

Location Locator::Locate(const ConfigNode& uri, const Settings& connection) {
  if (uri.text.starts_with("file://")) return Local(uri.text.substr(7));
  if (uri.text.find("://") != std::string::npos) {
    connection.problems().Add(uri.place, "unknown protocol", "a path, or a file:// URI");
  }
  return Local(uri.text);
}

Location Locator::Local(const std::string& path) const { return {local_, AbsolutePath(folder_, path)}; }

}  // namespace millrace
