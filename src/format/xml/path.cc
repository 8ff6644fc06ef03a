#include "format/xml/path.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "data/json.h"
#include "data/json_path.h"
#include "format/stream_path.h"
#include "format/xml/scanner.h"

namespace millrace {
namespace {

constexpr size_t kMostNamesShown = 12;

std::string StepTo(std::string_view name) {
  return name.find('.') == std::string_view::npos ? "." + Printable(name) : "['" + Printable(name) + "']";
}

// What the start of a document shows of its shape.
class Survey {
 public:
  explicit Survey(std::string_view sample) : places_(1) {
    size_t at = 0;
    for (XmlToken token; (token = Scan(sample.substr(at))).size > 0 && open_.size() <= kMaxNesting;) {
      if (token.opens()) Open(LocalName(token.name), at);
      at += token.size;
      const bool ends = token.kind == XmlToken::Kind::kEnd;
      if (ends && (open_.size() == 1 || places_[open_.back().place].name != LocalName(token.name))) break;
      if (ends || token.kind == XmlToken::Kind::kEmpty) Close(at);
    }
    while (open_.size() > 1) Close(at);
  }

  // Whether there is one root, whose children are alike and are more than the wrapper of a list.
  bool HasPlainList() const {
    const bool wraps_list = Count(2) == 1 && Names(3) == 1 && std::ranges::any_of(places_, &Place::repeats);
    return Count(1) <= 1 && Names(2) <= 1 && !wraps_list;
  }

  // These are paths, and are empty if there is no such element.
  std::string Root() const { return places_.size() > 1 ? PathOf(1) : ""; }
  std::string FirstChild() const { return places_.size() > 2 ? PathOf(2) + "[*]" : ""; }
  std::string LargestList() const {
    const auto largest =
        std::ranges::max_element(places_, {}, [](const Place& place) { return place.repeats ? place.bytes : 0; });
    return largest->repeats ? PathOf(largest - places_.begin()) + "[*]" : "";
  }

 private:
  // All the elements that have one path. The first stands for the document.
  struct Place {
    size_t parent = 0;
    std::string_view name;
    size_t depth = 0;
    size_t count = 0;
    size_t bytes = 0;
    size_t last_seen_in = 0;  // Which of the parent's elements, from 1.
    bool repeats = false;     // Inside one of them.
  };

  struct Element {
    size_t place;
    size_t begin;
  };

  // Damage ends the survey. It is reported when reading gets there.
  static XmlToken Scan(std::string_view text) {
    try {
      return ScanXml(text);
    } catch (const Error&) {
      return {};
    }
  }

  void Open(std::string_view name, size_t at) {
    const size_t parent = open_.back().place;
    const auto [entry, is_new] = indexes_.try_emplace({parent, name}, places_.size());
    if (is_new) places_.push_back({parent, name, open_.size()});
    Place& place = places_[entry->second];
    place.repeats = place.repeats || (!is_new && place.last_seen_in == places_[parent].count);
    place.last_seen_in = places_[parent].count;
    ++place.count;
    open_.push_back({entry->second, at});
  }

  void Close(size_t at) {
    places_[open_.back().place].bytes += at - open_.back().begin;
    open_.pop_back();
  }

  size_t Names(size_t depth) const { return std::ranges::count(places_, depth, &Place::depth); }

  size_t Count(size_t depth) const {
    size_t count = 0;
    for (const Place& place : places_) count += place.depth == depth ? place.count : 0;
    return count;
  }

  std::string PathOf(size_t index) const {
    return index == 0 ? "$" : PathOf(places_[index].parent) + StepTo(places_[index].name);
  }

