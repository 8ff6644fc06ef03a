#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "data/json_path.h"
#include "data/value.h"

namespace millrace {

// A checkpoint holds a place on one path. Throws Fault::kUsage if the flow has another now.
void RequireSamePath(std::string_view saved, std::string_view now);

// Follows a JSONPath through a document that is seen once, from start to end, and tells which values it selects.
//
// Every method takes `open`: the opening brackets of the containers around the current place, outermost first.
class StreamPath {
 public:
  // An empty path selects the items of an array at the top, or else the document. `saved` is null at the top of a
  // file. Throws Fault::kUsage if the path cannot be streamed, or is not the one that was saved.
  StreamPath(std::string text, const Value& saved);

  bool is_default() const { return text_.empty(); }

  // Whether the value that starts here, with the byte `first`, is a record.
  bool Selects(std::string_view open, char first) const { return Reaches(open) && EndsAt(open.size(), first); }

  // The events of the document. Nothing inside a record is reported.
  void OnKey(std::string_view open, std::string_view key);
  void OnValue(std::string_view open, char first);
  void OnClose(std::string_view open);  // Of the last in `open`.

  // At the end of the file: why nothing was selected, unless something was, or the path led to an empty list.
  std::optional<Error> Miss() const;

  Value Save() const;

 private:
  // The furthest that the path has led.
  struct Furthest {
    size_t steps = 0;
    char found = '\0';     // The first byte of the value there. None before the document.
    bool entered = false;  // Whether the next step applies to that kind of value.
    std::vector<std::string> keys;
  };

  bool Reaches(std::string_view open) const {
    if (open.size() != seen_.size()) return false;
    return open.empty() || (open.back() == '{' ? key_fits_ : IndexFits());
  }
  bool EndsAt(size_t depth, char first) const { return depth == steps_.size() || (is_default() && first != '['); }
  bool IndexFits() const;
  std::string FirstSteps(size_t count) const;

  std::string text_;
  std::vector<JsonPath::Segment> steps_;
  std::vector<int64_t> seen_;  // For each open container that is on the path, the values that it has had.
  bool key_fits_ = false;      // Of the last key in the innermost of them.
  bool has_selected_ = false;
  Furthest furthest_;
};

}  // namespace millrace
