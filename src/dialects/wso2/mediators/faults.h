#pragma once

// How a mediator fails a message, and how the failure reaches the sequences that handle it.

#include <string_view>

#include "base/error.h"
#include "config/node.h"
#include "dialects/wso2/message/message.h"

namespace millrace::wso2 {

// Throws Fault::kBadRecord, as "file:line: what".
[[noreturn]] void RaiseFault(const Place& place, std::string_view what);

// Sets the properties ERROR_CODE, ERROR_MESSAGE, ERROR_DETAIL and ERROR_EXCEPTION.
void DescribeFault(int code, const Error& fault, Properties& properties);

// A fault in `body` leaves `handler`, which must outlive the result, on the message for Mediate to find.
Mediator UnderHandler(Mediator body, const Mediator& handler);

// What the Micro Integrator's own sequence named "fault" does.
bool LogAndDrop(Message& message);

// Runs a mediator and, after a fault, the message's handlers. Leaves the verdict in Message::failure.
void Mediate(const Mediator& mediator, Message& message);

}  // namespace millrace::wso2
