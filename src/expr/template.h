#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/node.h"
#include "data/batch.h"
#include "expr/context.h"

namespace millrace {

// Text with expressions in it: "https://shop.test/orders/${order_id}". "$${" stands for "${". A string is put in as it
// is, null as nothing, and any other value as JSON. Cheap to copy, and thread-safe.
class Template {
 public:
  // What is done to the values, so that they stay values. The text around them is never changed.
  enum class Escaping {
    kNone,
    kUrlComponent,  // Percent-encoded. Before any "?", a value that is null, empty, "." or ".." is an error.
    kHeaderValue,   // A value with a control character other than a tab is an error.
    kPartOfName,    // A value that is null or empty is an error.
  };

  Template();  // Renders as nothing.

  // A mistake goes to `problems`, placed at its byte, and the result is then still safe to hold.
  static Template Compile(const ConfigNode& source, Escaping escaping, Problems& problems);

  const std::string& text() const;    // As written.
  const std::string& prefix() const;  // The fixed text before the first expression: all of it, if it is constant.
  bool is_constant() const;

  // As Expression::Evaluate. Every cell of a selected row is text.
  const Cell* Render(const Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace millrace
