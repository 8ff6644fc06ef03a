#pragma once

#include <string>

namespace millrace {

std::string HostName();

}  // namespace millrace
