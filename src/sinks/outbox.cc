#include "sinks/outbox.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "base/checksum.h"
#include "base/error.h"
#include "engine/scratch.h"
#include "sinks/preamble.h"
#include "sinks/spooled_stream.h"
#include "state/ledger.h"
#include "storage/checked_copy.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using Draft = Outbox::Draft;

// Past this many in one commit, a draft is synced as it is closed, so that descriptors cannot run out.
constexpr size_t kMostOpenDrafts = 64;

Value Save(const std::vector<Draft>& drafts) {
  Value saved = Value::Array();
  for (const Draft& draft : drafts) {
    saved.Append(Value::Object({{"name", draft.name},
                                {"target", SaveName(draft.target)},
                                {"length", draft.length},
                                {"kept", draft.kept},
                                {"offset", draft.offset},
                                {"discard", draft.discard},
                                {"series", SaveName(draft.series)},
                                {"checksum", draft.checksum ? Value(*draft.checksum) : Value()},
                                {"header", draft.header ? Value(*draft.header) : Value()}}));
  }
  return saved;
}

std::vector<Draft> Load(const Value& saved) {
  std::vector<Draft> drafts;
  for (const Value& draft : saved.items()) {
    drafts.push_back({draft["name"].text(), LoadName(draft["target"]), draft["length"].uint64(), draft["kept"].uint64(),
                      draft["offset"].uint64(), draft["discard"].boolean()});
    drafts.back().series = LoadName(draft["series"]);
    if (!draft["checksum"].is_null()) drafts.back().checksum = draft["checksum"].uint64();
    if (!draft["header"].is_null()) drafts.back().header = draft["header"].text();
  }
  return drafts;
}

void Finish(Draft& draft) {
  if (!draft.stream) return;
  draft.stream->Sync();
  draft.stream->Close();
  draft.stream.reset();
}

}  // namespace

class Outbox::Shipment final : public Staged {
 public:
  Shipment(Outbox& outbox, Value receipt)
      : outbox_(outbox),
        receipt_(std::move(receipt)),
        held_(outbox.held_),
        ready_(std::exchange(outbox.ready_, {})),
        replaced_(std::exchange(outbox.replaced_, {})),
        has_new_names_(std::exchange(outbox.opened_, 0) > 0) {
    for (Draft& draft : outbox.held_) draft.stream.reset();
    const auto take = [&](Draft& draft) {
      open_.push_back(draft);
      draft.written = false;
    };
    if (outbox.open_) take(*outbox.open_);
    for (auto& [series, draft] : outbox.aside_) take(draft);
  }

  Value Prepare() override {
    for (const Draft& draft : open_) {
      if (draft.written) draft.stream->Sync();
    }
    for (Draft& draft : held_) Finish(draft);
    for (Draft& draft : ready_) Finish(draft);
    if (outbox_.in_cluster()) PrepareForCluster();
    for (Draft& draft : std::exchange(ready_, {})) {
      if (!draft.discard) outbox_.publishing_ == Publishing::kByAppending ? PlaceAtEnd(draft) : PlaceAsNewFile(draft);
      ready_.push_back(std::move(draft));
    }
    if (has_new_names_) outbox_.drafts_.storage->SyncFolder(outbox_.drafts_.path);
    receipt_.Set("open", Save(open_));
    receipt_.Set("held", Save(held_));
    receipt_.Set("ready", Save(ready_));
    return receipt_;
  }

  void Publish() override {
    outbox_.Publish(ready_);
    for (const std::string& turn : turns_) outbox_.lane_->Release(turn);
    for (const std::string& name : replaced_) outbox_.drafts_.storage->Remove((outbox_.drafts_ / name).path);
  }

 private:
  void PrepareForCluster() {
    for (Draft& draft : ready_) {
      if (draft.discard) continue;
      if (outbox_.publishing_ == Publishing::kByAppending) turns_.insert("/" + (outbox_.folder_ / draft.target).Uri());
      const Location file = outbox_.drafts_ / draft.name;
      if (SizeOrZero(file) == draft.length) continue;
      replaced_.push_back(outbox_.MoveToNewFile(draft));
      Finish(draft);
      has_new_names_ = true;
    }
    for (const std::string& turn : turns_) ClaimOrWait(*outbox_.lane_, turn, *outbox_.stop_);
  }

