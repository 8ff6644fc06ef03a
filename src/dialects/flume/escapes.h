#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "config/node.h"
#include "dialects/flume/headers.h"
#include "expr/date_pattern.h"

namespace millrace::flume {

// How an event's time is told.
struct Calendar {
  std::string zone{DatePattern::kLocalZone};
  bool use_clock = false;  // In place of the header `timestamp`.

  // The time goes down to a multiple of `round_to` since the start of its minute, hour or day: `round_within`.
  Duration round_to = std::chrono::milliseconds(1);
  Duration round_within = std::chrono::days(1);
};

// Text with Flume's escapes in it: "%{fileName}/%Y-%m-%d/%[localhost]". Thread-safe.
class EscapedText {
 public:
  // Mistakes go to `problems`. The calendar's zone must be a valid one.
  EscapedText(const ConfigNode& text, Calendar calendar, Problems& problems);

  std::string Render(const Headers& headers) const;

 private:
  using Part = std::function<std::string(const Headers& headers, WallTime time)>;

  Part PartFor(std::string_view escape) const;  // Null if it is unknown.
  WallTime TimeOf(const Headers& headers) const;

  Calendar calendar_;
  std::optional<TimeZone> zone_;  // If there is any rounding.
  std::vector<Part> parts_;
};

}  // namespace millrace::flume
