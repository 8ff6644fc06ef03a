#include "dialects/gingester/command_line.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/lenient_json.h"

namespace millrace::gingester {
namespace {

constexpr size_t kDeepestInclude = 64;
constexpr size_t kMostWorkers = 1024;

bool IsFlag(std::string_view argument) {
  return (argument.starts_with('-') || argument.starts_with('+')) &&
         argument.find_first_of("\r\n") == std::string_view::npos;
}

bool IsId(std::string_view text) {
  const auto fits = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  return !text.empty() && (text[0] == '_' || std::isupper(static_cast<uint8_t>(text[0])) != 0) &&
         std::ranges::all_of(text, fits);
}

bool IsSystemId(std::string_view id) { return id == kSeedId || id == kErrorLogId || id == kVoidId; }

// The arguments of the command line or of one file.
class Cursor {
 public:
  explicit Cursor(const Arguments& arguments) : rest_(arguments) {}

  bool at_end() const { return rest_.empty(); }
  bool has_operand() const { return !at_end() && !IsFlag(rest_[0]); }
  const std::string& Peek() const { return rest_[0]; }

  const std::string& Take(std::string_view what) {
    if (at_end()) Refuse(fmt::format("{} is missing", what));
    return std::exchange(rest_, rest_.subspan(1))[0];
  }

  const std::string& Operand(std::string_view what) {
    if (!has_operand()) Refuse(fmt::format("{} is missing", what));
    return Take(what);
  }

  std::vector<Json> Parameters() {
    std::vector<Json> values;
    while (has_operand()) {
      const std::string& argument = Take("");
      if (argument == "%" && !values.empty()) {
        values.back() = DeepMerge(values.back(), Leniency::OfParameters().Parse(Take("the JSON after %")));
      } else {
        values.push_back(argument == "@" ? JsonText(Take("the text after @")) : ParameterValue(argument));
      }
    }
    return values;
  }

 private:
  std::span<const std::string> rest_;
};

class Builder;

enum Sync : unsigned { kTo = 1, kFrom = 2 };

struct Flag {
  std::string_view names;
  std::string_view operands;
  std::string_view help;
  std::string_view adds;  // A transformer, or "*" for the one that is named.
  unsigned sync = 0;
  void (Builder::*act)(Cursor&) = nullptr;
};

const std::vector<Flag>& Flags();

class Builder {
 public:
  Builder(const Stop& stop, Host host) : stop_(stop), host_(host) {
    line_.nodes.push_back({.id = kSeedId, .out = kText});
  }

  CommandLine Finish() { return std::move(line_); }

  void Read(const Arguments& arguments) {
    for (Cursor cursor(arguments); !cursor.at_end();) {
      const std::string& name = cursor.Take("");
      const Flag& flag = FlagNamed(name);
      const std::string where = cursor.has_operand() ? name + " " + Printable(cursor.Peek().substr(0, 60)) : name;
      if (flag.help.starts_with("Deprecated")) Say(LogLevel::kWarning, fmt::format("{}: {}", name, flag.help));
      try {
        if (flag.act != nullptr) {
          (this->*flag.act)(cursor);
        } else {
          AddNode(flag, cursor);
        }
      } catch (const Error& error) {
        Refuse(fmt::format("{}: {}", where, error.what()), error.hint());
      }
    }
  }

  void Mark(Cursor& cursor) { marks_ = Ids(cursor); }
  void Unlink(Cursor& /*cursor*/) { link_from_.clear(); }
  void Debug(Cursor& /*cursor*/) { line_.debug = true; }
  void Graceful(Cursor& /*cursor*/) { line_.graceful = true; }
  void Comment(Cursor& cursor) { cursor.Take("the comment"); }
  void IncludeFile(Cursor& cursor) { Include(cursor, "FILE"); }
  void IncludeResource(Cursor& cursor) { Include(cursor, "RESOURCE"); }

  void Report(Cursor& cursor) {
    line_.report_seconds = ParseInteger(cursor.Operand("the number of seconds")).value_or(-1);
    if (line_.report_seconds < 0 || line_.report_seconds > INT32_MAX) {
      Refuse("the interval must be a whole number of seconds");
    }
  }

  void Link(Cursor& cursor) {
    Draft& node = Existing(line_.last);
    std::vector<std::string> ids = Ids(cursor);
    node.links.resize(node.routes);
    for (const std::string& route : node.links) {
      if (std::erase(ids, route) == 0) Refuse(fmt::format("{} routes to {}, so that must stay a link", node.id, route));
    }
    node.links.insert(node.links.end(), ids.begin(), ids.end());
    link_from_.clear();
  }

  void LinkFrom(Cursor& cursor) {
    link_from_ = Ids(cursor);
    for (const std::string& id : link_from_) Existing(id);
  }

