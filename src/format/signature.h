#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "format/read_options.h"

namespace millrace {

// Always this much of a file is looked at, so that what is found does not depend on how it was read.
inline constexpr size_t kSignatureSize = 512;

// Throws Fault::kBadFile, with what the file is instead, if its first bytes show that it is not in `format`. Otherwise
// a spreadsheet or a web page called orders.csv would be delivered as rows, or rejected for the wrong reason.
void CheckSignature(std::string_view head, std::optional<InputFormat> format, const ReadOptions& options);

}  // namespace millrace
