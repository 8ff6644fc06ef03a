#pragma once

#include <string>
#include <vector>

#include "engine/source.h"

namespace millrace {

struct NamedSource {
  std::string prefix;  // Of its files' names: empty for the first source, and "name/" for any other.
  SourcePlan plan;
};

// Shows several sources as one, which is followed if the first is. They must keep their files, and claim none.
SourcePlan MergeSources(std::vector<NamedSource> sources);

}  // namespace millrace
