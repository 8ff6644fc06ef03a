#include "dialects/camel/format/data_format.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "config/report.h"
#include "dialects/camel/language/language.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"
#include "format/packing/codec.h"

namespace millrace::camel {
namespace {

using enum OptionType;
using Type = Object::Type;

Conversions Json(const Settings& settings) {
  const auto layout = settings.Boolean("prettyPrint") ? Object::Layout::kJackson : Object::Layout::kCompact;
  const bool as_tree = settings.Text("unmarshalType").ends_with("JsonNode");
  std::optional<JavaClass> type;
  Reporting(settings.Node("unmarshalType").place, settings.problems(), [&] {
    if (settings.Has("unmarshalType") && !as_tree) type.emplace(settings.Text("unmarshalType"));
  });
  if (settings.Boolean("useList")) type.emplace("List");
  return {[layout](Exchange& exchange) { exchange.body = {Type::kBytes, exchange.body.ToJson(layout)}; },
          [as_tree, type](Exchange& exchange) {
            Arena arena;
            Object value = Object::FromJson(AsJson(exchange.body, arena), arena, as_tree);
            if (type && !value.is_null() && !type->Holds(value)) {
              Raise("MismatchedInputException", fmt::format("the JSON is a {}", value.ClassName()));
            }
            exchange.body = std::move(value);
          }};
}

Conversions Base64Lines(const Settings& settings) {
  const size_t length = settings.Integer("lineLength") / 4 * 4;
  const auto marshal = [length, separator = WithEscapes(settings.Text("lineSeparator")),
                        url_safe = settings.Boolean("urlSafe")](Exchange& exchange) {
    std::string text = Base64(exchange.body.ToBytes());
    if (url_safe) text = ReplaceAll(ReplaceAll(ReplaceAll(text, "+", "-"), "/", "_"), "=", "");
    std::string lines;
    for (size_t at = 0; length > 0 && at < text.size(); at += length) lines.append(text, at, length).append(separator);
    exchange.body = {Type::kBytes, std::move(length > 0 ? lines : text)};
  };
  const auto unmarshal = [separator = WithEscapes(settings.Text("lineSeparator"))](Exchange& exchange) {
    std::string text = exchange.body.ToBytes();
    std::erase_if(text, [&](char byte) { return Trim({&byte, 1}).empty() || separator.find(byte) != separator.npos; });
    std::ranges::replace(text, '-', '+');
    std::ranges::replace(text, '_', '/');
    text.append((4 - text.size() % 4) % 4, '=');
    std::optional<std::string> bytes = FromBase64(text);
    if (!bytes) Raise("IllegalArgumentException", "the body is not base64");
    exchange.body = {Type::kBytes, std::move(*bytes)};
  };
  return {marshal, unmarshal};
}

template <Codec kCodec>
Conversions Deflater(const Settings& /*settings*/) {
  return {[](Exchange& exchange) { exchange.body = {Type::kBytes, Compress(kCodec, exchange.body.ToBytes())}; },
          [](Exchange& exchange) {
            try {
              const uint64_t most = exchange.trip->program.options.max_record;
              exchange.body = {Type::kBytes, Decompress(kCodec, exchange.body.ToBytes(), most)};
            } catch (const Error& error) {
              Raise("ZipException", error.Describe());
            }
          }};
}

}  // namespace

const std::vector<DataFormat>& DataFormats() {
  static const std::vector<DataFormat> formats{
      {{"json",
        "Maps, lists and scalars. `unmarshalType` may be a map, a list or `JsonNode`.",
        {{.name = "library", .type = kChoice, .fallback = "Jackson", .choices = {"Jackson"}},
         {"prettyPrint", kBoolean},
         {"useList", kBoolean},
         {"unmarshalType", kText}},
        "library"},
       &Json},
      CsvFormat(),
      {{"base64",
        "Bytes. Either alphabet is read.",
        {{"lineLength", kInteger, "", "76"}, {"lineSeparator", kText, "", "\\r\\n"}, {"urlSafe", kBoolean}}},
       &Base64Lines},
      {{"gzipDeflater", "gzip."}, &Deflater<Codec::kGzip>},
      {{"zipDeflater", "zlib."}, &Deflater<Codec::kZlib>},
      ZipFileFormat(),
      JacksonXmlFormat(),
      YamlFormat(),
  };
  return formats;
}

}  // namespace millrace::camel
