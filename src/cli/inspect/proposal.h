#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/inspect/sample.h"
#include "config/node.h"

namespace millrace {

// How a file would best be read.
struct Proposal {
  ConfigNode read;                               // The `read:` section.
  std::map<std::string, std::string> remarks;    // By key: what was a guess, for the user to check.
  std::map<std::string, std::string> questions;  // By column: the option that would give it a type.
};

// Adds to `given`, the options that the user has stated, by trying others on the top of the file. If nothing reads the
// file, the proposal is the one whose failure explains it best.
Proposal Propose(const Specimen& file, ConfigNode given);

// Whether a flow's loader would replace part of this text, which it has no way to escape.
bool HoldsSubstitution(std::string_view text);

}  // namespace millrace
