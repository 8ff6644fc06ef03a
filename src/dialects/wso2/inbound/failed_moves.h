#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "dialects/wso2/inbound/parameters.h"
#include "storage/locator.h"

namespace millrace::wso2 {

inline constexpr std::string_view kFailedMoveEnding = ".fail";

// Leaves word of a finished file that could not be moved or deleted, so that no WSO2 node reads it again: a marker
// beside it, or with MoveAfterFailedMove, a line in a list.
class FailedMoves {
 public:
  FailedMoves(const Parameters& parameters, Locator& locator);

  const std::optional<Location>& refuge() const { return refuge_; }

  // Before each attempt.
  void Unmark(const Location& file) const;

  // After one has failed. Returns the URI that the file got in the refuge, if there is one.
  std::optional<std::string> Record(const Location& file);

 private:
  void AddToList(const Location& file);

  std::optional<Location> refuge_;
  bool takes_refuge_;
  Location list_;
  std::optional<DatePattern> time_format_;
  std::set<std::string> listed_;
};

}  // namespace millrace::wso2
