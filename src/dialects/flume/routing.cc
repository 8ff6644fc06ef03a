#include "dialects/flume/routing.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/text.h"
#include "config/report.h"
#include "steps/rows.h"

namespace millrace::flume {
namespace {

using Branches = std::set<size_t>;

struct Routes {
  std::string header;
  std::map<std::string, Branches> mapped;    // By the header's value.
  Branches otherwise;                        // For a value that is not mapped.
  std::map<std::string, Branches> optional;  // On top of either.
};

class SelectorStep final : public Step {
 public:
  SelectorStep(Routes routes, HeaderRecipe headers) : routes_(std::move(routes)), headers_(std::move(headers)) {}

  void Process(Batch& batch, Outlet& out) override {
    const std::string value = headers_.For(out.file())[routes_.header];
    Branches branches = routes_.mapped.contains(value) ? routes_.mapped.at(value) : routes_.otherwise;
    if (const auto more = routes_.optional.find(value); more != routes_.optional.end()) {
      branches.insert(more->second.begin(), more->second.end());
    }
    for (const size_t branch : branches) out.Emit(branch == *branches.rbegin() ? batch : out.CopyOf(batch), branch);
  }

 private:
  Routes routes_;
  HeaderRecipe headers_;
};

// An event that is read again after a crash goes where it went before, and files of one line do not all go one way.
class SharingStep final : public Step {
 public:
  explicit SharingStep(size_t branches) : branches_(branches) {}

  void Process(Batch& batch, Outlet& out) override {
    const uint64_t first = Checksum(out.file().name) % branches_;
    for (size_t branch = 0; branch < branches_; ++branch) {
      Batch& share = out.CopyOf(batch);
      std::erase_if(share.selection(),
                    [&](Row row) { return (first + out.RecordNumber(batch.origin(row))) % branches_ != branch; });
      out.Emit(share, branch);
    }
  }

 private:
  size_t branches_;
};

}  // namespace

StepPlan PlanSelector(const Properties& source, const std::vector<ConfigNode>& channels, const HeaderRecipe& headers) {
  const Properties selector = source.Below("selector");
  const auto branches_at = [&](const std::string& key) {
    Branches branches;
    for (const ConfigNode& name : selector.Names(key)) {
      branches.insert(FindListed(name, channels, "the source's channels", source.problems()).value_or(0));
    }
    return branches;
  };
  const auto branches_by_value = [&](const std::string& prefix) {
    std::map<std::string, Branches> by_value;
    for (const ConfigNode& entry : selector.Below(prefix).Entries()) {
      by_value[entry.key] = branches_at(prefix + "." + entry.key);
    }
    return by_value;
  };

  Routes routes;
  if (selector.Type("selector", {"replicating", "multiplexing"}, "replicating") == "multiplexing") {
    const ConfigNode* header = selector.Find("header");
    routes = {header != nullptr ? header->text : "flume.selector.header", branches_by_value("mapping"),
              branches_at("default"), branches_by_value("optional")};
    if (!headers.For({}).contains(routes.header)) {
      WarnAt(header != nullptr ? header->place : source.place(), "no event has the header " + routes.header);
    }
    if (routes.otherwise.empty()) {
      WarnAt(source.place(), "selector.default is not set, so events that no mapping takes are dropped");
    }
  } else {
    branches_at("optional");  // A channel is never full, so none is treated as less than the others.
    for (size_t branch = 0; branch < channels.size(); ++branch) routes.otherwise.insert(branch);
  }
  return PlanCopiesOf(SelectorStep(std::move(routes), headers));
}

StepPlan PlanSharing(size_t branches) { return PlanCopiesOf(SharingStep(branches)); }

std::optional<size_t> FindListed(const ConfigNode& name, const std::vector<ConfigNode>& listed, std::string_view list,
                                 Problems& problems) {
  std::vector<std::string_view> names;
  for (const ConfigNode& each : listed) {
    if (each.text == name.text) return names.size();
    names.push_back(each.text);
  }
  problems.Add(name.place, fmt::format("{} is not among {}", Quoted(name.text), list), SuggestName(name.text, names));
  return std::nullopt;
}

}  // namespace millrace::flume
