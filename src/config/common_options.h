#pragma once

// Kinds of option that components of several layers have. Mistakes go to the settings' problems.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/retry.h"
#include "config/spec.h"

namespace millrace {

// The option `name`, which must be from 1 to `most`. After a mistake, 1.
size_t ReadCount(const Settings& settings, std::string_view name, int64_t most);

// The options `retries` and `retry_delay`.
RetryPolicy ReadRetryPolicy(const Settings& settings);

}  // namespace millrace
