#pragma once

#include <optional>
#include <string>

#include "dialects/wso2/message/message.h"
#include "dialects/wso2/project.h"

namespace millrace::wso2 {

// get-property(name): something built in, else a property of the default scope, else a local entry.
std::optional<Property> GetProperty(Project& project, Message& message, const std::string& name);

// get-property(scope, name), and get-property('SYSTEM_DATE', pattern). Throws Fault::kBadRecord for an unknown scope.
std::optional<Property> GetProperty(Project& project, Message& message, const std::string& scope,
                                    const std::string& name);

// The scope behind the prefix of $ctx:name, $trp:name or $axis2:name.
std::optional<Scope> ScopeOfPrefix(std::string_view prefix);

}  // namespace millrace::wso2