  void Except(Cursor& cursor) {
    std::vector<std::string>& handlers = Existing(line_.last).handlers;
    handlers.clear();
    while (cursor.has_operand()) {
      const std::string& operand = cursor.Take("");
      handlers.push_back(std::islower(static_cast<uint8_t>(operand[0])) != 0 ? Key(operand).text() : Resolve(operand));
    }
    if (handlers.empty()) handlers = {kErrorLogId};
  }

  void Divert(Cursor& cursor) {
    divert_from_ = Ids(cursor);
    link_from_.clear();
    std::vector<std::string> cut;
    for (const std::string& id : divert_from_) std::ranges::copy(Existing(id).links, std::back_inserter(cut));
    for (size_t next = 0; next < cut.size(); ++next) {
      const auto node = std::ranges::find(line_.nodes, cut[next], &Draft::id);
      if (node == line_.nodes.end() || node->id == kSeedId) continue;
      std::ranges::copy(node->links, std::back_inserter(cut));
      std::erase(divert_from_, node->id);
      for (Draft& other : line_.nodes) std::ranges::replace(other.links, cut[next], std::string(kVoidId));
      line_.nodes.erase(node);
    }
    for (const std::string& id : divert_from_) std::ranges::fill(Existing(id).links, kVoidId);
    if (Find(line_.last) == nullptr) line_.last = line_.nodes.back().id;
  }

 private:
  static const Flag& FlagNamed(const std::string& name) {
    std::vector<std::string_view> all;
    for (const Flag& flag : Flags()) {
      for (const std::string_view known : Split(flag.names, ' ')) {
        if (all.emplace_back(known) == name) return flag;
      }
    }
    const std::optional<std::string_view> close = IsFlag(name) ? ClosestMatch(name, all) : std::nullopt;
    Refuse(Quoted(name) + " is not a flag",
           close ? fmt::format("did you mean {}? Put @ before a value that starts with - or +", *close) : "see --help");
  }

  Draft* Find(const std::string& id) {
    const auto found = std::ranges::find(line_.nodes, id, &Draft::id);
    return found == line_.nodes.end() ? nullptr : &*found;
  }

  Draft& Existing(const std::string& id) {
    if (Find(id) == nullptr) Refuse(fmt::format("no node {} has been defined so far", id));
    return *Find(id);
  }

  std::string Resolve(std::string_view reference) const {
    if (IsSystemId(reference)) return std::string(reference);
    std::vector<std::string_view> parts(scopes_.begin(), scopes_.end());
    if (reference.starts_with('$')) parts.clear();
    for (const std::string_view part : Split(reference.substr(reference.starts_with('$') ? 1 : 0), '$')) {
      if (part == ".." ? parts.empty() : !IsId(part)) {
        Refuse(Quoted(reference) + " is not an id here", "ids start with a capital");
      }
      if (part == "..") {
        parts.pop_back();
      } else {
        parts.push_back(part);
      }
    }
    return Join(parts, "$");
  }

  std::vector<std::string> Ids(Cursor& cursor) const {
    std::vector<std::string> ids{Resolve(cursor.Operand("an id"))};
    while (cursor.has_operand()) ids.push_back(Resolve(cursor.Take("")));
    return ids;
  }

  void Include(Cursor& cursor, std::string_view is) {
    std::string path = cursor.Operand("the path");
    const size_t colon = path.find(':');
    const bool has_scope = colon == 0 || (colon != std::string::npos && IsId(path.substr(0, colon)));
    if (has_scope) {
      scopes_.push_back(colon == 0 ? line_.last.substr(line_.last.rfind('$') + 1) : path.substr(0, colon));
      path.erase(0, colon + 1);
    }
    const std::vector<Json> data = cursor.Parameters();
    if (data.size() > 1 || (data.size() == 1 && !data[0]->is_object())) Refuse("its data must be one JSON object");
    if (++depth_ > kDeepestInclude) Refuse("the file includes itself");
    Read(ArgumentsOfFile(ReadSource(is, path), data.empty() ? nullptr : data[0].get()));
    --depth_;
    if (has_scope) scopes_.pop_back();
  }