  std::vector<Place> places_;
  std::map<std::pair<size_t, std::string_view>, size_t> indexes_;  // By parent and name.
  std::vector<Element> open_{{0, 0}};
};

}  // namespace

bool XmlPath::Step::Names(std::string_view element) const {
  return name.empty() || name == element || name == LocalName(element);
}

XmlPath::XmlPath(std::string text, const Value& saved) : text_(std::move(text)) {
  using Type = JsonPath::Segment::Type;
  const JsonPath path = JsonPath::Parse(text_.empty() ? "$.*.*" : text_);
  bool may_have_subscript = false;
  for (const JsonPath::Segment& segment : path.segments()) {
    const bool is_subscript = segment.type != Type::kKeys && segment.in_brackets;
    if (!is_subscript || !may_have_subscript) steps_.push_back({segment.keys.empty() ? "" : segment.keys.front()});
    if (!segment.indexes.empty()) steps_.back().index = segment.indexes.front();
    may_have_subscript = !is_subscript;
  }
  if (steps_.empty()) steps_.emplace_back();

  if (saved.is_null()) return;
  RequireSamePath(saved["path"].text(), text_);
  seen_.clear();
  for (const Value& count : saved["seen"].items()) seen_.push_back(count.int64());
  has_selected_ = saved["selected"].boolean();
  furthest_ = saved["furthest"].uint64();
  for (const Value& name : saved["names"].items()) names_.push_back(name.text());
}

Value XmlPath::Save() const {
  return Value::Object({{"path", text_},
                        {"seen", Value::Array({seen_.begin(), seen_.end()})},
                        {"selected", has_selected_},
                        {"furthest", furthest_},
                        {"names", Value::Array({names_.begin(), names_.end()})}});
}

void XmlPath::CheckDefault(std::string_view sample) {
  const Survey survey(sample);
  if (survey.HasPlainList()) return;
  const std::string list = survey.LargestList();
  const std::string whole = fmt::format("to {} if the whole document is one record", survey.Root());
  throw Error(Fault::kBadFile, "it is not clear which elements are the records",
              list.empty() ? "set path to the element that repeats, or " + whole
                           : fmt::format("set path, for instance to {}, or {}", list, whole));
}

std::string XmlPath::Likeliest(std::string_view sample) {
  const Survey survey(sample);
  if (survey.HasPlainList()) return survey.FirstChild();
  const std::string list = survey.LargestList();
  return list.empty() ? survey.Root() : list;
}

bool XmlPath::Fits(size_t depth, std::string_view name) const {
  if (depth + 1 != seen_.size()) return false;
  const Step& step = steps_[depth];
  return step.Names(name) && step.index.value_or(seen_.back()) == seen_.back();
}

void XmlPath::OnStart(size_t depth, std::string_view name) {
  if (depth + 1 != seen_.size()) return;
  const std::string_view local = LocalName(name);
  if (text_.empty() && has_selected_ && depth == 1 && local != names_.front()) {
    throw Error(Fault::kBadFile, fmt::format("{} follows records called {}", Quoted(local), Quoted(names_.front())),
                fmt::format("set path to $.*{}[*] to leave it out, or to $.*.* to read both", StepTo(names_.front())));
  }
  if (!has_selected_ && depth == furthest_ && names_.size() < kMostNamesShown && !std::ranges::count(names_, local)) {
    names_.emplace_back(local);
  }
  const bool fits = Fits(depth, name);
  if (steps_[depth].Names(name)) ++seen_.back();
  if (!fits) return;
  if (depth + 1 == steps_.size()) {
    has_selected_ = true;
    return;
  }
  seen_.push_back(0);
  if (depth < furthest_) return;
  furthest_ = depth + 1;
  names_.clear();
}

void XmlPath::OnEnd(size_t depth) {
  if (depth + 2 == seen_.size()) seen_.pop_back();
}

std::optional<Error> XmlPath::Miss() const {
  if (has_selected_ || (names_.empty() && furthest_ > 0)) return std::nullopt;
  if (names_.empty()) return Error(Fault::kBadFile, "the file holds no XML element", "it may have been cut short");
  std::string place = "$";
  for (size_t i = 0; i < furthest_; ++i) place += StepTo(steps_[i].name.empty() ? "*" : steps_[i].name);
  const Step& step = steps_[furthest_];
  const std::vector<std::string_view> names(names_.begin(), names_.end());
  const auto miss = [&](std::string_view lacks, std::string hint) {
    return Error(Fault::kBadFile, fmt::format("the path {} matches nothing: {} has {}", Quoted(text_), place, lacks),
                 std::move(hint));
  };
  if (step.index && (step.name.empty() || std::ranges::count(names, LocalName(step.name)) > 0)) {
    return miss(fmt::format("no such element with the index {}", *step.index), "indexes count from 0");
  }
  const std::optional<std::string_view> closest = ClosestMatch(step.name, names);
  return miss("no element " + Quoted(step.name), closest ? fmt::format("did you mean {}?", Quoted(*closest))
                                                 : furthest_ == 0
                                                     ? "a path starts at the root, which is " + Quoted(names[0])
                                                     : "the elements there include " + Printable(Join(names, ", ")));
}

}  // namespace millrace
