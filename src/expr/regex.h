#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/node.h"

namespace millrace {

// A regular expression over UTF-8, in the syntax that Perl and Java share. Cheap to copy, and thread-safe.
//
// Matching has a limit on its work. Past it, every method throws Fault::kBadRecord. A text that is not UTF-8 has
// no match.
class Regex {
 public:
  // The whole match, then each group, as views of the text. A group that took no part has no data().
  using Groups = std::vector<std::string_view>;

  Regex();                                   // The empty pattern.
  explicit Regex(std::string_view pattern);  // Throws Fault::kUsage.

  // A mistake goes to `problems`, placed at its byte, and the result is then the empty pattern.
  static Regex Compile(const ConfigNode& pattern, Problems& problems);

  const std::string& pattern() const;
  size_t group_count() const;
  std::vector<std::pair<std::string, size_t>> NamedGroups() const;  // With their numbers.

  // Whether all of `text` matches.
  bool Matches(std::string_view text, Groups* groups = nullptr) const;

  // Whether any part does. `groups` gets the first such part.
  bool Search(std::string_view text, Groups* groups = nullptr) const;

  // Gives `take` the groups of each match in turn. It may use regular expressions itself.
  void ForEachMatch(std::string_view text, const std::function<void(const Groups& groups)>& take) const;

  // Replaces every match. In `replacement`, $1 and ${name} stand for groups, and $$ for a dollar sign.
  std::string Replace(std::string_view text, std::string_view replacement) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace millrace
