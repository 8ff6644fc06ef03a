#pragma once

#include <string>

#include "config/spec.h"
#include "expr/javascript.h"
#include "storage/locator.h"

namespace millrace {

// The option `script`, or the file that the option `file` names, as the body of a function of `parameters`. A syntax
// error goes to the settings' problems, and so does a script that can have no effect.
Script ReadFunctionBody(const Settings& settings, const Locator& locator, std::string parameters);

}  // namespace millrace
