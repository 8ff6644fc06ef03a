#include "dialects/gingester/lenient_json.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"
#include "data/json.h"
#include "data/json_scan.h"
#include "engine/circuit/streams.h"

namespace millrace::gingester {
namespace {

enum Feature : unsigned {
  kJavaComments,
  kYamlComments,
  kSingleQuotes,
  kUnquotedKeys,
  kControlCharacters,
  kAnyEscape,
  kLeadingZeros,
  kLeadingPlus,
  kLeadingPoint,
  kTrailingPoint,
  kNonNumbers,
  kMissingValues,
  kTrailingComma,
};

constexpr std::array<std::string_view, 13> kFeatureNames{"ALLOW_JAVA_COMMENTS",
                                                         "ALLOW_YAML_COMMENTS",
                                                         "ALLOW_SINGLE_QUOTES",
                                                         "ALLOW_UNQUOTED_FIELD_NAMES",
                                                         "ALLOW_UNESCAPED_CONTROL_CHARS",
                                                         "ALLOW_BACKSLASH_ESCAPING_ANY_CHARACTER",
                                                         "ALLOW_LEADING_ZEROS_FOR_NUMBERS",
                                                         "ALLOW_LEADING_PLUS_SIGN_FOR_NUMBERS",
                                                         "ALLOW_LEADING_DECIMAL_POINT_FOR_NUMBERS",
                                                         "ALLOW_TRAILING_DECIMAL_POINT_FOR_NUMBERS",
                                                         "ALLOW_NON_NUMERIC_NUMBERS",
                                                         "ALLOW_MISSING_VALUES",
                                                         "ALLOW_TRAILING_COMMA"};

class Reader {
 public:
  Reader(circuit::Input& input, unsigned features) : input_(input), features_(features) {}

  static constexpr int kEnd = -1;

  // The next byte that is not white space or part of a comment.
  int Next() {
    for (int byte = Peek();; byte = Peek()) {
      if (IsJsonSpace(static_cast<char>(byte))) {
        Take();
      } else if ((byte == '#' && Allows(kYamlComments)) || (byte == '/' && Allows(kJavaComments) && Sees("//"))) {
        while (Peek() != kEnd && Take() != '\n') {
        }
      } else if (byte == '/' && Allows(kJavaComments) && Sees("/*")) {
        for (input_.Skip(2); !Sees("*/");) Take();
        input_.Skip(2);
      } else {
        return byte;
      }
    }
  }

  Json Value(size_t depth) {
    if (depth > kMaxNesting) {
      throw Error(Fault::kBadFile, fmt::format("JSON nesting is deeper than {} levels", kMaxNesting));
    }
    const int first = Next();
    if (first == '{' || first == '[') return Container(depth);
    if (IsQuote(first)) return JsonText(String());
    const std::string word = Word("+-._");
    if (word == "true" || word == "false") return JsonTree::Make(JsonType::kBoolean, word);
    if (word == "null") return JsonTree::Make(JsonType::kNull);
    if (word.empty() || (depth == 0 && Peek() != kEnd && !IsJsonSpace(static_cast<char>(Peek())))) {
      Unexpected("a value");
    }
    return Number(word);
  }

  [[noreturn]] void Unexpected(std::string_view expected) {
    throw Error(Fault::kBadFile, fmt::format("not valid JSON: expected {}, but found {}", expected,
                                             Peek() == kEnd ? "the end" : Quoted(input_.Peek().substr(0, 20))));
  }

 private:
  bool Allows(Feature feature) const { return (features_ >> feature & 1) != 0; }
  bool IsQuote(int byte) const { return byte == '"' || (byte == '\'' && Allows(kSingleQuotes)); }
  bool Sees(std::string_view text) { return input_.Peek(text.size()).starts_with(text); }

  int Peek() {
    const std::string_view text = input_.Peek();
    return text.empty() ? kEnd : static_cast<uint8_t>(text[0]);
  }

  char Take() {
    const int byte = Peek();
    if (byte == kEnd) Unexpected("more");
    input_.Skip(1);
    return static_cast<char>(byte);
  }

  std::string Word(std::string_view others) {
    std::string word;
    for (int byte = Peek();
         byte >= 0x80 || std::isalnum(byte) != 0 || others.find(static_cast<char>(byte)) != std::string_view::npos;
         byte = Peek()) {
      word += Take();
    }
    return word;
  }

