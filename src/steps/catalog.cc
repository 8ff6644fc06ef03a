#include "steps/catalog.h"

#include "steps/http.h"
#include "steps/js.h"
#include "steps/record_steps.h"
#include "steps/sql.h"

namespace millrace {

const std::vector<const StepComponent*>& StepCatalog() {
  static const std::vector<const StepComponent*> catalog{
      &FilterComponent(),     //
      &SetComponent(),        //
      &SelectComponent(),     //
      &DropComponent(),       //
      &RenameComponent(),     //
      &ValidateComponent(),   //
      &ExplodeComponent(),    //
      &ChunkComponent(),      //
      &LookupComponent(),     //
      &DedupeComponent(),     //
      &AggregateComponent(),  //
      &GroupComponent(),      //
      &RouteComponent(),      //
      &LogComponent(),        //
      &JsComponent(),         //
      &HttpStepComponent(),   //
      &SqlComponent(),        //
  };
  return catalog;
}

}  // namespace millrace
