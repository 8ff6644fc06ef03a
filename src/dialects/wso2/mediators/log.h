#pragma once

#include <string_view>

#include "base/log.h"

namespace millrace::wso2 {

// Ours for one of log4j's, from TRACE to FATAL, in any letter case.
LogLevel LogLevelNamed(std::string_view category);

}  // namespace millrace::wso2
