#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// An element of a reply from S3. Replies are small, and have neither attributes that matter nor mixed content.
struct S3Element {
  std::string name;  // Without its namespace.
  std::string text;
  std::vector<S3Element> children;

  // The text of the first child of that name, or nothing.
  std::string operator[](std::string_view child) const;
};

// The root, or an element with no name if `xml` is not well-formed. It opens no file and no URL, and expands no entity.
S3Element ParseS3Reply(std::string_view xml);

}  // namespace millrace
