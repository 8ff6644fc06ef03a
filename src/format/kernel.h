#pragma once

// The vector loops are compiled once for each instruction set. The best that this CPU has is used unless one is forced.

#include <string_view>
#include <vector>

namespace millrace {

// Those that this CPU can run, best first, such as AVX2 and SSE4. Never empty.
std::vector<std::string_view> SupportedKernels();

// Forces one, named in any letter case, for the whole process. Throws Fault::kUsage if it is not supported.
// No other thread may be reading or writing records.
void SelectKernel(std::string_view name);

// Forces the kernel that MILLRACE_KERNEL names, if that is set.
void SelectKernelFromEnvironment();

}  // namespace millrace
