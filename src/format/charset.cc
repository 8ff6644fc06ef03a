#include "format/charset.h"

#include <fmt/core.h>
#include <unicode/ucnv.h>
#include <unicode/ucnv_cb.h>
#include <unicode/unistr.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"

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

UConverterType TypeOf(const std::string& charset) {
  return charset.empty() ? UCNV_UTF8 : ucnv_getType(icu::LocalUConverterPointer(Open(charset)).getAlias());
}

// Empty if there is no byte-order mark.
std::string_view MarkedCharset(std::string_view head) {
  UErrorCode status = U_ZERO_ERROR;
  const char* signature = ucnv_detectUnicodeSignature(head.data(), static_cast<int32_t>(head.size()), nullptr, &status);
  const std::string_view marked = signature != nullptr ? signature : "";
  // ICU knows more signatures, but ordinary text can begin with those.
  return marked == "UTF-8" || marked.starts_with("UTF-16") || marked.starts_with("UTF-32") ? marked : "";
}

struct WideCharset {
  UConverterType type;
  std::string_view name;
  size_t unit;      // In bytes.
  size_t low_byte;  // Of a unit.
};

constexpr WideCharset kWideCharsets[] = {{UCNV_UTF32_LittleEndian, "UTF-32LE", 4, 0},
                                         {UCNV_UTF32_BigEndian, "UTF-32BE", 4, 3},
                                         {UCNV_UTF16_LittleEndian, "UTF-16LE", 2, 0},
                                         {UCNV_UTF16_BigEndian, "UTF-16BE", 2, 1}};

// Text in any script has ASCII digits, delimiters or line ends, and in a wide charset each of those comes with NULs.
bool Resembles(const WideCharset& charset, std::string_view head) {
  size_t ascii = 0;
  size_t line_ends = 0;
  size_t others_with_nul = 0;
  for (size_t at = 0; at + charset.unit <= head.size(); at += charset.unit) {
    const std::string_view unit = head.substr(at, charset.unit);
    const char low = unit[charset.low_byte];
    const bool is_ascii = low != '\0' && std::ranges::count(unit, '\0') == std::ssize(unit) - 1;
    ascii += is_ascii ? 1 : 0;
    line_ends += is_ascii && low == '\n' ? 1 : 0;
    others_with_nul += low == '\0' ? 1 : 0;
  }
  const bool is_mostly_ascii = ascii * 3 > head.size() / charset.unit * 2;
  return ascii >= 2 && ascii > 2 * others_with_nul && (is_mostly_ascii || line_ends >= 2);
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
  // Whole pieces first, in a form that the compiler turns into vector code.
  constexpr size_t kPiece = 16;
  for (; count + kPiece <= units.size(); count += kPiece) {
    char piece_bytes[kPiece];
    char piece_sizes[kPiece];
    uint32_t excess = 0;
    for (size_t i = 0; i < kPiece; ++i) {
      const auto width = static_cast<uint32_t>(starts[count + i + 1] - starts[count + i]);
      excess |= units[count + i] >> 7 | width >> 8;
      piece_bytes[i] = static_cast<char>(units[count + i]);
      piece_sizes[i] = static_cast<char>(width);
    }
    if (excess != 0) break;
    std::memcpy(bytes + count, piece_bytes, kPiece);
    std::memcpy(sizes + count, piece_sizes, kPiece);
  }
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

std::string_view TrimSpaces(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    text = Trim(text);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

bool IsKnownCharset(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(name.c_str(), &status));
  if (!converter.isValid()) return false;
  const UConverterType type = ucnv_getType(converter.getAlias());
  return type != UCNV_UTF7 && type != UCNV_IMAP_MAILBOX && type != UCNV_COMPOUND_TEXT;
}

std::string CharsetOfFile(std::string_view head, const std::string& declared) {
  const std::string_view marked = MarkedCharset(head);
  if (!marked.empty()) return marked == "UTF-8" ? "" : std::string(marked);
  if (head.empty()) return "";

  const UConverterType type = TypeOf(declared);
  if (type == UCNV_UTF16 || type == UCNV_UTF32) {
    throw Error(Fault::kBadFile, fmt::format("the file has no byte-order mark, which {} needs", declared),
                fmt::format("set charset to UTF-{0}LE or UTF-{0}BE", type == UCNV_UTF16 ? 16 : 32));
  }
  return type == UCNV_UTF8 ? "" : declared;
}

void CheckCharsetFits(std::string_view head, const std::string& declared) {
  if (!MarkedCharset(head).empty()) return;
  const UConverterType type = TypeOf(declared);
  const bool is_declared_wide = std::ranges::count(kWideCharsets, type, &WideCharset::type) > 0;
  if (head.find('\0') == std::string_view::npos) {
    if (!is_declared_wide || head.find('\n') == std::string_view::npos || !IsUtf8(head.substr(0, head.rfind('\n'))))
      return;
    throw Error(Fault::kBadFile, fmt::format("it looks like UTF-8, not {}", declared), "leave charset out");
  }
  const auto* seen =
      std::ranges::find_if(kWideCharsets, [&](const WideCharset& wide) { return Resembles(wide, head); });
  if (seen == std::end(kWideCharsets) || seen->type == type) return;
  throw Error(Fault::kBadFile, fmt::format("it looks like {} without a byte-order mark", seen->name),
              fmt::format("set charset to {}", seen->name));
}

bool ResemblesUtf8(std::string_view head) {
  const auto is_ascii = [](char byte) { return (byte & 0x80) == 0; };
  while (!head.empty() && !is_ascii(head.back())) head.remove_suffix(1);  // It may end inside a character.
  return IsUtf8(head) && !std::ranges::all_of(head, is_ascii);
}

std::string NotValidIn(std::string_view charset) {
  return fmt::format("is not valid {}; set charset to the one that the file was saved in, such as {}",
                     charset.empty() ? "UTF-8" : charset, charset.empty() ? "windows-1252" : "UTF-8");
}

void Transcoder::Close::operator()(UConverter* converter) const { ucnv_close(converter); }

std::string EncodeText(std::string_view text, const std::string& charset) {
  // Java reads these two as big-endian unless a mark says otherwise.
  const bool any_order = EqualsIgnoringCase(charset, "UTF-16") || EqualsIgnoringCase(charset, "UTF-32");
  const std::string name = any_order ? charset + "BE" : charset;
  const icu::UnicodeString wide = icu::UnicodeString::fromUTF8(text);
  std::string bytes(wide.extract(0, wide.length(), nullptr, 0, name.c_str()), '\0');
  wide.extract(0, wide.length(), bytes.data(), bytes.size(), name.c_str());
  return bytes;
}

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
