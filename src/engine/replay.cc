#include "engine/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "engine/file_bytes.h"
#include "state/saved_time.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr std::string_view kJobEnding = ".job";
constexpr std::string_view kWithdrawn = "withdrawn";

bool IsPart(const Value& part) {
  return !part.members().empty() && std::ranges::all_of(part.members(), [](const Value::Member& at) {
    const std::vector<Value>& place = at.value.items();
    return place.size() == 2 && place[0].uint64() < place[1].uint64();
  });
}

// A slip of the hand must not turn a narrow debt into the whole record.
bool IsDebt(const Value& debt) {
  return debt.type() == Value::Type::kObject && std::ranges::all_of(debt.members(), [](const Value::Member& member) {
           const auto is_text = [](const Value& value) { return value.type() == Value::Type::kText; };
           const std::vector<Value>& items = member.value.items();
           if (member.name == "from") return is_text(member.value);
           if (member.name == "parts") return !items.empty() && std::ranges::all_of(items, IsPart);
           return (member.name == "to" || member.name == "past" || member.name == "rows") && !items.empty() &&
                  std::ranges::all_of(items, is_text);
         });
}

// No step can have this name, so it is free for what replays remember.
std::string NodeOf(const std::string& key) { return "\nreplay " + key; }

}  // namespace

Value Recall::Save(uint64_t record) const {
  Value saved = Value::Object({{"flow", flow}, {"input", input}});
  if (pass != 0) saved.Set("pass", pass);
  if (number != record) saved.Set("number", number);
  if (!is_whole) saved.Set("cut", true);
  Value owed = Value::Array();
  for (const Debt& debt : debts) owed.Append(debt.Save());
  if (owed.items().size() != 1 || !owed.items()[0].members().empty()) saved.Set("owed", std::move(owed));
  if (!seal.empty()) saved.Set("seal", seal);
  return saved;
}

Recall Recall::Load(const Value& saved, uint64_t record) {
  Recall recall{.flow = saved["flow"].text(),
                .input = saved["input"].int64(),
                .pass = saved["pass"].int64(),
                .number = saved["number"].is_null() ? record : saved["number"].uint64(),
                .is_whole = !saved["cut"].boolean(),
                .seal = saved["seal"].text()};
  const Value owed = saved["owed"].is_null() ? Value::Array({Value::Object()}) : saved["owed"];
  if (recall.input <= 0 || recall.number == 0 || owed.type() != Value::Type::kArray ||
      !std::ranges::all_of(owed.items(), IsDebt)) {
    throw Error(Fault::kBadRecord, R"(its "record" or its "replay" is damaged)", "put them back as they were");
  }
  for (const Value& debt : owed.items()) recall.debts.push_back(Debt::Load(debt));
  return recall;
}

std::string SealOf(std::string_view raw) { return Hex(Checksum(raw)).substr(0, 8); }

std::string ReplayJob::Key() const {
  const std::string stem = pass == 0 ? std::to_string(input) : fmt::format("{}.{}", input, pass);
  return route == Route() ? stem : stem + "-" + Hex(Checksum(route.Save().ToJson()));
}

std::string ReplayJob::LedgerName() const { return fmt::format("{} (replay {})", facts.name, Key()); }

Value ReplayJob::Save() const {
  return Value::Object({{"version", kStateFormat},
                        {"nonce", nonce},
                        {"input", input},
                        {"pass", pass},
                        {"route", route.Save()},
                        {"name", SaveName(facts.name)},
                        {"uri", SaveName(facts.uri)},
                        {"size", facts.size},
                        {"modified", SaveTime(facts.modified)},
                        {"started", SaveTime(facts.started)},
                        {"context", context},
                        {"reject_file", SaveName(reject_file)}});
}

ReplayJob ReplayJob::Load(const Value& saved) {
  RequireKnownFormat(saved["version"].int64(), "a replay that is waiting");
  return {.nonce = saved["nonce"].text(),
          .input = saved["input"].int64(),
          .pass = saved["pass"].int64(),
          .route = Route::Load(saved["route"]),
          .facts = {.name = LoadName(saved["name"]),
                    .uri = LoadName(saved["uri"]),
                    .size = saved["size"].uint64(),
                    .modified = LoadTime(saved["modified"]),
                    .started = LoadTime(saved["started"]),
                    .key = saved["nonce"].text(),
                    .is_replay = true},
          .context = saved["context"].text(),
          .reject_file = LoadName(saved["reject_file"])};
}

std::string EncodeJobRecord(const TracedRecord& record) {
  return Value::Array({record.Save(), record.is_whole, record.ends_line}).ToJson() + "\n";
}

TracedRecord DecodeJobRecord(std::string_view line) {
  const Value saved = Value::Parse(line);
  TracedRecord record = TracedRecord::Load(saved.items().at(0));
  record.is_whole = saved.items().at(1).boolean();
  record.ends_line = saved.items().at(2).uint64();
  return record;
}

const std::string& KeyOf(const LedgerEntry& file) { return file.notes["replay"]["key"].text(); }
const std::string& NonceOf(const LedgerEntry& file) { return file.notes["replay"]["nonce"].text(); }

