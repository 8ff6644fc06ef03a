#include "storage/ftp/listing.h"

#include <gtest/gtest.h>

namespace millrace {
namespace {

// "KIND name", or "?" for a line that is not understood.
std::string Summary(const std::optional<FtpEntry>& entry) {
  if (!entry) return "?";
  switch (entry->kind) {
    case FtpEntry::Kind::kExact:
      return (entry->stat.is_folder ? "folder " : "exact ") + entry->stat.name;
    case FtpEntry::Kind::kVague:
      return "file " + entry->stat.name;
    case FtpEntry::Kind::kLink:
      return "link " + entry->stat.name;
    default:
      return "nothing";
  }
}

using Cases = std::initializer_list<std::pair<const char*, const char*>>;

TEST(FtpListingTest, ReadsFacts) {
  for (const auto& [line, summary] : Cases{
           {"Type=File;Size=3;Modify=20250102030405.123;UNIX.mode=0644; a; b.csv", "exact a; b.csv"},
           {"type=file;size=3;modify=20250102030405;  leading", "exact  leading"},
           {"type=file;modify=20250102030405; sizeless", "file sizeless"},
           {"type=dir;modify=20250102030405; old", "folder old"},
           {"type=cdir; /in", "nothing"},
           {"type=OS.unix=slink:/a b;size=4; latest", "link latest"},
           {"a.csv", "?"},
       }) {
    EXPECT_EQ(Summary(ParseFacts(line)), summary) << line;
  }
  const FileStat file = ParseFacts("size=5000000000;modify=20231114221320;type=file; a").value().stat;
  EXPECT_EQ(file.size, 5'000'000'000);
  EXPECT_EQ(file.modified, WallTime(std::chrono::seconds(1'700'000'000)));
}

TEST(FtpListingTest, ReadsTheStylesOfList) {
  for (const auto& [line, summary] : Cases{
           {"-rw-r--r--    1 ftp      ftp             3 Jan 02 03:04 a b.csv", "file a b.csv"},
           {"-rw-r--r--    1 1000     1000            3 Jan  2  2024  leading", "file  leading"},
           {"----------    1 0        0               1 Dec 25 20:21 closed", "file closed"},
           {"-rw-r--r--+ 1 ftp 3 Jan 2 03:04 no group", "file no group"},
           {"-rw-r--r-- 1 ftp Domain Users 3 Jan 2 03:04 7 Feb 3 2020.csv", "file 7 Feb 3 2020.csv"},
           {"-rw-r--r-- 1 ftp ftp 3 2 janv. 2025 a.csv", "file a.csv"},
           {"-rw-r--r-- 1 ftp ftp 3 2025-01-02 03:04 a.csv", "file a.csv"},
           {"-rw-r--r-- 1 ftp ftp 3 Jan 2 03:04 a -> b", "file a -> b"},
           {"lrwxrwxrwx 1 ftp ftp 5 Jan 2 03:04 latest -> a.csv", "link latest"},
           {"drwxr-sr-t 2 ftp ftp 4096 Jan 2 03:04 old", "folder old"},
           {"drwxr-xr-x 2 ftp ftp 4096 Jan 2 03:04 ..", "nothing"},
           {"crw-rw-rw- 1 root root 1, 3 Jan 2 03:04 null", "nothing"},
           {"total 12", "nothing"},
           {"01-02-25  03:04AM       <DIR>          old files", "folder old files"},
           {"01-02-2025  03:04 PM            1,234 a b.csv", "file a b.csv"},
           {"A.CSV;1  1/3  2-JAN-2025 03:04 [FTP] (RWED,RWED,RE,)", "?"},
           {"-rw-r--r-- 1 ftp ftp 3 Jan 2 03:04", "?"},
       }) {
    EXPECT_EQ(Summary(ParseListLine(line)), summary) << line;
  }
}

}  // namespace
}  // namespace millrace
