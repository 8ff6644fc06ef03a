#pragma once

// The JSON of the API, of which `status --json` shares a part.

#include <optional>
#include <string>
#include <string_view>

#include "web/served_flow.h"

namespace millrace::web {

// Whether it is followed, and has been read to its present end. Its status is then "waiting".
bool AwaitsMore(const LedgerEntry& file);
std::string_view StatusOf(const LedgerEntry& file);
std::string WhyWaiting(const LedgerEntry& file);
std::string WhySkipped(const LedgerEntry& file);
std::string_view ConditionOf(const LaneStatus& lane);

Value ReportOn(const LedgerEntry& file);
Value ReportOn(const Notice& notice);
Value ReportOn(const LaneStatus& lane);
Value ReportOn(const ServedFlow& served);

struct FileSearch {
  std::string text;  // In the name, in any letter case.
  std::string status;
  int64_t before = INT64_MAX;
  size_t limit = 100;
};

// The ledger from the newest, and the files that are waiting or ignored.
Value SearchFiles(const ServedFlow& served, const FileSearch& search);

}  // namespace millrace::web
