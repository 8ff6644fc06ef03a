#pragma once

#include <optional>
#include <string_view>

#include "dialects/wso2/inbound/parameters.h"
#include "storage/locator.h"

namespace millrace::wso2 {

// A path or a URI in the syntax of Commons VFS, with the options of its query.
struct VfsUri {
  Location location;
  bool ends_in_slash = false;
  bool recursive = false;      // It ends in "/*".
  bool create_folder = false;  // If it is missing when a file is moved there.
};

// Nothing if the parameter is not given. On the server of FileURI, the login and the options of that apply too.
std::optional<VfsUri> LocateParameter(const Parameters& parameters, std::string_view name, Locator& locator);

}  // namespace millrace::wso2
