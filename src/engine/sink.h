#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/stop.h"
#include "data/batch.h"
#include "data/value.h"
#include "engine/debt.h"
#include "engine/scope.h"
#include "engine/step.h"
#include "format/block.h"
#include "format/writer.h"
#include "storage/storage.h"

namespace millrace {

class Lane;

// What an output has taken in since the last commit, on its way through the next. The commit thread works on it while
// the output goes on taking records.
class Staged {
 public:
  virtual ~Staged() = default;

  // Makes it durable, and returns the receipt: all that Output::Recover needs to finish the job or to go on.
  virtual Value Prepare() = 0;

  // The receipt is committed: make it visible.
  virtual void Publish() {}
};

// What an output is told when it starts.
struct Recovery {
  Value receipt;          // The last one committed; null on the first run.
  bool mid_file = false;  // The last commit fell inside an input file, which will be begun again as `resumed`.
  Location spool;         // A local folder for bytes that wait to be published.
  std::string token;      // The same in every run, and unlike that of any other output of any flow.
  const Stop* stop = nullptr;
  Lane* lane = nullptr;  // In a cluster, where the last run may have been on another node, and may only be paused.
};

// Anything that takes part in commits. Calls come in file order, one at a time. After an Error from any of them, or
// from what it staged, the output is destroyed and a new one recovers.
class Output {
 public:
  virtual ~Output() = default;

  // Publishes what the receipt promises, and drops whatever was written after it. Must survive being cut short. A
  // commit follows before any record is written.
  virtual void Recover(const Recovery& /*recovery*/) {}

  virtual void BeginFile(const FileScope& /*file*/) {}
  virtual void EndFile(Ending /*ending*/) {}

  // Cuts off what has been written for a commit; the previous one is over by now. `closing` is the run's last. May
  // return null if there is never anything to commit.
  virtual std::unique_ptr<Staged> Stage(bool /*closing*/) { return nullptr; }
};

// A receipt with `"settled": false` says that only the output which gave it, as it was then, can clear up after it.
inline Error ChangedAfterACrash(const std::string& what) {
  return {Fault::kCorrupt, what + " was changed after a run had been cut short",
          "run the flow with --once as it was, and then change it"};
}

// One batch, made ready for a sink.
struct Packet {
  Batch* batch = nullptr;
  Encoded encoded;
  std::vector<std::string> columns;  // That it was encoded with.
  std::vector<RowError> refused;     // Ascending. The engine rejects these after Write, and counts the rest as written.
};

// The part of a sink's work that can run on any worker. One for each.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // A sink that cannot take a record back, as HTTP cannot, sends it here; commits still follow file order.
  virtual void Encode(Packet& packet, const RecordContext& context) = 0;
};

class Sink : public Output {
 public:
  virtual std::unique_ptr<Encoder> MakeEncoder() = 0;
  virtual void Write(Packet& /*packet*/, const RecordContext& /*context*/) {}
};

class Destination;
class Target;

// How to reach a sink that has transactions of its own.
struct TargetPlan {
  std::string server;  // Without secrets. Sinks with the same one share the first's destination.
  std::string name;    // Of the table or the topic.
  std::function<std::unique_ptr<Destination>()> connect;
  std::function<std::unique_ptr<Target>(Destination& destination)> make;  // After TakeOver.
  std::function<void()> probe;  // For `check --connect`: throws if the sink could not work. Changes nothing.
};

struct SinkPlan {
  std::function<std::unique_ptr<Sink>()> make;
  std::optional<TargetPlan> target;  // In place of `make`.
  Pacing pacing;
  bool withdraws = false;             // It honours Ending::kWithdrawn.
  std::vector<Location> folders;      // That it writes to, for `check --connect`, and for the source to keep out of.
  std::string file_name;              // Like those that it makes in the first of them.
  bool is_one_file = false;           // It makes no other.
  std::optional<Error> unless_alone;  // Why a cluster cannot run it, and what it can run instead.
};

// A row that was turned away, with the input records that it was made from.
struct Reject {
  enum class Stage { kParse, kStep, kSink };

  Stage stage = Stage::kParse;
  std::string node;  // The step or the sink.
  std::string reason;
  std::string item;                   // See Refusals::Reject.
  std::vector<TracedRecord> records;  // A row made from no record has one, numbered 0, that holds the row.
  std::string row;                    // As JSON, if it is detached or made from no record.
};

// Where rejects are kept. They stand even if their file is withdrawn.
class RejectSink : public Output {
 public:
  virtual void Write(std::span<const Reject> rejects) = 0;
};

}  // namespace millrace
