#include "engine/graph.h"

#include <algorithm>
#include <numeric>

namespace millrace {
namespace {

using Lifetime = StepState::Lifetime;

class ChangeList final : public StepState {
 public:
  ChangeList(const std::string& node, int64_t file, std::vector<StepChange>& changes)
      : node_(node), file_(file), changes_(changes) {}

  void Put(Lifetime lifetime, std::string key, std::string value) override {
    Add(lifetime, std::move(key), std::move(value));
  }
  void Erase(Lifetime lifetime, std::string key) override { Add(lifetime, std::move(key), std::nullopt); }

 private:
  void Add(Lifetime lifetime, std::string key, std::optional<std::string> value) {
    if (lifetime == Lifetime::kFile && file_ == 0) return;
    changes_.push_back({node_, lifetime == Lifetime::kFile ? file_ : 0, std::move(key), std::move(value)});
  }

  const std::string& node_;
  int64_t file_;
  std::vector<StepChange>& changes_;
};

template <typename T>
void Lower(std::optional<T>& least, const std::optional<T>& other) {
  if (other) least = std::min(*other, least.value_or(*other));
}

}  // namespace

Graph::Graph(const Flow& flow, StateStore& store, Authority& authority)
    : flow_(flow), store_(store), parts_(flow.nodes.size()), rejects_(flow.rejects()) {
  MarkAsHook(flow.on_complete);
  MarkAsHook(flow.on_failure);
  for (NodeId id = 0; id < parts_.size(); ++id) {
    const Node& node = flow.nodes[id];
    if (const auto* sink = std::get_if<SinkPlan>(&node.plan)) {
      parts_[id].sink = sink->target ? authority.MakeSink(id) : sink->make();
      outputs_.push_back({"sink " + node.name, parts_[id].sink.get()});
    } else if (const auto& step = std::get<StepPlan>(node.plan); step.ordered) {
      parts_[id].step = step.make();
      Restore(id, 0);
    }
  }
  outputs_.push_back({"rejects", rejects_.get()});
}

void Graph::MarkAsHook(const Links& links) {
  for (const NodeId id : links) {
    parts_[id].in_hook = true;
    for (const Links& branch : flow_.nodes[id].branches) MarkAsHook(branch);
    MarkAsHook(flow_.nodes[id].on_error);
  }
}

void Graph::Restore(NodeId node, int64_t file) {
  store_.ForEachStepEntry(flow_.nodes[node].name, file, [&](std::string_view key, std::string_view value) {
    parts_[node].step->Restore(file == 0 ? Lifetime::kFlow : Lifetime::kFile, key, value);
  });
}

void Graph::BeginFile(NodeId node, const FileScope& file) {
  parts_[node].file = file.id;
  if (file.resumed) Restore(node, file.id);
}

void Graph::Save(NodeId node, std::vector<StepChange>& changes) {
  ChangeList list(flow_.nodes[node].name, parts_[node].file, changes);
  parts_[node].step->Save(list);
}

Ending Graph::EndingOf(const Parcel& last, NodeId node) const {
  if (!last.block.failure || parts_[node].in_hook) return Ending::kCompleted;
  return flow_.whole_files ? Ending::kWithdrawn : Ending::kFailed;
}

Pacing CombinedPacing(const Flow& flow) {
  Pacing all{.batch_multiple = flow.limits.multiple, .commit_every = flow.commit_every};
  for (const Node& node : flow.nodes) {
    const Pacing& own = std::visit([](const auto& plan) -> const Pacing& { return plan.pacing; }, node.plan);
    Lower(all.batch_records, own.batch_records);
    Lower(all.commit_every, own.commit_every);
    all.batch_scale = std::max(all.batch_scale, own.batch_scale);
    all.workers = std::max(all.workers, own.workers);
    // Chunks of 999 and 1,000 must not make blocks of a million. A step can always hold what is left over.
    constexpr size_t kLargestCommonMultiple = 1 << 16;
    const size_t multiple = std::lcm(all.batch_multiple, own.batch_multiple);
    if (all.batch_multiple == 1 || multiple <= kLargestCommonMultiple) all.batch_multiple = multiple;
  }
  Lower(all.batch_records, std::optional(flow.limits.records * all.batch_scale));
  return all;
}

}  // namespace millrace
