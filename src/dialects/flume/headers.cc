#include "dialects/flume/headers.h"

#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/java.h"
#include "base/log.h"
#include "base/system.h"
#include "base/utf8.h"
#include "state/ledger.h"
#include "storage/path.h"

namespace millrace::flume {
namespace {

std::string ResolveHost(int flags) {
  const addrinfo hints{.ai_family = AF_INET};
  addrinfo* found = nullptr;
  int code = getaddrinfo(HostName().c_str(), nullptr, &hints, &found);
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::array<char, NI_MAXHOST> text{};
  if (code == 0) code = getnameinfo(found->ai_addr, found->ai_addrlen, text.data(), text.size(), nullptr, 0, flags);
  if (code == 0) return text.data();
  LogWarning("cannot look up {}, so that name stands for this machine: {}", HostName(), gai_strerror(code));
  return HostName();
}

}  // namespace

void HeaderRecipe::Set(std::string name, std::optional<std::string> value, bool preserve_existing) {
  if (!preserve_existing || !For({}).contains(name)) added_[std::move(name)] = std::move(value);
}

Headers HeaderRecipe::For(const FileFacts& file) const {
  const std::string now = std::to_string(EpochMillis());
  Headers headers{{"fileName", AsUtf8(NameOf(file.name))}, {"timestamp", now}};
  for (const auto& [name, value] : added_) headers[name] = value.value_or(now);
  return headers;
}

std::vector<std::pair<std::string, std::string>> InJavaOrder(const Headers& headers) {
  std::vector<std::pair<std::string, std::string>> listed(headers.begin(), headers.end());
  std::ranges::stable_sort(listed, {}, [](const auto& header) {
    constexpr uint32_t kBuckets = 16;
    uint32_t hash = 0;
    for (const unsigned char byte : header.first) hash = 31 * hash + byte;
    return (hash ^ (hash >> 16)) % kBuckets;
  });
  return listed;
}

std::string HostAddress() { return ResolveHost(NI_NUMERICHOST); }

std::string CanonicalHostName() { return ResolveHost(0); }

}  // namespace millrace::flume
