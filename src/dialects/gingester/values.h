#pragma once

// Items as the JVM would show, convert and complain about them.

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/error.h"
#include "engine/circuit/circuit.h"

namespace millrace::gingester {

using circuit::Behaviour;
using circuit::Context;
using circuit::Dictionary;
using circuit::Frame;
using circuit::Item;
using circuit::Stash;
using circuit::Type;
using circuit::Visit;
using Json = JsonTree::Ptr;
using JsonType = JsonTree::Type;
using enum circuit::Type;

// What can be known of a type at start-up, besides the types themselves.
inline constexpr Type kAny = Type::kNull;
inline constexpr Type kSame{254};  // As an output: the input passes through.
inline constexpr Type kNothing{255};

std::string_view TypeName(Type type);

// A failure of one item, with the name of the exception that the original throws.
class Thrown : public Error {
 public:
  Thrown(std::string_view type, const std::string& message, std::string hint = {})
      : Error(Fault::kBadRecord, message, std::move(hint)), type_(type) {}

  std::string_view type() const { return type_; }

 private:
  std::string_view type_;
};

[[noreturn]] void Refuse(const std::string& message, std::string hint = {});  // At start-up: Fault::kUsage.
[[noreturn]] void Fail(const std::string& message, std::string hint = {});    // One item: Fault::kBadRecord.

// Returns `item`, or fails if it is of another type. `what` names it.
Item Expect(Item item, Type type, std::string_view what);

// As toString() would.
std::string Display(const Item& item);
std::string SpellReal(double value, Type type = kDouble);

// A thing with getters.
Item Bean(std::string shown, Stash properties, Type type = kThing);

Item MapOf(const Stash& entries, Dictionary::Order order = Dictionary::Order::kAny);

// One step into a map, a list, JSON or a thing. Null if there is nothing there.
Item Descend(const Item& item, std::string_view name);

Json JsonText(std::string text);
std::string AsText(const JsonTree& json);  // A scalar's text; nothing for a container.

// JSON stays the same tree. With `sort_keys`, maps are sorted.
Json ToJson(const Item& item, bool sort_keys = false);

// As strings, numbers, lists and maps.
Item FromJson(const JsonTree& json);

// Fractional numbers are doubles there, so 2.50 becomes 2.5. The cell is returned as it is if it has no such number.
Cell WithJavaNumbers(Cell cell, Arena& arena);
std::string JavaNumber(std::string_view json_number);
Json TreeOf(Cell cell);  // With such numbers.

std::string_view JavaTrim(std::string_view text);

}  // namespace millrace::gingester
