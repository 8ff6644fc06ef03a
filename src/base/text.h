#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// Without leading and trailing ASCII white space.
std::string_view Trim(std::string_view text);

std::string AsciiLower(std::string_view text);
bool EqualsIgnoringCase(std::string_view a, std::string_view b);  // ASCII letters only.
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

// Keeps empty parts, so the result is never empty.
std::vector<std::string_view> Split(std::string_view text, char separator);

// The same at a separator that is not empty. With a limit on the count of parts, the last is all the rest.
std::vector<std::string_view> SplitAt(std::string_view text, std::string_view separator, size_t limit = SIZE_MAX);

std::string Join(const std::vector<std::string_view>& parts, std::string_view separator);

// The whole of `text` as a decimal integer, with an optional minus sign.
std::optional<int64_t> ParseInteger(std::string_view text);

// With control characters spelled as escapes, so that it is one line and safe on a terminal.
std::string Printable(std::string_view text);

// For messages: printable, in double quotes, and cut short if it is long.
std::string Quoted(std::string_view text);

// The candidate that `typed` is most likely a slip for, if any is close.
std::optional<std::string_view> ClosestMatch(std::string_view typed, const std::vector<std::string_view>& candidates);

}  // namespace millrace
