#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"

struct UConverter;

namespace millrace {

// Without the white space around it, no-break spaces included.
std::string_view TrimSpaces(std::string_view text);

// All of ICU's but UTF-7 and X11's compound text, in which it cannot tell at which byte a line ends.
bool IsKnownCharset(const std::string& name);

// The charset of a file that begins with `head`: that of its byte-order mark, else `declared`. Empty for UTF-8.
// Throws Fault::kBadFile if that leaves the byte order open.
std::string CharsetOfFile(std::string_view head, const std::string& declared);

// Throws Fault::kBadFile if a file with no byte-order mark is in UTF-16 or UTF-32 and is not declared so, or the other
// way round. Either would decode without one invalid byte.
void CheckCharsetFits(std::string_view head, const std::string& declared);

// Whether it has characters beyond ASCII, all valid UTF-8, which text in another charset hardly ever does by chance.
bool ResemblesUtf8(std::string_view head);

// For messages: "is not valid UTF-8; ...".
std::string NotValidIn(std::string_view charset);

// With no byte-order mark, so that pieces can be joined. A character that the charset lacks becomes its substitute.
std::string EncodeText(std::string_view text, const std::string& charset);

// Turns a stream of bytes into UTF-8, and keeps track of which bytes became which.
class Transcoder {
 public:
  explicit Transcoder(const std::string& charset);

  // Whether a byte's meaning depends on shifts earlier in the stream, so that decoding cannot start in the middle.
  bool is_stateful() const { return is_stateful_; }

  // Appends to `text`, and for each byte of that, to `widths` the count of input bytes that it stands for. Input that
  // is not valid becomes 0xFF, which is not valid UTF-8 either, so one later check serves every charset.
  void Decode(std::string_view bytes, bool at_end, Buffer& text, Buffer& widths);

  // Takes in bytes for the sake of their shifts alone.
  void Skip(std::string_view bytes);

 private:
  struct Close {
    void operator()(UConverter* converter) const;
  };

  // Fills units_ and starts_ from input_, and returns the count.
  size_t Convert(bool at_end);

  void Append(char32_t character, Buffer& text, Buffer& widths);

  std::unique_ptr<UConverter, Close> converter_;
  bool is_stateful_;
  std::string input_;  // Between calls, the start of a character that was cut off.
  std::vector<char16_t> units_;
  std::vector<int32_t> starts_;  // Of each unit, in input_.
  char16_t lead_ = 0;            // A surrogate that waits for its other half.
  size_t unassigned_ = 0;        // Input bytes that no width counts yet.
};

}  // namespace millrace
