#pragma once

#include "base/clock.h"
#include "engine/step.h"

namespace millrace {

// An ordered step that has work to do at a certain time, even if no record comes. The engine then sends an empty file
// through the flow, and the step does that work in Finish.
class TimedStep : public Step {
 public:
  virtual WallTime due() const = 0;  // WallTime::max() if it waits for nothing.
};

}  // namespace millrace
