#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "data/json_tree.h"

namespace millrace::circuit {

class Dictionary;
class Input;
class Item;
class Output;
class Sink;

// With what an item of each holds.
enum class Type : uint8_t {
  kNull,
  kBoolean,  // integer()
  kInt,
  kLong,
  kFloat,  // real()
  kDouble,
  kText,  // text()
  kBytes,
  kPath,
  kDecimal,
  kJson,  // json()
  kList,  // list()
  kSet,   // dictionary()
  kMap,
  kInput,  // See streams.h.
  kSink,
  kOutput,
  kMatch,  // thing()
  kTime,
  kXml,
  kThing,
};

// A value of a kind that only its maker understands.
class Thing {
 public:
  virtual ~Thing() = default;

  virtual std::string Show() const = 0;
  virtual Item Property(std::string_view name) const;  // Null if it has none of that name.
};

// One value on its way through a circuit. Copies share their content: a stream is spent for all once one has read it,
// and a change to a tree or a collection is seen by all. Each accessor is only for the types listed with it.
class Item {
 public:
  Item();
  Item(const Item&);
  Item(Item&&) noexcept;
  Item& operator=(const Item&);
  Item& operator=(Item&&) noexcept;
  ~Item();

  static Item Boolean(bool value) { return {Type::kBoolean, value ? 1 : 0}; }
  static Item Int(int64_t value) { return {Type::kInt, static_cast<int32_t>(value)}; }
  static Item Long(int64_t value) { return {Type::kLong, value}; }
  static Item Real(Type type, double value);
  static Item Text(std::string text, Type type = Type::kText);
  static Item Bytes(std::string bytes) { return Text(std::move(bytes), Type::kBytes); }
  static Item Json(JsonTree::Ptr tree);
  static Item List(std::vector<Item> items = {});
  static Item Set(Dictionary members);
  static Item Map(Dictionary entries);
  static Item Of(std::shared_ptr<Input> input);
  static Item Of(std::shared_ptr<Sink> sink);
  static Item Of(std::shared_ptr<Output> output);
  static Item Of(Type type, std::shared_ptr<Thing> thing);

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::kNull; }
  bool is_thing() const { return type_ >= Type::kMatch; }

  int64_t integer() const { return scalar_; }
  double real() const;
  const std::string& text() const { return Content<std::string>(); }
  JsonTree::Ptr json() const { return std::static_pointer_cast<JsonTree>(content_); }
  JsonTree& tree() const { return Content<JsonTree>(); }
  std::vector<Item>& list() const { return Content<std::vector<Item>>(); }
  Dictionary& dictionary() const { return Content<Dictionary>(); }
  Input& input() const { return Content<Input>(); }
  Sink& sink() const { return Content<Sink>(); }
  Output& output() const { return Content<Output>(); }
  Thing& thing() const { return Content<Thing>(); }

  // By type and value, so that the Int 1 is not the Long 1. Streams are equal only to themselves.
  bool operator==(const Item& other) const;
  size_t Hash() const;

 private:
  Item(Type type, int64_t scalar, std::shared_ptr<void> content = nullptr);

  template <typename T>
  T& Content() const {
    return *static_cast<T*>(content_.get());
  }

  Type type_ = Type::kNull;
  int64_t scalar_ = 0;
  std::shared_ptr<void> content_;
};

// A map from item to item, or with null values a set.
class Dictionary {
 public:
  enum class Order : uint8_t {
    kAny,
    kInsertion,
    kSorted,  // The keys must be numbers, booleans or texts, all of one type.
  };
  using Entry = std::pair<Item, Item>;

  explicit Dictionary(Order order = Order::kInsertion);
  Dictionary(const Dictionary& other);
  Dictionary(Dictionary&&) noexcept;
  Dictionary& operator=(Dictionary&&) noexcept;
  ~Dictionary();

  Order order() const { return order_; }
  size_t size() const { return entries_.size(); }

  Item* Find(const Item& key);
  Item& operator[](const Item& key);  // Adds a null if need be. Throws Fault::kBadRecord if the key cannot be sorted.
  Item Remove(const Item& key);       // Returns the value, or null.

  const Entry& oldest() const { return entries_.front(); }
  std::vector<Entry> Entries() const;  // In its order.

 private:
  struct Hasher {
    size_t operator()(const Item& item) const { return item.Hash(); }
  };

  Order order_;
  std::list<Entry> entries_;
  std::unordered_map<Item, std::list<Entry>::iterator, Hasher> index_;
};

}  // namespace millrace::circuit
