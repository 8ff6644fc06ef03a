#pragma once

#include <string>
#include <utility>
#include <vector>

#include "dialects/flume/headers.h"
#include "dialects/flume/properties.h"
#include "engine/step.h"

namespace millrace::flume {

// What a source's interceptors come to.
struct Interceptors {
  HeaderRecipe headers;
  std::vector<std::pair<std::string, StepPlan>> steps;  // For those that work on bodies, by name and in order.
};

Interceptors ReadInterceptors(const Properties& source);

}  // namespace millrace::flume
