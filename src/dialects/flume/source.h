#pragma once

#include <memory>
#include <string>

#include "dialects/flume/journal.h"
#include "dialects/flume/properties.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace::flume {

// Gives a flow its source and its read options. Its nodes and its reject folders must be there already, since the
// source keeps out of what they write. Returns the folder that is named for its state, if one is.
std::string ReadSource(const Properties& source, const std::string& name, const std::shared_ptr<Journal>& journal,
                       Locator& locator, Flow& flow);

}  // namespace millrace::flume
