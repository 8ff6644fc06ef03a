#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/ansicolor_sink.h>

#include <array>
#include <cstdio>
#include <mutex>
#include <set>

#include "base/log_format.h"
#include "base/text.h"

namespace millrace {
namespace {

constexpr std::string_view kMask = "***";
constexpr const char* kEraseLine = "\r\033[K";

struct Console {
  Console() { logger.set_pattern("%Y-%m-%d %H:%M:%S.%e %^%-7l%$ %v"); }

  std::mutex mutex;
  spdlog::logger logger{"millrace", std::make_shared<spdlog::sinks::ansicolor_stderr_sink_st>()};
  std::string status_line;
  std::string (*format)(std::string_view level, std::string_view message) = nullptr;
  std::set<std::string, std::greater<>> secrets;  // A secret comes before its own prefixes.
};

Console& TheConsole() {
  static Console console;
  return console;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err,
                               spdlog::level::off};
  return kLevels[static_cast<size_t>(level)];
}

void MaskUrlPasswords(std::string& text) {
  for (size_t scheme = text.find("://"); scheme != std::string::npos; scheme = text.find("://", scheme + 1)) {
    const size_t start = scheme + 3;
    const std::string_view authority = std::string_view(text).substr(start, text.find_first_of("/ ", start) - start);
    const size_t colon = authority.find(':');
    const size_t at = authority.rfind('@');
    if (at != std::string_view::npos && colon < at) text.replace(start + colon + 1, at - colon - 1, kMask);
  }
}

}  // namespace

void Log(LogLevel level, std::string_view message) {
  Console& console = TheConsole();
  if (!console.logger.should_log(ToSpdlog(level))) return;
  constexpr std::array kLevels{"debug", "info", "warning", "error"};
  const std::string line = console.format != nullptr
                               ? console.format(kLevels[static_cast<size_t>(level)], MaskSecrets(message))
                               : Printable(MaskSecrets(message));
  const std::lock_guard lock(console.mutex);
  if (!console.status_line.empty()) std::fputs(kEraseLine, stderr);
  console.logger.log(ToSpdlog(level), spdlog::string_view_t(line));
  if (!console.status_line.empty()) std::fputs(console.status_line.c_str(), stderr);
}

void SetLogLevel(LogLevel lowest) { TheConsole().logger.set_level(ToSpdlog(lowest)); }

void SetLogFormat(std::string (*format)(std::string_view level, std::string_view message)) {
  TheConsole().format = format;
  TheConsole().logger.set_pattern("%v");
}

void SetStatusLine(std::string line) {
  Console& console = TheConsole();
  const std::lock_guard lock(console.mutex);
  if (line == console.status_line) return;
  console.status_line = std::move(line);
  std::fputs((kEraseLine + console.status_line).c_str(), stderr);
}

void RegisterSecret(std::string secret) {
  constexpr size_t kShortest = 4;  // Masking less would garble every message, and give the secret away by its gaps.
  Console& console = TheConsole();
  const std::lock_guard lock(console.mutex);
  if (secret.size() >= kShortest) console.secrets.insert(std::move(secret));
}

std::string MaskSecrets(std::string_view text) {
  std::string masked(text);
  MaskUrlPasswords(masked);
  Console& console = TheConsole();
  const std::lock_guard lock(console.mutex);
  for (const std::string& secret : console.secrets) masked = ReplaceAll(masked, secret, kMask);
  return masked;
}

}  // namespace millrace
