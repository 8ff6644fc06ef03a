#include "steps/aggregate/groups.h"

#include "base/checksum.h"

namespace millrace {

size_t Groups::Add(std::span<const Cell> values) {
  const size_t group = size();
  numbers_.emplace(KeyOf(values), group);
  std::string& packed = packed_keys_.emplace_back();
  for (const Cell value : values) Pack(value, packed);
  accumulators_.resize(size() * calls_);
  is_changed_.push_back(false);
  return group;
}

std::vector<Cell> Groups::KeyValues(size_t group) const {
  std::vector<Cell> values;
  for (std::string_view packed = packed_keys_[group]; !packed.empty();) values.push_back(Unpack(packed));
  return values;
}

std::span<Accumulator> Groups::Change(size_t group) {
  if (!is_changed_[group]) changed_.push_back(group);
  is_changed_[group] = true;
  return std::span(accumulators_).subspan(group * calls_, calls_);
}

void Groups::Clear() {
  numbers_.clear();
  packed_keys_.clear();
  accumulators_.clear();
  is_changed_.clear();
  changed_.clear();
}

void Groups::Save(StepState& state) {
  for (size_t group = size(); group < stored_; ++group) state.Erase(StepState::Lifetime::kFile, Hex(group));
  stored_ = size();
  for (const size_t group : std::exchange(changed_, {})) {
    std::string packed = packed_keys_[group];
    for (const Accumulator& accumulator : Read(group)) accumulator.Save(packed);
    state.Put(StepState::Lifetime::kFile, Hex(group), std::move(packed));
    is_changed_[group] = false;
  }
}

void Groups::Restore(std::string_view packed) {
  std::vector<Cell> values(key_width_);
  for (Cell& value : values) value = Unpack(packed);
  Add(values);
  for (Accumulator& accumulator : std::span(accumulators_).last(calls_)) accumulator.Restore(packed);
  stored_ = size();
}

}  // namespace millrace
