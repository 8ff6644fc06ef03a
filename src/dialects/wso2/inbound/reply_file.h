#pragma once

#include <optional>
#include <string>

#include "dialects/wso2/inbound/reading.h"
#include "engine/sink.h"
#include "storage/locator.h"

namespace millrace::wso2 {

// Where the final body of each unit is appended. The first body from a source file picks the name for all of its own.
struct ReplyFile {
  Location folder;
  std::string json_name;
  std::string other_name;
};

std::optional<ReplyFile> ReplyFileOf(const Parameters& parameters, const Reading& reading, Locator& locator);

// Takes the batches of the mediation step. A line appears once it is committed.
SinkPlan PlanReplyFile(const ReplyFile& reply);

}  // namespace millrace::wso2
