#include "sinks/catalog.h"

#include "sinks/file.h"
#include "sinks/http.h"
#include "sinks/kafka.h"
#include "sinks/postgres.h"

namespace millrace {

const std::vector<const SinkComponent*>& SinkCatalog() {
  static const std::vector<const SinkComponent*> catalog{
      &FileSinkComponent(),
      &HttpSinkComponent(),
      &KafkaSinkComponent(),
      &PostgresSinkComponent(),
  };
  return catalog;
}

}  // namespace millrace
