#include "format/kernel.h"

#include <fmt/core.h>
#include <hwy/targets.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

// Asked only once, because asking makes Highway forget a forced choice.
const std::vector<int64_t>& Targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string_view> SupportedKernels() {
  std::vector<std::string_view> names;
  for (const int64_t target : Targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void SelectKernel(std::string_view name) {
  for (const int64_t target : Targets()) {
    if (EqualsIgnoringCase(name, hwy::TargetName(target))) return hwy::GetChosenTarget().Update(target);
  }
  throw Error(Fault::kUsage, fmt::format("this CPU has no kernel {}", Quoted(name)),
              fmt::format("set MILLRACE_KERNEL to one of {}, or unset it", Join(SupportedKernels(), ", ")));
}

void SelectKernelFromEnvironment() {
  const char* name = std::getenv("MILLRACE_KERNEL");
  if (name != nullptr && *name != '\0') SelectKernel(name);
}

}  // namespace millrace
