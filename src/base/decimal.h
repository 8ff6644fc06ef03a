#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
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

  std::optional<int64_t> ToInteger() const;  // Nothing if it has a fraction or does not fit.
  int sign() const { return static_cast<int>(coefficient_ > 0) - static_cast<int>(coefficient_ < 0); }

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

  std::weak_ordering operator<=>(const Decimal& other) const {
    return places_ == other.places_ ? coefficient_ <=> other.coefficient_ : CompareUnaligned(other);
  }
  bool operator==(const Decimal& other) const { return std::is_eq(*this <=> other); }

 private:
  static Decimal Of(__int128_t coefficient, int places) {
    Decimal result;
    result.coefficient_ = coefficient;
    result.places_ = places;
    return result;
  }
  static Decimal Checked(std::optional<__int128_t> coefficient, int64_t places);

  std::weak_ordering CompareUnaligned(const Decimal& other) const;

  __int128_t coefficient_ = 0;  // The value is coefficient_ / 10^places_.
  int places_ = 0;
};

inline bool Decimal::ParseShort(std::string_view padded, Decimal& result) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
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

}  // namespace millrace
