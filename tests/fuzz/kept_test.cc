#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>

#include "targets.h"

namespace millrace::fuzz {
namespace {

TEST(Fuzzing, NoKeptInputIsAFinding) {
  size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(KEPT_INPUTS)) {
    if (entry.is_directory()) continue;
    SCOPED_TRACE(entry.path().string());
    std::ifstream file(entry.path());
    const std::string input(std::istreambuf_iterator<char>(file), {});
    EXPECT_NO_THROW(Feed(entry.path().parent_path().filename().string(), input));
    ++count;
  }
  EXPECT_GT(count, 0U);
}

}  // namespace
}  // namespace millrace::fuzz
