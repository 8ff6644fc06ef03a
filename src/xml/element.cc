#include "xml/element.h"

#include <libxml/tree.h>

#include <algorithm>

#include "base/text.h"
#include "xml/document.h"

namespace millrace {
namespace {

// libxml2 keeps no columns, so this follows the start tags through the text, in step with the walk of the tree.
class TagFinder {
 public:
  explicit TagFinder(std::shared_ptr<const ConfigFile> file) : text_(file->text), place_{std::move(file), 1, 1} {}

  Place NextTag() {
    for (size_t at = text_.find('<', next_); at != std::string_view::npos; at = text_.find('<', next_)) {
      const std::string_view rest = text_.substr(at + 1);
      next_ = rest.starts_with("!--") ? text_.find("-->", at) : rest.starts_with("![") ? text_.find("]]>", at) : at + 1;
      if (rest.find_first_of("!?/") == 0) continue;
      place_ = PlaceAt(at);
      tag_ = at;
      break;
    }
    return place_;
  }

  int LastLineOfTag() const { return PlaceAt(text_.find('>', tag_)).line; }

  // Of the value of an attribute of the last tag.
  Place ValueOf(std::string_view attribute) const {
    const std::string_view tag = text_.substr(0, text_.find('<', tag_ + 1));
    for (size_t at = tag.find(attribute, tag_ + 1); at != std::string_view::npos; at = tag.find(attribute, at + 1)) {
      const bool whole =
          Trim(tag.substr(at - 1, 1)).empty() && Trim(tag.substr(at + attribute.size())).starts_with('=');
      if (whole) return PlaceAt(tag.find_first_of("\"'", at) + 1);
    }
    return place_;
  }

 private:
  Place PlaceAt(size_t offset) const {
    Place place = place_;
    for (size_t at = tag_; at < std::min(offset, text_.size()); ++at) {
      place.line += text_[at] == '\n' ? 1 : 0;
      place.column = text_[at] == '\n' ? 1 : place.column + 1;
    }
    return place;
  }

  std::string_view text_;
  Place place_;  // Of the last tag.
  size_t tag_ = 0;
  size_t next_ = 0;
};

Element Convert(const XmlNode* node, std::map<std::string, std::string> namespaces, TagFinder& tags) {
  Element element{.name = std::string(LocalName(node)), .place = tags.NextTag()};
  element.text_line = tags.LastLineOfTag();
  element.attributes = ConfigNode::Map(element.place);
  for (const XmlNode* attribute : AttributesOf(node)) {
    const std::string name(LocalName(attribute));
    if (attribute->ns == nullptr) {
      element.attributes.Add(name, ConfigNode::Scalar(TextOf(attribute), tags.ValueOf(name)));
    }
  }
  for (const xmlNs* declared = node->nsDef; declared != nullptr; declared = declared->next) {
    if (declared->prefix != nullptr) namespaces[std::string(XmlView(declared->prefix))] = XmlView(declared->href);
  }
  for (const XmlNode* child : ChildElements(node)) element.children.push_back(Convert(child, namespaces, tags));
  element.namespaces = std::move(namespaces);
  element.text = TextOf(node);
  element.xml = ToXml(node);
  return element;
}

}  // namespace

std::string Element::Attribute(std::string_view attribute, std::string_view fallback) const {
  const ConfigNode* found = Find(attribute);
  return found == nullptr ? std::string(fallback) : found->text;
}

bool Element::IsTrue(std::string_view attribute) const { return EqualsIgnoringCase(Attribute(attribute), "true"); }

const Element* Element::Child(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Element::name);
  return found == children.end() ? nullptr : &*found;
}

std::string Element::ChildText(std::string_view child) const {
  const Element* found = Child(child);
  return found == nullptr ? "" : std::string(Trim(found->text));
}

std::optional<Element> ParseElement(ConfigFile file, Problems& problems) {
  const auto shared = std::make_shared<const ConfigFile>(std::move(file));
  XmlSandbox sandbox;
  const XmlDocument document = TryParseXml(shared->text, sandbox, /*charset=*/nullptr);
  if (!document) {
    problems.Add({shared, sandbox.line(), sandbox.column()}, "bad XML: " + sandbox.first_error());
    return std::nullopt;
  }
  TagFinder tags(shared);
  return Convert(RootOf(document), {}, tags);
}

}  // namespace millrace
