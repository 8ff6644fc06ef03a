#pragma once

#include <utility>

#include "engine/flow.h"
#include "sinks/reject_files.h"

namespace millrace {

// Has a flow keep its rejects in native files in `folder`. They must not be `numbered` if its inputs never end, as a
// followed file and a topic do not, or each stretch of one would begin another file.
inline void KeepRejectsIn(const Location& folder, bool numbered, Flow& flow) {
  RejectFile file = NativeRejectFile(folder);
  file.numbered = numbered;
  flow.reject_folders = {folder};
  flow.rejects = [file = std::move(file)] { return MakeRejectFiles({file}); };
}

}  // namespace millrace
