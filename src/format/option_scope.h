#pragma once

// Which of the `read:` options each format takes.

#include <string_view>

#include "config/spec.h"
#include "format/read_options.h"

namespace millrace {

// For a flow that states its format.
void RefuseOptionsNotFor(InputFormat format, const Settings& settings);

// For a file whose name told its format. Other files of the flow may need those options, so they are no mistake.
void WarnOfOptionsNotFor(InputFormat format, const ReadOptions& options, std::string_view file);

}  // namespace millrace
