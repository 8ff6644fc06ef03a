#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/error.h"

namespace millrace::expr {

// A mistake in the text of an expression, and the byte at which to show it.
class Mistake : public Error {
 public:
  Mistake(size_t offset, const std::string& message, std::string hint = {})
      : Error(Fault::kUsage, message, std::move(hint)), offset_(offset) {}

  size_t offset() const { return offset_; }

 private:
  size_t offset_;
};

struct Token {
  enum class Kind { kEnd, kNumber, kString, kName, kQuotedName, kSymbol };

  // Whether it is that symbol, or that word in any letter case.
  bool Is(std::string_view spelling) const;

  Kind kind = Kind::kEnd;
  std::string text;  // Without its quotes.
  size_t begin = 0;
  size_t end = 0;
};

// The first token at or after byte `from`. Throws a Mistake.
Token ReadToken(std::string_view source, size_t from);

}  // namespace millrace::expr
