#include "engine/circuit/item.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/error.h"

namespace millrace::circuit {
namespace {

bool HoldsText(Type type) { return type >= Type::kText && type <= Type::kDecimal; }
bool CanBeSorted(Type type) { return type > Type::kNull && type <= Type::kDecimal; }

bool Precedes(const Item& a, const Item& b) {
  if (a.type() == Type::kDecimal) {
    return std::strtold(a.text().c_str(), nullptr) < std::strtold(b.text().c_str(), nullptr);
  }
  if (HoldsText(a.type())) return a.text() < b.text();
  return a.type() >= Type::kFloat ? std::is_lt(std::strong_order(a.real(), b.real())) : a.integer() < b.integer();
}

}  // namespace

Item Thing::Property(std::string_view /*name*/) const { return {}; }

Item::Item() = default;
Item::Item(const Item&) = default;
Item::Item(Item&&) noexcept = default;
Item& Item::operator=(const Item&) = default;
Item& Item::operator=(Item&&) noexcept = default;
Item::~Item() = default;
Item::Item(Type type, int64_t scalar, std::shared_ptr<void> content)
    : type_(type), scalar_(scalar), content_(std::move(content)) {}

Item Item::Real(Type type, double value) {
  return {type, std::bit_cast<int64_t>(type == Type::kFloat ? static_cast<float>(value) : value)};
}
Item Item::Text(std::string text, Type type) { return {type, 0, std::make_shared<std::string>(std::move(text))}; }
Item Item::Json(JsonTree::Ptr tree) { return {Type::kJson, 0, std::move(tree)}; }
Item Item::List(std::vector<Item> items) {
  return {Type::kList, 0, std::make_shared<std::vector<Item>>(std::move(items))};
}
Item Item::Set(Dictionary members) { return {Type::kSet, 0, std::make_shared<Dictionary>(std::move(members))}; }
Item Item::Map(Dictionary entries) { return {Type::kMap, 0, std::make_shared<Dictionary>(std::move(entries))}; }
Item Item::Of(std::shared_ptr<Input> input) { return {Type::kInput, 0, std::move(input)}; }
Item Item::Of(std::shared_ptr<Sink> sink) { return {Type::kSink, 0, std::move(sink)}; }
Item Item::Of(std::shared_ptr<Output> output) { return {Type::kOutput, 0, std::move(output)}; }
Item Item::Of(Type type, std::shared_ptr<Thing> thing) { return {type, 0, std::move(thing)}; }

double Item::real() const { return std::bit_cast<double>(scalar_); }

bool Item::operator==(const Item& other) const {
  if (type_ != other.type_ || scalar_ != other.scalar_) return false;
  if (content_ == other.content_) return true;
  if (HoldsText(type_)) return text() == other.text();
  if (type_ == Type::kJson) return tree() == other.tree();
  if (type_ == Type::kList) return list() == other.list();
  if (type_ == Type::kTime) return thing().Show() == other.thing().Show();
  if ((type_ != Type::kSet && type_ != Type::kMap) || dictionary().size() != other.dictionary().size()) return false;
  return std::ranges::all_of(dictionary().Entries(), [&](const Dictionary::Entry& entry) {
    const Item* theirs = other.dictionary().Find(entry.first);
    return theirs != nullptr && *theirs == entry.second;
  });
}

size_t Item::Hash() const {
  if (HoldsText(type_)) return std::hash<std::string>()(text());
  if (type_ == Type::kJson) return tree().Hash();
  if (type_ == Type::kTime) return std::hash<std::string>()(thing().Show());
  size_t sum = 0;
  if (type_ == Type::kList) {
    for (const Item& item : list()) sum = sum * 31 + item.Hash();
  } else if (type_ == Type::kSet || type_ == Type::kMap) {
    for (const auto& [key, value] : dictionary().Entries()) sum += key.Hash() ^ value.Hash();
  } else {
    sum = scalar_ + std::hash<void*>()(content_.get());
  }
  return sum;
}

Dictionary::Dictionary(Order order) : order_(order) {}
Dictionary::Dictionary(Dictionary&&) noexcept = default;
Dictionary& Dictionary::operator=(Dictionary&&) noexcept = default;
Dictionary::~Dictionary() = default;

Dictionary::Dictionary(const Dictionary& other) : order_(other.order_) {
  for (const auto& [key, value] : other.entries_) (*this)[key] = value;
}

Item* Dictionary::Find(const Item& key) {
  const auto found = index_.find(key);
  return found == index_.end() ? nullptr : &found->second->second;
}

Item& Dictionary::operator[](const Item& key) {
  if (order_ == Order::kSorted && (!CanBeSorted(key.type()) || (size() > 0 && oldest().first.type() != key.type()))) {
    throw Error(Fault::kBadRecord, "only numbers or texts, all of one type, can be kept sorted",
                "convert the value first");
  }
  const auto [place, is_new] = index_.try_emplace(key);
  if (is_new) place->second = entries_.emplace(entries_.end(), key, Item());
  return place->second->second;
}

Item Dictionary::Remove(const Item& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return {};
  const auto entry = found->second;
  Item value = std::move(entry->second);
  index_.erase(found);
  entries_.erase(entry);
  return value;
}

std::vector<Dictionary::Entry> Dictionary::Entries() const {
  std::vector<Entry> entries(entries_.begin(), entries_.end());
  if (order_ == Order::kSorted) std::ranges::sort(entries, Precedes, &Entry::first);
  return entries;
}

}  // namespace millrace::circuit
