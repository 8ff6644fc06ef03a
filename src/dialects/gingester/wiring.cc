#include "dialects/gingester/wiring.h"

#include <algorithm>
#include <deque>
#include <map>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/failures.h"
#include "dialects/gingester/transformers/streams.h"

namespace millrace::gingester {
namespace {

using circuit::Node;
using circuit::NodeId;

class Wirer {
 public:
  Wirer(CommandLine line, const Stop& stop) : line_(std::move(line)), stop_(stop) {}

  Wiring Run() {
    if (line_.nodes[0].handlers.empty()) line_.nodes[0].handlers = {kErrorLogId};
    for (const Draft& draft : line_.nodes) ids_[draft.id] = Add(draft);
    ids_[kErrorLogId] = Add({.id = kErrorLogId, .behaviour = ErrorLog(), .out = kNothing});
    ids_[kVoidId] = Add({.id = kVoidId, .behaviour = [](V) {}, .out = kNothing});
    const size_t defined = line_.nodes.size();
    for (NodeId id = 0; id < defined; ++id) Connect(id);
    LinkLooseNodes(defined);
    RefuseCycles();

    Wiring wiring{.reported = Reported(defined)};
    for (NodeId id = 0; id < defined; ++id) OutputOf(id);
    for (NodeId id = 0; id < defined; ++id) BridgeLinksOf(id);
    for (NodeId id = 0; id < nodes_.size(); ++id) Tune(id);
    for (NodeId id = 0; id < nodes_.size(); ++id) RefuseWorkersAfterInline(id);
    wiring.plan = {std::move(nodes_), DescribeFailure};
    return wiring;
  }

 private:
  NodeId Add(const Draft& draft) {
    const auto has = [&](unsigned trait) { return (draft.traits & trait) == trait; };
    nodes_.push_back({.id = draft.id,
                      .behaviour = draft.behaviour,
                      .hears_open = has(kOpens),
                      .hears_finish = has(kFinishes),
                      .always_frames = line_.debug,
                      .is_ordinal = has(kOrdinal),
                      .runs = has(kPassesRuns)  ? Node::Runs::kPassed
                              : has(kTakesRuns) ? Node::Runs::kTaken
                                                : Node::Runs::kRefused});
    drafts_.push_back(draft);
    return nodes_.size() - 1;
  }

  NodeId IdOf(const std::string& id, NodeId user) const {
    if (const auto found = ids_.find(id); found != ids_.end()) return found->second;
    std::vector<std::string_view> known;
    known.reserve(ids_.size());
    for (const auto& [name, node] : ids_) known.push_back(name);
    const std::optional<std::string_view> close = ClosestMatch(id, known);
    Refuse(fmt::format("{} refers to {}, but there is no such node", nodes_[user].id, id),
           close ? fmt::format("did you mean {}?", *close) : "name a node as in -t Id:Name");
  }

  void Connect(NodeId id) {
    const Draft& draft = drafts_[id];
    for (const std::string& link : draft.links) nodes_[id].links.push_back(IdOf(link, id));
    for (const std::string& mark : draft.synced_with) nodes_[id].scoped_by.push_back(IdOf(mark, id));
    for (const std::string& handler : draft.handlers) {
      const bool is_key = handler[0] >= 'a' && handler[0] <= 'z';
      const NodeId taker =
          is_key ? Add({.id = kErrorLogId, .behaviour = ErrorLog(Key(handler)), .out = kNothing}) : IdOf(handler, id);
      nodes_[id].handlers.push_back(taker);
    }
  }

  bool IsHandler(NodeId id) const {
    return std::ranges::any_of(nodes_, [&](const Node& node) { return std::ranges::count(node.handlers, id) > 0; });
  }

  std::vector<NodeId> FeedersOf(NodeId id) const {
    std::vector<NodeId> feeders;
    for (NodeId other = 0; other < nodes_.size(); ++other) {
      if (std::ranges::count(nodes_[other].links, id) > 0) feeders.push_back(other);
    }
    return feeders;
  }

  void LinkLooseNodes(size_t defined) {
    for (NodeId id = 1; id < defined; ++id) {
      if (!IsHandler(id)) {
        if (FeedersOf(id).empty()) nodes_[0].links.push_back(id);
        continue;
      }
      if (nodes_[id].handlers.empty()) {
        nodes_[id].handlers = {ids_[nodes_[id].id == line_.unhandled ? kErrorLogId : line_.unhandled]};
      }
      if (drafts_[id].in == kAny) continue;
      // No bridge stands between a failure and its handler.
      nodes_[id].behaviour = [type = drafts_[id].in, behaviour = drafts_[id].behaviour](V visit) {
        if (visit.event == Visit::Event::kItem) Expect(visit.in, type, "the input");
        behaviour(visit);
      };
    }
  }

  void RefuseCycles() const {
    std::vector<std::string_view> path;
    for (const NodeId id : circuit::FindCycle(nodes_)) path.push_back(nodes_[id].id);
    if (!path.empty()) Refuse("the nodes form a cycle: " + Join(path, " > "), "loop with -wo and -wi");
  }

