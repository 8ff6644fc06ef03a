#include "dialects/wso2/inbound/completion.h"

#include <fmt/core.h>

#include <array>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"

namespace millrace::wso2 {
namespace {

constexpr std::array kCallbacks{"StreamingFileCompleteSequence", "StreamingFileFailureSequence"};

struct Counters {
  uint64_t processed;
  uint64_t parse_failed;
  uint64_t mediation_failed;
};

Counters CountersOf(const LedgerEntry& file) {
  const Totals& totals = file.totals;
  // WSO2 counts the record that broke a file, unless it was the first.
  const bool broke = file.status == FileStatus::kFailed && totals.read() > 0;
  return {totals.delivered, totals.rejected_at_parse + (broke ? 1 : 0), totals.rejected - totals.rejected_at_parse};
}

class Callbacks {
 public:
  Callbacks(Inbound inbound, const Parameters& parameters)
      : inbound_(std::move(inbound)), compiler_(*inbound_.project) {
    for (size_t i = 0; i < kCallbacks.size(); ++i) {
      if (const ConfigNode* name = parameters.Find(kCallbacks[i])) sequences_[i] = inbound_.Entry(*name, compiler_);
    }
  }

  void Run(const LedgerEntry& file, const FileFacts& facts) const {
    const bool failed = file.status == FileStatus::kFailed;
    const ReadOptions& read = inbound_.reading.options;
    if (!failed && read.format == InputFormat::kJson && file.totals.read() == 0) {
      LogWarning("{} is completed with no records, since StreamingJsonPath {} matches nothing in it", file.name,
                 Quoted(read.path));
    }
    const Mediator& sequence = sequences_[failed ? 1 : 0];
    if (!sequence) return;
    Message message = inbound_.BlankMessage(facts);
    message.Identify(Checksum(facts.key, file.position.offset), 0);
    Value body = Value::Object();
    const auto tell = [&](std::string_view member, std::string_view property, const Value& value) {
      body.Set(member, value);
      message.properties().SetText(property, value.text());
    };
    const Counters counters = CountersOf(file);
    tell("file", "STREAMING_FILE_NAME", BaseNameOf(facts.name));
    tell("uri", "STREAMING_FILE_URI", UriOf(facts));
    tell("status", "STREAMING_STATUS", failed ? "FAILED" : "COMPLETED");
    tell("processed", "STREAMING_PROCESSED", counters.processed);
    tell("parseFailed", "STREAMING_PARSE_FAILED", counters.parse_failed);
    tell("mediationFailed", "STREAMING_MEDIATION_FAILED", counters.mediation_failed);
    message.SetPayload(Body::Type::kJson, body.ToJson());
    Mediate(sequence, message);
    if (message.failure) LogError("the {} of {} failed: {}", kCallbacks[failed ? 1 : 0], facts.name, *message.failure);
  }

 private:
  const Inbound inbound_;
  Compiler compiler_;
  std::array<Mediator, kCallbacks.size()> sequences_;
};

}  // namespace

std::string SummaryLine(const LedgerEntry& file) {
  const Counters counters = CountersOf(file);
  std::string totals = fmt::format("processed={}, parseFailed={}, mediationFailed={}", counters.processed,
                                   counters.parse_failed, counters.mediation_failed);
  if (file.resumed_from_record > 0) totals += fmt::format(" (resumed from record {})", file.resumed_from_record);
  if (file.status != FileStatus::kFailed) {
    return fmt::format("Streaming completed for {}: {}", BaseNameOf(file.name), totals);
  }
  return fmt::format("Streaming failed for {}: {}: {}", BaseNameOf(file.name), totals, file.error);
}

std::function<void(const LedgerEntry&, const FileFacts&)> PlanCallbacks(const Inbound& inbound,
                                                                        const Parameters& parameters,
                                                                        Compiler& checker) {
  for (const char* name : kCallbacks) {
    if (!parameters.Has(name)) continue;
    if (inbound.reading.is_streaming()) {
      inbound.Entry(*parameters.Find(name), checker);
    } else {
      parameters.Warn(name, fmt::format("{} runs only in the modes RECORD and CHUNK", name));
    }
  }
  if (!inbound.reading.is_streaming() || !checker.problems().empty()) return nullptr;
  return [callbacks = std::make_shared<Callbacks>(inbound, parameters)](
             const LedgerEntry& file, const FileFacts& facts) { callbacks->Run(file, facts); };
}

}  // namespace millrace::wso2
