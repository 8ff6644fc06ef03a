#pragma once

// The text of command lines and cli files, before any of it has a meaning.

#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/values.h"

namespace millrace::gingester {

using Arguments = std::vector<std::string>;

Arguments WithoutComments(Arguments arguments);

// By the rules of a cli file. Throws Fault::kUsage.
Arguments SplitArguments(std::string_view text);

// The three stages of a cli file: comments, the square-bracket pass, and splitting.
Arguments ArgumentsOfFile(std::string text, const JsonTree* variables, const Context& context = nullptr);

// Lenient JSON, or else a string.
Json ParameterValue(std::string_view argument);

// The text that a name stands for. `is` is FILE, HOT_FILE, RESOURCE or STASH; under any other it is the text itself.
// Resources are in the folders of CLASSPATH, or else in the working directory.
std::string ReadSource(std::string_view is, const std::string& name, const Context& context = nullptr);

}  // namespace millrace::gingester
