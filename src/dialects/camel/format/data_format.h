#pragma once

#include <vector>

#include "config/spec.h"
#include "dialects/camel/message/exchange.h"

namespace millrace::camel {

// Each changes the body, which is not null.
struct Conversions {
  Action marshal;
  Action unmarshal;
};

struct DataFormat {
  Spec spec;
  Conversions (*compile)(const Settings& settings);
};

const std::vector<DataFormat>& DataFormats();

DataFormat CsvFormat();
DataFormat ZipFileFormat();
DataFormat JacksonXmlFormat();
DataFormat YamlFormat();

}  // namespace millrace::camel
