#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "config/node.h"
#include "dialects/conduit/record.h"

namespace millrace::conduit {

// A Go template over a record: text, actions and `if`, with the functions of template_functions.h. Cheap to copy, and
// thread-safe.
class GoTemplate {
 public:
  GoTemplate();  // Renders as nothing.

  // A mistake goes to `problems`, placed at its byte, and the result is then still safe to hold.
  GoTemplate(const ConfigNode& source, Problems& problems);

  // These throw Fault::kBadRecord.
  std::string Render(const Record& record) const;
  bool Holds(const Record& record) const;

  // Percent-encodes what the actions give, but for one that the URL starts with.
  std::string RenderUrl(const Record& record) const;

  struct Piece;

 private:
  std::shared_ptr<const std::vector<Piece>> pieces_;
};

}  // namespace millrace::conduit
