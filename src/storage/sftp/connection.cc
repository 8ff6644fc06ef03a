#include "storage/sftp/connection.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>

#include "base/checksum.h"
#include "storage/memory_input.h"
#include "storage/path.h"
#include "storage/remote/remote_storage.h"
#include "storage/sftp/client.h"
#include "storage/sftp/transfers.h"

namespace millrace::sftp {
namespace {

constexpr uint32_t kPieceThatAllTake = 32 << 10;

bool ClimbsOnWindows(const std::string& path) {
  return path.find("..\\") != std::string::npos || path.find("\\..") != std::string::npos;
}

// The path as the server is given it.
std::string OnServer(const std::string& path) {
  if (ClimbsOnWindows(path)) {
    throw Reason(Fault::kDenied, "on a Windows server this name would lead out of its folder", "rename the file");
  }
  if (path == "/~") return ".";
  return path.starts_with("/~/") ? "./" + path.substr(3) : path;
}

// An entry of unknown type is taken for a file.
uint32_t TypeOf(const Attributes& attributes) {
  const uint32_t type = attributes.mode.value_or(0) & S_IFMT;
  return type != 0 ? type : S_IFREG;
}

FileStat ToFileStat(std::string_view name, const Attributes& attributes) {
  const bool is_folder = TypeOf(attributes) == S_IFDIR;
  if (!is_folder && !attributes.size) {
    throw Reason(Fault::kDenied, "the server does not give sizes, so a whole file cannot be told from a part");
  }
  return {.name = std::string(name),
          .is_folder = is_folder,
          .size = attributes.size.value_or(0),
          .modified = WallTime(std::chrono::seconds(attributes.modified.value_or(0)))};
}

class SftpConnection final : public Connection {
 public:
  SftpConnection(Server server, std::unique_ptr<Channel> channel, std::shared_ptr<std::atomic<Appends>> appends)
      : server_(std::move(server)), appends_(std::move(appends)), client_(std::move(channel), server_.timeout) {
    if (client_.Supports(kLimitsExtension)) limits_request_ = client_.Ask(Type::kExtended, kLimitsExtension);
  }

  bool reusable() const override { return !left_open_; }

  std::vector<FileStat> List(const std::string& folder) override {
    return Doing("list", folder, [&] {
      std::vector<FileStat> entries;
      for (const auto& [name, attributes] : ReadFolder(folder)) {
        if (std::optional<FileStat> entry = ToEntry(folder, name, attributes)) entries.push_back(std::move(*entry));
      }
      return entries;
    });
  }

  std::optional<FileStat> Stat(const std::string& path) override {
    return Doing("examine", path, [&] {
      const std::optional<Attributes> attributes = Examine(path);
      return attributes ? std::optional(ToFileStat(NameOf(path), *attributes)) : std::nullopt;
    });
  }

  void Download(const std::string& path, const FileStat& /*file*/, uint64_t offset, uint64_t length,
                const Receiver& receive) override {
    Doing("read", path, [&] {
      const std::string handle = Opened(Open(path, kForReading));
      if (ReadPipelined(client_, {handle, offset, length, limits().read}, receive)) Close(handle);
    });
  }

  bool Upload(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) override {
    return Doing("write", path, [&] {
      if (offset > 0 && !CanAppendIn(ParentOf(path))) return false;
      Write(path, offset, source, length);
      return true;
    });
  }

  void Create(const std::string& path) override {
    Doing("create", path, [&] { Close(Opened(UnlessTaken(path, Open(path, kForWriting | kCreate | kExclusive)))); });
  }

  bool Rename(const std::string& from, const std::string& to) override {
    return Doing("rename " + server_.Uri(from) + " to", to, [&] {
      const PacketReader reply = UnlessTaken(to, client_.Call(Type::kRename, OnServer(from), OnServer(to)));
      const Status status = StatusOf(reply);
      if ((status == Status::kFailure || status == Status::kUnsupported) && ParentOf(from) != ParentOf(to)) {
        if (Examine(from) && Examine(ParentOf(to))) return false;  // Two devices, as far as can be told.
        throw Reason(Fault::kNotFound, "the file or the folder does not exist");
      }
      Expect(Type::kStatus, reply);
      return true;
    });
  }

