#pragma once

// Readers that see a whole file at once and use no vector loop. The real ones are held to them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/read_options.h"

namespace millrace {

// Expects every kernel to give the rows and the rejects that ScanRow does. The file has commas, no header, and `width`
// cells in its first row.
void ExpectPlainCsv(std::string_view text, size_t width, const ReadOptions& options, size_t block_size);

// Each value at the path, as JSON. Nothing if the document is damaged.
std::optional<std::vector<std::string>> SelectPlainly(std::string_view json, std::string_view path);

}  // namespace millrace
