#include "sources/schedule.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <ctime>

#include "base/error.h"

namespace millrace {
namespace {

// Both times are local to Berlin, with their offsets.
std::string Next(const Schedule& schedule, const char* after) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  tzset();
  constexpr const char* kFormat = "%F %T %z";
  std::tm parts{};
  strptime(after, kFormat, &parts);
  const long offset = parts.tm_gmtoff;
  const time_t next =
      WallTime::clock::to_time_t(schedule.NextAfter(WallTime::clock::from_time_t(timegm(&parts) - offset)));
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), kFormat, localtime_r(&next, &parts));
  return text.data();
}

TEST(Schedule, FindsTheNextTime) {
  const char* friday = "2025-01-31 06:00:00 +0100";
  EXPECT_EQ(Next(Schedule("0 6 * * *"), friday), "2025-02-01 06:00:00 +0100");
  EXPECT_EQ(Next(Schedule("*/20 * * * * *"), friday), "2025-01-31 06:00:20 +0100");
  EXPECT_EQ(Next(Schedule("15,45 9-17 * * mon-FRI"), friday), "2025-01-31 09:15:00 +0100");
  EXPECT_EQ(Next(Schedule("0 0 29 2 *"), friday), "2028-02-29 00:00:00 +0100");
  EXPECT_EQ(Next(Schedule("0 0 15 * 7"), friday), "2025-02-02 00:00:00 +0100");
  EXPECT_EQ(Next(Schedule("0 0 0 ? * 1", Schedule::Sunday::kOne), friday), "2025-02-02 00:00:00 +0100");
}

TEST(Schedule, NoDayIsMissedWhenTheClocksGoForward) {
  const Schedule night("30 2 * * *");
  EXPECT_EQ(Next(night, "2025-03-29 02:30:00 +0100"), "2025-03-30 03:00:00 +0200");
  EXPECT_EQ(Next(night, "2025-03-30 03:00:00 +0200"), "2025-03-31 02:30:00 +0200");
}

TEST(Schedule, RefusesWhatIsNotOne) {
  for (const char* bad : {"* * * *", "60 * * * *", "*/0 * * * *", "0 0 30 2 *", "0 0 L * *", "a b c d e"}) {
    EXPECT_THROW(Schedule{bad}, Error) << bad;
  }
}

}  // namespace
}  // namespace millrace
