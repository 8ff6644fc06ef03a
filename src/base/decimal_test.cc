#include "base/decimal.h"

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"

namespace millrace {
namespace {

Decimal Of(std::string_view text) { return Decimal::Parse(text).value(); }

TEST(Decimal, KeepsItsPlaces) {
  const std::pair<const char*, const char*> cases[] = {
      {"120.50", "120.50"}, {"+007", "7"},   {".5", "0.5"},          {"5.", "5"},
      {"-0.00", "0.00"},    {"1e3", "1000"}, {"1.50E-3", "0.00150"}, {"0e300", "0"},
  };
  for (const auto& [text, spelled] : cases) EXPECT_EQ(Of(text).ToString(), spelled) << text;
  EXPECT_EQ(Of("-1e-360").ToString().size(), Decimal::Spelling().size());
}

TEST(Decimal, RefusesWhatIsNoNumberOrDoesNotFit) {
  for (const char* text : {"", "-", ".", "1..2", "1e", "e1", "1e+-1", "1e-361", "1e38", " 1", "1,5", "0x10", "NaN",
                           "100000000000000000000000000000000000000", "1e99999999999999999999"}) {
    EXPECT_FALSE(Decimal::Parse(text)) << text;
  }
}

TEST(Decimal, ShortParserAgreesWithThePlainOne) {
  constexpr std::string_view kBytes = "01234567890123456789....-/: \xb9\xfa";
  std::mt19937 random(1);
  int taken = 0;
  for (int i = 0; i < 100'000; ++i) {
    std::string padded(10, ' ');
    for (char& c : padded) c = kBytes[random() % kBytes.size()];
    const std::string_view text(padded.data(), random() % 10);
    const std::optional<Decimal> plain = Decimal::Parse(text);
    Decimal quick;
    ASSERT_EQ(Decimal::ParseShort(text, quick), plain && text.size() <= 8 && text[0] != '-') << text;
    if (!plain || text.size() > 8 || text[0] == '-') continue;
    ASSERT_EQ(quick.ToString(), plain->ToString()) << text;
    ++taken;
  }
  EXPECT_GT(taken, 10'000);
}

TEST(Decimal, ShortSpellingAgreesWithThePlainOne) {
  std::mt19937 random(1);
  const auto check = [](const Decimal& number) {
    std::array<char, Decimal::kShortRoom> room{};
    ASSERT_TRUE(number.is_short());
    ASSERT_EQ(number.SpellShort(room.data()), number.ToString());
  };
  for (int64_t half = 0; half < 10'000; ++half) {  // Each half of the digits is worked on by itself.
    const auto places = static_cast<int>(random() % 8);
    for (const int64_t value : {half, -half, half * 10'000, half * -10'001}) check(Decimal(value, places));
  }
  for (const char* text : {"100000000", "-100000000", "0.00000001", "18446744073709551617"}) {
    EXPECT_FALSE(Of(text).is_short()) << text;
  }
}

TEST(Decimal, OverflowIsAnError) {
  const Decimal largest = Of("99999999999999999999999999999999999999");
  EXPECT_EQ(largest - Decimal(1) + Decimal(1), largest);
  EXPECT_THROW(largest + Decimal(1), Error);
  EXPECT_THROW(largest + largest, Error);
  EXPECT_THROW(-largest - Decimal(1), Error);
  EXPECT_THROW(largest * largest, Error);
  EXPECT_EQ((Decimal(INT64_MIN) * Decimal(INT64_MIN)).ToString(), "85070591730234615865843651857942052864");
  EXPECT_THROW(Decimal(1, 200) * Decimal(1, 200), Error);
  EXPECT_THROW(largest / Of("0.1"), Error);
  EXPECT_THROW(largest.Round(1), Error);
  EXPECT_THROW(largest.Round(-1), Error);
  EXPECT_THROW(Decimal(0).Round(INT64_MAX), Error);
  EXPECT_EQ(largest.Round(INT64_MIN).ToString(), "0");
  EXPECT_EQ((Of("66666666666666666666666666666666666666") / largest).ToString(), "0.6666666666666667");
}

TEST(Decimal, ComparesAcrossAnyPlaces) {
  EXPECT_TRUE(Of("1.50") == Of("1.5"));
  EXPECT_TRUE(Of("1e-300") > Decimal(0));
  EXPECT_TRUE(Of("1e-300") < Of("1e37"));
  EXPECT_TRUE(Of("-1e37") < Of("-1e-300"));
}

}  // namespace
}  // namespace millrace
