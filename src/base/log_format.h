#pragma once

#include <string>
#include <string_view>

#include "base/log.h"

namespace millrace {

// From now on each line of the log is what `format` makes of a message, whose secrets are masked already.
void SetLogFormat(std::string (*format)(std::string_view level, std::string_view message));

}  // namespace millrace