ReplayQueue::ReplayQueue(const Flow& flow, const Location& spool, bool in_cluster)
    : folder_(in_cluster ? flow.reject_folders.at(0) / (".millrace-replays-" + Hex(Checksum(flow.name)))
                         : spool / "replays") {}

std::vector<std::string> ReplayQueue::Keys() const {
  std::vector<std::string> keys;
  if (!folder_.storage->Stat(folder_.path)) return keys;
  for (const FileStat& file : folder_.storage->List(folder_.path)) {
    if (ExtensionOf(file.name) == kJobEnding && !file.name.starts_with('.')) keys.emplace_back(StemOf(file.name));
  }
  std::ranges::sort(keys);
  return keys;
}

Location ReplayQueue::Locate(const std::string& key) const { return folder_ / (key + std::string(kJobEnding)); }

std::optional<ReplayJob> ReplayQueue::Head(const std::string& key) const {
  try {
    return ReplayJob::Load(Value::Parse(LineReader(Locate(key), 0).Next().value_or(SourceRecord()).raw));
  } catch (const Error& error) {
    if (error.fault() == Fault::kNotFound) return std::nullopt;
    if (error.fault() != Fault::kBadRecord && error.fault() != Fault::kBadFile) throw;
    throw Error(Fault::kCorrupt, fmt::format("{} is damaged: {}", Locate(key).Uri(), error.what()),
                "delete it, and ask for the replay again");
  }
}

bool ReplayQueue::Add(const ReplayJob& job, const Location& file) const {
  const Location place = Locate(job.Key());
  if (place.storage->Stat(place.path)) return false;
  place.storage->MakeFolder(folder_.path);
  try {
    place.storage->PutWhole(*file.storage, file.path, place.path, job.nonce);
  } catch (const Error& error) {
    if (error.fault() == Fault::kExists) return false;
    throw;
  }
  return true;
}

void ReplayQueue::Remove(const LedgerEntry& file) const {
  const std::string& key = KeyOf(file);
  const std::optional<ReplayJob> job = Head(key);
  if (!job || job->nonce != NonceOf(file)) return;
  folder_.storage->Remove(Locate(key).path);
  folder_.storage->SyncFolder(folder_.path);
}

// Each block of a job leaves an entry of its own, under the job's nonce, so that no commit rewrites an earlier one.
SpentLines::SpentLines(StateStore& store, const ReplayJob& job) {
  std::set<std::string, std::less<>> withdrawn;
  std::vector<std::pair<std::string, std::string>> notes;
  store.ForEachStepEntry(NodeOf(job.Key()), 0, [&](std::string_view key, std::string_view value) {
    const std::string nonce(key.substr(0, key.find(' ')));
    if (key.ends_with(kWithdrawn)) withdrawn.insert(nonce);
    notes.emplace_back(nonce, value);
  });
  for (const auto& [nonce, packed] : notes) {
    for (Unpacker in(packed); !in.empty() && !withdrawn.contains(nonce);) {
      const uint64_t word = in.Number();
      words_[word] |= in.Number();
    }
  }
}

bool SpentLines::Has(uint64_t number) const {
  const auto word = words_.find(number / 64);
  return word != words_.end() && (word->second >> (number % 64) & 1) != 0;
}

void SpentLines::Add(uint64_t number) { words_[number / 64] |= uint64_t{1} << (number % 64); }

StepChange SpentLines::Note(const ReplayJob& job, std::span<const TracedRecord> records) {
  SpentLines spent;
  for (const TracedRecord& record : records) {
    if (record.ends_line != 0) spent.Add(record.ends_line);
  }
  Packer out;
  for (const auto& [word, bits] : spent.words_) out.Number(word).Number(bits);
  return {NodeOf(job.Key()), 0, fmt::format("{} {}", job.nonce, records.front().number), std::move(out.packed)};
}

StepChange SpentLines::Withdrawal(const LedgerEntry& replay) {
  return {NodeOf(KeyOf(replay)), 0, fmt::format("{} {}", NonceOf(replay), kWithdrawn), ""};
}

class LineReader::Impl {
 public:
  Impl(const Location& file, uint64_t offset)
      : bytes_(file.Uri(), file, {}, offset),
        reader_({.format = InputFormat::kText, .max_record = 1 << 30}, file.Uri(), bytes_, {.offset = offset}, {}) {}

  std::optional<SourceRecord> Next() {
    while (next_ == block_.records.size()) {
      if (block_.failure) throw Error(*block_.failure);
      if (block_.last) return std::nullopt;
      reader_.Next(block_);
      next_ = 0;
    }
    return block_.Describe(next_++);
  }

 private:
  FileBytes bytes_;
  BlockReader reader_;
  Block block_;
  uint32_t next_ = 0;
};

LineReader::LineReader(const Location& file, uint64_t offset) : impl_(std::make_unique<Impl>(file, offset)) {}

LineReader::~LineReader() = default;

std::optional<SourceRecord> LineReader::Next() { return impl_->Next(); }

}  // namespace millrace