  std::optional<FileStat> Stat(const std::string& target) const {
    return outbox_.folder_.storage->Stat((outbox_.folder_ / target).path);
  }

  // These settle where a draft goes before the commit, so that publishing it again does the very same.
  void PlaceAsNewFile(Draft& draft) {
    const std::string wanted = draft.target;
    draft.target = NumberedPath(wanted, 1);
    for (int number = 2; Stat(draft.target) || !targets_.try_emplace(draft.target).second; ++number) {
      draft.target = NumberedPath(wanted, number);
    }
  }

  void PlaceAtEnd(Draft& draft) {
    draft.target = NumberedPath(draft.target, 1);
    const Location file = outbox_.folder_ / draft.target;
    const auto [found, is_first] = targets_.try_emplace(draft.target);
    Target& target = found->second;
    if (is_first) {
      target = {SizeOrZero(file), draft.header};
      if (draft.header)
        AddPreamble(draft.target, PreambleFor(file, target.end, *draft.header, outbox_.compression_), target.end);
    } else if (draft.header != target.header) {
      throw OtherHeader(file, draft.header.value_or(""));
    }
    draft.offset = std::exchange(target.end, target.end + draft.length);
  }

  void AddPreamble(const std::string& target, const std::string& bytes, uint64_t& end) {
    if (bytes.empty()) return;
    Draft preamble{.target = target, .length = bytes.size(), .offset = std::exchange(end, end + bytes.size())};
    outbox_.GiveFile(preamble);
    preamble.stream->Write(bytes);
    Finish(preamble);
    has_new_names_ = true;
    ready_.push_back(std::move(preamble));
  }

  struct Target {
    uint64_t end = 0;
    std::optional<std::string> header;
  };

  const Outbox& outbox_;
  Value receipt_;
  std::vector<Draft> open_;
  std::vector<Draft> held_;
  std::vector<Draft> ready_;
  std::vector<std::string> replaced_;
  std::set<std::string> turns_;  // At appending, which are taken in order so that no two lanes wait for each other.
  bool has_new_names_;
  std::map<std::string, Target> targets_;  // So far.
};

void Outbox::Recover(const Recovery& recovery) {
  spool_ = recovery.spool;
  lane_ = recovery.lane;
  stop_ = recovery.stop;
  const bool can_rename = publishing_ == Publishing::kAsNewFile && folder_.storage->is_local();
  drafts_ = can_rename || in_cluster() ? folder_ : spool_;
  prefix_ = ScratchPrefix(recovery.token, lane_);

  // A draft that is gone must stay gone, before the next is appended behind it.
  if (!recovery.receipt["ready"].items().empty() && drafts_.storage->Stat(drafts_.path)) {
    drafts_.storage->SyncFolder(drafts_.path);
  }
  Publish(Load(recovery.receipt["ready"]));
  held_ = Load(recovery.receipt["held"]);
  std::set<std::string> listed;
  for (const Draft& draft : Load(recovery.receipt["open"])) {
    listed.insert(draft.name);
    aside_[draft.series] = draft;
  }
  for (const Draft& draft : held_) listed.insert(draft.name);
  RemoveLeftovers(drafts_, prefix_, lane_, listed);
  if (in_cluster() && spool_.Uri() != drafts_.Uri()) RemoveLeftovers(spool_, prefix_, lane_);

  for (auto& [series, draft] : aside_) Reopen(draft);
  for (Draft& draft : held_) Reopen(draft);
  TurnTo("");
}

void Outbox::Reopen(Draft& draft) {
  const Location file = drafts_ / draft.name;
  const std::optional<FileStat> stat = file.storage->Stat(file.path);
  if (!stat || stat->size < draft.length) {
    throw Error(Fault::kCorrupt,
                fmt::format("{} held {} committed bytes for {}, and is now {}", file.Uri(), draft.length, draft.target,
                            stat ? "shorter" : "missing"),
                in_cluster() ? "every node must see the same folder at that path"
                             : "put it back; if the sink's path was changed, run the flow with --once as it was");
  }
  if (!in_cluster()) {
    draft.stream = file.storage->Continue(file.path, draft.length);
    return;
  }
  replaced_.push_back(MoveToNewFile(draft));
  ++opened_;
  draft.written = true;
}

