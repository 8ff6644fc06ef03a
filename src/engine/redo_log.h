#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/destination.h"

namespace millrace {

// The rows of one transaction, in a file from which they can be loaded again.
class RedoLog {
 public:
  // Makes the file.
  explicit RedoLog(Location file);

  void Load(const std::string& sink, const std::vector<std::string>& columns, const Encoded& rows,
            const std::vector<Target::Refusal>& refused);
  void Mark();
  void RollBackToMark();

  // Makes it durable, and returns where it is.
  Location Close();

  // Does it all again in the destination's open transaction. Throws Fault::kCorrupt if a row is refused this time.
  static void Replay(const Location& file, Destination& destination,
                     const std::function<Target&(std::string_view sink)>& target_of);

 private:
  void Write(const std::string& entry);

  Location file_;
  std::unique_ptr<OutputStream> stream_;
};

}  // namespace millrace
