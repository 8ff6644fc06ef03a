#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "data/value.h"

namespace millrace {

// Follows a JSONPath through the elements of an XML document, as if that were an object with the root as its one member
// and any element could repeat. A `depth` is the count of elements around the one in question.
class XmlPath {
 public:
  // An empty path selects the children of the root, which must be alike. `saved` is null at the top of a file. Throws
  // Fault::kUsage if the path is not the one that was saved.
  XmlPath(std::string text, const Value& saved);

  // Whether CheckDefault has yet to see the start of the document.
  bool needs_sample() const { return text_.empty() && furthest_ == 0; }

  // Throws Fault::kBadFile, with a likelier path, unless `sample` shows the children of the root to be the records.
  static void CheckDefault(std::string_view sample);

  // The path of the children of the root if CheckDefault passes them, or else of the repeating element that takes up
  // most of `sample`, or else of the root. Empty if the root is.
  static std::string Likeliest(std::string_view sample);

  // Whether the element that starts here is a record.
  bool Selects(size_t depth, std::string_view name) const { return depth + 1 == steps_.size() && Fits(depth, name); }

  // The events of the document. Of a record there is only the start.
  void OnStart(size_t depth, std::string_view name);
  void OnEnd(size_t depth);

  // At the end of the file: why nothing was selected, unless something was, or the path led to an empty element.
  std::optional<Error> Miss() const;

  Value Save() const;

 private:
  struct Step {
    std::string name;  // Empty for any.
    std::optional<int64_t> index;

    bool Names(std::string_view element) const;
  };

  bool Fits(size_t depth, std::string_view name) const;

  std::string text_;
  std::vector<Step> steps_;
  // For the document and each open element on the path, its children with the next name.
  std::vector<int64_t> seen_{0};
  bool has_selected_ = false;
  size_t furthest_ = 0;             // The most steps that have been taken.
  std::vector<std::string> names_;  // Of the elements there; without a path, of the records.
};

}  // namespace millrace
