#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

// An exact decimal of up to 38 significant digits that keeps its places: 120.50 equals 120.5, but is written with its
// zero. An operation whose result does not fit throws Fault::kBadRecord. Only division ever rounds unasked.
class Decimal {
 public:
  static constexpr int kMaxDigits = 38;
  static constexpr int kMaxPlaces = 360;  // Enough for the smallest double that another program may have printed.
  using Spelling = std::array<char, kMaxPlaces + 3>;

  enum class Rounding { kHalfAwayFromZero, kTowardZero, kDown, kUp };

  Decimal() = default;
  explicit Decimal(int64_t coefficient, int places = 0) : coefficient_(coefficient), places_(places) {}

  // Digits with an optional sign, point and exponent. Nothing if `text` is anything else, or does not fit.
  static std::optional<Decimal> Parse(std::string_view text);

  // The common case of Parse, with no loop: one to eight bytes of digits and at most one point. False for all else.
  // Reads eight bytes whatever the size.
  static bool ParseShort(std::string_view padded, Decimal& result);

  // A JSON number with no exponent, somewhere in `room`.
  std::string_view Spell(Spelling& room) const;
  std::string ToString() const;

  // The common case of Spell, with no loop: a number that is written with eight digits at most.
  static constexpr size_t kShortRoom = 18;
  bool is_short() const { return places_ < 8 && static_cast<__uint128_t>(coefficient_ + 99'999'999) <= 2 * 99'999'999; }
  std::string_view SpellShort(char* room) const;

  std::optional<int64_t> ToInteger() const;  // Nothing if it has a fraction or does not fit.
  int sign() const { return Order(coefficient_, 0); }

  // With exactly that many places. A negative count rounds to tens, hundreds and so on.
  Decimal Round(int64_t places, Rounding rounding = Rounding::kHalfAwayFromZero) const;
  Decimal WithoutTrailingZeros() const;

  Decimal operator-() const { return Of(-coefficient_, places_); }
  Decimal operator+(const Decimal& other) const;
  Decimal operator-(const Decimal& other) const { return *this + -other; }
  Decimal operator*(const Decimal& other) const;

  // Exact if it ends within 16 places or 16 significant digits, whichever is later; else rounded there.
  Decimal operator/(const Decimal& other) const;
  Decimal operator%(const Decimal& other) const;  // Has the sign of the left side.

  // -1, 0 or 1, with no branch on which. GCC makes one of the `<=>` of two integers.
  int Compare(const Decimal& other) const {
    return places_ == other.places_ ? Order(coefficient_, other.coefficient_) : CompareUnaligned(*this, other);
  }
  std::weak_ordering operator<=>(const Decimal& other) const { return Compare(other) <=> 0; }
  bool operator==(const Decimal& other) const { return Compare(other) == 0; }

 private:
  static constexpr uint64_t kEachByte = 0x0101010101010101;

  static Decimal Of(__int128_t coefficient, int places) {
    Decimal result;
    result.coefficient_ = coefficient;
    result.places_ = places;
    return result;
  }
  static Decimal Checked(std::optional<__int128_t> coefficient, int64_t places);
  static int Order(__int128_t a, __int128_t b) { return static_cast<int>(a > b) - static_cast<int>(a < b); }

  // By value, so that the common cases keep their operands in registers.
  static Decimal MultiplyWide(Decimal a, Decimal b);
  static int CompareUnaligned(Decimal a, Decimal b);

  __int128_t coefficient_ = 0;  // The value is coefficient_ / 10^places_.
  int places_ = 0;
};

[[gnu::always_inline]] inline bool Decimal::ParseShort(std::string_view padded, Decimal& result) {
  if (padded.size() - 1 >= sizeof(uint64_t)) return false;
  uint64_t digits = 0;
  std::memcpy(&digits, padded.data(), sizeof digits);
  // The shift drops what follows the text, and brings in leading zeros.
  digits = (digits ^ (kEachByte * '0')) << (64 - 8 * padded.size());

  int places = 0;
  const uint64_t above_nine = (digits | (digits + kEachByte * (0x80 - 10))) & (kEachByte * 0x80);
  if (above_nine != 0) {
    const int shift = std::countr_zero(above_nine) - 7;
    const bool is_point = (digits >> shift & 0xff) == ('.' ^ '0');
    if (!is_point || (above_nine & (above_nine - 1)) != 0 || padded.size() == 1) return false;
    const uint64_t before_point = (uint64_t{1} << shift) - 1;
    digits = (digits & before_point) << 8 | (digits & ~before_point << 8);
    places = 7 - shift / 8;
  }

  // Neighbours merge into pairs of digits, then fours, then all eight.
  digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
  digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
  result = Decimal(static_cast<uint32_t>(digits * 10000 + (digits >> 32)), places);
  return true;
}

inline std::string_view Decimal::SpellShort(char* room) const {
  const auto value = static_cast<int64_t>(coefficient_);
  // The reverse of ParseShort. Each product with its shift is a division, by 100 and by 10, of every part at once.
  auto digits = static_cast<uint64_t>(std::abs(value));
  digits = digits / 10000 | (digits % 10000) << 32;
  const uint64_t hundreds = (digits * 10486 >> 20) & 0x0000007f0000007f;
  digits = hundreds | (digits - hundreds * 100) << 16;
  const uint64_t tens = (digits * 103 >> 10) & 0x000f000f000f000f;
  digits = tens | (digits - tens * 10) << 8;

  // All eight go down, and the fraction again after the point. The sign lands on a leading zero, or before them.
  const int whole = 8 - places_;
  const uint64_t text = digits | kEachByte * '0';
  const uint64_t fraction = std::rotr(text, 8 * whole);
  std::memcpy(room + 1, &text, sizeof text);
  room[1 + whole] = '.';
  std::memcpy(room + 2 + whole, &fraction, sizeof fraction);
  char* sign = room + std::countr_zero(digits | uint64_t{1} << 8 * (whole - 1)) / 8;
  *sign = '-';
  return {sign + (value < 0 ? 0 : 1), room + (places_ > 0 ? 10 : 9)};
}

inline Decimal Decimal::operator*(const Decimal& other) const {
  const auto a = static_cast<int64_t>(coefficient_);
  const auto b = static_cast<int64_t>(other.coefficient_);
  const int places = places_ + other.places_;
  // Two factors of 64 bits take one instruction, and make at most 38 digits.
  const bool is_narrow = a == coefficient_ && b == other.coefficient_ && places <= kMaxPlaces;
  return is_narrow ? Of(__int128_t{a} * b, places) : MultiplyWide(*this, other);
}

}  // namespace millrace
