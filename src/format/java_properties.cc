#include "format/java_properties.h"

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/lines.h"

namespace millrace {
namespace {

constexpr std::string_view kBlanks = " \t\f";

class Scanner {
 public:
  Scanner(std::shared_ptr<const ConfigFile> file, Problems& problems)
      : file_(std::move(file)), problems_(problems), text_(WithoutByteOrderMark(file_->text)) {}

  std::vector<ConfigNode> Entries() {
    std::vector<ConfigNode> entries;
    for (; at_ < text_.size(); EndLine()) {
      SkipBlanks();
      if (!AtLineEnd() && !AtOneOf("#!")) entries.push_back(Entry());
    }
    return entries;
  }

 private:
  ConfigNode Entry() {
    const Place key_place = Here();
    std::string key = TextUpTo("=: \t\f");
    SkipBlanks();
    if (AtOneOf("=:")) ++at_;
    SkipBlanks();
    ConfigNode entry{.type = ConfigNode::Type::kScalar, .place = Here(), .key = std::move(key), .key_place = key_place};
    entry.text = Trim(TextUpTo(""));
    if (!IsUtf8(entry.key + entry.text)) problems_.Add(key_place, "this line is not UTF-8", "save the file as UTF-8");
    // As pasted from a web page. Java takes it for a part of the key, which then looks right and has no effect.
    if (entry.key.find("\u00A0") != std::string::npos) {
      problems_.Add(key_place, "this key holds a no-break space", "type a plain space in its place");
    }
    return entry;
  }

  std::string TextUpTo(std::string_view enders) {
    std::string text;
    for (JoinLines(); !AtLineEnd() && !AtOneOf(enders); JoinLines()) {
      if (text_.substr(at_).starts_with("\\u")) {
        text += CodeUnits();
      } else if (const char byte = text_[at_++]; byte != '\\') {
        text += byte;
      } else {
        const size_t control = std::string_view("tnrf").find(text_[at_]);
        text += control == std::string_view::npos ? text_[at_] : "\t\n\r\f"[control];
        ++at_;
      }
    }
    return text;
  }

  // A run of \uXXXX, which JSON spells alike.
  std::string CodeUnits() {
    constexpr size_t kWidth = 6;
    const Place place = Here();
    const size_t start = at_;
    while (text_.substr(at_).starts_with("\\u")) at_ = std::min(at_ + kWidth, FindLineEnd(text_, at_));
    try {
      return Value::Parse('"' + std::string(text_.substr(start, at_ - start)) + '"').text();
    } catch (const Error&) {
      problems_.Add(place, "\\u must be followed by the four hexadecimal digits of a character",
                    "write a backslash as \\\\");
      return {};
    }
  }

  // Steps over a backslash that ends a line, and the indent of the next.
  void JoinLines() {
    while (AtOneOf("\\") && (at_ + 1 == text_.size() || IsLineEnd(text_[at_ + 1]))) {
      EndLine();
      while (AtOneOf(kBlanks)) ++at_;
    }
  }

  void SkipBlanks() {
    while (AtOneOf(kBlanks)) ++at_;
    JoinLines();
  }

  void EndLine() {
    at_ = line_start_ = NextLine(text_, FindLineEnd(text_, at_));
    ++line_;
  }

  bool AtLineEnd() const { return at_ == text_.size() || IsLineEnd(text_[at_]); }
  bool AtOneOf(std::string_view bytes) const {
    return at_ < text_.size() && bytes.find(text_[at_]) != std::string_view::npos;
  }
  Place Here() const { return {file_, line_, static_cast<int>(at_ - line_start_) + 1}; }

  const std::shared_ptr<const ConfigFile> file_;
  Problems& problems_;
  const std::string_view text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
};

}  // namespace

std::vector<ConfigNode> ParseJavaProperties(const std::shared_ptr<const ConfigFile>& file, Problems& problems) {
  if (file->text.find('\0') == std::string::npos) return Scanner(file, problems).Entries();
  problems.Add({file, 1, 1}, "the file is UTF-16, or not text", "save it as UTF-8");
  return {};
}

}  // namespace millrace