void Outbox::GiveFile(Draft& draft) const {
  draft.name = NewScratchName(prefix_, lane_);
  const Location file = drafts_ / draft.name;
  const bool is_direct = !in_cluster() || file.storage->is_local();
  draft.stream = is_direct ? file.storage->Create(file.path) : MakeSpooledStream(file, spool_ / draft.name);
}

std::string Outbox::MoveToNewFile(Draft& draft) const {
  std::string old_name = draft.name;
  GiveFile(draft);
  CopyPrefix(drafts_ / old_name, draft.length, *draft.stream);
  return old_name;
}

void Outbox::Publish(const std::vector<Draft>& drafts) const {
  Storage& storage = *drafts_.storage;
  std::set<std::string> new_names_in;
  for (const Draft& draft : drafts) {
    const Location file = drafts_ / draft.name;
    const Location target = folder_ / draft.target;
    const std::optional<FileStat> stat = storage.Stat(file.path);
    if (!stat) continue;
    // A store that renames by copying can be left with both.
    if (draft.discard || (publishing_ == Publishing::kAsNewFile && in_cluster() && HaveSameBytes(file, target))) {
      storage.Remove(file.path);
      continue;
    }
    if (stat->size > draft.length) storage.Continue(file.path, draft.length)->Sync();
    if (publishing_ == Publishing::kAsNewFile) {
      new_names_in.insert(
          ParentOf(draft.checksum ? MoveChecked(file, *draft.checksum, target) : MoveFile(file, target)));
    } else {
      AppendAt(file, target, draft.offset);
      // Were it to come back after a power loss, it would find the target longer than it left it.
      storage.Remove(file.path);
      storage.SyncFolder(drafts_.path);
    }
  }
  for (const std::string& folder : new_names_in) folder_.storage->SyncFolder(folder);
  if (!drafts.empty() && storage.Stat(drafts_.path)) storage.SyncFolder(drafts_.path);
}

void Outbox::Open(std::string target, std::optional<std::string> header) {
  Close();
  if (opened_++ == 0) drafts_.storage->MakeFolder(drafts_.path);
  Draft draft{.target = std::move(target), .header = std::move(header), .series = series_};
  GiveFile(draft);
  open_ = std::move(draft);
}

void Outbox::Write(std::string_view bytes) {
  open_->stream->Write(bytes);
  open_->length += bytes.size();
  if (open_->checksum) open_->checksum = Checksum(bytes, *open_->checksum);
  if (!tentative_) open_->kept = open_->length;
  open_->written = true;
}

void Outbox::Close() {
  if (!open_) return;
  Draft draft = *std::exchange(open_, std::nullopt);
  if (opened_ > kMostOpenDrafts) Finish(draft);
  if (draft.kept < draft.length) {
    held_.push_back(std::move(draft));
  } else {
    MakeReady(std::move(draft));
  }
}

void Outbox::TurnTo(const std::string& series) {
  if (open_) aside_[series_] = *std::exchange(open_, std::nullopt);
  series_ = series;
  if (auto taken = aside_.extract(series)) open_ = std::move(taken.mapped());
}

void Outbox::MakeReady(Draft draft) {
  if (!draft.discard) bound_for_.insert(draft.target);
  ready_.push_back(std::move(draft));
}

void Outbox::Keep() {
  if (open_) open_->kept = open_->length;
  for (Draft& draft : std::exchange(held_, {})) MakeReady(std::move(draft));
}

void Outbox::Withdraw() {
  if (open_ && open_->kept < open_->length) Close();
  // The files are cut only after the commit: until then the last receipt still counts on their bytes.
  for (Draft& draft : held_) {
    draft.length = draft.kept;
    draft.discard = draft.kept == 0;
  }
  Keep();
}

std::unique_ptr<Staged> Outbox::Stage(Value receipt) {
  shipped_to_ = std::exchange(bound_for_, {});
  return std::make_unique<Shipment>(*this, std::move(receipt));
}

}  // namespace millrace
