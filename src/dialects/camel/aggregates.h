#pragma once

#include <vector>

#include "dialects/camel/route.h"
#include "steps/gatherer.h"

namespace millrace::camel {

// The open groups of a route's aggregates, as the state of the step that runs the route.
class Aggregates {
 public:
  Aggregates(const Program& program, StepState::Lifetime lifetime);

  void EndDue();  // The groups whose time is up are complete.
  void Take(const std::vector<Gathered>& messages);

  // Runs the groups that are complete through their steps, and returns what became of them.
  std::vector<Result> RunComplete();

  // As in Step. Finish runs the groups that end with the file.
  std::vector<Result> Finish(Ending ending);
  WallTime due() const;
  void Save(StepState& state);
  void Restore(StepState::Lifetime lifetime, std::string_view key, std::string_view value);

 private:
  Exchange Merge(size_t aggregation, const Gatherer::Group& group) const;

  const Program& program_;
  std::vector<Gatherer> gatherers_;  // Of each aggregation.
};

}  // namespace millrace::camel
