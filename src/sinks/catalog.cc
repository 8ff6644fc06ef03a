#include "sinks/catalog.h"

#include "sinks/file.h"
#include "sinks/http.h"
#include "sinks/kafka.h"

namespace millrace {

const std::vector<const SinkComponent*>& SinkCatalog() {
  static const std::vector<const SinkComponent*> catalog{
      &FileSinkComponent(),
      &HttpSinkComponent(),
      &KafkaSinkComponent(),
  };
  return catalog;
}

}  // namespace millrace
