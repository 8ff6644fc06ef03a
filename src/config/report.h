#pragma once

// Telling the user about a spot in a config file.

#include <functional>
#include <string>
#include <string_view>

#include "config/node.h"

namespace millrace {

// "file:line". Empty for a place with no file.
std::string FileAndLine(const Place& place);

// For what is let pass, but a user would want to know.
void WarnAt(const Place& place, std::string_view message);

// Calls `read`. An Error that it throws goes to `problems`, with its hint, as a mistake at `place`.
void Reporting(const Place& place, Problems& problems, const std::function<void()>& read);

}  // namespace millrace
