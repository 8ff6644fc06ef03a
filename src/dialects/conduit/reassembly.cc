// The sftp destination, which puts files together again from their chunks.

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "dialects/conduit/connections.h"
#include "dialects/conduit/destinations.h"
#include "dialects/conduit/uploads.h"
#include "engine/direct_sink.h"
#include "expr/regex.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace::conduit {
namespace {

// The columns of a row for the sink.
enum Column : size_t { kName, kHash, kOrigin, kFileSize, kOffset, kBytes };

// A file that is not chunked is one chunk.
struct Chunk {
  std::string name;
  std::string hash;
  std::string origin;
  uint64_t file_size = 0;
  uint64_t offset = 0;
  std::string_view bytes;

  uint64_t end() const { return offset + bytes.size(); }
};

const std::string& MetadataOf(const Record& record, std::string_view key) {
  const std::string& text = record.metadata()[key].text();
  if (!text.empty()) return text;
  throw Error(Fault::kBadRecord, fmt::format("the metadata has no {}", key),
              "a record that comes through Kafka or a file needs the processor unwrap.opencdc");
}

uint64_t Count(const Record& record, std::string_view key, int64_t least) {
  const std::string& text = MetadataOf(record, key);
  if (const int64_t count = ParseInteger(text).value_or(-1); count >= least) return count;
  throw Error(Fault::kBadRecord, fmt::format("the metadata's {} cannot be {}", key, Quoted(text)));
}

std::string NameIn(const Record& record) {
  std::string name = record.metadata()["filename"].text();
  if (name.empty()) name = ObjectIn(record.key())["filename"].text();
  if (name.empty()) name = record.key().text();
  constexpr size_t kLongest = 255;
  const bool leads_out_on_windows = name.find("..\\") != std::string::npos || name.find("\\..") != std::string::npos;
  if (IsPlainName(name) && name.size() <= kLongest && !leads_out_on_windows) return name;
  throw Error(Fault::kBadRecord, Quoted(name) + " is not the name of a file in the destination's folder");
}

// A record does not tell where its chunk starts, but all chunks before the last are of one size.
uint64_t OffsetOf(const Record& record, uint64_t file_size, uint64_t size) {
  const bool is_chunked = record.metadata()["is_chunked"].text() == "true";
  const uint64_t index = is_chunked ? Count(record, "chunk_index", 1) : 1;
  const uint64_t total = is_chunked ? Count(record, "total_chunks", 1) : 1;
  const uint64_t usual = index < total || total == 1 ? size : (file_size - size) / (total - 1);
  const bool fits = total == 1
                        ? size == file_size
                        : size > 0 && size <= usual && size < file_size && (file_size - 1) / usual + 1 == total &&
                              (index < total || (index - 1) * usual + size == file_size);
  if (fits && index <= total) return (index - 1) * usual;
  throw Error(Fault::kBadRecord,
              fmt::format("a payload of {} bytes cannot be {} a file_size of {}", size,
                          is_chunked ? fmt::format("chunk {} of {} with", index, total) : "a file with", file_size));
}

void Shape(const Record& record, Arena& arena, std::span<Cell> row) {
  static const Regex kFitForAName(R"([\w-]{1,200})");
  const std::string& hash = MetadataOf(record, "hash");
  if (!kFitForAName.Matches(hash)) throw Error(Fault::kBadRecord, "the metadata's hash cannot be " + Quoted(hash));
  const uint64_t file_size = Count(record, "file_size", 0);
  const Value& after = record.after();
  const Value& metadata = record.metadata();
  const auto copy = [&](std::string_view bytes) { return Cell::Copy(Kind::kBytes, bytes, arena); };
  row[kBytes] = IsObject(after) ? copy(GoJson(after)) : copy(after.text());
  row[kName] = copy(NameIn(record));
  row[kHash] = Cell::Copy(Kind::kText, hash, arena);
  row[kOrigin] = copy(metadata["conduit.source.connector.id"].text() + " " + metadata["source_path"].text());
  row[kFileSize] = Value(file_size).ToCell(arena);
  row[kOffset] = Value(OffsetOf(record, file_size, row[kBytes].size)).ToCell(arena);
}

Chunk ChunkAt(const Batch& batch, Row row) {
  const auto text = [&](Column column) { return batch.columns()[column].cells[row].text(); };
  const auto number = [&](Column column) { return static_cast<uint64_t>(*ParseInteger(text(column))); };
  return {.name = std::string(text(kName)),
          .hash = std::string(text(kHash)),
          .origin = std::string(text(kOrigin)),
          .file_size = number(kFileSize),
          .offset = number(kOffset),
          .bytes = text(kBytes)};
}

class Reassembly final : public DirectSink {
 public:
  Reassembly(const Location& folder, bool repeats) : uploads_(folder), repeats_(repeats) {}

