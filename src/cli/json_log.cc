#include "cli/json_log.h"

#include <fmt/chrono.h>

#include "base/clock.h"
#include "base/log_format.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/value.h"
#include "state/ledger.h"

namespace millrace {
namespace {

bool as_json = false;

std::string JsonLine(std::string_view level, std::string_view message) {
  const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(WallNow().time_since_epoch()).count();
  const std::string time =
      fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::time_t{since_epoch / 1000}), since_epoch % 1000);
  return Value::Object({{"time", time}, {"level", level}, {"message", AsUtf8(message)}}).ToJson();
}

}  // namespace

void LogAsJson() {
  as_json = true;
  SetLogFormat(JsonLine);
}

bool LogsAsJson() { return as_json; }

}  // namespace millrace
