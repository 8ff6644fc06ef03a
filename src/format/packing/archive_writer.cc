#include "format/packing/archive_writer.h"

#include <archive.h>
#include <archive_entry.h>

#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "format/packing/utf8_locale.h"

namespace millrace {

ArchiveWriter::ArchiveWriter(Kind kind) : archive_(archive_write_new(), archive_write_free) {
  const Utf8Locale locale;
  archive* const writer = archive_.get();
  Check(kind == Kind::kTar ? archive_write_set_format_pax_restricted(writer) : archive_write_set_format_zip(writer));
  archive_write_set_bytes_in_last_block(writer, 1);
  const auto push = [](archive* /*writer*/, void* ready, const void* bytes, size_t size) {
    static_cast<Buffer*>(ready)->Append({static_cast<const char*>(bytes), size});
    return static_cast<la_ssize_t>(size);
  };
  Check(archive_write_open(writer, &ready_, nullptr, push, nullptr));
}

void ArchiveWriter::Add(const std::string& name, std::string_view content, Buffer& out) {
  if (name.empty() || name.ends_with('/') || name.find('\0') != std::string::npos) {
    throw Error(Fault::kBadRecord, Quoted(name) + " cannot be the name of a file in an archive");
  }
  const Utf8Locale locale;
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_size(entry.get(), std::ssize(content));
  archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
  Check(archive_write_header(archive_.get(), entry.get()));
  Check(archive_write_data(archive_.get(), content.data(), content.size()));
  HandOver(out);
}

void ArchiveWriter::Finish(Buffer& out) {
  Check(archive_write_close(archive_.get()));
  HandOver(out);
}

void ArchiveWriter::Check(int64_t result) const {
  if (result >= 0 || result == ARCHIVE_WARN) return;
  const char* reason = archive_error_string(archive_.get());
  throw Error(Fault::kBadRecord,
              std::string("cannot write the archive: ") + (reason != nullptr ? reason : "no reason"));
}

void ArchiveWriter::HandOver(Buffer& out) {
  out.Append(ready_.view());
  ready_.Clear();
}

}  // namespace millrace
