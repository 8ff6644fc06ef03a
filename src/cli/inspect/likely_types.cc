// Every guess is tried with the conversion that a flow would use, and must hold for every value.

#include "cli/inspect/likely_types.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "data/moment.h"
#include "format/charset.h"

namespace millrace {
namespace {

using enum ColumnType;
using Texts = std::vector<std::string_view>;

bool Fits(ColumnType type, const Spelling& spelling, const Texts& texts) {
  Arena arena;
  return std::ranges::all_of(texts, [&](std::string_view text) {
    Cell cell = Cell::Copy(Kind::kText, text, arena);
    return ConvertCell(type, spelling, cell, arena);
  });
}

// Codes, phone numbers and card numbers would convert, and lose something by it.
bool IsCode(std::string_view text) {
  constexpr size_t kLongestCount = 15;
  const auto has_only = [&](std::string_view bytes) { return text.find_first_not_of(bytes) == std::string_view::npos; };
  if (text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9') return true;
  if (has_only("0123456789")) return text.size() > kLongestCount;
  return has_only("0123456789+ ") || has_only("0123456789eE");
}

ColumnType TypeOf(const Texts& texts, const Spelling& spelling) {
  if (texts.empty()) return kString;
  if (Fits(kNumber, spelling, texts)) {
    if (std::ranges::any_of(texts, IsCode)) return kString;
    const auto has_fraction = [&](std::string_view text) { return text.find(spelling.decimal_mark) != text.npos; };
    return std::ranges::none_of(texts, has_fraction) && Fits(kInteger, spelling, texts) ? kInteger : kNumber;
  }
  // A column of F alone is as likely to be a grade, and one of NO a country.
  const auto is_like_first = [&](std::string_view text) { return text.size() <= 2 && text == texts[0]; };
  if (Fits(kBoolean, spelling, texts)) return std::ranges::all_of(texts, is_like_first) ? kString : kBoolean;
  const auto has_time = [](std::string_view text) { return text.find(':') != std::string_view::npos; };
  if (std::ranges::none_of(texts, has_time) && Fits(kDate, spelling, texts)) return kDate;
  return Fits(kTimestamp, spelling, texts) ? kTimestamp : kString;
}

// The ways to settle one doubt, by their names in a flow.
using Choices = std::map<std::string, Spelling>;

Choices DecimalMarks(const Spelling& base) {
  Choices choices{{"point", base}, {"comma", base}};
  for (auto& [name, spelling] : choices) {
    spelling.decimal_mark = name == "comma" ? ',' : '.';
    spelling.is_mark_stated = true;
    spelling.doubts_point = false;
  }
  return choices;
}

Choices DateOrders(const Spelling& base) {
  Choices choices{{"dmy", base}, {"mdy", base}, {"ymd", base}};
  choices["dmy"].date_order = DateOrder::kDayFirst;
  choices["mdy"].date_order = DateOrder::kMonthFirst;
  choices["ymd"].date_order = DateOrder::kYearFirst;
  return choices;
}

// Of the choices, those that give the column a type.
Texts Fitting(const Texts& texts, const Choices& choices) {
  Texts names;
  for (const auto& [name, spelling] : choices) {
    if (TypeOf(texts, spelling) != kString) names.push_back(name);
  }
  // Unless the year does come first, ymd states nothing.
  if (names.size() == 2 && names[1] == "ymd" && TypeOf(texts, {}) != kString) names.pop_back();
  return names;
}

// The choice that some column proves and none disproves. Empty if there is none.
std::string Proven(const std::vector<Texts>& columns, const Choices& choices) {
  std::set<std::string_view> proven;
  for (const Texts& texts : columns) {
    if (const Texts names = Fitting(texts, choices); names.size() == 1) proven.insert(names[0]);
  }
  return std::string(proven.size() == 1 ? *proven.begin() : "");
}

class TypeFinder {
 public:
  TypeFinder(const std::vector<SampleColumn>& columns, const Spelling& given) : spelling_(given) {
    for (const SampleColumn& column : columns) {
      Texts& texts = columns_.emplace_back();
      std::set<std::string_view>& nulls = nulls_.emplace_back();
      for (const Value* value : column.values) {
        const std::string_view text = value->type() == Value::Type::kText ? TrimSpaces(value->text()) : "";
        if (given.nulls.empty() && MayMeanNull(text)) {
          nulls.insert(text);
        } else if (!text.empty()) {
          texts.push_back(text);
        }
      }
    }
  }

  LikelyTypes Find() {
    SettleDecimalMark();
    SettleDateOrder();
    for (const Texts& texts : columns_) {
      const ColumnType type = TypeOf(texts, spelling_);
      likely_.columns.push_back({type, type == kString ? QuestionAbout(texts) : ""});
    }
    SettleNulls();
    return likely_;
  }

 private:
  void SettleDecimalMark() {
    if (spelling_.is_mark_stated) return;
    const Choices marks = DecimalMarks(spelling_);
    const std::string mark = Proven(columns_, marks);
    const auto needs_it = [&](const Texts& texts) { return TypeOf(texts, spelling_) != TypeOf(texts, marks.at(mark)); };
    if (mark.empty() || std::ranges::none_of(columns_, needs_it)) return;
    likely_.decimal_mark = mark;
    spelling_ = marks.at(mark);
  }

  void SettleDateOrder() {
    if (spelling_.date_order != DateOrder::kUnstated) return;
    const Choices orders = DateOrders(spelling_);
    likely_.date_order = Proven(columns_, orders);
    if (!likely_.date_order.empty()) spelling_ = orders.at(likely_.date_order);
  }

  std::string QuestionAbout(const Texts& texts) const {
    if (!spelling_.is_mark_stated && !Fitting(texts, DecimalMarks(spelling_)).empty()) return "decimal_mark";
    const bool is_order_open = spelling_.date_order == DateOrder::kUnstated;
    return is_order_open && !Fitting(texts, DateOrders(spelling_)).empty() ? "date_order" : "";
  }

  // A spelling is null in every column or in none, and among words NA may be Namibia.
  void SettleNulls() {
    std::set<std::string_view> words;
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (likely_.columns[i].type == kString && !columns_[i].empty()) words.insert(nulls_[i].begin(), nulls_[i].end());
    }
    std::erase_if(words, [](std::string_view word) { return word == "NULL" || word == "\\N"; });
    std::set<std::string_view> nulls;
    for (size_t i = 0; i < columns_.size(); ++i) {
      LikelyTypes::Column& column = likely_.columns[i];
      if (std::ranges::any_of(nulls_[i], [&](std::string_view word) { return words.contains(word); })) {
        if (column.type != kString) column = {.question = "nulls"};
      } else if (!columns_[i].empty()) {
        nulls.insert(nulls_[i].begin(), nulls_[i].end());
      }
    }
    likely_.nulls.assign(nulls.begin(), nulls.end());
  }

  Spelling spelling_;
  std::vector<Texts> columns_;                     // The values that are neither blank nor...
  std::vector<std::set<std::string_view>> nulls_;  // ...a word for null.
  LikelyTypes likely_;
};

}  // namespace

LikelyTypes FindLikelyTypes(const std::vector<SampleColumn>& columns, const Spelling& given) {
  return TypeFinder(columns, given).Find();
}

}  // namespace millrace
