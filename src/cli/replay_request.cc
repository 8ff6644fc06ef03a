#include "cli/replay_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/checksum.h"
#include "base/text.h"
#include "base/utf8.h"
#include "engine/custody.h"
#include "engine/made_files.h"
#include "sinks/reject_files.h"

namespace millrace {
namespace {

[[noreturn]] void Refuse(const std::string& why, std::string hint) {
  throw Error(Fault::kBadRecord, why, std::move(hint));
}

const std::string& NameInRejects(const LedgerEntry& file) {
  return file.first_name.empty() ? file.name : file.first_name;
}

class Drafter {
 public:
  Drafter(const Flow& flow, StateStore& store, const std::string& reject_file, const Location& folder)
      : flow_(flow), store_(store), reject_file_(reject_file), folder_(folder), source_(flow.source.make()) {}

  void Add(std::string_view text) {
    const RejectLine line = ParseRejectLine(text);
    const Recall recall = line.replay.is_null() ? Reconstruct(line) : Recall::Load(line.replay, line.record.number);
    if (recall.flow != flow_.name) {
      Refuse(fmt::format("it was rejected by the flow {}, not by {}", Quoted(recall.flow), Quoted(flow_.name)),
             "replay it through that flow");
    }
    if (!recall.seal.empty() && recall.seal != SealOf(line.record.raw)) {
      Refuse(R"(its "raw" was changed, but what failed is a row that was made from several records)",
             R"(put "raw" back, and mend the row under "rows", on the first line of those records)");
    }
    if (flow_.source.follow && !inputs_.contains(recall.input) && !store_.File(recall.input)) {
      ++unknown_;
      return;
    }
    const LedgerEntry& input = InputOf(recall, line.file);
    if (recall.pass != 0 && WasWithdrawn(recall.pass)) return;  // So the line that it was made from still stands.

    for (const Debt& debt : recall.debts) {
      TracedRecord record{line.record};
      record.original = std::exchange(record.number, recall.number);
      record.is_whole = recall.is_whole;
      record.parts = debt.parts;
      Draft& draft = DraftFor({.input = recall.input, .pass = recall.pass, .route = debt.route}, input);
      for (size_t row = 0; row < std::max<size_t>(debt.rows.size(), 1); ++row) {
        if (row < debt.rows.size()) {
          record.raw = debt.rows[row];
          record.is_text = true;
        }
        record.ends_line = row + 1 >= debt.rows.size() ? recall.number : 0;
        ++draft.job.records;
        Write(draft, EncodeJobRecord(record));
      }
    }
  }

  ReplayRequest Finish() {
    Flush();
    ReplayRequest request{.unknown = unknown_};
    for (auto& [key, draft] : drafts_) request.jobs.push_back(std::move(draft.job));
    return request;
  }

 private:
  struct Draft {
    DraftedJob job;
    uint64_t written = 0;
    std::string waiting;
  };

  const LedgerEntry& InputOf(const Recall& recall, const std::string& name) {
    auto known = inputs_.find(recall.input);
    if (known == inputs_.end()) {
      const std::optional<LedgerEntry> file = store_.File(recall.input);
      if (!file || !NonceOf(*file).empty()) RefuseUnknown(name);
      known = inputs_.emplace(recall.input, *file).first;
    }
    LedgerEntry& file = known->second;
    if (IsTick(file) && IsNameOfATick(name)) file.first_name = name;  // All ticks share one entry.
    if (AsUtf8(NameInRejects(file)) != name) RefuseUnknown(name);
    // Such a file is read again as a whole, when it is mended or the flow is.
    if (file.status == FileStatus::kFailed && (flow_.whole_files || file.totals.delivered == 0)) {
      Refuse(fmt::format("{} failed as a whole, so its records would come twice once it is read again", name),
             "mend the file or the flow, and put the file back; use millrace forget if it is still there");
    }
    if (file.status == FileStatus::kRunning && flow_.whole_files) {
      Refuse(fmt::format("{} is still being read, and may yet be withdrawn", name), "wait until it has completed");
    }
    return file;
  }

  [[noreturn]] void RefuseUnknown(const std::string& name) const {
    Refuse(fmt::format("{} does not remember the reading of {} that this is from", flow_.name, Quoted(name)),
           "give the --state that the flow runs with; a file that was forgotten is read again whole, with no replay");
  }

