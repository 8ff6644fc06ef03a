#include "dialects/wso2/mediators/faults.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "config/report.h"

namespace millrace::wso2 {

void RaiseFault(const Place& place, std::string_view what) {
  throw Error(Fault::kBadRecord, fmt::format("{}: {}", FileAndLine(place), what));
}

void DescribeFault(int code, const Error& fault, Properties& properties) {
  properties.Set("ERROR_CODE", {std::to_string(code), Property::Type::kNumber});
  properties.SetText("ERROR_MESSAGE", Split(fault.what(), '\n')[0]);
  properties.SetText("ERROR_DETAIL", fault.Describe());
  properties.SetText("ERROR_EXCEPTION", fault.what());
}

Mediator UnderHandler(Mediator body, const Mediator& handler) {
  return [body = std::move(body), &handler](Message& message) {
    message.handlers.push_back(&handler);
    const bool go_on = body(message);
    message.handlers.pop_back();
    return go_on;
  };
}

bool LogAndDrop(Message& message) {
  const Properties& properties = message.properties();
  LogWarning("MESSAGE = Executing default 'fault' sequence, ERROR_CODE = {}, ERROR_MESSAGE = {}",
             properties.Text("ERROR_CODE"), properties.Text("ERROR_MESSAGE"));
  return false;
}

void Mediate(const Mediator& mediator, Message& message) {
  // Handlers may name each other too.
  constexpr int kMostFaults = 100;
  const Mediator* next = &mediator;
  for (int faults = 0; faults < kMostFaults; ++faults) {
    try {
      (*next)(message);
      break;
    } catch (const Error& fault) {
      if (fault.fault() != Fault::kBadRecord) throw;
      if (!message.failure) message.failure = fault.what();
      if (message.properties().Find("ERROR_CODE") == nullptr) DescribeFault(/*code=*/0, fault, message.properties());
    }
    if (message.handlers.empty()) break;
    next = message.handlers.back();
    message.handlers.pop_back();
  }
  const std::string_view code = message.properties(Scope::kTransport).Text("ERROR_CODE");
  if (!message.failure && !code.empty()) message.failure = "the sequence set ERROR_CODE to " + Quoted(code);
}

}  // namespace millrace::wso2
