#pragma once

#include <optional>

#include "dialects/wso2/inbound/error_files.h"
#include "dialects/wso2/inbound/reply_file.h"
#include "engine/source.h"

namespace millrace::wso2 {

// Which files an endpoint takes, and what becomes of them. It never takes its own output.
SourcePlan PlanFolder(const Parameters& parameters, const Reading& reading, const std::optional<ReplyFile>& reply,
                      const ErrorFiles& errors, Locator& locator);

}  // namespace millrace::wso2
