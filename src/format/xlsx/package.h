#pragma once

// The zip archive that an xlsx file is, and the XML parts in it. Faults of the file are Fault::kBadFile, and errors of
// the source pass through.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "format/reader.h"
#include "format/xml/scanner.h"

namespace millrace {

class XlsxPackage {
 public:
  // `source` is read in no order, and must outlive the package.
  XlsxPackage(ByteSource& source, uint64_t size);
  ~XlsxPackage();

  bool Has(std::string_view part) const;  // In any letter case.

 private:
  friend class XlsxPart;
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Goes through the elements of one part, unpacking no more than it needs. What it returns is good until the next call.
class XlsxPart {
 public:
  XlsxPart(const XlsxPackage& package, std::string name);
  ~XlsxPart();

  // Moves to the next tag. False at the end of the part, which has then been checked against its CRC.
  bool Next();

  // Moves to the next start of an element inside the one whose depth() was `depth`. False at the end of that one.
  bool NextInside(size_t depth);

  // At the start of an element: appends the text inside it, and moves to its end.
  void ReadText(Buffer& out);

  bool opens() const { return tag_.opens(); }
  std::string_view name() const { return LocalName(tag_.name); }
  std::string_view attributes() const { return tag_.body; }  // As written.
  size_t depth() const { return depth_; }                    // How many elements are open, with one that starts here.

  // Decoded, by its name without a prefix. Empty if the tag has none.
  std::string Attribute(std::string_view local_name) const;

  [[noreturn]] void Refuse(std::string_view cause) const;

 private:
  class Stream;

  bool NextToken();
  bool Refill();
  void Decode(std::string_view text, XmlPlace place, Buffer& out) const;

  const std::string name_;
  const std::unique_ptr<Stream> stream_;
  Buffer text_;
  size_t at_ = 0;
  XmlToken tag_;
  size_t depth_ = 0;
};

}  // namespace millrace
