#pragma once

#include <tsl/robin_map.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/step.h"
#include "steps/aggregate/accumulator.h"
#include "steps/key.h"

namespace millrace {

// The open groups of an aggregate, numbered in the order of their first records. Each is saved under its number, and
// again whenever it has changed.
class Groups {
 public:
  Groups(size_t key_width, size_t calls) : key_width_(key_width), calls_(calls) {}

  size_t size() const { return packed_keys_.size(); }
  std::optional<size_t> Find(const Key& key) const {
    const auto found = numbers_.find(key);
    return found != numbers_.end() ? std::optional<size_t>(found->second) : std::nullopt;
  }

  // Returns its number. `values` are those of its key, as its first record spells them.
  size_t Add(std::span<const Cell> values);

  std::vector<Cell> KeyValues(size_t group) const;  // Not padded.
  std::span<const Accumulator> Read(size_t group) const {
    return std::span(accumulators_).subspan(group * calls_, calls_);
  }
  std::span<Accumulator> Change(size_t group);

  void Clear();

  void Save(StepState& state);
  void Restore(std::string_view packed);  // In the order of their numbers.

 private:
  size_t key_width_;
  size_t calls_;
  tsl::robin_map<Key, uint32_t, Key::Hash> numbers_;
  std::vector<std::string> packed_keys_;
  std::vector<Accumulator> accumulators_;  // Group after group.

  std::vector<bool> is_changed_;  // Since the last commit.
  std::vector<size_t> changed_;
  size_t stored_ = 0;  // How many groups the store has.
};

}  // namespace millrace
