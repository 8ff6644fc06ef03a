#include "dialects/wso2/mediators/suspension.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "data/json.h"

namespace millrace::wso2 {
namespace {

std::optional<double> NumberIn(const Element& parent, std::string_view child, Compiler& compiler) {
  const std::string text = parent.ChildText(child);
  if (text.empty()) return std::nullopt;
  if (!IsJsonNumber(text)) compiler.Refuse(parent.Child(child)->place, Quoted(text) + " is not a number");
  constexpr double kLargest = 1e12;  // As milliseconds, it still fits a Duration.
  return std::clamp(std::strtod(text.c_str(), nullptr), 0.0, kLargest);
}

Duration MillisIn(const Element& parent, std::string_view child, Duration fallback, Compiler& compiler) {
  const std::optional<double> millis = NumberIn(parent, child, compiler);
  return millis ? std::chrono::milliseconds(static_cast<int64_t>(*millis)) : fallback;
}

std::optional<std::vector<int64_t>> CodesIn(const Element& parent, Compiler& compiler) {
  const std::string listed = parent.ChildText("errorCodes");
  if (listed.empty()) return std::nullopt;
  std::vector<int64_t> codes;
  for (const std::string_view text : Split(listed, ',')) {
    const std::optional<int64_t> code = ParseInteger(Trim(text));
    if (!code) compiler.Refuse(parent.Child("errorCodes")->place, Quoted(text) + " is not an error code");
    codes.push_back(code.value_or(0));
  }
  return codes;
}

bool Lists(const std::vector<int64_t>& codes, int code) { return std::ranges::find(codes, code) != codes.end(); }

}  // namespace

FailurePolicy ReadFailurePolicy(const Element& target, Compiler& compiler) {
  FailurePolicy policy;
  if (const Element* timeout = target.Child("timeout")) {
    compiler.Allow(*timeout, {}, {"duration", "responseAction"});
    const Duration limit = MillisIn(*timeout, "duration", {}, compiler);
    if (limit > Duration::zero()) policy.timeout = limit;
  }
  if (const Element* suspend = target.Child("suspendOnFailure")) {
    compiler.Allow(*suspend, {}, {"errorCodes", "initialDuration", "progressionFactor", "maximumDuration"});
    policy.suspend_codes = CodesIn(*suspend, compiler);
    if (suspend->ChildText("initialDuration") != "-1") {
      policy.first_suspension = MillisIn(*suspend, "initialDuration", policy.first_suspension, compiler);
    }
    policy.progression = std::max(NumberIn(*suspend, "progressionFactor", compiler).value_or(1), 1.0);
    policy.longest_suspension = MillisIn(*suspend, "maximumDuration", policy.longest_suspension, compiler);
  }
  if (const Element* mark = target.Child("markForSuspension")) {
    compiler.Allow(*mark, {}, {"errorCodes", "retriesBeforeSuspension", "retryDelay"});
    policy.tolerated_codes = CodesIn(*mark, compiler).value_or(policy.tolerated_codes);
    policy.tolerated_failures = static_cast<int64_t>(NumberIn(*mark, "retriesBeforeSuspension", compiler).value_or(0));
  }
  return policy;
}

bool EndpointHealth::IsSuspended() {
  const std::lock_guard lock(mutex_);
  return Now() < suspended_until_;
}

void EndpointHealth::NoteSuccess() {
  const std::lock_guard lock(mutex_);
  last_suspension_ = {};
  failures_ = 0;
}

void EndpointHealth::NoteFailure(int code, const FailurePolicy& policy) {
  const std::lock_guard lock(mutex_);
  bool suspends = policy.suspend_codes ? Lists(*policy.suspend_codes, code) : code != kCallFailed;
  if (policy.tolerated_failures > 0 && Lists(policy.tolerated_codes, code)) {
    suspends = ++failures_ > policy.tolerated_failures;
  }
  if (!suspends || Now() < suspended_until_) return;
  // In floating point, which a large factor cannot overflow.
  const std::chrono::duration<double> next =
      last_suspension_ == Duration::zero() ? policy.first_suspension * 1.0 : last_suspension_ * policy.progression;
  last_suspension_ = next < policy.longest_suspension ? std::chrono::floor<Duration>(next) : policy.longest_suspension;
  suspended_until_ = Now() + last_suspension_;
}

}  // namespace millrace::wso2
