#include "sources/merged.h"

#include <algorithm>

#include "base/error.h"

namespace millrace {
namespace {

class MergedSource final : public Source {
 public:
  explicit MergedSource(const std::vector<NamedSource>& sources) {
    for (const auto& [prefix, plan] : sources) parts_.push_back({prefix, plan.make()});
  }

  void Start(const std::string& token, bool in_cluster) override {
    for (const Part& part : parts_) part.source->Start(token, in_cluster);
  }

  std::vector<Sighting> Scan() override {
    std::vector<Sighting> files;
    for (const auto& [prefix, source] : parts_) {
      for (Sighting& file : source->Scan()) files.emplace_back(std::move(file)).name.insert(0, prefix);
    }
    return files;
  }

  Location Locate(const std::string& name) const override {
    const auto part =
        std::find_if(parts_.rbegin(), parts_.rend(), [&](auto& it) { return name.starts_with(it.prefix); });
    return part->source->Locate(name.substr(part->prefix.size()));
  }

  Wake AwaitChange(Duration at_most, const Stop& stop) override {
    const Duration turn = std::min<Duration>(at_most, std::chrono::milliseconds(50)) / parts_.size();
    const Instant deadline = Now() + at_most;
    Wake wake = Wake::kNothing;
    do {
      for (const Part& part : parts_) wake = std::max(wake, part.source->AwaitChange(turn, stop));
    } while (wake == Wake::kNothing && Now() < deadline && !stop.requested());
    return wake;
  }

  std::optional<std::string> PutAway(const FileFacts& /*file*/, bool /*failed*/) override { return std::nullopt; }
  bool Keeps(bool /*failed*/) const override { return true; }

 private:
  struct Part {
    std::string prefix;
    std::unique_ptr<Source> source;
  };

  std::vector<Part> parts_;
};

}  // namespace

SourcePlan MergeSources(std::vector<NamedSource> sources) {
  MILLRACE_CHECK(sources.at(0).prefix.empty());
  SourcePlan plan = sources[0].plan;
  for (size_t i = 1; i < sources.size(); ++i) plan.folders.push_back(sources[i].plan.folders.at(0));
  plan.make = [sources = std::move(sources)] { return std::make_unique<MergedSource>(sources); };
  return plan;
}

}  // namespace millrace
