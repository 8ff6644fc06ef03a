#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/values.h"

namespace millrace::gingester {

// Names something in a context: `row.tags.0`, `Lines.description`, `$Scope$Lines` or `^2`.
class Key {
 public:
  explicit Key(std::string_view text = "^");  // Throws Fault::kUsage.

  const std::string& text() const { return text_; }
  bool is_plain() const { return node_.empty() && ordinal_ == 0 && path_.size() == 1; }

  Item Find(const Context& context) const;   // The nearest, or null.
  Item Fetch(const Context& context) const;  // Fails if there is none.
  Item Fetch(const Context& context, Type type) const { return Expect(Fetch(context), type, text_); }
  std::vector<Item> FindAll(const Context& context) const;  // Newest first.

  // Its text, or for a bare ordinal the key that the value was stashed under.
  std::string NameIn(const Context& context) const;

 private:
  const Frame* OrdinalFrame(const Context& context) const;
  Item FindIn(const Frame& frame) const;

  std::string text_;
  std::string node_;
  size_t ordinal_ = 0;
  std::vector<std::string> path_;
};

// Returns `key`, or refuses it if nothing could fetch it again.
std::string CheckStashKey(std::string key);

std::vector<const Frame*> OldestFirst(const Context& context);
std::string Descriptions(const Context& context);  // Joined by " :: ".
std::string Trace(const Context& context);         // The owners of the frames, joined by " > ".

// For a template that is to see more than an item's context.
Context With(const Context& context, Stash stash);

}  // namespace millrace::gingester