  bool WasWithdrawn(int64_t pass) {
    const auto [known, is_new] = withdrawn_.try_emplace(pass);
    if (is_new)
      known->second = flow_.whole_files && store_.File(pass).value_or(LedgerEntry()).status == FileStatus::kFailed;
    return known->second;
  }

  // For a line from before lines said what is owed. It is taken only where the flow leaves no doubt.
  Recall Reconstruct(const RejectLine& line) {
    const auto [inputs, is_new] = by_name_.try_emplace(line.file);
    if (is_new) {
      store_.ForEachFile([&, &ids = inputs->second](const LedgerEntry& file) {
        if (file.totals.rejected > 0 && AsUtf8(NameInRejects(file)) == line.file) ids.push_back(file.id);
      });
    }
    if (inputs->second.empty()) RefuseUnknown(line.file);
    const auto route = routes_.find(line.node);
    const bool splits = std::ranges::any_of(flow_.nodes, [](const Node& node) { return node.Is(StepKind::kSplits); });
    const bool is_plain =
        line.node.empty() || (route != routes_.end() && !splits && line.reason.find("; also ") == std::string::npos);
    if (inputs->second.size() > 1 || line.record.number == 0 || !is_plain) {
      Refuse(R"(it has no "replay", and the flow cannot tell what is owed of it)",
             "put what is missing in a new input file");
    }
    return {.flow = flow_.name,
            .input = inputs->second[0],
            .number = line.record.number,
            .is_whole = !line.reason.starts_with("the line is longer") && !line.reason.starts_with("this continues"),
            .debts = {{line.node.empty() ? Route() : route->second}}};
  }

  Draft& DraftFor(ReplayJob job, const LedgerEntry& input) {
    const auto [place, is_new] = drafts_.try_emplace(job.Key());
    Draft& draft = place->second;
    if (!is_new) return draft;
    job.nonce = RandomToken();
    job.facts = FactsOf(input, source_->Locate(input.name));
    job.facts.name = NameInRejects(input);
    job.context = input.position.context;
    job.reject_file = reject_file_;
    draft.job = {std::move(job), folder_ / place->first};
    Write(draft, draft.job.job.Save().ToJson() + "\n");
    return draft;
  }

  void Write(Draft& draft, const std::string& line) {
    constexpr size_t kMostWaiting = 4 << 20;
    draft.waiting += line;
    waiting_ += line.size();
    if (waiting_ > kMostWaiting) Flush();
  }

  void Flush() {
    waiting_ = 0;
    for (auto& [key, draft] : drafts_) {
      if (draft.waiting.empty()) continue;
      const std::unique_ptr<OutputStream> out = folder_.storage->Continue(draft.job.file.path, draft.written);
      out->Write(draft.waiting);
      out->Close();
      draft.written += std::exchange(draft.waiting, {}).size();
    }
  }

  const Flow& flow_;
  StateStore& store_;
  const std::string& reject_file_;
  const Location& folder_;
  const std::unique_ptr<Source> source_;
  const std::map<std::string, Route> routes_ = RoutesOf(flow_);

  std::map<int64_t, LedgerEntry> inputs_;
  std::map<int64_t, bool> withdrawn_;
  std::map<std::string, std::vector<int64_t>> by_name_;
  std::map<std::string, Draft> drafts_;  // By key.
  size_t waiting_ = 0;
  uint64_t unknown_ = 0;
};

}  // namespace

ReplayRequest DraftReplay(const Flow& flow, StateStore& store, const Location& rejects, const std::string& reject_file,
                          const Location& folder) {
  Drafter drafter(flow, store, reject_file, folder);
  LineReader lines(rejects, 0);
  uint64_t number = 1;
  try {
    while (const std::optional<SourceRecord> line = lines.Next()) {
      number = line->line;
      if (!Trim(line->raw).empty()) drafter.Add(line->raw);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadRecord && error.fault() != Fault::kBadFile) throw;
    throw Error(Fault::kUsage, fmt::format("{}:{}: cannot replay this line: {}", rejects.Uri(), number, error.what()),
                error.hint());
  }
  return drafter.Finish();
}

}  // namespace millrace
