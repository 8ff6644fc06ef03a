#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/wso2/inbound/reading.h"
#include "engine/sink.h"
#include "storage/locator.h"

namespace millrace::wso2 {

// What becomes of lines that do not parse, and of units whose mediation fails.
struct ErrorFiles {
  struct Policy {
    bool keeps = false;              // MOVE, and not DROP.
    std::optional<Location> folder;  // With none, what is kept goes to a native reject file.
  };

  Policy parse;
  Policy mediation;
  Location native_folder;
  std::string charset;

  std::vector<Location> Folders() const;  // That may be written to.
};

ErrorFiles ErrorFilesOf(const Parameters& parameters, const Reading& reading, Locator& locator);

// Also logs each failure with its place and its reason, for which the files have no room.
std::unique_ptr<RejectSink> MakeErrorFiles(const ErrorFiles& errors);

bool IsErrorFileName(std::string_view name);

}  // namespace millrace::wso2
