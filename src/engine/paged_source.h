#pragma once

#include <string>

#include "engine/source.h"

namespace millrace {

// A source with no listing, in which each page leads to the next. It remembers nothing: a page is committed whole, with
// the bookmark that follows it, so it need not be the same if it has to be fetched again.
class PagedSource : public Source {
 public:
  struct Page {
    std::string bytes;     // Empty if it has no records.
    std::string bookmark;  // Not empty. It is saved, so it holds no secret.
    bool is_last = false;  // For now.
  };

  // When there is a page to be had after a bookmark, which is empty at first.
  virtual WallTime Due(const std::string& bookmark) const = 0;
  virtual Page Fetch(const std::string& bookmark) = 0;

  std::vector<Sighting> Scan() final { return {}; }
  Wake AwaitChange(Duration /*at_most*/, const Stop& /*stop*/) final { return Wake::kNothing; }
  std::optional<std::string> PutAway(const FileFacts& /*file*/, bool /*failed*/) final { return std::nullopt; }
  bool Keeps(bool /*failed*/) const final { return true; }
};

inline bool IsPaged(const Source& source) { return dynamic_cast<const PagedSource*>(&source) != nullptr; }

}  // namespace millrace
