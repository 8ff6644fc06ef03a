#include "format/drift.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "data/json.h"
#include "format/splitter.h"

namespace millrace {
namespace {

using Policy = ExpectedColumns::Policy;
using Names = std::vector<std::string_view>;

// Keys may be data, such as ids, and then every record has new ones.
constexpr size_t kMostReported = 100;

// `the column "a"`, or `the columns "a", "b" and 3 more`.
std::string Listed(std::string_view adjective, const Names& names) {
  constexpr size_t kMostListed = 8;
  std::string text = fmt::format("the {}column{}", adjective, names.size() > 1 ? "s" : "");
  for (size_t i = 0; i < std::min(names.size(), kMostListed); ++i) text += (i > 0 ? ", " : " ") + Quoted(names[i]);
  return names.size() > kMostListed ? fmt::format("{} and {} more", text, names.size() - kMostListed) : text;
}

// Whether two rows of a batch of objects have the same fields.
bool AreAlike(const Batch& batch, Row one, Row other) {
  return std::ranges::all_of(batch.columns(), [&](const Batch::Column& column) {
    return (column.cells[one].kind == Kind::kAbsent) == (column.cells[other].kind == Kind::kAbsent);
  });
}

void FindKeys(const Batch& batch, Row row, Names& keys) {
  keys.clear();
  if (batch.shape() == Batch::Shape::kObject) {
    for (const Batch::Column& column : batch.columns()) {
      if (column.cells[row].kind != Kind::kAbsent) keys.push_back(column.name);
    }
  } else if (batch.IsObject(row)) {
    for (JsonCursor member(batch.Record(row), batch.arena()); member.Next();) keys.push_back(member.name());
  }
}

}  // namespace

DriftWatch::DriftWatch(ExpectedColumns expected, std::string_view subject)
    : expected_(std::move(expected)), subject_(subject) {
  for (size_t i = 0; i < expected_.names.size(); ++i) places_.emplace(expected_.names[i], i);
}

DriftWatch::Drift DriftWatch::Compare(std::span<const std::string_view> names) const {
  Drift drift;
  std::vector<bool> is_there(expected_.names.size());
  size_t previous = 0;
  for (const std::string_view name : names) {
    const auto found = places_.find(name);
    if (found == places_.end()) {
      drift.added.push_back(name);
      continue;
    }
    const size_t place = found->second;
    if (place < previous && !drift.is_reordered) {
      drift.is_reordered = true;
      drift.early = expected_.names[previous];
      drift.late = name;
    }
    is_there[place] = true;
    previous = place;
  }
  for (size_t i = 0; i < is_there.size(); ++i) {
    if (!is_there[i]) drift.missing.push_back(expected_.names[i]);
  }
  return drift;
}

Names DriftWatch::Unreported(const Names& names) const {
  Names fresh;
  if (reported_.size() >= kMostReported) return fresh;
  for (const std::string_view name : names) {
    if (!reported_.contains(name)) fresh.push_back(*reported_.emplace(name).first);
  }
  return fresh;
}

std::vector<std::string> DriftWatch::Check(std::span<const std::string_view> names) const {
  const Drift drift = Compare(names);
  const auto lacks = [&](const Names& missing) { return fmt::format("{} lacks {}", subject_, Listed("", missing)); };
  const auto has = [&](const Names& added) { return fmt::format("{} has {}", subject_, Listed("new ", added)); };
  const auto reorders = [&] {
    return fmt::format("{} has {} before {}, unlike expected_columns", subject_, Quoted(drift.early),
                       Quoted(drift.late));
  };
  const auto fail = [](const std::string& message, std::string_view option) {
    throw Error(Fault::kBadFile, message, fmt::format("change expected_columns, or set {} to warn or allow", option));
  };
  if (expected_.missing == Policy::kFail && !drift.missing.empty()) {
    // A column that was renamed is both missing and new.
    fail(lacks(drift.missing) + (drift.added.empty() ? "" : ", and has " + Listed("new ", drift.added)),
         "missing_columns");
  }
  if (expected_.added == Policy::kFail && !drift.added.empty()) fail(has(drift.added), "new_columns");
  if (expected_.reordered == Policy::kFail && drift.is_reordered) fail(reorders(), "reordered_columns");

  std::vector<std::string> warnings;
  const std::lock_guard lock(mutex_);
  if (expected_.missing == Policy::kWarn) {
    if (const Names missing = Unreported(drift.missing); !missing.empty()) warnings.push_back(lacks(missing));
  }
  if (expected_.added == Policy::kWarn) {
    if (const Names added = Unreported(drift.added); !added.empty()) warnings.push_back(has(added));
  }
  if (expected_.reordered == Policy::kWarn && drift.is_reordered && !std::exchange(is_order_reported_, true)) {
    warnings.push_back(reorders());
  }
  return warnings;
}

void DriftWatch::CheckRecords(const Block& block, const Batch& batch) const {
  const bool has_columns = batch.shape() == Batch::Shape::kObject;
  Names keys;
  std::optional<Row> checked;
  for (const Row row : batch.selection()) {
    if (checked && has_columns && AreAlike(batch, *checked, row)) continue;
    checked = row;
    FindKeys(batch, row, keys);
    try {
      for (const std::string& warning : Check(keys)) {
        LogWarning("{}:{}: {}", block.file->name, block.Describe(row).line, warning);
      }
    } catch (const Error& error) {
      throw SplitError(block.records[row].begin, error.what(), error.hint());
    }
  }
}

std::shared_ptr<const DriftWatch> WatchForKeys(const ReadOptions& options) {
  return options.expected.names.empty() ? nullptr : std::make_shared<DriftWatch>(options.expected, "a record");
}

}  // namespace millrace