  std::vector<NodeId> Reported(size_t defined) const {
    const bool has_choice = std::ranges::any_of(drafts_, &Draft::is_reported);
    std::vector<NodeId> reported;
    for (NodeId id = 1; id < defined; ++id) {
      if (has_choice ? drafts_[id].is_reported : nodes_[id].links.empty()) reported.push_back(id);
    }
    return reported;
  }

  // Settles the type of a node that passes its input on.
  Type OutputOf(NodeId id) {
    Draft& draft = drafts_[id];
    if (draft.out != kSame) return draft.out;
    if (draft.in != kAny || IsHandler(id)) return draft.out = draft.in;
    Type common = kNothing;
    for (const NodeId feeder : FeedersOf(id)) {
      const Type type = OutputOf(feeder);
      if (type != kNothing) common = common == kNothing || common == type ? type : kAny;
    }
    return draft.out = common;
  }

  // The start of the chain that takes items of a type to `target`. `starts` has those that exist.
  NodeId Chain(Type from, NodeId target, std::map<Type, NodeId>& starts, bool is_chosen_per_item) {
    if (from == drafts_[target].in) return target;
    if (starts.contains(from)) return starts[from];
    Draft bridge = MakeDraft(*FirstBridge(from, drafts_[target].in), {}, stop_);
    if (is_chosen_per_item) {
      // Such a chain may never be used, so it must not put the target on a worker.
      if (IsPipe(bridge)) bridge.behaviour = ReadSinkWhenClosed;
      bridge.traits = 0;
      bridge.in = kAny;
    }
    const NodeId next = Chain(bridge.out, target, starts, is_chosen_per_item);
    const NodeId id = Add(bridge);
    nodes_[id].links = {next};
    return starts[from] = id;
  }

  NodeId Switch(NodeId target) {
    const Type wanted = drafts_[target].in;
    std::map<Type, NodeId> starts;
    std::vector<NodeId> links;
    std::vector<size_t> link_of(static_cast<size_t>(kThing) + 1, SIZE_MAX);
    for (size_t number = 1; number < link_of.size(); ++number) {
      const auto type = static_cast<Type>(number);
      if (type != wanted && FirstBridge(type, wanted) == nullptr) continue;
      link_of[number] = links.size();
      links.push_back(Chain(type, target, starts, /*is_chosen_per_item=*/true));
    }
    const NodeId id = Add({.id = nodes_[target].id, .behaviour = [link_of, wanted](V visit) {
                             const size_t link = link_of[static_cast<size_t>(visit.in.type())];
                             if (link == SIZE_MAX) Expect(visit.in, wanted, "the input");
                             visit.out.Emit(visit.context, visit.in, {}, link);
                           }});
    nodes_[id].links = std::move(links);
    nodes_[id].always_frames = false;
    return id;
  }

  void BridgeLinksOf(NodeId id) {
    const Type given = drafts_[id].out;
    for (size_t link = 0; link < nodes_[id].links.size(); ++link) {
      const NodeId target = nodes_[id].links[link];
      const Type wanted = drafts_[target].in;
      if (wanted == kAny || given == wanted || given == kNothing) continue;
      if (given != kAny && FirstBridge(given, wanted) == nullptr) {
        Refuse(fmt::format("{} emits {}, which cannot be converted to the {} that {} takes", nodes_[id].id,
                           TypeName(given), TypeName(wanted), nodes_[target].id),
               wanted == kText ? "add -t ToString between them" : "");
      }
      std::map<Type, NodeId> starts;
      const NodeId start = given == kAny ? Switch(target) : Chain(given, target, starts, /*is_chosen_per_item=*/false);
      nodes_[id].links[link] = start;
    }
  }

  static bool IsPipe(const Draft& draft) { return draft.in == kSink && draft.out == kInput; }

  void Tune(NodeId id) {
    const Draft& draft = drafts_[id];
    Node& node = nodes_[id];
    const bool reads_pipe = std::ranges::any_of(FeedersOf(id), [&](NodeId feeder) { return IsPipe(drafts_[feeder]); });
    node.workers = draft.workers.value_or(reads_pipe ? 1 : 0);
    if (reads_pipe && node.workers == 0) Refuse(node.id + " reads what is still being written, so it needs a worker");
    node.queue = draft.queue.value_or(node.queue);
    node.batch = draft.batch.value_or(node.batch);
    if ((draft.traits & kPrints) != 0 && !node.links.empty()) node.runs = Node::Runs::kRefused;
  }

  void RefuseWorkersAfterInline(NodeId id) const {
    for (const NodeId next : nodes_[id].links) {
      if ((drafts_[id].traits & kInline) == 0 || nodes_[next].workers == 0) continue;
      Refuse(fmt::format("{} cannot have workers, because {} feeds it a stream that is valid only inline",
                         nodes_[next].id, nodes_[id].id),
             "give the workers to a node before the stream is opened, as in -pt 4");
    }
  }

  CommandLine line_;
  const Stop& stop_;
  std::vector<Node> nodes_;
  std::deque<Draft> drafts_;  // By node.
  std::map<std::string, NodeId> ids_;
};

}  // namespace

Wiring Wire(CommandLine line, const Stop& stop) { return Wirer(std::move(line), stop).Run(); }

}  // namespace millrace::gingester
