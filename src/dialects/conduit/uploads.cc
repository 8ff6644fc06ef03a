#include "dialects/conduit/uploads.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "engine/scratch.h"
#include "state/ledger.h"
#include "storage/checked_copy.h"
#include "storage/transfer.h"

namespace millrace::conduit {
namespace {

using File = Uploads::File;

Value Save(const std::vector<File>& files) {
  Value saved = Value::Array();
  for (const File& file : files) {
    saved.Append(Value::Object({{"name", SaveName(file.name)},
                                {"hash", file.hash},
                                {"origin", SaveName(file.origin)},
                                {"first", file.first},
                                {"draft", file.draft},
                                {"length", file.length},
                                {"checksum", file.checksum},
                                {"abandoned", file.abandoned}}));
  }
  return saved;
}

std::vector<File> Load(const Value& saved) {
  std::vector<File> files;
  for (const Value& file : saved.items()) {
    files.push_back({LoadName(file["name"]), file["hash"].text(), LoadName(file["origin"]), file["first"].uint64(),
                     file["draft"].text(), file["length"].uint64(), file["checksum"].uint64(),
                     file["abandoned"].boolean(), /*has_grown=*/true});
  }
  return files;
}

void Close(File& file) {
  if (!file.stream) return;
  file.stream->Sync();
  std::exchange(file.stream, nullptr)->Close();
}

}  // namespace

class Uploads::Shipment final : public Staged {
 public:
  Shipment(Uploads& uploads, Value receipt)
      : uploads_(uploads), receipt_(std::move(receipt)), open_(uploads.open_), closed_(std::move(uploads.closed_)) {}

  Value Prepare() override {
    for (const File& file : open_) {
      if (file.has_grown) file.stream->Sync();
    }
    std::ranges::for_each(closed_, Close);
    if (!closed_.empty() || std::ranges::any_of(open_, &File::has_grown)) {
      uploads_.spool_.storage->SyncFolder(uploads_.spool_.path);
    }
    receipt_.Set("open", Save(open_));
    receipt_.Set("closed", Save(closed_));
    return receipt_;
  }

  void Publish() override { uploads_.Publish(closed_, open_); }

 private:
  Uploads& uploads_;
  Value receipt_;
  std::vector<File> open_;
  std::vector<File> closed_;
};

void Uploads::Recover(const Recovery& recovery) {
  if (!IsFolder(folder_)) {
    throw Error(Fault::kNotFound, fmt::format("the destination {} is not a folder", folder_.Uri()),
                "make it, or correct directoryPath");
  }
  spool_ = recovery.spool;
  prefix_ = ScratchPrefix(recovery.token, nullptr);
  spool_.storage->MakeFolder(spool_.path);
  Publish(Load(recovery.receipt["closed"]), {});

  open_ = Load(recovery.receipt["open"]);
  std::set<std::string> listed;
  for (File& file : open_) {
    const Location draft = spool_ / file.draft;
    if (draft.storage->Stat(draft.path).value_or(FileStat()).size < file.length) {
      throw Error(
          Fault::kCorrupt,
          fmt::format("{} held {} committed bytes of {}, and no longer does", draft.Uri(), file.length, file.name),
          "put it back");
    }
    file.stream = draft.storage->Continue(draft.path, file.length);
    listed.insert(file.draft);
  }
  RemoveLeftovers(spool_, prefix_, nullptr, listed);
}

bool Uploads::Holds(const std::string& name, uint64_t size) const {
  const auto is_it = [&](const File& file) { return file.name == name && !file.abandoned; };
  if (std::ranges::any_of(closed_, is_it) || std::ranges::count(shipped_, name) > 0) return true;
  const std::optional<FileStat> there = folder_.storage->Stat((folder_ / name).path);
  return there && there->size == size;
}

File& Uploads::Begin(File file) {
  file.draft = NewScratchName(prefix_, nullptr);
  file.stream = spool_.storage->Create((spool_ / file.draft).path);
  return open_.emplace_back(std::move(file));
}

void Uploads::Append(File& file, std::string_view bytes) {
  // A source that is faster than the server must not fill the spool.
  constexpr uint64_t kMostUnsent = 256 << 20;
  if (unsent_ > kMostUnsent) const std::lock_guard wait(sending_);
  file.stream->Write(bytes);
  file.length += bytes.size();
  file.checksum = Checksum(bytes, file.checksum);
  file.has_grown = true;
  unsent_ += bytes.size();
}

void Uploads::Finish(File& file) {
  constexpr size_t kMostDescriptors = 64;
  if (closed_.size() >= kMostDescriptors) Close(file);
  const auto place = open_.begin() + (&file - open_.data());
  closed_.push_back(std::move(*place));
  open_.erase(place);
}

void Uploads::Abandon(File& file) {
  file.abandoned = true;
  file.stream.reset();
  Finish(file);
}

std::unique_ptr<Staged> Uploads::Stage(Value receipt) {
  shipped_.clear();
  for (const File& file : closed_) {
    if (!file.abandoned) shipped_.push_back(file.name);
  }
  auto shipment = std::make_unique<Shipment>(*this, std::move(receipt));
  closed_.clear();
  for (File& file : open_) file.has_grown = false;
  unsent_ = 0;
  return shipment;
}

// A closed file whose draft is gone has been dealt with.
void Uploads::Publish(const std::vector<File>& closed, const std::vector<File>& open) {
  const std::lock_guard lock(sending_);
  for (const File& file : closed) {
    const Location draft = spool_ / file.draft;
    if (!draft.storage->Stat(draft.path)) continue;
    if (file.abandoned) {
      folder_.storage->Remove(TemporaryFile(file.hash).path);
    } else {
      Complete(file);
    }
    draft.storage->Remove(draft.path);
  }
  if (!closed.empty()) spool_.storage->SyncFolder(spool_.path);
  for (const File& file : open) {
    if (file.has_grown) CopyAhead(spool_ / file.draft, file.length, TemporaryFile(file.hash));
  }
}

void Uploads::Complete(const File& file) {
  Storage& server = *folder_.storage;
  const Location temporary = TemporaryFile(file.hash);
  if (!CopyChecked(spool_ / file.draft, file.checksum, temporary) && !std::exchange(has_warned_, true)) {
    LogWarning("files in {} cannot be read back, so their checksums are not compared", folder_.Uri());
  }

  const Location target = folder_ / file.name;
  if (target.path == temporary.path) return;
  const std::optional<FileStat> older = server.Stat(target.path);
  if (older && older->is_folder) {
    throw Error(Fault::kExists, fmt::format("cannot write {}: a folder has that name", target.Uri()), "move it away");
  }
  if (older) server.Remove(target.path);
  if (!server.Rename(temporary.path, target.path)) {
    throw Error(Fault::kDenied, fmt::format("cannot write {}: files cannot be renamed there", target.Uri()));
  }
}

}  // namespace millrace::conduit
