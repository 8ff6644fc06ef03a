#include "dialects/gingester/key.h"

#include <algorithm>

#include "base/text.h"

namespace millrace::gingester {
namespace {

bool StartsAnId(char letter) { return letter == '$' || letter == '_' || (letter >= 'A' && letter <= 'Z'); }

// `name` is absolute, or else the end of an id.
bool IsCalled(std::string_view id, std::string_view name) {
  if (name[0] == '$') return id == name.substr(1);
  return id.ends_with(name) && (id.size() == name.size() || id[id.size() - name.size() - 1] == '$');
}

const Item* Stashed(const Frame& frame, std::string_view key) {
  const auto found = std::ranges::find(frame.stash, key, &Stash::value_type::first);
  return found == frame.stash.end() ? nullptr : &found->second;
}

}  // namespace

Key::Key(std::string_view text) : text_(text) {
  const std::vector<std::string_view> parts = Split(text, '.');
  const std::string_view first = parts[0];
  if (first.starts_with('^')) {
    ordinal_ = std::max<int64_t>(first == "^" ? 1 : ParseInteger(first.substr(1)).value_or(0), 0);
  }
  if (std::ranges::any_of(parts, &std::string_view::empty) || (first[0] == '^' && ordinal_ == 0)) {
    Refuse(Quoted(text) + " is not a key", "write it as in row.city, Lines.description, $Scope$Lines or ^2");
  }
  if (StartsAnId(first[0])) node_ = first;
  path_.assign(parts.begin() + (node_.empty() && ordinal_ == 0 ? 0 : 1), parts.end());
}

const Frame* Key::OrdinalFrame(const Context& context) const {
  size_t left = ordinal_;
  return circuit::FindFrame(context, [&](const Frame& frame) { return frame.is_ordinal && --left == 0; });
}

Item Key::FindIn(const Frame& frame) const {
  if (frame.stash.empty() || (!node_.empty() && !IsCalled(frame.owner.id, node_))) return {};
  if (path_.empty() && ordinal_ == 0) {
    Stash all = frame.group ? frame.group->stash : Stash();
    all.insert(all.end(), frame.stash.begin(), frame.stash.end());
    return MapOf(all);
  }
  const Item* start = ordinal_ > 0 ? &frame.stash[0].second : Stashed(frame, path_[0]);
  if (start == nullptr) return {};
  Item item = *start;
  for (size_t step = ordinal_ > 0 ? 0 : 1; step < path_.size(); ++step) item = Descend(item, path_[step]);
  return item;
}

Item Key::Find(const Context& context) const {
  Item found;
  if (ordinal_ == 0) {
    circuit::FindFrame(context, [&](const Frame& frame) { return !(found = FindIn(frame)).is_null(); });
  } else if (const Frame* frame = OrdinalFrame(context)) {
    found = FindIn(*frame);
  }
  return found;
}

Item Key::Fetch(const Context& context) const {
  Item found = Find(context);
  if (found.is_null()) throw Thrown("NoSuchElementException", "nothing is stashed as " + text_);
  return found;
}

std::vector<Item> Key::FindAll(const Context& context) const {
  std::vector<Item> all;
  if (ordinal_ > 0) {
    all.push_back(Find(context));
  } else {
    for (const Frame* frame : OldestFirst(context)) all.insert(all.begin(), FindIn(*frame));
  }
  std::erase(all, Item());
  return all;
}

std::string Key::NameIn(const Context& context) const {
  const Frame* frame = ordinal_ > 0 && path_.empty() ? OrdinalFrame(context) : nullptr;
  return frame != nullptr ? frame->stash[0].first : text_;
}

std::string CheckStashKey(std::string key) {
  if (key.empty() || StartsAnId(key[0]) || key[0] == '^' || (key[0] >= '0' && key[0] <= '9')) {
    Refuse(fmt::format("the stash key {} must start with a lower-case letter", Quoted(key)));
  }
  return key;
}

std::vector<const Frame*> OldestFirst(const Context& context) {
  std::vector<const Frame*> frames;
  circuit::FindFrame(context, [&](const Frame& frame) {
    frames.push_back(&frame);
    return false;
  });
  std::ranges::reverse(frames);
  return frames;
}

std::string Descriptions(const Context& context) {
  std::vector<std::string> parts;
  for (const Frame* frame : OldestFirst(context)) {
    if (const Item* description = Stashed(*frame, "description")) parts.push_back(Display(*description));
  }
  return Join({parts.begin(), parts.end()}, " :: ");
}

std::string Trace(const Context& context) {
  std::vector<std::string_view> owners;
  for (const Frame* frame : OldestFirst(context)) owners.push_back(frame->owner.id);
  return Join(owners, " > ");
}

Context With(const Context& context, Stash stash) {
  return std::make_shared<Frame>(context, context->owner, std::move(stash));
}

}  // namespace millrace::gingester
