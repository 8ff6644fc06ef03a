#include "dialects/camel/format/data_format.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <array>

#include "base/bytes.h"
#include "base/units.h"
#include "config/report.h"
#include "data/json.h"
#include "dialects/camel/language/language.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"
#include "format/packing/codec.h"

namespace millrace::camel {
namespace {

using enum OptionType;
using Type = Object::Type;

constexpr std::string_view kFileName = "CamelFileName";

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

using ArchivePtr = std::unique_ptr<archive, int (*)(archive*)>;

la_ssize_t Checked(const ArchivePtr& zip, la_ssize_t result) {
  if (result >= 0) return result;
  const char* cause = archive_error_string(zip.get());
  Raise("ZipException", cause != nullptr ? cause : "the zip file is damaged");
}

void Zip(Exchange& exchange) {
  const Object* given = exchange.headers.Find(kFileName);
  const std::string path = given != nullptr ? given->ToText() : exchange.trip->id;
  const std::string name = path.substr(path.find_last_of("/\\") + 1);
  const std::string content = exchange.body.ToBytes();
  std::string bytes;
  const auto append = [](archive* /*zip*/, void* out, const void* data, size_t size) -> la_ssize_t {
    static_cast<std::string*>(out)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  const ArchivePtr zip(archive_write_new(), archive_write_free);
  archive_write_set_format_zip(zip.get());
  archive_write_set_bytes_in_last_block(zip.get(), 1);
  Checked(zip, archive_write_open(zip.get(), &bytes, nullptr, append, nullptr));
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), std::ssize(content));
  archive_entry_set_mtime(entry.get(), std::chrono::system_clock::to_time_t(exchange.trip->started), 0);
  Checked(zip, archive_write_header(zip.get(), entry.get()));
  Checked(zip, archive_write_data(zip.get(), content.data(), content.size()));
  Checked(zip, archive_write_close(zip.get()));
  exchange.body = {Type::kBytes, std::move(bytes)};
  exchange.headers.Set(kFileName, Object::String(name + ".zip"));
}

void Unzip(Exchange& exchange) {
  const uint64_t most = exchange.trip->program.options.max_record;
  const std::string bytes = exchange.body.ToBytes();
  const ArchivePtr zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip(zip.get());
  Checked(zip, archive_read_open_memory(zip.get(), bytes.data(), bytes.size()));
  std::optional<Object> name;
  std::string content;
  archive_entry* entry = nullptr;
  for (int result; (result = archive_read_next_header(zip.get(), &entry)) != ARCHIVE_EOF;) {
    if (result != ARCHIVE_WARN) Checked(zip, result);  // That is about a name which the locale cannot spell.
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    if (name) Raise("IllegalStateException", "Zip file has more than 1 entry.");
    const char* path = archive_entry_pathname(entry);
    name = path != nullptr ? Object::String(Object(Type::kBytes, path).ToText()) : Object();
    std::array<char, 16384> piece{};
    while (const la_ssize_t size = Checked(zip, archive_read_data(zip.get(), piece.data(), piece.size()))) {
      if (content.append(piece.data(), size).size() > most)
        Raise("ZipException", "it unpacks to over " + FormatSize(most));
    }
  }
  if (!name) Raise("IllegalStateException", "Zip file has no entry.");
  exchange.body = {Type::kBytes, std::move(content)};
  exchange.headers.Set(kFileName, *name);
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
      {{"zipFile", "A zip of one entry, whose name is in the header `CamelFileName`."},
       [](const Settings& /*settings*/) { return Conversions{Zip, Unzip}; }},
      JacksonXmlFormat(),
      YamlFormat(),
  };
  return formats;
}

}  // namespace millrace::camel