  void Recover(const Recovery& recovery) override {
    uploads_.Recover(recovery);
    for (const Value& file : recovery.receipt["whole"].items()) {
      whole_.push_back({file.items()[0].text(), file.items()[1].uint64()});
    }
  }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    for (const Row row : packet.batch->selection()) {
      const Chunk chunk = ChunkAt(*packet.batch, row);
      if (Take(chunk)) continue;
      packet.refused.push_back({row, fmt::format("this chunk of {} starts at byte {}, and one before it has not come",
                                                 chunk.name, chunk.offset)});
    }
  }

  // Where the inputs are the files themselves, nothing more of this one will come.
  void EndFile(Ending /*ending*/) override {
    while (!repeats_ && !uploads_.open().empty()) Abandon(uploads_.open().back(), "some of its chunks did not come");
  }

  std::unique_ptr<Staged> Stage(bool /*closing*/) override {
    Value whole = Value::Array();
    for (const auto& [hash, first] : whole_) whole.Append(Value::Array({hash, first}));
    return uploads_.Stage(Value::Object({{"whole", std::move(whole)}}));
  }

 private:
  static constexpr size_t kMostFiles = 256;  // That are open, and that are remembered.

  struct Whole {
    std::string hash;
    uint64_t first;
  };

  // Returns false if the chunk would leave a gap.
  bool Take(const Chunk& chunk) {
    std::vector<Uploads::File>& open = uploads_.open();
    const auto found =
        std::ranges::find_if(open, [&](auto& it) { return it.hash == chunk.hash && it.name == chunk.name; });
    Uploads::File* file = found == open.end() ? nullptr : &*found;
    const auto whole = std::ranges::find(whole_, chunk.hash, &Whole::hash);
    if (chunk.offset == 0) {
      // The hash is only of the name, the time and the size, so the bytes must agree too.
      const uint64_t first = Checksum(chunk.bytes);
      if (file != nullptr && file->first == first) return true;
      if (whole != whole_.end() && whole->first == first && uploads_.Holds(chunk.name, chunk.file_size)) return true;
      if (whole != whole_.end()) whole_.erase(whole);
      file = &Begin(chunk, first);
    } else if (file == nullptr) {
      if (whole != whole_.end()) return true;
      file = Adopt(chunk);
    }
    if (file == nullptr || file->length < chunk.offset) return false;
    if (file->length < chunk.end()) uploads_.Append(*file, chunk.bytes.substr(file->length - chunk.offset));
    if (file->length < chunk.file_size) return true;
    if (repeats_ && chunk.offset > 0) whole_.push_back({chunk.hash, file->first});
    if (whole_.size() > kMostFiles) whole_.pop_front();
    uploads_.Finish(*file);
    return true;
  }

  Uploads::File& Begin(const Chunk& chunk, uint64_t first) {
    std::vector<Uploads::File>& open = uploads_.open();
    const auto is_rival = [&](auto& it) {
      return it.hash == chunk.hash || (it.name == chunk.name && it.origin == chunk.origin);
    };
    for (auto rival = open.begin(); (rival = std::ranges::find_if(open, is_rival)) != open.end();) {
      Abandon(*rival, "another version of it has begun");
    }
    if (open.size() == kMostFiles) Abandon(open.front(), fmt::format("{} later files are unfinished too", kMostFiles));
    return uploads_.Begin({.name = chunk.name, .hash = chunk.hash, .origin = chunk.origin, .first = first});
  }

  // Goes on with a temporary file that Conduit itself left, if it ends just where the chunk starts.
  Uploads::File* Adopt(const Chunk& chunk) {
    const Location left = uploads_.TemporaryFile(chunk.hash);
    if (!repeats_ || left.storage->Stat(left.path).value_or(FileStat()).size != chunk.offset) return nullptr;
    LogInfo("{} goes on from the {} bytes in {}", chunk.name, chunk.offset, left.Uri());
    Uploads::File& file = Begin(chunk, 0);
    constexpr uint64_t kPiece = 16 << 20;
    while (file.length < chunk.offset) {
      const std::string piece = ReadRange(left, file.length, std::min(kPiece, chunk.offset - file.length));
      if (piece.empty()) throw Error(Fault::kChanged, left.Uri() + " has shrunk");
      uploads_.Append(file, piece);
    }
    return &file;
  }

  void Abandon(Uploads::File& file, std::string_view why) {
    LogWarning("the upload of {} is given up after {} bytes: {}", file.name, file.length, why);
    uploads_.Abandon(file);
  }

  Uploads uploads_;
  const bool repeats_;
  std::deque<Whole> whole_;  // The last chunked files that were finished, oldest first.
};

}  // namespace

Outflow SftpDestination(const Settings& settings, const Upstream& upstream, Context& context) {
  const Location folder = ReadSftpFolder(settings, context);
  return {
      .sink = {.make = [folder, repeats = upstream.repeats] { return std::make_unique<Reassembly>(folder, repeats); },
               .folders = {folder},
               .unless_alone = Error(Fault::kUsage, "a file's chunks wait on one node", "keep the state in a folder")},
      .columns = {"name", "hash", "origin", "file_size", "offset", "bytes"},
      .shape = Shape};
}

}  // namespace millrace::conduit
