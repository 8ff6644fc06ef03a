#include "storage/remote/remote_storage.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "storage/memory_input.h"
#include "storage/path.h"
#include "storage/remote/resuming_input.h"

namespace millrace {
namespace {

// Holds a source to the length that was promised to the server.
class ExactInput final : public InputStream {
 public:
  ExactInput(std::unique_ptr<InputStream> source, uint64_t length, std::string target)
      : source_(std::move(source)), left_(length), target_(std::move(target)) {}

  size_t Read(std::span<char> into) override {
    if (left_ == 0 || into.empty()) return 0;
    const size_t count = source_->Read(into.first(std::min<uint64_t>(into.size(), left_)));
    if (count == 0) throw Error(Fault::kChanged, fmt::format("the file being copied to {} has shrunk", target_));
    left_ -= count;
    return count;
  }

 private:
  std::unique_ptr<InputStream> source_;
  uint64_t left_;
  std::string target_;
};

template <typename Call>
void Tolerating(Fault tolerated, Call call) {
  try {
    call();
  } catch (const Error& error) {
    if (error.fault() != tolerated) throw;
  }
}

}  // namespace

// Sends in large pieces, so that it holds no connection between calls and can send a piece again.
class RemoteStorage::Output final : public OutputStream {
 public:
  Output(RemoteStorage& storage, std::string path, uint64_t length, bool must_empty)
      : storage_(storage), path_(std::move(path)), length_(length), must_empty_(must_empty) {}

  void Write(std::string_view bytes) override {
    constexpr size_t kPieceSize = 8 << 20;
    piece_ += bytes;
    if (piece_.size() >= kPieceSize) Sync();
  }

  void Sync() override {
    if (piece_.empty() && !must_empty_) return;
    const auto open = [&](uint64_t at) { return std::make_unique<MemoryInput>(std::string_view(piece_).substr(at)); };
    storage_.Send({piece_.size(), open}, path_, length_, /*resume=*/length_ > 0);
    length_ += piece_.size();
    piece_.clear();
    must_empty_ = false;
  }

  void Close() override { Sync(); }

