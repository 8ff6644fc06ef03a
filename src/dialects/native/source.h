#pragma once

#include "config/spec.h"
#include "sources/folder.h"
#include "storage/locator.h"

namespace millrace {

// The `source:` section of a native flow.
const Spec& SourceSpec();
FolderOptions ReadFolderOptions(const Settings& source, Locator& locator);
SourcePlan PlanSource(const Settings& source, FolderOptions options);

// As `match` has it. The path is the one below the source's folder.
bool FitsGlob(const std::string& path, const std::string& glob);

// Locates `uri` with the `connection` of `section`. Without one it borrows the source's, but only for the same server
// and login: a password must not be sent to any other.
Location LocateBeside(const Settings& source, const ConfigNode& uri, const Settings& section, Locator& locator);

}  // namespace millrace
