#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "data/cell.h"

namespace millrace::wso2 {

// The value of a property or of an expression: the text that Java would print for it, and what that text is.
struct Property {
  enum class Type { kText, kNumber, kBoolean, kJson, kXml };

  std::string text;
  Type type = Type::kText;
};

// A JSON value as a property: a string loses its quotes. An absent cell gives empty text.
Property PropertyOf(Cell cell);

// An absent cell is null.
std::string JsonText(Cell value);

// Nothing unless `text` is one JSON value.
std::optional<Cell> TryParseJson(std::string_view text, Arena& arena);

// Whether `text` is a JSON object or array.
bool IsJsonContainer(std::string_view text, Arena& arena);

enum class Scope { kDefault, kTransport, kAxis2, kOperation };

std::optional<Scope> ScopeNamed(std::string_view name);

// The properties of one scope, in the order in which they were first set.
class Properties {
 public:
  using Entry = std::pair<std::string, Property>;

  explicit Properties(bool ignore_case = false) : ignore_case_(ignore_case) {}

  const Property* Find(std::string_view name) const;
  std::string_view Text(std::string_view name) const;  // Empty if unset.
  bool IsTrue(std::string_view name) const;

  void Set(std::string_view name, Property value);
  void SetText(std::string_view name, std::string_view text);  // Reuses the memory of the last value.
  void Remove(std::string_view name);

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  Property& Slot(std::string_view name);

  bool ignore_case_;
  std::vector<Entry> entries_;
};

}  // namespace millrace::wso2
