#include "format/json_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "data/json_path_filter.h"
#include "data/json_scan.h"
#include "format/charset.h"
#include "format/json_end.h"

namespace millrace {
namespace {

using Segment = JsonPath::Segment;
using Segments = std::span<const Segment>;

constexpr size_t kUnfinished = JsonEndFinder::kUnfinished;
constexpr size_t kLargestValue = 1 << 30;

// The length of the value that `padded` starts with, or kUnfinished. Throws a SplitError at 0.
size_t ValueLength(std::string_view padded, bool at_end, JsonEndFinder& finder) {
  const bool is_word = padded[0] != '{' && padded[0] != '[' && padded[0] != '"';
  size_t length = is_word ? padded.find_first_of(" \t\r\n,:]}[{\"", 1) : finder.Find(padded, kMaxNesting);
  if (is_word && length == std::string_view::npos) length = at_end ? padded.size() : kUnfinished;
  if (length == JsonEndFinder::kTooDeep) {
    throw SplitError(0, fmt::format("JSON nesting is deeper than {} levels", kMaxNesting));
  }
  if (length == kUnfinished && at_end) throw SplitError(0, "the stream ends inside the JSON value that starts here");
  if (length == kUnfinished && padded.size() > kLargestValue) {
    throw SplitError(0, "a JSON value is larger than 1 GiB", "stream its parts by their path");
  }
  return length;
}

class DocumentSplitter final : public Splitter {
 public:
  size_t Split(Block& block, size_t from, bool at_end, size_t /*limit*/) override {
    const std::string_view text = block.text.view();
    for (size_t length = 0;; from += length) {
      while (from < text.size() && IsJsonSpace(text[from])) ++from;
      if (from == text.size()) return from;
      try {
        length = ValueLength(text.substr(from), at_end, finder_);
        if (length == kUnfinished) return from;
      } catch (const SplitError& error) {
        throw SplitError(from, error.what(), error.hint());
      }
      block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(from + length)});
    }
  }

  Value Save() const override { return {}; }

 private:
  JsonEndFinder finder_;
};

class PathStreamer {
 public:
  PathStreamer(Lookahead::Source text, JsonTree::Ptr (*make)(Cell), const std::function<void(const JsonMatch&)>& take)
      : input_(std::move(text)), make_(make), take_(take) {}

  void Run(Segments segments) {
    if (input_.Peek().starts_with(kByteOrderMark)) Pass(kByteOrderMark.size());
    try {
      while (Next() != '\0') Walk(segments, "$", 0);
      if (!input_.Peek().empty()) Unexpected("a value");
    } catch (const JsonError& error) {
      throw Error(Fault::kBadFile, fmt::format("byte {}: {}", offset_ + error.at(), error.what()));
    } catch (const SplitError& error) {
      throw Error(Fault::kBadFile, fmt::format("byte {}: {}", offset_, error.what()), error.hint());
    }
  }

 private:
  void Pass(size_t count) {
    input_.Skip(count);
    offset_ += count;
  }

  // The next byte that is not white space, or zero at the end.
  char Next() {
    for (std::string_view text; !(text = input_.Peek()).empty(); Pass(1)) {
      if (!IsJsonSpace(text[0])) return text[0];
    }
    return '\0';
  }

  [[noreturn]] void Unexpected(std::string_view expected) {
    const std::string_view found = input_.Peek().substr(0, 1);
    throw SplitError(0, fmt::format("not valid JSON: expected {}, but found {}", expected,
                                    found.empty() ? "the end of the stream" : Quoted(found)));
  }

  void Expect(char byte) { Next() == byte ? Pass(1) : Unexpected(Quoted({&byte, 1})); }