  Json Number(const std::string& word) const {
    const bool has_sign = word[0] == '-' || (word[0] == '+' && Allows(kLeadingPlus));
    std::string digits = word.substr(has_sign ? 1 : 0);
    if (Allows(kNonNumbers) && (word == "NaN" || digits == "Infinity" || word == "+Infinity")) return JsonText(word);
    while (Allows(kLeadingZeros) && digits[0] == '0' && std::isdigit(static_cast<uint8_t>(digits[1])) != 0) {
      digits.erase(0, 1);
    }
    if (Allows(kTrailingPoint) && digits.size() > 1 && digits.back() == '.') digits += '0';
    if (Allows(kLeadingPoint) && digits[0] == '.') digits.insert(0, "0");
    if (word[0] == '-') digits.insert(0, "-");
    if (!IsJsonNumber(digits)) {
      throw Error(Fault::kBadFile, fmt::format("not valid JSON: {} is no value", Quoted(word)));
    }
    return JsonTree::Make(JsonType::kNumber, JavaNumber(digits));
  }

  // Respelt as a strict string, so that its escapes are read as everywhere else.
  std::string String() {
    constexpr std::string_view kEscapes = "\"\\/bfnrtu";
    const char quote = Take();
    std::string strict = "\"";
    for (char byte = Take(); byte != quote; byte = Take()) {
      if (byte == '\\') {
        byte = Take();
        if (kEscapes.find(byte) != std::string_view::npos || !(Allows(kAnyEscape) || IsQuote(byte))) {
          strict.append({'\\', byte});
          continue;
        }
      }
      std::array<char, kLongestEscape> escape{};
      if (byte == '"' || (NeedsJsonEscape(byte) && Allows(kControlCharacters))) {
        strict.append(escape.data(), WriteJsonEscape(byte, escape.data()));
      } else {
        strict += byte;
      }
    }
    thread_local Arena arena;
    arena.Reset();
    return std::string(ParseJson(strict + '"', arena).text());
  }

  std::string MemberName() {
    if (IsQuote(Next())) return String();
    std::string name = Allows(kUnquotedKeys) ? Word("_$@#*+-") : "";
    if (name.empty()) Unexpected("a key");
    return name;
  }

  Json Container(size_t depth) {
    const bool is_object = Take() == '{';
    const char closer = is_object ? '}' : ']';
    Json container = JsonTree::Make(is_object ? JsonType::kObject : JsonType::kArray);
    for (bool more = Next() != closer; more;) {
      if (is_object) {
        std::string name = MemberName();
        if (Next() != ':') Unexpected("a colon");
        Take();
        container->Set(std::move(name), Value(depth + 1));
      } else {
        const bool is_missing = Allows(kMissingValues) && (Next() == ',' || Next() == closer);
        container->Append(is_missing ? JsonTree::Make(JsonType::kNull) : Value(depth + 1));
      }
      if (Next() != ',') break;
      Take();
      more = !(Allows(kTrailingComma) && Next() == closer);
    }
    if (Next() != closer) Unexpected(fmt::format("a comma or {}", closer));
    Take();
    return container;
  }

  circuit::Input& input_;
  unsigned features_;
};

}  // namespace

Leniency::Leniency(const std::vector<std::string>& features) {
  for (const std::string& feature : features) {
    const auto* found = std::ranges::find(kFeatureNames, feature);
    if (found == kFeatureNames.end()) {
      Refuse(Quoted(feature) + " is not a JSON read feature", Join({kFeatureNames.begin(), kFeatureNames.end()}, ", "));
    }
    features_ |= 1U << (found - kFeatureNames.begin());
  }
}

const Leniency& Leniency::OfParameters() {
  static const Leniency leniency(
      {"ALLOW_JAVA_COMMENTS", "ALLOW_SINGLE_QUOTES", "ALLOW_UNQUOTED_FIELD_NAMES", "ALLOW_TRAILING_COMMA"});
  return leniency;
}

Json Leniency::Read(circuit::Input& text) const {
  Reader reader(text, features_);
  return reader.Next() == Reader::kEnd ? nullptr : reader.Value(0);
}

Json Leniency::Parse(std::string text) const {
  circuit::Input input(Item::Text(std::move(text)));
  Reader reader(input, features_);
  Json value = reader.Value(0);
  if (reader.Next() != Reader::kEnd) reader.Unexpected("the end");
  return value;
}

Json DeepMerge(Json into, const Json& from) {
  if (!into || !into->is_container() || into->type() != from->type()) return from;
  for (const auto& [name, value] : from->children()) into->Set(name, DeepMerge(into->Find(name), value));
  return into;
}

}  // namespace millrace::gingester
