#include "base/system.h"

#include <unistd.h>

#include <array>

namespace millrace {

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace millrace