  // Workers, queue, batch and cache.
  static std::array<std::optional<size_t>, 4> Tuning(Cursor& cursor) {
    std::array<std::optional<size_t>, 4> tuning;
    if (!cursor.has_operand() || cursor.Peek().find_first_not_of("0123456789.") != std::string::npos) return tuning;
    const std::vector<std::string_view> parts = Split(cursor.Take(""), '.');
    if (parts.size() > tuning.size()) Refuse("tuning is workers.queue.batch.cache");
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i].empty()) tuning[i] = std::min<int64_t>(ParseInteger(parts[i]).value_or(INT32_MAX), INT32_MAX);
    }
    if (tuning[0] > kMostWorkers) Refuse(fmt::format("a node can have {} workers at most", kMostWorkers));
    if (tuning[1] == 0 || tuning[2] == 0) Refuse("a queue or a batch cannot be 0 long");
    return tuning;
  }

  std::string NewId(const std::string& given, const std::string& name) {
    if (!given.empty() && !IsId(given)) Refuse(Quoted(given) + " cannot be an id", "ids start with a capital");
    std::string id = Resolve(given.empty() ? name : given);
    if (!given.empty() && (Find(id) != nullptr || IsSystemId(id))) Refuse(fmt::format("the id {} is taken", id));
    for (size_t number = 1; Find(id) != nullptr; ++number) id = Resolve(fmt::format("{}_{}", name, number));
    return id;
  }

  void AddNode(const Flag& flag, Cursor& cursor) {
    const bool is_named = flag.adds == "*";
    const bool has_spec = is_named || flag.adds == "Passthrough";
    const auto [workers, queue, batch, cache] = has_spec ? Tuning(cursor) : decltype(Tuning(cursor))();
    std::string id = is_named || (has_spec && cursor.has_operand()) ? cursor.Operand("the transformer") : "";
    const bool is_reported = id.ends_with('!');
    if (is_reported) id.pop_back();
    std::string name(flag.adds);
    if (is_named) {
      name = id.substr(id.find(':') + 1);
      id.resize(id.size() == name.size() ? 0 : id.find(':'));
    }

    Draft node = MakeDraft(TransformerNamed(name), cursor.Parameters(), stop_, cache.value_or(0), host_);
    node.id = NewId(id, name);
    node.is_reported = is_reported;
    node.workers = workers ? workers : node.workers;
    node.queue = queue;
    node.batch = batch;
    for (std::string& route : node.links) route = Resolve(route);
    if ((flag.sync & kTo) != 0) {
      if ((node.traits & kSynced) == 0) Refuse(name + " cannot be synced", "add it with -t or -sft");
      node.synced_with = marks_;
    }
    if ((flag.sync & kFrom) != 0) marks_ = {node.id};
    Attach(std::move(node));
  }

  void Attach(Draft node) {
    for (const std::string& id : std::exchange(divert_from_, {})) {
      std::vector<std::string>& links = Existing(id).links;
      links.assign(std::max<size_t>(links.size(), 1), node.id);
    }
    for (const std::string& id : std::exchange(link_from_, {})) {
      std::vector<std::string>& links = Existing(id).links;
      if (std::ranges::find(links, node.id) == links.end()) links.push_back(node.id);
    }
    link_from_ = {node.id};
    line_.last = node.id;
    line_.nodes.push_back(std::move(node));
  }

  const Stop& stop_;
  const Host host_;
  CommandLine line_{.last = kSeedId};
  std::vector<std::string> marks_{kSeedId};
  std::vector<std::string> link_from_;  // The first node is linked from the seed only if it is left loose.
  std::vector<std::string> divert_from_;
  std::vector<std::string> scopes_;
  size_t depth_ = 0;
};

