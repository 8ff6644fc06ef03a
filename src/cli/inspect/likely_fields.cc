#include "cli/inspect/likely_fields.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/utf8.h"
#include "format/lines.h"

namespace millrace {
namespace {

constexpr size_t kWidestLine = 4096;

// Where the lines have something, one character after another.
class Ink {
 public:
  void Add(std::string_view line) {
    size_t place = 0;
    for (const char byte : line) {
      if (!StartsCharacter(byte)) continue;
      if (place == counts_.size()) counts_.push_back(0);
      counts_[place++] += byte != ' ' ? 1 : 0;
    }
  }

  size_t width() const { return counts_.size(); }
  size_t At(size_t place) const { return place < width() ? counts_[place] : 0; }

 private:
  std::vector<size_t> counts_;
};

struct Stripe {
  size_t begin;
  size_t end;
  bool has_name = false;
  bool has_values = false;
};

// What lies between the places that are blank in every line. One that lacks a name or values is part of the one before.
std::vector<Stripe> StripesOf(const Ink& names, const Ink& values) {
  std::vector<Stripe> stripes;
  for (size_t place = 0; place < std::max(names.width(), values.width()); ++place) {
    Stripe stripe{place, place};
    for (; names.At(place) + values.At(place) > 0; stripe.end = ++place) {
      stripe.has_name = stripe.has_name || names.At(place) > 0;
      stripe.has_values = stripe.has_values || values.At(place) > 0;
    }
    if (stripe.begin == stripe.end) continue;
    const bool continues =
        !stripes.empty() && (!stripe.has_name || (stripe.begin == stripes.back().end + 1 &&
                                                  !(stripe.has_values && stripes.back().has_values)));
    if (continues) {
      stripes.back().end = stripe.end;
      stripes.back().has_values = stripes.back().has_values || stripe.has_values;
    } else {
      stripes.push_back(stripe);
    }
  }
  return stripes;
}

std::string_view Characters(std::string_view line, size_t begin, size_t end) {
  return FirstCharacters(line, end).substr(FirstCharacters(line, begin).size());
}

std::string_view FirstWord(std::string_view line) { return Trim(line).substr(0, Trim(line).find(' ')); }

}  // namespace

ConfigNode FindLikelyFields(std::string_view head) {
  std::string_view header;
  Ink names;
  Ink values;
  size_t rows = 0;
  for (size_t end = 0; !head.empty(); head.remove_prefix(end < head.size() ? NextLine(head, end) : end)) {
    const std::string_view line = head.substr(0, end = FindLineEnd(head));
    if (line.size() > kWidestLine || line.find('\t') != std::string_view::npos) return ConfigNode::Map();
    if (line.find_first_not_of("-=+ \x1A") == std::string_view::npos) continue;
    (rows++ == 0 ? names : values).Add(line);
    // The lines of a log can start alike, but a row does not start as its header does.
    if (rows > 1 && FirstWord(line) == FirstWord(header) && line != header) return ConfigNode::Map();
    if (rows == 1) header = line;
  }
  const std::vector<Stripe> stripes = StripesOf(names, values);
  if (rows < 3 || stripes.size() < 2 || Trim(header).find("  ") == std::string_view::npos) return ConfigNode::Map();

  // Wider values may come. Figures grow to the left, and anything else to the right.
  ConfigNode fields = ConfigNode::Map();
  for (size_t i = 0, begin = 0; i < stripes.size(); ++i) {
    const std::string name(Trim(Characters(header, stripes[i].begin, stripes[i].end)));
    const bool is_word = !name.empty() && (std::isalpha(static_cast<unsigned char>(name[0])) != 0 || name[0] & 0x80);
    if (!is_word || fields.Find(name) != nullptr || EqualsIgnoringCase(name, "filler")) return ConfigNode::Map();
    size_t end = std::max(names.width(), values.width());
    if (i + 1 < stripes.size()) {
      const Stripe& next = stripes[i + 1];
      end = values.At(next.end - 1) > values.At(next.begin) ? stripes[i].end : next.begin;
    }
    fields.Add(name, std::to_string(end - std::exchange(begin, end)));
  }
  return fields;
}

}  // namespace millrace
