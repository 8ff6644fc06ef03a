#pragma once

#include <string>

#include "dialects/gingester/values.h"

namespace millrace::gingester {

// An item with its context, as Probe prints it. `limit` bounds each collection and each text in the context.
std::string ProbeText(const Context& context, const Item& item, size_t limit);

}  // namespace millrace::gingester
