#pragma once

#include <memory>

#include "format/drift.h"
#include "format/read_options.h"
#include "format/xml/prolog.h"

namespace millrace {

// What the records of an XML file need from outside themselves.
struct XmlLayout : KeyedLayout {
  std::shared_ptr<const ReadOptions> options;
  std::shared_ptr<const XmlDoctype> doctype;
};

// For records that are read again. `saved` is from the splitter of their file.
std::shared_ptr<const Layout> RecallXmlLayout(const ReadOptions& options, const Value& saved);

}  // namespace millrace
