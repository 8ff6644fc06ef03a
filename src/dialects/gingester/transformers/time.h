#pragma once

#include <string>

#include "dialects/gingester/transformer.h"
#include "expr/date_pattern.h"

namespace millrace::gingester {

class Zone {
 public:
  explicit Zone(const std::string& name);  // Empty is this machine's. Throws Fault::kUsage.
  explicit Zone(const Setup& setup) : Zone(setup.Has("zone") ? setup.String("zone") : "") {}

  const std::string& name() const { return name_; }
  const TimeZone& rules() const { return rules_; }

  Item At(Timestamp time) const;
  Item At(WallTime time) const { return At(std::chrono::floor<std::chrono::microseconds>(time)); }

 private:
  std::string name_;
  TimeZone rules_;
};

}  // namespace millrace::gingester
