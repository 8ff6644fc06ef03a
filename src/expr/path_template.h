#pragma once

#include <memory>
#include <string>

#include "config/node.h"
#include "expr/context.h"

namespace millrace {

// A relative path with expressions in it, rendered for an input file:
// "${date_format(now(), 'yyyy/MM')}/${file_stem()}-${part}.jsonl". It has no fields, but it has the file's facts, such
// as file_name(), and `part`, the number of a rolled file. now() is FileFacts::started. Thread-safe.
class PathTemplate {
 public:
  PathTemplate();  // Renders as nothing.

  // Cuts a path or a URI at the last "/" before its first expression. Leaves the fixed folder in `path` and returns the
  // rest. A path with no expression is cut before its last part. Mistakes, such as naming a field, go to `problems`.
  static PathTemplate SplitOff(ConfigNode& path, Problems& problems);

  const std::string& text() const;  // As written.
  bool is_constant() const;
  bool uses_file() const;
  bool uses_part() const;

  // Throws Fault::kBadFile if an expression fails, or if the result would lead out of the fixed folder.
  std::string Render(const FileFacts& file, uint64_t part = 0) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace millrace
