#pragma once

#include <string_view>

#include "data/moment.h"
#include "expr/date_pattern.h"

namespace millrace::expr {

// As ReadMoment, but throws Fault::kBadRecord with the cause, and the function that would settle it.
Moment ParseMoment(std::string_view text);

}  // namespace millrace::expr