  void Remove(const std::string& path) override {
    Doing("remove", path, [&] { Expect(Type::kStatus, client_.Call(Type::kRemove, OnServer(path))); });
  }

  void MakeFolder(const std::string& folder) override {
    Doing("make the folder", folder, [&] {
      Expect(Type::kStatus, UnlessTaken(folder, client_.Call(Type::kMakeFolder, OnServer(folder), Attributes())));
    });
  }

  // Many servers refuse, each in its own words, so the answer is of no account.
  void Touch(const std::string& path, WallTime modified) override {
    const Attributes time{.modified = static_cast<uint32_t>(std::chrono::system_clock::to_time_t(modified))};
    Doing("set the time of", path, [&] { client_.Call(Type::kSetStat, OnServer(path), time); });
  }

 private:
  struct Limits {
    uint32_t read = kPieceThatAllTake;
    uint32_t write = kPieceThatAllTake;
  };

  template <typename Work>
  std::invoke_result_t<Work> Doing(std::string_view action, const std::string& path, Work work) {
    try {
      return work();
    } catch (const Reason& reason) {
      throw server_.Failure(reason.fault(), action, path, reason.what(), reason.hint());
    }
  }

  // Asked for at the login and collected when first needed, which saves a round trip.
  const Limits& limits() {
    if (!limits_request_) return limits_;
    PacketReader reply = client_.Await(*std::exchange(limits_request_, std::nullopt));
    if (reply.type() != Type::kExtendedReply) return limits_;
    reply.LongNumber();
    for (uint32_t* limit : {&limits_.read, &limits_.write}) {
      if (const uint64_t stated = reply.LongNumber()) *limit = std::min<uint64_t>(stated, kLargestPiece);
    }
    return limits_;
  }

  void Write(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) {
    const std::string handle = Opened(Open(path, offset == 0 ? kForWriting | kCreate | kTruncate : kForWriting));
    WritePipelined(client_, {handle, offset, length, limits().write}, source);
    if (client_.Supports(kFsyncExtension)) Sync(handle);
    Close(handle);
  }

  // A server that can sync sits on a file system. Any other may be a front for an object store, and some of those empty
  // every file that is opened for writing. So the first append is tried on a scratch file.
  bool CanAppendIn(const std::string& folder) {
    if (*appends_ == Appends::kUnknown && !client_.Supports(kFsyncExtension)) {
      const std::string scratch = JoinPath(folder, ".millrace-" + RandomToken() + ".probe");
      MemoryInput first("a");
      Write(scratch, 0, first, 1);
      const bool appended = UseOnce(scratch, kForWriting, Type::kWrite, uint64_t{1}, std::string_view("b")) &&
                            UseOnce(scratch, kForReading, Type::kRead, uint64_t{0}, uint32_t{2}) == "ab";
      client_.Call(Type::kRemove, OnServer(scratch));
      *appends_ = appended ? Appends::kYes : Appends::kNo;
    }
    return *appends_ != Appends::kNo;
  }

  // Opens a file for one request. Returns any bytes in the reply, or nothing if the server refused any step.
  template <typename... Fields>
  std::optional<std::string> UseOnce(const std::string& path, OpenFlag flag, Type type, const Fields&... fields) {
    const PacketReader opened = Open(path, flag);
    if (opened.type() != Type::kHandle) return std::nullopt;
    const std::string handle(PacketReader(opened).Text());
    PacketReader reply = client_.Call(type, handle, fields...);
    const bool done = StatusOf(reply) == Status::kOk;
    const std::string bytes(reply.type() == Type::kData ? reply.Text() : "");
    const bool closed = StatusOf(client_.Call(Type::kClose, handle)) == Status::kOk;
    return done && closed ? std::optional(bytes) : std::nullopt;
  }

  PacketReader Open(const std::string& path, uint32_t flags) {
    return client_.Call(Type::kOpen, OnServer(path), flags, Attributes());
  }

  std::string Opened(const PacketReader& reply) {
    std::string handle(Expect(Type::kHandle, reply).Text());
    left_open_ = true;
    return handle;
  }

  void Sync(std::string_view handle) {
    const PacketReader reply = client_.Call(Type::kExtended, kFsyncExtension, handle);
    if (StatusOf(reply) != Status::kUnsupported) Expect(Type::kStatus, reply);
  }

