#pragma once

// Simple's functions of dates. Each takes what follows its name, and throws Fault::kUsage.

#include <string_view>

#include "dialects/camel/message/exchange.h"

namespace millrace::camel {

Formula CompileDate(std::string_view rest);        // ":now-24h:PATTERN". With no pattern it gives a Date.
Formula CompileDateInZone(std::string_view rest);  // ":now:ZONE:PATTERN".

}  // namespace millrace::camel