const std::vector<Flag>& Flags() {
  constexpr std::string_view kSpec = "[TUNING] [ID:]NAME[!] [PARAMETER...]";
  constexpr std::string_view kFile = "[[SCOPE]:]PATH [JSON]";
  static const std::vector<Flag> flags{
      {"-t --transformer", kSpec, "Adds a node.", "*"},
      {"-sft --sync-from-transformer", kSpec, "Adds a node, and marks it.", "*", kFrom},
      {"-stt --sync-to-transformer", kSpec, "Adds a node that is synced with the marks.", "*", kTo},
      {"-stft --sync-to-and-from-transformer", kSpec, "Both.", "*", kTo | kFrom},
      {"-pt --point --passthrough", "[TUNING] [ID[!]]", "Adds Passthrough.", "Passthrough"},
      {"-sfpt --sync-from-point --sync-from-passthrough", "[TUNING] [ID[!]]", "Adds Passthrough, and marks it.",
       "Passthrough", kFrom},
      {"-s --stash", "[KEY]", "Adds Stash.", "Stash"},
      {"-sfs --sync-from-stash", "[KEY]", "Adds Stash, and marks it.", "Stash", kFrom},
      {"-ss --stash-string", "[KEY] TEMPLATE", "Adds StashString.", "StashString"},
      {"-f --fetch", "[KEY [optional]]", "Adds Fetch.", "Fetch"},
      {"-w --swap", "[KEY]", "Adds Swap.", "Swap"},
      {"-stf --sync-to-fetch", "[KEY [optional]]", "Adds OnFinishFetch, synced with the marks.", "OnFinishFetch", kTo},
      {"-stof --sync-to-on-finish", "[flawless or flawed]", "Adds OnFinish, synced with the marks.", "OnFinish", kTo},
      {"-a --as", "TYPE", "Converts.", "As"},
      {"-i --is", "TYPE", "Declares the type.", "Is"},
      {"-p --probe", "[TARGET] [LIMIT]", "Prints each item with its context.", "Probe"},
      {"-wo --wormhole-out", "", "Adds the start of a loop.", "WormholeOut"},
      {"-wi --wormhole-in", "", "Sends the item back to that start.", "WormholeIn"},
      {"-sf --sync-from", "ID...", "Marks these nodes.", "", 0, &Builder::Mark},
      {"-l --links", "ID...", "Sets where the last node's items go.", "", 0, &Builder::Link},
      {"-lf --link-from", "ID...", "Sets where the next node's items come from.", "", 0, &Builder::LinkFrom},
      {"--", "", "Leaves the last node and the next unlinked.", "", 0, &Builder::Unlink},
      {"-e --excepts", "[ID or KEY...]", "Sets who takes failures in and after the last node.", "", 0,
       &Builder::Except},
      {"-d --divert", "ID...", "Replaces all that follows these nodes by the next one.", "", 0, &Builder::Divert},
      {"-cf --cli-file", kFile, "Reads arguments from a file.", "", 0, &Builder::IncludeFile},
      {"-cr --cli-resource", kFile, "The same for a file in a folder of CLASSPATH.", "", 0, &Builder::IncludeResource},
      {"-r --report", "SECONDS", "Sets how often throughput is logged: 2 by default, 0 for never.", "", 0,
       &Builder::Report},
      {"-dm --debug --debug-mode", "", "Shows every node in traces.", "", 0, &Builder::Debug},
      {"-gs --graceful-sigint", "", "On SIGINT or SIGTERM, stops the source and finishes the rest.", "", 0,
       &Builder::Graceful},
      {"+", "WORD", "Deprecated: put comments between ++ and ++.", "", 0, &Builder::Comment},
      {"-fa --fetch-all", "[KEY]", "Deprecated: write -t FetchAll.", "FetchAll"},
      {"-fg --finish-gate", "", "Deprecated: write -stt FinishGate.", "FinishGate", kTo},
      {"-sfg --seed-finish-gate", "", "Deprecated: write -t FinishGate.", "FinishGate"},
  };
  return flags;
}

}  // namespace

Draft MakeDraft(const Transformer& transformer, std::vector<Json> parameters, const Stop& stop, size_t cache,
                Host host) {
  Setup setup(transformer, std::move(parameters), stop);
  setup.cache = cache;
  setup.host = host;
  const Action& action = transformer.action;
  Draft draft{.id = std::string(transformer.name())};
  if (action.map != nullptr) draft.behaviour = [map = action.map](V visit) { visit.Emit(map(visit.in)); };
  if (action.behave != nullptr) draft.behaviour = action.behave;
  if (action.make != nullptr) draft.behaviour = action.make(setup);
  draft.traits = setup.traits;
  if (cache > 0 && (draft.traits & kCaches) == 0) {
    draft.behaviour = [](V) { throw Thrown("UnsupportedOperationException", "only Http and Sha1 can have a cache"); };
    draft.traits &= kSynced;
  }
  draft.in = setup.in;
  draft.out = setup.out;
  draft.workers = setup.workers;
  draft.links = setup.routes;
  draft.routes = setup.routes.size();
  if ((draft.traits & kSynced) != 0) draft.synced_with = {kSeedId};
  return draft;
}

CommandLine ParseCommandLine(const Arguments& arguments, const Stop& stop, Host host) {
  Builder builder(stop, host);
  builder.Read(arguments);
  return builder.Finish();
}

void Embed(CommandLine& line, Behaviour take) {
  constexpr const char* kYieldId = "__yield__";
  line.nodes[0].out = kAny;
  std::ranges::find(line.nodes, line.last, &Draft::id)->links.emplace_back(kYieldId);
  line.nodes.push_back({.id = kYieldId, .behaviour = std::move(take), .out = kNothing});
}

void TakeUnhandled(CommandLine& line, Behaviour take) {
  constexpr const char* kRejectId = "__reject__";
  if (!line.nodes[0].handlers.empty()) return;
  line.nodes[0].handlers = {kRejectId};
  line.unhandled = kRejectId;
  line.nodes.push_back({.id = kRejectId, .behaviour = std::move(take), .out = kNothing});
}

std::string FlagTable() {
  std::string table = "## Flags\n\n| Flag | Operands | Effect |\n|---|---|---|\n";
  for (const Flag& flag : Flags()) {
    const std::string operands = flag.operands.empty() ? "" : fmt::format("`{}`", flag.operands);
    table += fmt::format("| `{}` | {} | {} |\n", ReplaceAll(flag.names, " ", "`, `"), operands, flag.help);
  }
  return table;
}

}  // namespace millrace::gingester
