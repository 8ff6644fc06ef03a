// libFuzzer's way in. tools/fuzz.py runs it, with the target's name in MILLRACE_FUZZ.

#include <gtest/gtest.h>

#include <cstdint>
#include <cstdlib>

#include "targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const target = std::getenv("MILLRACE_FUZZ");
  millrace::fuzz::Feed(target != nullptr ? target : "", {reinterpret_cast<const char*>(data), size});
  if (testing::Test::HasFailure()) std::abort();
  return 0;
}
