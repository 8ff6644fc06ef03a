#include "storage/remote/protocol.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "storage/path.h"
#include "storage/uri.h"

namespace millrace {
namespace {

std::string HomeFolder() {
  if (const char* home = std::getenv("HOME")) return home;
  const passwd* account = getpwuid(geteuid());
  return account != nullptr ? account->pw_dir : "/";
}

}  // namespace

std::string Server::Uri(std::string_view path) const { return root + EscapePercentSigns(path); }

Error Server::Failure(Fault fault, std::string_view action, std::string_view path, std::string_view reason,
                      std::string hint) const {
  return {fault, fmt::format("cannot {} {}: {}", action, Uri(path), reason), std::move(hint)};
}

std::string Server::LocalFile(std::string_view path) const {
  return path.starts_with("~/") ? AbsolutePath(HomeFolder(), path.substr(2)) : AbsolutePath(flow_folder, path);
}

}  // namespace millrace
