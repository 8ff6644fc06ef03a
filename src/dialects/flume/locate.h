#pragma once

#include "config/node.h"
#include "storage/locator.h"

namespace millrace::flume {

// A path or a URI as Commons VFS and Hadoop write them. `connection` is a map of the options of ConnectionSpec.
Location LocateFolder(ConfigNode uri, ConfigNode connection, Locator& locator, Problems& problems);

}  // namespace millrace::flume
