#include "steps/catalog.h"

#include "steps/record_steps.h"

namespace millrace {

const std::vector<const StepComponent*>& StepCatalog() {
  static const std::vector<const StepComponent*> catalog{
      &FilterComponent(),  //
      &SetComponent(),     //
      &SelectComponent(),  //
      &DropComponent(),    //
      &RenameComponent(),  //
  };
  return catalog;
}

}  // namespace millrace
