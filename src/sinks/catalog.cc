#include "sinks/catalog.h"

#include "sinks/file.h"
#include "sinks/http.h"

namespace millrace {

const std::vector<const SinkComponent*>& SinkCatalog() {
  static const std::vector<const SinkComponent*> catalog{
      &FileSinkComponent(),
      &HttpSinkComponent(),
  };
  return catalog;
}

}  // namespace millrace
