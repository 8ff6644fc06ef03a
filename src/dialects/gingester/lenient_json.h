#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/values.h"

namespace millrace::gingester {

// The liberties that a JSON text may take, named as Jackson's read features are.
class Leniency {
 public:
  explicit Leniency(const std::vector<std::string>& features = {});  // Throws Fault::kUsage.

  // Unquoted keys, single quotes, comments and trailing commas.
  static const Leniency& OfParameters();

  bool is_strict() const { return features_ == 0; }

  // The next document, or null at the end. Throws Fault::kBadFile.
  Json Read(circuit::Input& text) const;

  // All of `text` as one value.
  Json Parse(std::string text) const;

 private:
  unsigned features_ = 0;
};

// Objects are merged member by member, and arrays append. Returns the result, which is `into` if it is a container.
Json DeepMerge(Json into, const Json& from);

}  // namespace millrace::gingester
