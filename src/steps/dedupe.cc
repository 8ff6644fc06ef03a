#include <tsl/robin_set.h>

#include <charconv>
#include <cstring>
#include <deque>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "config/common_options.h"
#include "expr/expression.h"
#include "steps/key.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

using Lifetime = StepState::Lifetime;

// The latest keys, in the order in which they came. They are saved and forgotten in pages of a fixed size, so a commit
// writes only the pages at the end, and what is remembered never depends on when commits fell.
class RecentKeys {
 public:
  explicit RecentKeys(size_t limit) : limit_(limit) { index_.max_load_factor(0.8F); }

  bool has_forgotten() const { return begin_ > 0; }

  // Returns whether the key is new.
  bool Add(const Key& key) {
    if (!index_.insert(key).second) return false;
    order_.push_back(key);
    changed_ = true;
    while (order_.size() >= limit_ + kPage) {
      for (size_t i = 0; i < kPage; ++i, order_.pop_front()) index_.erase(order_.front());
      begin_ += kPage;
    }
    return true;
  }

  void TakeBack(uint64_t count) {
    for (; count > 0 && !order_.empty(); --count, order_.pop_back()) index_.erase(order_.back());
    saved_ = std::min(saved_, end());
    changed_ = true;
  }

  void Save(Lifetime lifetime, StepState& state) {
    const uint64_t first_page = begin_ / kPage;
    const uint64_t end_page = (end() + kPage - 1) / kPage;
    for (uint64_t page = stored_begin_; page < std::min(first_page, stored_end_); ++page)
      state.Erase(lifetime, Hex(page));
    for (uint64_t page = end_page; page < stored_end_; ++page) state.Erase(lifetime, Hex(page));
    for (uint64_t page = std::max(first_page, saved_ / kPage); changed_ && page < end_page; ++page) {
      std::string bytes;
      for (uint64_t at = page * kPage; at < std::min(end(), (page + 1) * kPage); ++at) {
        bytes.append(reinterpret_cast<const char*>(&order_[at - begin_]), sizeof(Key));
      }
      state.Put(lifetime, Hex(page), std::move(bytes));
    }
    MarkAsSaved();
  }

  void Restore(std::string_view key, std::string_view bytes) {
    uint64_t page = 0;
    std::from_chars(key.data(), key.data() + key.size(), page, 16);
    if (order_.empty()) begin_ = page * kPage;
    for (; bytes.size() >= sizeof(Key); bytes.remove_prefix(sizeof(Key))) {
      std::memcpy(&order_.emplace_back(), bytes.data(), sizeof(Key));
      index_.insert(order_.back());
    }
    MarkAsSaved();
  }

 private:
  static constexpr size_t kPage = 256;

  uint64_t end() const { return begin_ + order_.size(); }

  void MarkAsSaved() {
    saved_ = end();
    stored_begin_ = begin_ / kPage;
    stored_end_ = (end() + kPage - 1) / kPage;
    changed_ = false;
  }

  size_t limit_;
  tsl::robin_set<Key, Key::Hash> index_;
  std::deque<Key> order_;
  uint64_t begin_ = 0;  // Keys are numbered as they come. This is the number of the oldest, and starts a page.

  bool changed_ = false;
  uint64_t saved_ = 0;         // The keys before this one are in the store as they are here.
  uint64_t stored_begin_ = 0;  // The pages that the store has.
  uint64_t stored_end_ = 0;
};

struct DedupeOptions {
  std::string name;
  std::vector<Expression> key;
  Lifetime within;
  size_t max_keys;
};

class DedupeStep final : public Step {
 public:
  explicit DedupeStep(DedupeOptions options) : options_(std::move(options)), seen_(options_.max_keys) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<Batch::Column> columns;
    std::vector<RowError> errors;
    for (const Expression& part : options_.key) {
      columns.push_back({{}, part.Evaluate(batch, out, errors)});
      RejectRows(batch, errors, out);
    }
    const Key* keys = KeysOf(batch, columns);
    std::erase_if(batch.selection(), [&](Row row) {
      if (keys[row].is_null()) return false;
      const bool is_new = seen_.Add(keys[row]);
      added_ += is_new ? 1 : 0;
      return !is_new;
    });
    if (seen_.has_forgotten() && !std::exchange(warned_, true)) {
      LogWarning("{}: {} has seen over {} keys, and lets repeats of older ones pass (raise max_keys to keep more)",
                 out.file().name, options_.name, options_.max_keys);
    }
    out.Emit(batch);
  }

  void Finish(Ending ending, Outlet& /*out*/) override {
    if (options_.within == Lifetime::kFile) {
      seen_ = RecentKeys(options_.max_keys);
      warned_ = false;
    }
    added_by_last_ = std::exchange(added_, 0);
    if (ending == Ending::kWithdrawn) TakeBack();
  }

  // Nothing of the file was delivered, so a mended copy must get through.
  void TakeBack() override {
    if (options_.within == Lifetime::kFlow) seen_.TakeBack(added_by_last_);
  }

  void Save(StepState& state) override {
    seen_.Save(options_.within, state);
    if (added_ > 0) state.Put(Lifetime::kFile, kAdded, std::to_string(added_));
  }

  void Restore(Lifetime lifetime, std::string_view key, std::string_view value) override {
    if (key == kAdded) {
      added_ = ParseInteger(value).value_or(0);
    } else if (lifetime == options_.within) {
      seen_.Restore(key, value);
    }
  }

 private:
  static constexpr const char* kAdded = "added";

  DedupeOptions options_;
  RecentKeys seen_;
  uint64_t added_ = 0;  // Keys that the open file has brought.
  uint64_t added_by_last_ = 0;
  bool warned_ = false;
};

StepPlan Build(const Settings& settings, BuildContext& context) {
  DedupeOptions options{.name = context.name,
                        .within = settings.Text("within") == "flow" ? Lifetime::kFlow : Lifetime::kFile,
                        .max_keys = ReadCount(settings, "max_keys", 1'000'000'000)};
  const ConfigNode key = settings.Node("key");
  for (const ConfigNode& part : key.type == ConfigNode::Type::kList ? key.children : std::vector{key}) {
    options.key.push_back(Expression::Compile(part, settings.problems()));
  }
  if (options.key.empty()) settings.Refuse("key", "this list names no key");
  if (context.follows && options.within == Lifetime::kFile) {
    settings.problems().Add(settings.place(), "a followed file has no end at which to forget keys", "add within: flow");
  }
  StepPlan plan{.make = [options] { return std::make_unique<DedupeStep>(options); },
                .ordered = true,
                .kind = StepKind::kDropsRepeats};
  if (options.within == Lifetime::kFlow) {
    plan.unless_alone = Error(Fault::kUsage, "each node would remember only the keys of its own files",
                              "use within: file, and upsert by the key in a postgres sink");
  }
  return plan;
}

}  // namespace

const StepComponent& DedupeComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "dedupe",
       .summary = "Keeps the first record for each key. A record whose key is null is always kept.",
       .options = {{"key", kTextList, "One expression or several. By default, the whole record.", "$"},
                   {.name = "within",
                    .type = kChoice,
                    .help = "Whether keys are forgotten at the end of each file, or kept across files and runs.",
                    .fallback = "file",
                    .choices = {"file", "flow"}},
                   {"max_keys", kInteger, "At least this many of the latest keys are kept.", "10000000"}},
       .shorthand = "key",
       .example = "dedupe: {key: [order_id, lower(email)], within: flow}"},
      &Build};
  return component;
}

}  // namespace millrace
