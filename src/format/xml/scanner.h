#pragma once

// XML's tokens, taken one at a time from text that may end anywhere. Nothing is kept between two of them, which is what
// lets a reader stop and go on at any byte between tags. Faults are thrown as Fault::kBadFile, with no place.

#include <array>
#include <cstddef>
#include <string_view>

#include "base/buffer.h"

namespace millrace {

struct XmlToken {
  enum class Kind {
    kUnfinished,  // The text ends inside it.
    kText,        // Up to the next tag, or to the end of the text.
    kCData,
    kStart,
    kEmpty,  // <name/>
    kEnd,
    kDoctype,
    kRemark,  // A comment, a processing instruction or the XML declaration.
  };

  Kind kind = Kind::kUnfinished;
  size_t size = 0;
  std::string_view name;  // Of a tag, with its prefix.
  std::string_view body;  // The text, or a tag's attributes, as written.

  bool opens() const { return kind == Kind::kStart || kind == Kind::kEmpty; }
};

// The token that `text` starts with.
XmlToken ScanXml(std::string_view text);

struct XmlAttribute {
  std::string_view name;
  std::string_view value;  // As written.
};

// Moves the first attribute out of the body of a tag. False if there is none left.
bool TakeXmlAttribute(std::string_view& body, XmlAttribute& attribute);

enum class XmlPlace { kText, kCData, kAttribute };

// Moves `text` to `out` with its line ends and references resolved. It stops after a reference to an entity that XML
// does not predefine and returns the name; otherwise it takes all and returns nothing.
std::string_view DecodeXml(std::string_view& text, XmlPlace place, Buffer& out);

// Any byte beyond ASCII passes.
inline bool IsXmlNameByte(char byte) {
  static constexpr auto kTable = [] {
    std::array<bool, 256> table{};
    for (size_t c = 0; c < table.size(); ++c) {
      table[c] = c >= 0x80 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= ':') || c == '_' ||
                 c == '-' || c == '.';
    }
    return table;
  }();
  return kTable[static_cast<unsigned char>(byte)];
}

inline bool IsXmlSpace(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

// Without its prefix.
inline std::string_view LocalName(std::string_view name) {
  size_t start = name.size();
  while (start > 0 && name[start - 1] != ':') --start;
  return name.substr(start);
}

}  // namespace millrace
