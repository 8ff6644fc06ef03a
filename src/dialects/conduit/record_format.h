#pragma once

#include <functional>
#include <string>

#include "config/spec.h"
#include "dialects/conduit/record.h"

namespace millrace::conduit {

using RecordFormat = std::function<std::string(const Record& record)>;

// From sdk.record.format and its options.
RecordFormat ReadRecordFormat(const Settings& settings);

}  // namespace millrace::conduit