  // Valid until the next.
  Cell ReadValue() {
    if (Next() == '\0') Unexpected("a value");
    JsonEndFinder finder;
    for (size_t wanted = 1;;) {
      const std::string_view text = input_.Peek(wanted);
      const size_t length = ValueLength(text, text.size() < wanted, finder);
      wanted = text.size() + 1;
      if (length == kUnfinished) continue;
      arena_.Reset();
      const Cell value = ParseJson(text.substr(0, length), arena_);
      Pass(length);
      return value;
    }
  }

  template <typename Child>
  void ForEachChild(size_t depth, Child child) {
    if (depth == kMaxNesting) throw SplitError(0, fmt::format("JSON nesting is deeper than {} levels", kMaxNesting));
    const bool is_object = Next() == '{';
    Pass(1);
    for (size_t index = 0; Next() != (is_object ? '}' : ']'); ++index) {
      if (index > 0) Expect(',');
      if (!is_object) {
        child(nullptr, index);
        continue;
      }
      if (Next() != '"') Unexpected("a key in double quotes");
      const std::string key(ReadValue().text());
      Expect(':');
      child(&key, index);
    }
    Pass(1);
  }

  bool AtContainer() { return Next() == '{' || Next() == '['; }

  void SkipValue(size_t depth) {
    if (!AtContainer() || JsonEndFinder().Find(input_.Peek(), kMaxNesting) != kUnfinished) {
      ReadValue();
    } else {
      ForEachChild(depth, [&](const std::string*, size_t) { SkipValue(depth + 1); });
    }
  }

  void Select(const JsonMatch& from, Segments segments) {
    for (const JsonMatch& match : SelectParts(from, segments)) take_(match);
  }

  static bool Picks(const Segment& step, const std::string* key, int64_t index) {
    if (step.type == Segment::Type::kWildcard) return true;
    if (key != nullptr) return std::ranges::find(step.keys, *key) != step.keys.end();
    if (step.type == Segment::Type::kSlice) {
      return index >= step.from.value_or(0) && index < step.to.value_or(INT64_MAX);
    }
    return std::ranges::find(step.indexes, index) != step.indexes.end();
  }

  bool NeedsWhole(const Segment& step) {
    if (step.type == Segment::Type::kFilter) return step.deep || Next() == '{';
    return step.from.value_or(0) < 0 || step.to.value_or(0) < 0 ||
           std::ranges::any_of(step.indexes, [](int64_t index) { return index < 0; });
  }

  void Walk(Segments segments, const std::string& place, size_t depth) {
    if (segments.empty() || NeedsWhole(segments[0])) return Select({make_(ReadValue()), nullptr, place}, segments);
    if (!AtContainer()) return SkipValue(depth);
    const Segment& step = segments[0];
    ForEachChild(depth, [&](const std::string* key, size_t index) {
      const bool is_picked = step.type == Segment::Type::kFilter || Picks(step, key, static_cast<int64_t>(index));
      if (!is_picked && !step.deep) return SkipValue(depth + 1);
      const std::string inner = key != nullptr ? PlaceOfMember(place, *key) : PlaceOfItem(place, index);
      if (!is_picked) return Walk(segments, inner, depth + 1);
      if (step.type != Segment::Type::kFilter && !step.deep) return Walk(segments.subspan(1), inner, depth + 1);

      const Cell value = ReadValue();
      if (step.filter && !step.filter->Accepts(value, value, arena_)) return;
      const JsonMatch match{make_(value), nullptr, inner};
      Select(match, segments.subspan(1));
      if (step.deep) Select(match, segments);
    });
  }

  Lookahead input_;
  JsonTree::Ptr (*make_)(Cell);
  const std::function<void(const JsonMatch&)>& take_;
  Arena arena_;
  uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<Splitter> MakeDocumentSplitter() { return std::make_unique<DocumentSplitter>(); }

void StreamJson(Lookahead::Source text, const JsonPath& path, JsonTree::Ptr (*make)(Cell),
                const std::function<void(const JsonMatch&)>& take) {
  PathStreamer(std::move(text), make, take).Run(path.segments());
}

}  // namespace millrace
