#include "state/store.h"

#include <fmt/core.h>

#include "base/error.h"

namespace millrace {

void RequireKnownFormat(int64_t version, std::string_view what) {
  if (version <= kStateFormat) return;
  throw Error(
      Fault::kCorrupt,
      fmt::format("{} has format version {}, and this release knows only up to {}", what, version, kStateFormat),
      "run the release that wrote it, or a later one");
}

void Commit::PackInto(Packer& out) const {
  out.Number(replaces_all ? 1 : 0).Number(files.size());
  for (const LedgerEntry& file : files) {
    out.Number(file.id).Bytes(file.name).Bytes(StatusName(file.status));
    out.Number(file.whereabouts == Whereabouts::kGone ? 1 : 0)
        .Number(file.to_put_away ? 1 : 0)
        .Bytes(file.EncodeDetail());
  }
  out.Number(steps.size());
  for (const StepChange& change : steps) {
    out.Bytes(change.node).Number(change.file).Bytes(change.key).Number(change.value ? 1 : 0);
    if (change.value) out.Bytes(*change.value);
  }
  out.Number(slots.size());
  for (const auto& [name, value] : slots) out.Bytes(name).Bytes(value.ToJson());
}

Commit Commit::Unpack(Unpacker& in) {
  Commit commit{.replaces_all = in.Number() != 0};
  for (uint64_t left = in.Number(); left > 0; --left) {
    commit.files.push_back({.id = static_cast<int64_t>(in.Number()),
                            .name = std::string(in.Bytes()),
                            .status = StatusNamed(in.Bytes()),
                            .whereabouts = in.Number() != 0 ? Whereabouts::kGone : Whereabouts::kInSource,
                            .to_put_away = in.Number() != 0});
    commit.files.back().DecodeDetail(in.Bytes());
  }
  for (uint64_t left = in.Number(); left > 0; --left) {
    commit.steps.push_back({std::string(in.Bytes()), static_cast<int64_t>(in.Number()), std::string(in.Bytes())});
    if (in.Number() != 0) commit.steps.back().value = in.Bytes();
  }
  for (uint64_t left = in.Number(); left > 0; --left) {
    const std::string_view name = in.Bytes();
    commit.slots.emplace_back(name, Value::Parse(in.Bytes()));
  }
  return commit;
}

}  // namespace millrace
