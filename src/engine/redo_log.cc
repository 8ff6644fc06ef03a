#include "engine/redo_log.h"

#include <fmt/core.h>

#include "base/packing.h"
#include "storage/path.h"

namespace millrace {
namespace {

enum Action : uint64_t { kLoad, kMark, kRollBack };

// Each entry follows its size, in this many decimal digits.
constexpr size_t kSizeDigits = 12;

// Fewer only at the end of the file.
std::string ReadUpTo(InputStream& stream, size_t count) {
  std::string bytes(count, '\0');
  size_t filled = 0;
  for (size_t more = 1; filled < count && more > 0; filled += more)
    more = stream.Read(std::span(bytes).subspan(filled));
  bytes.resize(filled);
  return bytes;
}

void LoadAgain(Unpacker& entry, Target& target, const Location& file) {
  std::vector<std::string> columns(entry.Number());
  for (std::string& column : columns) column = entry.Bytes();
  Encoded rows;
  for (uint64_t left = entry.Number(); left > 0; --left) {
    rows.bytes.Append(entry.Bytes());
    rows.EndRecord();
  }
  if (rows.ends.empty()) return;
  const std::vector<Target::Refusal> refused = target.Load(columns, rows);
  if (refused.empty()) return;
  throw Error(Fault::kCorrupt,
              fmt::format("a committed row in {} was accepted before a crash, and is now refused: {}", file.Uri(),
                          refused[0].reason),
              "remove what is in its way, and run the flow again");
}

}  // namespace

RedoLog::RedoLog(Location file) : file_(std::move(file)) {
  file_.storage->MakeFolder(ParentOf(file_.path));
  stream_ = file_.storage->Create(file_.path);
}

void RedoLog::Load(const std::string& sink, const std::vector<std::string>& columns, const Encoded& rows,
                   const std::vector<Target::Refusal>& refused) {
  Packer entry;
  entry.Number(kLoad).Bytes(sink).Number(columns.size());
  for (const std::string& column : columns) entry.Bytes(column);
  entry.Number(rows.ends.size() - refused.size());
  auto next_refused = refused.begin();
  for (size_t i = 0; i < rows.ends.size(); ++i) {
    if (next_refused != refused.end() && next_refused->index == i) {
      ++next_refused;
    } else {
      entry.Bytes(rows.Record(i));
    }
  }
  Write(entry.packed);
}

void RedoLog::Mark() { Write(Packer().Number(kMark).packed); }
void RedoLog::RollBackToMark() { Write(Packer().Number(kRollBack).packed); }

void RedoLog::Write(const std::string& entry) {
  stream_->Write(fmt::format("{:0{}}", entry.size(), kSizeDigits));
  stream_->Write(entry);
}

Location RedoLog::Close() {
  stream_->Sync();
  stream_->Close();
  file_.storage->SyncFolder(ParentOf(file_.path));
  return file_;
}

void RedoLog::Replay(const Location& file, Destination& destination,
                     const std::function<Target&(std::string_view)>& target_of) {
  const std::unique_ptr<InputStream> stream = file.storage->OpenRead(file.path, 0);
  for (std::string size; !(size = ReadUpTo(*stream, kSizeDigits)).empty();) {
    const std::string bytes = ReadUpTo(*stream, std::strtoull(size.c_str(), nullptr, 10));
    Unpacker entry(bytes);
    const uint64_t action = entry.Number();
    if (action == kLoad) {
      LoadAgain(entry, target_of(entry.Bytes()), file);
    } else {
      action == kMark ? destination.Mark() : destination.RollBackToMark();
    }
  }
}

}  // namespace millrace
