#pragma once

#include <optional>
#include <string>

#include "expr/javascript.h"
#include "expr/jsc/api.h"

namespace millrace::jsc {

// What follows wraps a script without moving any of its lines.

// An expression that is the function with this body.
std::string AsFunction(std::string_view parameters, std::string_view body);

// The body of a function that returns the program's result, if the program ends in a plain expression. A function keeps
// its machine code from one run to the next, which a program does not.
std::optional<std::string> AsFunctionBody(JSContextRef context, std::string_view program);

// A program that can be run again: outside a block, its `let` and `const` would clash with those of the last run.
std::string AsRepeatableProgram(std::string_view program);

}  // namespace millrace::jsc
