#pragma once

// A replay is one more input file of the flow. Whoever asks for it writes the records to a job, a file in a queue that
// the engine looks at between inputs. So it shares the flow's sinks, commits and recovery, and needs none of its own.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/routes.h"
#include "state/store.h"

namespace millrace {

// The member "replay" of a line in a reject file.
struct Recall {
  std::string flow;
  int64_t input = 0;    // The ledger's id of the file that the record is from.
  int64_t pass = 0;     // That of the replay which rejected it again, if one did.
  uint64_t number = 0;  // Among the lines of that input and pass.
  bool is_whole = true;
  std::vector<Debt> debts;
  std::string seal;  // Of the record's text, if a replay would not read it, and so would miss an edit.

  Value Save(uint64_t record) const;
  static Recall Load(const Value& saved, uint64_t record);  // Throws Fault::kBadRecord.
};

std::string SealOf(std::string_view raw);

// The first line of a job. Its records are of one input and pass, and take one route.
struct ReplayJob {
  std::string nonce;  // Tells it from other jobs of the same key.
  int64_t input = 0;
  int64_t pass = 0;
  Route route;
  FileFacts facts;          // Of the input.
  std::string context;      // How the input was read: its header, its dialect and its charset.
  std::string reject_file;  // As in FileScope.

  // Names its file, and what is remembered of the lines that were taken. So two jobs that could hold the same line are
  // never in the queue together.
  std::string Key() const;
  std::string LedgerName() const;

  Value Save() const;
  static ReplayJob Load(const Value& saved);
};

// A further line of a job.
std::string EncodeJobRecord(const TracedRecord& record);
TracedRecord DecodeJobRecord(std::string_view line);

// A job that is being read.
struct Replay {
  ReplayJob job;
  Passage passage;
};

// Of a ledger entry's job. Empty if it is no replay.
const std::string& KeyOf(const LedgerEntry& file);
const std::string& NonceOf(const LedgerEntry& file);

class ReplayQueue {
 public:
  // It is in the spool; or in the reject folder, which every node of a cluster can reach.
  ReplayQueue(const Flow& flow, const Location& spool, bool in_cluster);

  std::vector<std::string> Keys() const;
  Location Locate(const std::string& key) const;
  std::optional<ReplayJob> Head(const std::string& key) const;  // Nothing if it is gone.

  // Returns false if a job of that key is there already.
  bool Add(const ReplayJob& job, const Location& file) const;

  // Takes out the job of a finished entry, but not a later one of its key.
  void Remove(const LedgerEntry& file) const;

 private:
  Location folder_;
};

// The lines of one key that replays have taken. Each is taken once: if it fails again it becomes a new line.
class SpentLines {
 public:
  SpentLines() = default;
  SpentLines(StateStore& store, const ReplayJob& job);

  bool Has(uint64_t number) const;
  void Add(uint64_t number);

  // What the state must be told, in the commit that delivers these records; and if their replay is withdrawn.
  static StepChange Note(const ReplayJob& job, std::span<const TracedRecord> records);
  static StepChange Withdrawal(const LedgerEntry& replay);

 private:
  std::map<uint64_t, uint64_t> words_;  // A sparse set of bits.
};

// The lines of a JSON Lines file, however an editor has saved it.
class LineReader {
 public:
  LineReader(const Location& file, uint64_t offset);
  ~LineReader();

  // Its `raw` is the line. Throws Fault::kBadFile if the file is not text.
  std::optional<SourceRecord> Next();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
