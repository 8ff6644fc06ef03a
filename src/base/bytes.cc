#include "base/bytes.h"

#include <openssl/evp.h>

#include <memory>

namespace millrace {
namespace {

const unsigned char* AsBytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* AsBytes(char* text) { return reinterpret_cast<unsigned char*>(text); }

}  // namespace

std::string HexDigits(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  digits.reserve(2 * bytes.size());
  for (const unsigned char byte : bytes) digits.append({kDigits[byte / 16], kDigits[byte % 16]});
  return digits;
}

std::string HexDigits(std::string_view bytes) { return HexDigits({AsBytes(bytes), bytes.size()}); }

void AppendBase64(std::string_view bytes, Buffer& out) {
  char* room = out.Room((bytes.size() + 2) / 3 * 4);  // OpenSSL's closing NUL falls in the padding.
  out.Extend(EVP_EncodeBlock(AsBytes(room), AsBytes(bytes), static_cast<int>(bytes.size())));
}

std::string Base64(std::string_view bytes) {
  Buffer text;
  AppendBase64(bytes, text);
  return std::string(text.view());
}

std::optional<std::string> FromBase64(std::string_view text) {
  // OpenSSL takes a dash for the end of a PEM block, and would drop the rest without a word.
  if (text.find('-') != std::string_view::npos) return std::nullopt;
  const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> decoder(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
  EVP_DecodeInit(decoder.get());
  std::string bytes(text.size(), '\0');
  int body = 0;
  int tail = 0;
  if (EVP_DecodeUpdate(decoder.get(), AsBytes(bytes.data()), &body, AsBytes(text), static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), AsBytes(bytes.data() + body), &tail) < 0) {
    return std::nullopt;
  }
  bytes.resize(body + tail);
  return bytes;
}

}  // namespace millrace
