#include "dialects/gingester/probe.h"

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "dialects/gingester/key.h"

namespace millrace::gingester {
namespace {

class Printer {
 public:
  explicit Printer(size_t limit) : limit_(limit) {}

  // Each entry is a label, which may be empty, and a value.
  void Entries(const Stash& entries, std::string_view brackets, size_t indent, bool is_limited = true) {
    const size_t shown = is_limited && entries.size() > limit_ + 1 ? limit_ : entries.size();
    text += brackets[0];
    for (size_t i = 0; i < shown; ++i) {
      Line(indent + 2, entries[i].first);
      Value(entries[i].second, indent + 2);
    }
    if (shown < entries.size()) Line(indent + 2, fmt::format("...and {} more", entries.size() - shown));
    Line(indent, brackets.substr(1));
  }

  std::string text;

 private:
  void Line(size_t indent, std::string_view start) { text.append("\n").append(indent, ' ').append(start); }

  void Value(const Item& item, size_t indent) {
    Stash entries;
    if (item.type() == kList) {
      for (const Item& element : item.list()) entries.emplace_back("", element);
      return Entries(entries, "[]", indent);
    }
    if (item.type() != kSet && item.type() != kMap) return Scalar(Display(item), indent);
    for (const auto& [key, value] : item.dictionary().Entries()) {
      if (item.type() == kSet) {
        entries.emplace_back("", key);
      } else {
        entries.emplace_back(Display(key), value);
      }
    }
    if (item.type() == kMap) {
      if (item.dictionary().order() == Dictionary::Order::kAny) {
        std::ranges::sort(entries, {}, &Stash::value_type::first);
      }
      for (auto& [label, value] : entries) label += ": ";
    }
    Entries(entries, "{}", indent);
  }

  void Scalar(std::string_view whole, size_t indent) {
    const std::string_view kept = FirstCharacters(whole, limit_ * 100);
    if (kept.size() == whole.size() && whole.find('\n') == std::string_view::npos) {
      text += whole;
      return;
    }
    const std::string plain = ReplaceAll(kept, "\r\n", "\n");
    std::vector<std::string_view> lines = Split(plain, '\n');
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
    for (size_t i = 0; i < std::min(lines.size(), limit_); ++i) Line(indent + 2, lines[i]);
    if (kept.size() < whole.size() || lines.size() > limit_) {
      Line(indent + 2, fmt::format("...and more, total length is {}", CountCharacters(whole)));
    }
  }

  size_t limit_;
};

}  // namespace

std::string ProbeText(const Context& context, const Item& item, size_t limit) {
  Printer printer(limit);
  if (limit > 0) {
    Stash stashes;
    for (const Frame* frame : OldestFirst(context)) {
      if (!frame->stash.empty()) stashes.emplace_back(frame->owner.id + ": ", MapOf(frame->stash));
    }
    printer.Entries(stashes, "{}", 0, /*is_limited=*/false);
    printer.text += "\n\n";
  }
  const std::string descriptions = Descriptions(context);
  return fmt::format("---- {} ----\nTrace: {}\n\n{}{}\n{}\n", descriptions, Trace(context), printer.text, Display(item),
                     std::string(10 + CountCharacters(descriptions), '-'));
}

}  // namespace millrace::gingester
