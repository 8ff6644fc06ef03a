#include "expr/letter_case.h"

#include <unicode/bytestream.h>
#include <unicode/casemap.h>

#include <cstdint>

#include "base/error.h"

namespace millrace {
namespace {

enum class Case { kUpper, kLower, kFolded };

std::string InCase(Case wanted, std::string_view utf8) {
  constexpr const char* kNoLanguage = "";
  const icu::StringPiece text(utf8.data(), static_cast<int32_t>(utf8.size()));
  std::string changed;
  icu::StringByteSink<std::string> sink(&changed);
  UErrorCode status = U_ZERO_ERROR;
  if (wanted == Case::kUpper) icu::CaseMap::utf8ToUpper(kNoLanguage, 0, text, sink, nullptr, status);
  if (wanted == Case::kLower) icu::CaseMap::utf8ToLower(kNoLanguage, 0, text, sink, nullptr, status);
  if (wanted == Case::kFolded) icu::CaseMap::utf8Fold(0, text, sink, nullptr, status);
  if (U_FAILURE(status)) throw Error(Fault::kBadRecord, u_errorName(status));
  return changed;
}

}  // namespace

std::string UpperCase(std::string_view utf8) { return InCase(Case::kUpper, utf8); }
std::string LowerCase(std::string_view utf8) { return InCase(Case::kLower, utf8); }
std::string FoldedCase(std::string_view utf8) { return InCase(Case::kFolded, utf8); }

}  // namespace millrace
