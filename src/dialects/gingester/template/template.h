#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "dialects/gingester/values.h"

namespace millrace::gingester {

// A FreeMarker template, whose expressions are compiled to millrace's expression tree. Cheap to copy, and thread-safe.
class Template {
 public:
  enum class Syntax {
    kAngle,   // ${x} and <#if>: rendered for each item.
    kSquare,  // [=x], [#if] and [@default]: the pass over a file before it is used.
  };

  // Throws Fault::kUsage with the place of the mistake.
  explicit Template(std::string_view text, Syntax syntax = Syntax::kAngle);

  const std::string* constant() const;  // Its text, if that never varies.

  // Names are looked up in `variables`, an object, and then in the context; either may be null. Throws
  // Fault::kBadRecord.
  std::string Render(const Context& context, const Item& in, const JsonTree* variables = nullptr) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace millrace::gingester
