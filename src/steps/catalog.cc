#include "steps/catalog.h"

namespace millrace {

const std::vector<const StepComponent*>& StepCatalog() {
  static const std::vector<const StepComponent*> catalog{};
  return catalog;
}

}  // namespace millrace
