#include <gmock/gmock.h>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

TEST(Units, Durations) {
  EXPECT_EQ(ParseDuration("250ms"), 250ms);
  EXPECT_EQ(ParseDuration("1.5s"), 1500ms);
  EXPECT_EQ(ParseDuration("1h30m"), 90min);
  EXPECT_EQ(ParseDuration("0"), 0s);
  for (const char* bad : {"", "5", "s", "-1s", "1x", "1e400s", "999999999999d", "nans"}) {
    EXPECT_EQ(ParseDuration(bad), std::nullopt) << bad;
  }
}

TEST(Units, Sizes) {
  EXPECT_EQ(ParseSize("512"), 512U);
  EXPECT_EQ(ParseSize("64kib"), 65536U);
  EXPECT_EQ(ParseSize("1.5 GB"), 1'500'000'000U);
  for (const char* bad : {"", "GB", "-1", "1 parsec", "99999999999999GB"})
    EXPECT_EQ(ParseSize(bad), std::nullopt) << bad;
}

TEST(Checksum, IsCrc64XzAndGoesOnFromItsValue) {
  EXPECT_EQ(Hex(Checksum("123456789")), "995dc9bbdf1939fa");  // The check value of the CRC's definition.
  EXPECT_EQ(Checksum("6789", Checksum("12345")), Checksum("123456789"));
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  EXPECT_EQ(ClosestMatch("mach", {"match", "marker"}), "match");
  EXPECT_EQ(ClosestMatch("colour", {"match", "marker"}), std::nullopt);
}

TEST(Text, PrintableTextCannotDriveATerminal) {
  EXPECT_THAT(Printable("a\nb\x1b[2Jé"), testing::MatchesRegex(R"(a\\nb\\x1b\[2Jé)"));
}

TEST(Bytes, Base64RoundTripsAndRefusesOtherText) {
  EXPECT_EQ(Base64("\xff\xfe"), "//4=");
  for (size_t size = 0; size < 200; ++size) {
    const std::string bytes = std::string(size, '\xe9') + std::string(size % 3, '\0');
    EXPECT_EQ(FromBase64(Base64(bytes)), bytes);
  }
  for (const char* text : {"a", "YQ=", "YQ==YQ==", "YWJj-WJj", "Y!Jj"})
    EXPECT_EQ(FromBase64(text), std::nullopt) << text;
}

TEST(Utf8, ACutSplitsNoCharacter) {
  const std::string_view text = "aé😀z";
  const std::string_view starts[] = {"", "a", "a", "aé", "aé", "aé", "aé", "aé😀", text, text};
  for (size_t most = 0; most < std::size(starts); ++most) EXPECT_EQ(FirstBytes(text, most), starts[most]) << most;
  EXPECT_EQ(FirstCharacters(text, 0), "");
  EXPECT_EQ(FirstCharacters(text, 3), "aé😀");
  EXPECT_EQ(FirstCharacters(text, 5), text);
}

TEST(Utf8, OtherBytesAreCutNearTheLimitAndSpelledOut) {
  EXPECT_EQ(FirstBytes(std::string(20, '\x80'), 10).size(), 7);
  EXPECT_EQ(AsUtf8("caf\xe9"), "caf\\xe9");
  EXPECT_EQ(AsUtf8("café"), "café");
}

TEST(Log, MasksSecretsAndPasswords) {
  RegisterSecret("hunter2");
  EXPECT_EQ(MaskSecrets("hunter2 at sftp://ada:p@ss@host/a:b@c"), "*** at sftp://ada:***@host/a:b@c");
}

TEST(Retry, WaitsDoubleUpToACeiling) {
  const RetryPolicy policy{.delay = 1s, .max_delay = 5s};
  EXPECT_EQ(policy.DelayAfter(1), 1s);
  EXPECT_EQ(policy.DelayAfter(3), 4s);
  EXPECT_EQ(policy.DelayAfter(1000), 5s);
}

TEST(Retry, TriesAgainOnlyWhatMayComeBack) {
  const Stop stop;
  for (const auto& [fault, wanted] : {std::pair(Fault::kUnavailable, 3), std::pair(Fault::kDenied, 1)}) {
    int attempts = 0;
    const auto fail = [&, fault = fault] { throw Error(fault, std::to_string(++attempts)); };
    EXPECT_THROW(Retry({.retries = 2, .delay = 0s}, stop).Run(fail), Error);
    EXPECT_EQ(attempts, wanted);
  }
}

TEST(Stop, EndsAnEndlessSleep) {
  Stop stop;
  EXPECT_TRUE(stop.Sleep(0s));
  stop.Request();
  EXPECT_FALSE(stop.Sleep(Duration::max()));
}

}  // namespace
}  // namespace millrace
