#pragma once

#include <string>
#include <string_view>

namespace millrace {

// Every key of a native flow, as a Markdown page made from the declarations.
std::string FlowReference();

// One section, step or sink of it. Throws Fault::kUsage if there is none of that name.
std::string FlowReference(std::string_view topic);

// The steps and the sinks, a line each.
std::string ComponentList();

}  // namespace millrace