 private:
  RemoteStorage& storage_;
  std::string path_;
  uint64_t length_;
  bool must_empty_;
  std::string piece_;
};

RemoteStorage::RemoteStorage(Server server, ConnectionPool::Connect connect, uint64_t doubtful_tail)
    : server_(std::move(server)), doubtful_tail_(doubtful_tail), pool_(server_.connections, std::move(connect)) {}

void RemoteStorage::Run(const ConnectionPool::Work& work) {
  Retry(server_.retry, *server_.stop).Run([&] { pool_.Use(work); });
}

std::vector<FileStat> RemoteStorage::List(const std::string& folder) {
  std::vector<FileStat> entries;
  Run([&](Connection& connection) { entries = connection.List(folder); });
  return WithPlainNames(folder, std::move(entries));
}

std::vector<FileStat> RemoteStorage::WithPlainNames(const std::string& folder, std::vector<FileStat> entries) {
  std::erase_if(entries, [&](const FileStat& entry) {
    if (IsPlainName(entry.name)) return false;
    if (entry.name == "." || entry.name == "..") return true;
    warnings_.Warn(
        fmt::format("ignoring {} in {}: it is not the name of a file in that folder", Quoted(entry.name), Uri(folder)));
    return true;
  });
  return entries;
}

std::optional<FileStat> RemoteStorage::Stat(const std::string& path) {
  std::optional<FileStat> file;
  Run([&](Connection& connection) { file = connection.Stat(path); });
  return file;
}

std::unique_ptr<InputStream> RemoteStorage::OpenRead(const std::string& path, uint64_t offset) {
  std::optional<FileStat> file = Stat(path);
  if (!file) throw server_.Failure(Fault::kNotFound, "open", path, "there is no such file");
  if (file->is_folder) throw server_.Failure(Fault::kUnavailable, "read", path, "it is a folder");
  return OpenResumingInput(server_, pool_, path, std::move(*file), offset);
}

void RemoteStorage::RequireFree(Connection& connection, std::string_view action, const std::string& path) const {
  if (connection.Stat(path)) throw server_.Failure(Fault::kExists, action, path, "it exists");
}

std::unique_ptr<OutputStream> RemoteStorage::Create(const std::string& path) {
  // If the reply is lost, the file that the next attempt finds may be another's lock, so that is kExists too.
  Run([&](Connection& connection) {
    RequireFree(connection, "create", path);
    connection.Create(path);
  });
  return std::make_unique<Output>(*this, path, 0, /*must_empty=*/false);
}

std::unique_ptr<OutputStream> RemoteStorage::Continue(const std::string& path, uint64_t length) {
  return std::make_unique<Output>(*this, path, length, /*must_empty=*/length == 0);
}

bool RemoteStorage::Rename(const std::string& from, const std::string& to) {
  bool asked = false;
  bool renamed = true;
  Run([&](Connection& connection) {
    // Only the reply was lost. The new name proves nothing, since a consumer may have taken the file already.
    if (asked && !connection.Stat(from)) return;
    RequireFree(connection, "rename a file to", to);
    asked = true;
    renamed = connection.Rename(from, to);
  });
  return renamed;
}

void RemoteStorage::Remove(const std::string& path) {
  Tolerating(Fault::kNotFound, [&] { Run([&](Connection& connection) { connection.Remove(path); }); });
}

void RemoteStorage::MakeFolder(const std::string& folder) {
  if (folder == "/") return;
  const std::optional<FileStat> there = Stat(folder);
  if (there && there->is_folder) return;
  if (there) throw server_.Failure(Fault::kUnavailable, "make the folder", folder, "a file has that name");
  MakeFolder(ParentOf(folder));
  Tolerating(Fault::kExists, [&] { Run([&](Connection& connection) { connection.MakeFolder(folder); }); });
}

void RemoteStorage::Touch(const std::string& path, WallTime modified) {
  Tolerating(Fault::kDenied, [&] { Run([&](Connection& connection) { connection.Touch(path, modified); }); });
}

FileStat RemoteStorage::Original(Storage& source, const std::string& from) {
  const std::optional<FileStat> original = source.Stat(from);
  if (!original) throw Error(Fault::kNotFound, fmt::format("cannot copy {}: it is gone", source.Uri(from)));
  return *original;
}

void RemoteStorage::WriteAt(Storage& source, const std::string& from, const std::string& to, uint64_t offset) {
  Send({Original(source, from).size, [&](uint64_t at) { return source.OpenRead(from, at); }}, to, offset,
       /*resume=*/true);
}

void RemoteStorage::PutWhole(Storage& source, const std::string& from, const std::string& to,
                             const std::string& token) {
  Run([&](Connection& connection) { RequireFree(connection, "write", to); });  // Before the upload, not only after it.
  Storage::PutWhole(source, from, to, token);
}

void RemoteStorage::Send(const Payload& payload, const std::string& path, uint64_t offset, bool resume) {
  const auto upload = [&](Connection& connection, uint64_t skip) {
    ExactInput source(payload.open(skip), payload.size - skip, Uri(path));
    return connection.Upload(path, offset + skip, source, payload.size - skip);
  };
  Retry retry(server_.retry, *server_.stop);
  uint64_t furthest = 0;
  const ConnectionPool::Work attempt = [&](Connection& connection) {
    const uint64_t sent = resume ? SoundPart(connection, payload, path, offset) : 0;
    if (sent > furthest) retry.Progressed();
    furthest = std::max(furthest, sent);
    if ((sent > 0 && sent == payload.size) || upload(connection, sent)) return;
    if (offset > 0) {
      throw server_.Failure(Fault::kDenied, "append to", path, "the server only takes whole files",
                            "put ${file_stem()} in the sink's path for a file per input, and keep rejects elsewhere");
    }
    LogInfo("{} cannot be continued on this server, so it is sent again from the start", Uri(path));
    MILLRACE_CHECK(upload(connection, 0));
  };
  retry.Run([&] { pool_.UseToUpload(attempt); });
}

// How much of the payload an earlier attempt is known to have left on the server.
uint64_t RemoteStorage::SoundPart(Connection& connection, const Payload& payload, const std::string& path,
                                  uint64_t offset) const {
  const FileStat file = connection.Stat(path).value_or(FileStat());
  if (file.size < offset || file.size - offset > payload.size) {
    if (offset == 0) return 0;
    throw server_.Failure(Fault::kCorrupt, "append to", path, "something else has changed its length");
  }
  const uint64_t doubtful = std::min(file.size - offset, doubtful_tail_);
  const uint64_t sound = file.size - offset - doubtful;
  if (doubtful == 0) return sound;

  std::string theirs;
  Tolerating(Fault::kDenied, [&] {  // In a folder that takes files but does not show them, the tail is sent again.
    connection.Download(path, file, offset + sound, doubtful, [&](std::string_view bytes) {
      theirs += bytes.substr(0, doubtful - theirs.size());
      return true;
    });
  });
  std::string ours(theirs.size(), '\0');
  ExactInput source(payload.open(sound), ours.size(), Uri(path));
  for (std::span<char> rest = ours; !rest.empty();) rest = rest.subspan(source.Read(rest));
  return sound + (std::ranges::mismatch(ours, theirs).in1 - ours.begin());
}

}  // namespace millrace
