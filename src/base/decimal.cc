#include "base/decimal.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

using Wide = __int128_t;
using Magnitude = __uint128_t;

constexpr auto kPowers = [] {
  std::array<Wide, Decimal::kMaxDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();
constexpr Wide kTooLarge = kPowers.back();
constexpr int kQuotientDigits = 16;

Wide Abs(Wide value) { return value < 0 ? -value : value; }

std::optional<Wide> Product(Wide a, Wide b) {
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product >= kTooLarge || product <= -kTooLarge) return std::nullopt;
  return product;
}

std::optional<Wide> WithZeros(Wide value, int64_t zeros) {
  if (value == 0 || zeros == 0) return value;
  return zeros <= Decimal::kMaxDigits ? Product(value, kPowers[zeros]) : std::nullopt;
}

// One step of long division. Ten times the remainder may not fit, so it is added up instead.
int NextDigit(Magnitude& remainder, Magnitude divisor) {
  int digit = 0;
  Magnitude rest = 0;
  for (int i = 0; i < 10; ++i) {
    rest += remainder;
    const bool carries = rest >= divisor;
    rest -= carries ? divisor : 0;
    digit += carries ? 1 : 0;
  }
  remainder = rest;
  return digit;
}

bool TakeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

// Writes backwards from `end`, and returns the start.
template <typename Unsigned>
char* SpellMagnitude(Unsigned magnitude, int places, char* end) {
  const auto put_digit = [&] {
    *--end = static_cast<char>('0' + magnitude % 10);
    magnitude /= 10;
  };
  for (int place = 0; place < places; ++place) put_digit();
  if (places > 0) *--end = '.';
  do {
    put_digit();
  } while (magnitude != 0);
  return end;
}

[[noreturn]] void DivisionByZero() {
  throw Error(Fault::kBadRecord, "division by zero", "divide by nullif(x, 0) to get null instead");
}

}  // namespace

Decimal Decimal::Checked(std::optional<Wide> coefficient, int64_t places) {
  if (!coefficient || *coefficient >= kTooLarge || *coefficient <= -kTooLarge || places > kMaxPlaces) {
    throw Error(Fault::kBadRecord, "overflow: the exact result has more than 38 digits",
                "round() what has many places before going on with it");
  }
  return Of(*coefficient, static_cast<int>(places));
}

std::optional<Decimal> Decimal::Parse(std::string_view text) {
  const bool negative = TakeSign(text);
  Wide coefficient = 0;
  int64_t places = 0;
  bool has_point = false;
  bool has_digit = false;
  for (; !text.empty() && text[0] != 'e' && text[0] != 'E'; text.remove_prefix(1)) {
    if (text[0] == '.' && !has_point) {
      has_point = true;
      continue;
    }
    if (text[0] < '0' || text[0] > '9' || coefficient >= kTooLarge / 10) return std::nullopt;
    coefficient = coefficient * 10 + (text[0] - '0');
    places += has_point ? 1 : 0;
    has_digit = true;
  }
  if (!text.empty()) {
    text.remove_prefix(1);
    const bool shrinks = TakeSign(text);
    const int64_t exponent = ParseInteger(text).value_or(-1);
    if (exponent < 0 || exponent > kMaxPlaces || text[0] == '-') return std::nullopt;
    places += shrinks ? exponent : -exponent;
  }
  const std::optional<Wide> whole = WithZeros(coefficient, std::max<int64_t>(-places, 0));
  if (!has_digit || !whole || places > kMaxPlaces) return std::nullopt;
  return Of(negative ? -*whole : *whole, static_cast<int>(std::max<int64_t>(places, 0)));
}

std::string_view Decimal::Spell(Spelling& room) const {
  char* end = room.data() + room.size();
  const Magnitude magnitude = Abs(coefficient_);
  char* start = magnitude <= UINT64_MAX ? SpellMagnitude(static_cast<uint64_t>(magnitude), places_, end)
                                        : SpellMagnitude(magnitude, places_, end);
  if (coefficient_ < 0) *--start = '-';
  return {start, end};
}

std::string Decimal::ToString() const {
  Spelling room;
  return std::string(Spell(room));
}

std::optional<int64_t> Decimal::ToInteger() const {
  const Decimal bare = WithoutTrailingZeros();
  if (bare.places_ > 0 || bare.coefficient_ < INT64_MIN || bare.coefficient_ > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(bare.coefficient_);
}

Decimal Decimal::Round(int64_t places, Rounding rounding) const {
  if (places >= places_) return Checked(WithZeros(coefficient_, places - places_), places);
  places = std::max<int64_t>(places, -kMaxDigits - 1);
  const int64_t dropped = places_ - places;
  const bool drops_all = dropped > kMaxDigits;
  Wide kept = drops_all ? 0 : coefficient_ / kPowers[dropped];
  const Wide rest = drops_all ? coefficient_ : coefficient_ % kPowers[dropped];
  if (rounding == Rounding::kHalfAwayFromZero && !drops_all && Abs(rest) >= kPowers[dropped] / 2) kept += sign();
  if (rounding == Rounding::kDown && rest < 0) --kept;
  if (rounding == Rounding::kUp && rest > 0) ++kept;
  return places >= 0 ? Checked(kept, places) : Checked(WithZeros(kept, -places), 0);
}

Decimal Decimal::WithoutTrailingZeros() const {
  Decimal bare = *this;
  for (; bare.places_ > 0 && bare.coefficient_ % 10 == 0; --bare.places_) bare.coefficient_ /= 10;
  return bare;
}

Decimal Decimal::operator+(const Decimal& other) const {
  if (places_ < other.places_) return Round(other.places_) + other;
  if (places_ > other.places_) return *this + other.Round(places_);
  Wide sum = 0;
  const bool wraps = __builtin_add_overflow(coefficient_, other.coefficient_, &sum);
  return Checked(wraps ? kTooLarge : sum, places_);
}

Decimal Decimal::MultiplyWide(Decimal a, Decimal b) {
  return Checked(Product(a.coefficient_, b.coefficient_), a.places_ + b.places_);
}

Decimal Decimal::operator/(const Decimal& other) const {
  if (other.coefficient_ == 0) DivisionByZero();
  const Magnitude divisor = Abs(other.coefficient_);
  Magnitude remainder = Abs(coefficient_) % divisor;
  Wide quotient = Abs(coefficient_) / Abs(other.coefficient_);
  int places = places_ - other.places_;
  const auto wants_digit = [&] {
    return places < 0 || (remainder != 0 && (places < kQuotientDigits || quotient < kPowers[kQuotientDigits - 1]));
  };
  for (; wants_digit() && quotient < kTooLarge / 10; ++places) quotient = quotient * 10 + NextDigit(remainder, divisor);
  if (remainder * 2 >= divisor) ++quotient;
  return Checked(places < 0 ? kTooLarge : quotient * sign() * other.sign(), places);
}

Decimal Decimal::operator%(const Decimal& other) const {
  if (other.coefficient_ == 0) DivisionByZero();
  const int places = std::max(places_, other.places_);
  return Of(Round(places).coefficient_ % other.Round(places).coefficient_, places);
}

int Decimal::CompareUnaligned(Decimal a, Decimal b) {
  if (a.places_ > b.places_) return -CompareUnaligned(b, a);
  const std::optional<Wide> aligned = WithZeros(a.coefficient_, b.places_ - a.places_);
  // What is too large to align is further from zero than anything that fits.
  return aligned ? Order(*aligned, b.coefficient_) : a.sign();
}

}  // namespace millrace