  void Close(std::string_view handle) {
    Expect(Type::kStatus, client_.Call(Type::kClose, handle));
    left_open_ = false;
  }

  // Follows links.
  std::optional<Attributes> Examine(const std::string& path) {
    const PacketReader reply = client_.Call(Type::kStat, OnServer(path));
    if (StatusOf(reply) == Status::kNoSuchFile) return std::nullopt;
    return Expect(Type::kAttributes, reply).FileAttributes();
  }

  // Version 3 has no status for a name that is taken, so after a refusal this looks.
  PacketReader UnlessTaken(const std::string& path, const PacketReader& reply) {
    const Status status = StatusOf(reply);
    if (status == Status::kOk || status == Status::kNoSuchFile || status == Status::kConnectionLost) return reply;
    refusal_ = reply.whole();
    if (StatusOf(client_.Call(Type::kStat, OnServer(path))) == Status::kOk) throw Reason(Fault::kExists, "it exists");
    return PacketReader(refusal_);
  }

  std::vector<std::pair<std::string, Attributes>> ReadFolder(const std::string& folder) {
    const PacketReader opened = client_.Call(Type::kOpenFolder, OnServer(folder));
    if (StatusOf(opened) == Status::kNoSuchFile) {
      const bool may_mean_home = server_.scheme == "sftp" && !folder.starts_with("/~");
      throw Reason(Fault::kNotFound, "there is no such folder",
                   may_mean_home ? fmt::format("if it is in the login folder, write /~{}", folder) : "");
    }
    const std::string handle = Opened(opened);
    std::vector<std::pair<std::string, Attributes>> entries;
    for (;;) {
      const PacketReader reply = client_.Call(Type::kReadFolder, handle);
      if (StatusOf(reply) == Status::kEnd) break;
      PacketReader names = Expect(Type::kNames, reply);
      uint32_t count = names.Number();
      if (count == 0) break;
      for (; count > 0; --count) {
        const std::string_view name = names.Text();
        names.Text();  // A line as `ls -l` prints it.
        entries.emplace_back(name, names.FileAttributes());
      }
    }
    Close(handle);
    return entries;
  }

  // Nothing for what is neither a file, a link to a file, nor a folder.
  std::optional<FileStat> ToEntry(const std::string& folder, const std::string& name, Attributes attributes) {
    // Such a name is never sent back. It is listed so that it is reported.
    if (!IsPlainName(name) || ClimbsOnWindows(name)) return FileStat{.name = name};
    const bool is_link = TypeOf(attributes) == S_IFLNK;
    if (is_link || !attributes.mode || !attributes.size || !attributes.modified) {
      const PacketReader reply = client_.Call(Type::kStat, OnServer(JoinPath(folder, name)));
      if (StatusOf(reply) == Status::kNoSuchFile || (is_link && StatusOf(reply) != Status::kOk)) return std::nullopt;
      attributes = Expect(Type::kAttributes, reply).FileAttributes();
    }
    const bool listed = TypeOf(attributes) == S_IFREG || (TypeOf(attributes) == S_IFDIR && !is_link);
    return listed ? std::optional(ToFileStat(name, attributes)) : std::nullopt;
  }

  const Server server_;
  std::shared_ptr<std::atomic<Appends>> appends_;  // What any connection to the server has found out.
  Client client_;
  std::optional<uint32_t> limits_request_;
  Limits limits_;
  bool left_open_ = false;  // A file is open, perhaps with requests in flight.
  std::string refusal_;     // Keeps a reply through the next call.
};

}  // namespace

std::shared_ptr<Storage> MakeStorage(const Server& server, Appends appends,
                                     std::function<std::unique_ptr<Channel>()> open) {
  auto connect = [server, known = std::make_shared<std::atomic<Appends>>(appends), open = std::move(open)] {
    try {
      return std::make_unique<SftpConnection>(server, open(), known);
    } catch (const Reason& reason) {
      throw server.Failure(reason.fault(), "log in to", "", reason.what(), reason.hint());
    }
  };
  return std::make_shared<RemoteStorage>(server, std::move(connect), kWriteWindow);
}

}  // namespace millrace::sftp
