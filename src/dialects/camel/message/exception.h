#pragma once

// Java's exceptions, as routes raise and catch them. One is an Object whose text is its message, whose keys are its
// class and then the place where it was raised, and whose one item is its cause, if it has any.

#include <optional>
#include <string>
#include <string_view>

#include "dialects/camel/message/object.h"

namespace millrace::camel {

// Carries an exception out of the step that raises it. Between steps it travels in the exchange.
struct Raised {
  Object exception;
};

// Whether `name` is that of the class, with or without its package.
bool IsCalled(std::string_view full_name, std::string_view name);

// The full name of a known class. Throws Fault::kUsage for any other.
std::string_view ExceptionClass(std::string_view name);

Object NewException(std::string_view name, std::string message, const Object& cause = {});
[[noreturn]] void Raise(std::string_view name, std::string message, const Object& cause = {});

Object CauseOf(const Object& exception);
Object RaisedAt(const Object& exception, const std::string& place);
std::string StackTrace(const Object& exception);

// How many classes lie between the exception's own and the one of that full name. Nothing if it is not one of those.
std::optional<int> DistanceTo(std::string_view ancestor, const Object& exception);

}  // namespace millrace::camel
