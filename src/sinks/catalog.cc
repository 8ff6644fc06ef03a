#include "sinks/catalog.h"

#include "sinks/file.h"

namespace millrace {

const std::vector<const SinkComponent*>& SinkCatalog() {
  static const std::vector<const SinkComponent*> catalog{
      &FileSinkComponent(),
  };
  return catalog;
}

}  // namespace millrace
