#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "format/packing/pgp.h"

namespace millrace {

class Stop;

// How compressed files, encrypted files and archives are opened.
struct Unpacking {
  std::vector<std::string> members;  // Globs. Empty: all.
  uint64_t max_expansion = 200;
  uint64_t max_nesting = 5;
  uint64_t max_members = 100'000;
  std::shared_ptr<const PgpKeys> pgp = std::make_shared<PgpKeys>();
  const Stop* stop = nullptr;  // Ends a long pass that gives no records.
};

}  // namespace millrace
