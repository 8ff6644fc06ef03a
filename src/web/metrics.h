#pragma once

#include <string>

#include "web/served_flow.h"

namespace millrace::web {

// In Prometheus's text format.
std::string Metrics(const ServedFlows& flows);

}  // namespace millrace::web
