#pragma once

// Turns flags into the sections of a flow, so that the same declarations check both.

#include <map>
#include <string>
#include <vector>

#include "config/spec.h"

namespace millrace {

// `read:`, from its keys. A list is "a,b" and a map is "a=1,b=2".
ConfigNode ReadSection(const std::map<std::string, std::string>& flags, Problems& problems);

// Any other section, likewise.
ConfigNode SectionNode(const Spec& spec, const std::map<std::string, std::string>& flags, Problems& problems);
Settings SectionOf(const Spec& spec, const std::map<std::string, std::string>& flags, Problems& problems);

// `connection:`, from "key=value".
ConfigNode ConnectionSection(const std::vector<std::string>& pairs, Problems& problems);

}  // namespace millrace
