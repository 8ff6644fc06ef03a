#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "data/batch.h"
#include "data/value.h"
#include "engine/scope.h"
#include "expr/context.h"

namespace millrace {

// What steps and sinks can say about rows that they cannot process.
class Refusals : public RecordContext {
 public:
  // Rejects every input record that the row was made from, or hands the row to the node's error handler. Call it
  // before changing the row, and take the row out of the selection. `item`, if given, is kept with the reject.
  virtual void Reject(const Batch& batch, Row row, std::string reason, std::string item = {}) = 0;

 protected:
  ~Refusals() = default;
};

// A step's way to the rest of the flow, for one call. A record that goes nowhere counts as filtered.
class Outlet : public Refusals {
 public:
  // Passes a batch on, after which the step must not touch it. Branch 0 is the main line.
  virtual void Emit(Batch& batch, size_t branch = 0) = 0;

  // Both stay valid, like the arena, until the input that caused the call has been delivered. A new batch has no
  // origins of its own: give it some.
  virtual Batch& NewBatch(Batch::Shape shape, size_t rows) = 0;
  virtual Batch& CopyOf(const Batch& batch) = 0;
  virtual Arena& arena() = 0;

  // The input record behind a row, as the file had it; the first, if there are several.
  virtual std::string_view Raw(Origin origin) const = 0;

  // The origin of a row that is made from several.
  virtual Origin Merge(std::span<const Origin> origins) = 0;

  // For a step that makes several rows of one. It gives them their parent's origin, side by side, and calls this
  // before it rejects or emits any. In a replay, rows that were delivered the first time leave the selection.
  virtual void Split(Batch& batch) = 0;

  // The origin of a row that its records would not make again without making others too. A replay starts from the row.
  virtual Origin Detach(Origin origin) = 0;

  // Counts the records behind a row as delivered, although the row goes no further: an aggregate took it in.
  virtual void Absorb(Origin origin) = 0;

  // An origin means nothing in a later call. An ordered step that keeps a row for later takes a ticket, saves it with
  // its state, and redeems it exactly once, by the end of the file. Until then the records count as not yet read.
  virtual Value Hold(Origin origin) = 0;
  virtual Origin Redeem(const Value& ticket) = 0;

 protected:
  ~Outlet() = default;
};

// What an ordered step remembers, as keys and values of any bytes. Changes are committed with the position of the
// input, so after a crash the step sees exactly what it had saved there.
class StepState {
 public:
  enum class Lifetime {
    kFile,  // Dropped when the file finishes.
    kFlow,
  };

  virtual void Put(Lifetime lifetime, std::string key, std::string value) = 0;
  virtual void Erase(Lifetime lifetime, std::string key) = 0;

 protected:
  ~StepState() = default;
};

// A transformation of records. It reports a bad record through the outlet. An Error that it throws stops the flow,
// which starts again from the last commit with new steps. The exception is Fault::kBadFile, which fails the file; an
// ordered step, or one after it, must not throw that.
class Step {
 public:
  virtual ~Step() = default;

  // The batch has at least one selected row.
  virtual void Process(Batch& batch, Outlet& out) = 0;

  // The rest is for ordered steps only.

  // Hands back one saved entry, before anything else is called. Keys come in byte order.
  virtual void Restore(StepState::Lifetime /*lifetime*/, std::string_view /*key*/, std::string_view /*value*/) {}

  // The file has no more records. The step may emit, and then forgets what it knew of the file.
  virtual void Finish(Ending /*ending*/, Outlet& /*out*/) {}

  // For StepKind::kDropsRepeats. The file that has just finished as completed is withdrawn after all.
  virtual void TakeBack() {}

  // A commit: write what has changed since the last call. Entries of Lifetime::kFile belong to the file now open.
  virtual void Save(StepState& /*state*/) {}
};

// How a step or a sink wants to be fed.
struct Pacing {
  // The most records in a batch, for work so slow that a full batch would hold up commits and shutdown.
  std::optional<size_t> batch_records;

  // How many times the usual size a batch should be, for work that pays round trips for each. `batch_records` wins.
  size_t batch_scale = 1;

  // Batches end only after records whose numbers are multiples of this.
  size_t batch_multiple = 1;

  // Workers that it can keep busy even on few cores, because it waits more than it computes.
  size_t workers = 1;

  // The longest that it can wait for a commit.
  std::optional<Duration> commit_every;
};

// What a replay must know of a step.
enum class StepKind {
  kPlain,
  kSplits,        // It calls Outlet::Split or Outlet::Detach.
  kDropsRepeats,  // It passes a row on as it is, but only the first time.
  kSumsUp,        // The rows that it makes are from no record in particular.
};

struct StepPlan {
  // Called once for each worker, or once in all if the step is ordered. A step is never called by two threads at once.
  std::function<std::unique_ptr<Step>()> make;

  // An ordered step sees every batch, in file order, and may keep state. Others run on any worker.
  bool ordered = false;

  Pacing pacing;
  std::optional<Error> unless_alone;  // Why a cluster cannot run it, and what it can run instead.
  StepKind kind = StepKind::kPlain;
};

}  // namespace millrace
