#pragma once

// What stands above the root element of an XML file: its charset and its DOCTYPE.

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// The charset that the first bytes of a file show or declare. Empty for UTF-8, and if there is a byte-order mark.
// Throws Fault::kBadFile if it is unknown.
std::string DeclaredXmlCharset(std::string_view head);

// The declarations inside a DOCTYPE that change what a document says. Nothing outside the file is ever loaded.
class XmlDoctype {
 public:
  struct Default {
    std::string attribute;
    std::string value;  // With its references.
  };

  // `text` is the whole <!DOCTYPE ...>, or empty. Throws Fault::kBadFile if it is not valid.
  explicit XmlDoctype(std::string_view text);

  // What an entity stands for, which may hold tags and references. Throws Fault::kBadFile if the file does not say.
  std::string_view Entity(std::string_view name) const;

  // The attributes that an element has unless its tag says otherwise. Null if there are none.
  const std::vector<Default>* DefaultsOf(std::string_view element) const;

 private:
  struct Replacement {
    std::string text;
    bool is_external;
  };

  std::map<std::string, Replacement, std::less<>> entities_;
  std::map<std::string, std::vector<Default>, std::less<>> defaults_;
};

}  // namespace millrace
