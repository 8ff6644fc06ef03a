#include "format/charset.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

constexpr char16_t kInvalidUnit = 0xDFFF;  // Half a surrogate pair, which no valid input decodes to.
constexpr char kInvalidByte = '\xFF';

UConverter* Open(const std::string& charset) {
  UErrorCode status = U_ZERO_ERROR;
  UConverter* converter = ucnv_open(charset.c_str(), &status);
  if (converter == nullptr) throw Error(Fault::kUsage, fmt::format("there is no charset {}", Quoted(charset)));
  return converter;
}

void MarkInvalid(const void* /*context*/, UConverterToUnicodeArgs* arguments, const char* /*bytes*/, int32_t /*count*/,
                 UConverterCallbackReason reason, UErrorCode* status) {
  if (reason > UCNV_IRREGULAR) return;  // The converter is only being reset or closed.
  *status = U_ZERO_ERROR;
  ucnv_cbToUWriteUChars(arguments, &kInvalidUnit, 1, 0, status);
}

bool IsStateful(UConverterType type) {
  constexpr UConverterType kStateless[] = {UCNV_SBCS,
                                           UCNV_DBCS,
                                           UCNV_MBCS,
                                           UCNV_LATIN_1,
                                           UCNV_US_ASCII,
                                           UCNV_UTF16_BigEndian,
                                           UCNV_UTF16_LittleEndian,
                                           UCNV_UTF32_BigEndian,
                                           UCNV_UTF32_LittleEndian};
  return std::ranges::count(kStateless, type) == 0;
}

// The common case on its own: appends the ASCII at the start of `units`, and returns how much that is.
size_t AppendAscii(std::span<const char16_t> units, const int32_t* starts, Buffer& text, Buffer& widths) {
  char* const bytes = text.Room(units.size());
  char* const sizes = widths.Room(units.size());
  size_t count = 0;
  for (; count < units.size() && units[count] < 0x80; ++count) {
    const auto width = static_cast<uint32_t>(starts[count + 1] - starts[count]);
    if (width > UINT8_MAX) break;
    bytes[count] = static_cast<char>(units[count]);
    sizes[count] = static_cast<char>(width);
  }
  text.Extend(count);
  widths.Extend(count);
  return count;
}

}  // namespace

bool IsKnownCharset(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  return icu::LocalUConverterPointer(ucnv_open(name.c_str(), &status)).isValid();
}

std::string CharsetOfFile(std::string_view head, const std::string& declared) {
  if (head.empty()) return "";
  UErrorCode status = U_ZERO_ERROR;
  const auto size = static_cast<int32_t>(std::min(head.size(), kLongestByteOrderMark));
  const char* signature = ucnv_detectUnicodeSignature(head.data(), size, nullptr, &status);
  const std::string_view marked = signature != nullptr ? signature : "";
  // ICU knows more signatures, but ordinary text can begin with those.
  if (marked.starts_with("UTF-16") || marked.starts_with("UTF-32")) return std::string(marked);
  if (marked == "UTF-8" || declared.empty()) return "";

  const UConverterType type = ucnv_getType(icu::LocalUConverterPointer(Open(declared)).getAlias());
  if (type == UCNV_UTF16 || type == UCNV_UTF32) {
    throw Error(Fault::kBadFile, fmt::format("the file has no byte-order mark, which {} needs", declared),
                fmt::format("set charset to UTF-{0}LE or UTF-{0}BE", type == UCNV_UTF16 ? 16 : 32));
  }
  return type == UCNV_UTF8 ? "" : declared;
}

std::string NotValidIn(std::string_view charset) {
  return fmt::format("is not valid {}; set charset to the one that the file was saved in, such as {}",
                     charset.empty() ? "UTF-8" : charset, charset.empty() ? "windows-1252" : "UTF-8");
}

void Transcoder::Close::operator()(UConverter* converter) const { ucnv_close(converter); }

Transcoder::Transcoder(const std::string& charset)
    : converter_(Open(charset)), is_stateful_(IsStateful(ucnv_getType(converter_.get()))) {
  UErrorCode status = U_ZERO_ERROR;
  ucnv_setToUCallBack(converter_.get(), MarkInvalid, nullptr, nullptr, nullptr, &status);
}

void Transcoder::Decode(std::string_view bytes, bool at_end, Buffer& text, Buffer& widths) {
  input_ += bytes;
  const size_t count = Convert(at_end);
  UErrorCode status = U_ZERO_ERROR;
  const int32_t cut_off = std::max(ucnv_toUCountPending(converter_.get(), &status), 0);
  starts_[count] = static_cast<int32_t>(input_.size()) - cut_off;

  // A character stands for the bytes up to the start of the next.
  int32_t counted = 0;
  for (size_t i = 0; i < count; ++i) {
    if (lead_ == 0 && unassigned_ == 0 && counted == starts_[i]) {
      i += AppendAscii({&units_[i], count - i - 1}, &starts_[i], text, widths);
      counted = starts_[i];
    }
    const int32_t next = std::max(starts_[i + 1], counted);
    const char16_t unit = units_[i];
    if (lead_ != 0 && !U16_IS_TRAIL(unit)) Append(std::exchange(lead_, 0), text, widths);
    unassigned_ += next - std::exchange(counted, next);
    if (U16_IS_LEAD(unit)) {
      lead_ = unit;
    } else {
      Append(lead_ != 0 ? U16_GET_SUPPLEMENTARY(std::exchange(lead_, 0), unit) : unit, text, widths);
    }
  }
  if (at_end && lead_ != 0) Append(std::exchange(lead_, 0), text, widths);

  // ICU gives no start for a character that began in an earlier call. Where it can, it gets those bytes again.
  const size_t taken = input_.size() - (is_stateful_ ? 0 : cut_off);
  if (!is_stateful_) ucnv_resetToUnicode(converter_.get());
  unassigned_ += taken - counted;
  input_.erase(0, taken);
}

void Transcoder::Skip(std::string_view bytes) {
  input_ = bytes;
  Convert(false);
  input_.clear();
}

size_t Transcoder::Convert(bool at_end) {
  constexpr size_t kMostUnitsPerByte = 4;
  units_.resize(std::max(units_.size(), input_.size() * kMostUnitsPerByte + 64));
  starts_.resize(units_.size() + 1);
  char16_t* out = units_.data();
  const char* in = input_.data();
  UErrorCode status = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &out, out + units_.size(), &in, in + input_.size(), starts_.data(),
                 static_cast<UBool>(at_end), &status);
  if (U_FAILURE(status)) {
    throw Error(Fault::kBadFile, fmt::format("cannot decode the file: {}", u_errorName(status)), "check its charset");
  }
  return out - units_.data();
}

void Transcoder::Append(char32_t character, Buffer& text, Buffer& widths) {
  // Only a senseless run of shifts is wider than a byte can count.
  for (; unassigned_ > UINT8_MAX; unassigned_ -= UINT8_MAX) {
    text.Append(kInvalidByte);
    widths.Append(static_cast<char>(UINT8_MAX));
  }
  char* bytes = text.Room(U8_MAX_LENGTH);
  size_t size = 0;
  if (U_IS_SURROGATE(character)) {
    bytes[size++] = kInvalidByte;
  } else {
    U8_APPEND_UNSAFE(bytes, size, character);
  }
  text.Extend(size);
  char* width = widths.Room(U8_MAX_LENGTH);
  std::fill_n(width, U8_MAX_LENGTH, 0);
  *width = static_cast<char>(std::exchange(unassigned_, 0));
  widths.Extend(size);
}

}  // namespace millrace
