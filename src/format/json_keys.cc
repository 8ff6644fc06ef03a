#include "format/json_keys.h"

#include <algorithm>

#include "data/json.h"
#include "data/json_scan.h"
#include "format/json_end.h"

namespace millrace {
namespace {

constexpr size_t kMaxKeys = 2048;
constexpr size_t kMaxLinks = 4 * kMaxKeys;

void SkipSpace(std::string_view& rest) {
  while (!rest.empty() && IsJsonSpace(rest.front())) rest.remove_prefix(1);
}

// With the white space around it.
bool TakeSign(std::string_view& rest, char sign) {
  SkipSpace(rest);
  if (!rest.starts_with(sign)) return false;
  rest.remove_prefix(1);
  SkipSpace(rest);
  return true;
}

// Most programs write canonical JSON, which need only be checked and can stay where it is. These two return the end of
// the value at `at`, or null if it is not canonical or they are not sure. They read up to a word past `end`.

const char* SkipCanonicalString(const char* at, const char* end) {
  constexpr std::string_view kShortEscapes = "\"\\nrtbf";
  for (++at; at < end;) {
    const uint64_t marks = BytesThatNeedJsonEscape(LoadWord(at));
    at += std::countr_zero(marks) / 8;
    if (marks == 0) continue;
    if (*at == '"') return at + 1;
    if (*at != '\\' || kShortEscapes.find(at[1]) == std::string_view::npos) break;
    at += 2;
  }
  return nullptr;
}

const char* SkipCanonical(const char* at, const char* end, size_t depth) {
  constexpr size_t kDeepest = 32;
  if (at >= end || depth == kDeepest) return nullptr;
  if (*at == '"') return SkipCanonicalString(at, end);
  if (*at <= '9') return SkipJsonNumber(at, end);
  if (*at != '{' && *at != '[') {
    for (const std::string_view word : {"true", "false", "null"}) {
      if (std::string_view(at, end).starts_with(word)) return at + word.size();
    }
    return nullptr;
  }
  const char closer = *at == '{' ? '}' : ']';
  if (at[1] == closer) return at + 2;
  do {
    if (closer == '}') {
      at = at[1] == '"' ? SkipCanonicalString(at + 1, end) : nullptr;
      if (at == nullptr || *at != ':') return nullptr;
    }
    at = SkipCanonical(at + 1, end, depth + 1);
    if (at == nullptr) return nullptr;
  } while (*at == ',');
  return *at == closer ? at + 1 : nullptr;
}

}  // namespace

Cell TakeJsonMember(std::string_view& rest, Arena& arena) {
  SkipSpace(rest);
  if (rest.starts_with('{') || rest.starts_with('[')) {
    const char* end = SkipCanonical(rest.data(), rest.data() + rest.size(), 0);
    if (end != nullptr && end <= rest.data() + rest.size()) {
      const Cell cell = Cell::Of(Kind::kJson, rest.substr(0, end - rest.data()));
      rest.remove_prefix(cell.size);
      return cell;
    }
  }
  const bool has_closer = rest.starts_with('"') || rest.starts_with('{') || rest.starts_with('[');
  const size_t length = has_closer ? JsonEndFinder().Find(rest, kMaxNesting - 1) : rest.find_first_of(",}");
  if (length == JsonEndFinder::kUnfinished || length > rest.size()) return Cell::Absent();
  try {
    const Cell cell = ParseJson(rest.substr(0, length), arena);
    rest.remove_prefix(length);
    return cell;
  } catch (const JsonError&) {
    return Cell::Absent();
  }
}

// A member takes at least six bytes, so keys that most records have always fit.
KeyGraph::KeyGraph(Arena& arena, size_t rows, size_t bytes)
    : arena_(arena), rows_(rows), max_keys_(std::min(kMaxKeys, bytes / 2 / std::max<size_t>(rows, 1))), keys_(1) {}

const KeyGraph::Link* KeyGraph::Learn(Key& from, std::string_view rest) {
  const std::string_view text = rest;
  const bool is_first = &from == &start();
  if (links_ == kMaxLinks || (is_first && !TakeSign(rest, '{'))) return nullptr;
  Key* to = nullptr;
  if (!TakeSign(rest, '}')) {
    if (!is_first && !TakeSign(rest, ',')) return nullptr;
    if (!rest.starts_with('"')) return nullptr;
    const Cell name = TakeJsonMember(rest, arena_);
    if (name.kind != Kind::kText || !TakeSign(rest, ':')) return nullptr;
    to = KeyNamed(name.text());
    if (to == nullptr) return nullptr;
    ++to->links_in;
  }
  ++links_;
  return &from.links.emplace_back(Link{text.substr(0, text.size() - rest.size()), to});
}

KeyGraph::Key* KeyGraph::KeyNamed(std::string_view name) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  if (by_name_.size() == max_keys_) return nullptr;
  Cell* cells = arena_.AllocateArray<Cell>(rows_);
  const Cell absent = Cell::Absent();
  for (size_t row = 0; row < rows_; ++row) std::memcpy(&cells[row], &absent, sizeof absent);  // One store, not three.
  return by_name_[name] = &keys_.emplace_back(Key{name, cells});
}

// A topological sort: a key is placed once every key with a link to it has been.
std::optional<std::vector<Batch::Column>> KeyGraph::TakeColumns() {
  std::vector<Batch::Column> columns;
  std::vector<const Key*> placed{&start()};
  for (size_t next = 0; next < placed.size(); ++next) {
    for (const Link& link : placed[next]->links) {
      if (link.to == nullptr || --link.to->links_in > 0) continue;
      placed.push_back(link.to);
      columns.push_back({link.to->name, link.to->cells});
    }
  }
  if (placed.size() < keys_.size()) return std::nullopt;
  return columns;
}

}  // namespace millrace
