#include "dialects/wso2/inbound/failed_moves.h"

#include <fmt/core.h>

#include "base/java.h"
#include "base/text.h"
#include "dialects/wso2/inbound/vfs_uri.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace::wso2 {
namespace {

Location MarkerOf(const Location& file) { return {file.storage, fmt::format("{}{}", file.path, kFailedMoveEnding)}; }

void WriteFrom(const Location& file, uint64_t offset, std::string_view text) {
  const std::unique_ptr<OutputStream> stream = file.storage->Continue(file.path, offset);
  stream->Write(text);
  stream->Close();
}

}  // namespace

FailedMoves::FailedMoves(const Parameters& parameters, Locator& locator)
    : takes_refuge_(parameters.Integer("FailedRecordNextRetryDuration", 1) > 0),
      list_(locator.Local(parameters.Text("FailedRecordsFileDestination", "repository/conf/") +
                          parameters.Text("FailedRecordsFileName", "vfs-move-failed-records.properties"))) {
  const std::optional<VfsUri> refuge = LocateParameter(parameters, "MoveAfterFailedMove", locator);
  if (!refuge) return;
  refuge_ = refuge->location;
  time_format_ = parameters.TimeFormat("MoveFailedRecordTimestampFormat", "dd-MM-yyyy HH:mm:ss");
}

void FailedMoves::Unmark(const Location& file) const {
  const Location marker = MarkerOf(file);
  if (marker.storage->Stat(marker.path)) marker.storage->Remove(marker.path);
}

std::optional<std::string> FailedMoves::Record(const Location& file) {
  if (!refuge_) {
    WriteFrom(MarkerOf(file), 0, std::to_string(EpochMillis()));
    return std::nullopt;
  }
  if (!listed_.contains(file.path)) AddToList(file);
  if (!takes_refuge_) return std::nullopt;
  const std::string path = MoveFile(file, *refuge_ / NameOf(file.path));
  refuge_->storage->SyncFolder(refuge_->path);
  file.storage->SyncFolder(ParentOf(file.path));
  listed_.erase(file.path);
  return refuge_->storage->Uri(path);
}

void FailedMoves::AddToList(const Location& file) {
  list_.storage->MakeFolder(ParentOf(list_.path));
  WriteFrom(list_, list_.storage->Stat(list_.path).value_or(FileStat()).size,
            fmt::format("{} {}\n", Printable(NameOf(file.path)), time_format_->Format(WallNow())));
  listed_.insert(file.path);
}

}  // namespace millrace::wso2
