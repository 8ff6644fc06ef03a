// Bytes as hexadecimal digits, in base64 and as a hash.

#include <openssl/evp.h>

#include <cctype>
#include <charconv>

#include "base/bytes.h"
#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/transformers/streams.h"

namespace millrace::gingester {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

enum Base64Style : size_t { kBasic, kUrl, kMime };

Item FromHex(const Item& in) {
  std::string bytes(in.text().size() / 2, '\0');
  bool is_hex = in.text().size() % 2 == 0;
  for (size_t i = 0; is_hex && i < bytes.size(); ++i) {
    const char* pair = &in.text()[2 * i];
    is_hex = std::from_chars(pair, pair + 2, reinterpret_cast<uint8_t&>(bytes[i]), 16).ptr == pair + 2;
  }
  if (!is_hex) Fail(Quoted(in.text()) + " is not pairs of hexadecimal digits");
  return Item::Bytes(std::move(bytes));
}

Behaviour Base64Encode(Setup& s) {
  const bool wraps = ParseInteger(s.String("style")).has_value();
  const size_t line = wraps ? s.Integer("style", 0) / 4 * 4 : 0;
  return [line, is_url = !wraps && s.Choice("style", {"basic", "url"}) == kUrl,
          size = s.Integer("readBufferSize", 3)](V v) {
    const auto sink = EmitSink(v);
    for (std::string_view bytes; !(bytes = v.in.input().Peek(size).substr(0, size)).empty();
         v.in.input().Skip(bytes.size())) {
      std::string text = Base64(bytes);
      if (is_url) text = ReplaceAll(ReplaceAll(text, "+", "-"), "/", "_");
      for (size_t at = line; line > 0 && at < text.size(); at += line + 2) text.insert(at, "\r\n");
      sink->Write(text);
    }
    sink->Close();
  };
}

Behaviour Base64Decode(Setup& s) {
  return [style = s.Choice("style", {"basic", "url", "mime"})](V v) {
    const auto sink = EmitSink(v);
    std::string text;
    const auto decode = [&](size_t size) {
      const std::optional<std::string> bytes = FromBase64(text.substr(0, size).append((4 - size % 4) % 4, '='));
      if (!bytes) Fail("the input is not valid base64");
      sink->Write(*bytes);
      text.erase(0, size);
    };
    v.in.input().Drain([&](std::string_view more) {
      const std::string_view signs = style == kUrl ? "-_=" : "+/=";
      for (const char byte : more) {
        const size_t sign = signs.find(byte);
        if (sign != kNowhere || std::isalnum(static_cast<uint8_t>(byte)) != 0) {
          text += sign == kNowhere ? byte : "+/="[sign];
        } else if (style != kMime) {
          Fail(fmt::format("the input is not valid base64: it has {}", Quoted({&byte, 1})),
               "the style mime passes over line breaks");
        }
      }
      decode(text.size() / 4 * 4);
    });
    decode(text.size());
    sink->Close();
  };
}

Item Sha1(const Item& in) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit_ex(digest.get(), EVP_sha1(), nullptr);
  in.input().Drain([&](std::string_view bytes) { EVP_DigestUpdate(digest.get(), bytes.data(), bytes.size()); });
  std::string sum(EVP_MD_size(EVP_sha1()), '\0');
  EVP_DigestFinal_ex(digest.get(), reinterpret_cast<unsigned char*>(sum.data()), nullptr);
  return Item::Bytes(std::move(sum));
}

}  // namespace

Family EncodingTransformers() {
  return {"Encodings",
          {
              {"Base16Encode", kBytes, kText, "", [](const Item& in) { return Item::Text(HexDigits(in.text())); }},
              {"Base16Decode", kText, kBytes, "", FromHex},
              {"Base64Encode", kInput, kSink, "style*=basic ; readBufferSize=3000", Base64Encode},
              {"Base64Decode", kInput, kSink, "style=basic ; readBufferSize#", Base64Decode},
              {"Hash.Sha1", kInput, kBytes, "bufferSize#", Sha1, kCaches},
          }};
}

}  // namespace millrace::gingester
