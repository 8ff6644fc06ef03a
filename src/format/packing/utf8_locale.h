#pragma once

#include <clocale>

namespace millrace {

// libarchive reads and writes names in the charset of the thread's locale, and drops those that it cannot spell.
class Utf8Locale {
 public:
  Utf8Locale() {
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    before_ = uselocale(utf8);
  }
  ~Utf8Locale() { uselocale(before_); }

 private:
  locale_t before_;
};

}  // namespace millrace
