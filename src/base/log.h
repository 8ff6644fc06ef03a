#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace millrace {

enum class LogLevel { kDebug, kInfo, kWarning, kError, kNothing };

// Writes one line to standard error. Control characters are escaped, so that text from a file cannot forge a line or
// drive the terminal, and secrets are masked. Thread-safe, like everything here.
void Log(LogLevel level, std::string_view message);

void SetLogLevel(LogLevel lowest);

// Keeps `line` at the foot of the terminal, under the log. An empty line removes it.
void SetStatusLine(std::string line);

// From now on, MaskSecrets replaces `secret` with ***.
void RegisterSecret(std::string secret);

// Hides registered secrets, and the password of any URL.
std::string MaskSecrets(std::string_view text);

template <typename... Args>
void LogDebug(fmt::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kDebug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogInfo(fmt::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogWarning(fmt::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void LogError(fmt::format_string<Args...> format, Args&&... args) {
  Log(LogLevel::kError, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace millrace
