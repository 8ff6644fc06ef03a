#pragma once

// Holds a file to the columns that its flow expects. A table is checked once, by its header. Where each record has
// keys of its own, each is checked.

#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/batch.h"
#include "format/block.h"
#include "format/read_options.h"

namespace millrace {

// One for each file. Thread-safe.
class DriftWatch {
 public:
  // `subject` is what has the names, for messages: "the header".
  DriftWatch(ExpectedColumns expected, std::string_view subject);

  // Returns the warnings that it has not given before. Throws Fault::kBadFile for a difference that fails the file.
  std::vector<std::string> Check(std::span<const std::string_view> names) const;

  // Checks the keys of the selected records, and logs the warnings. Throws a SplitError at the first that fails.
  void CheckRecords(const Block& block, const Batch& batch) const;

 private:
  struct Drift {
    std::vector<std::string_view> missing;
    std::vector<std::string_view> added;
    std::string_view early;  // The first column that is out of order, and the one that it should follow.
    std::string_view late;
    bool is_reordered = false;
  };

  Drift Compare(std::span<const std::string_view> names) const;
  std::vector<std::string_view> Unreported(const std::vector<std::string_view>& names) const;

  const ExpectedColumns expected_;
  const std::string subject_;
  std::unordered_map<std::string_view, size_t> places_;

  mutable std::mutex mutex_;
  mutable std::set<std::string, std::less<>> reported_;
  mutable bool is_order_reported_ = false;
};

// For a format whose records have keys of their own. BlockParser checks them once they are parsed.
struct KeyedLayout : Layout {
  std::shared_ptr<const DriftWatch> watch;  // Null if any keys will do.
};

std::shared_ptr<const DriftWatch> WatchForKeys(const ReadOptions& options);

}  // namespace millrace
