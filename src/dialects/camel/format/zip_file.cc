#include <archive.h>
#include <archive_entry.h>

#include <array>

#include "base/units.h"
#include "dialects/camel/format/data_format.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"
#include "format/packing/archive_writer.h"
#include "format/packing/utf8_locale.h"
#include "format/repair.h"

namespace millrace::camel {
namespace {

using Type = Object::Type;
using ArchivePtr = std::unique_ptr<archive, int (*)(archive*)>;

constexpr std::string_view kFileName = "CamelFileName";

la_ssize_t Checked(const ArchivePtr& zip, la_ssize_t result) {
  if (result >= 0) return result;
  const char* cause = archive_error_string(zip.get());
  Raise("ZipException", cause != nullptr ? cause : "the zip file is damaged");
}

void Zip(Exchange& exchange) {
  const Object* given = exchange.headers.Find(kFileName);
  const std::string path = given != nullptr ? given->ToText() : exchange.trip->id;
  const std::string name = path.substr(path.find_last_of("/\\") + 1);
  ArchiveWriter zip(ArchiveWriter::Kind::kZip);
  Buffer bytes;
  zip.Add(name, exchange.body.ToBytes(), bytes);
  zip.Finish(bytes);
  exchange.body = {Type::kBytes, std::string(bytes.view())};
  exchange.headers.Set(kFileName, Object::String(name + ".zip"));
}

void Unzip(Exchange& exchange) {
  const uint64_t most = exchange.trip->program.options.max_record;
  const std::string bytes = exchange.body.ToBytes();
  const Utf8Locale locale;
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
    name = path != nullptr ? Object::String(RepairUtf8(path)) : Object();
    std::array<char, 16384> piece{};
    while (const la_ssize_t size = Checked(zip, archive_read_data(zip.get(), piece.data(), piece.size()))) {
      if (content.append(piece.data(), size).size() > most) {
        Raise("ZipException", "it unpacks to over " + FormatSize(most));
      }
    }
  }
  if (!name) Raise("IllegalStateException", "Zip file has no entry.");
  exchange.body = {Type::kBytes, std::move(content)};
  exchange.headers.Set(kFileName, *name);
}

}  // namespace

DataFormat ZipFileFormat() {
  return {{"zipFile", "A zip of one entry, whose name is in the header `CamelFileName`."},
          [](const Settings& /*settings*/) { return Conversions{Zip, Unzip}; }};
}

}  // namespace millrace::camel
