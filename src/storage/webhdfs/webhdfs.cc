#include "storage/webhdfs/webhdfs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "storage/path.h"
#include "storage/remote/remote_storage.h"
#include "storage/remote/tls.h"
#include "storage/uri.h"
#include "storage/webhdfs/client.h"

namespace millrace {
namespace {

using Milliseconds = std::chrono::milliseconds;

constexpr uint64_t kWorthResuming = 1 << 20;
constexpr Milliseconds kPatience{3000};

bool Mentions(const Error& error, std::string_view words) {
  return std::string_view(error.what()).find(words) != std::string_view::npos;
}

class WebHdfsConnection final : public Connection {
 public:
  WebHdfsConnection(const Server& server, const WebHdfsSettings& settings)
      : server_(server), client_(server, settings) {}

  std::vector<FileStat> List(const std::string& folder) override {
    std::vector<FileStat> entries;
    while (pages_) {
      const std::string after = entries.empty() ? "" : entries.back().name;
      const std::string query = "op=LISTSTATUS_BATCH" + (after.empty() ? "" : "&startAfter=" + PercentEncode(after));
      const std::optional<Value> reply = client_.CallIfKnown({"list", folder, "GET", query});
      pages_ = reply.has_value();
      if (!pages_) break;
      const Value& page = (*reply)["DirectoryListing"];
      AddEntries(folder, page["partialListing"], entries);
      if (page["remainingEntries"].int64() == 0) return entries;
      if (entries.empty() || entries.back().name == after) throw Malformed("list", folder);
    }
    entries.clear();
    AddEntries(folder, client_.Call({"list", folder, "GET", "op=LISTSTATUS"}), entries);
    return entries;
  }

  std::optional<FileStat> Stat(const std::string& path) override {
    try {
      return Describe(path, NameOf(path), client_.Call({"examine", path, "GET", "op=GETFILESTATUS"})["FileStatus"]);
    } catch (const Error& error) {
      if (error.fault() != Fault::kNotFound) throw;
      return std::nullopt;
    }
  }

  void Download(const std::string& path, const FileStat& /*file*/, uint64_t offset, uint64_t length,
                const Receiver& receive) override {
    client_.Transfer({"read", path, "GET", fmt::format("op=OPEN&offset={}&length={}", offset, length)},
                     {.take = receive});
  }

  bool Upload(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) override {
    const HttpStreams bytes{.read = [&](std::span<char> into) { return source.Read(into); }, .length = length};
    if (offset == 0) {
      // A file that looks empty may hold the start of a broken upload, which the caller can then build on.
      const std::optional<FileStat> there = Stat(path);
      if (there && there->size == 0 && length >= kWorthResuming && AwaitClosed(path)) RequireSize(path, 0);
      client_.Transfer({"write", path, "PUT", "op=CREATE&permission=644&overwrite=true"}, bytes);
    } else {
      // APPEND takes no offset, so the length must be certain.
      if (!AwaitClosed(path))
        throw server_.Failure(Fault::kUnavailable, "append to", path, "it is still open for writing");
      RequireSize(path, offset);
      client_.Transfer({"append to", path, "POST", "op=APPEND"}, bytes);
    }
    RequireSize(path, offset + length);
    return true;
  }

  void Create(const std::string& path) override {
    try {
      client_.Transfer({"create", path, "PUT", "op=CREATE&permission=644&overwrite=false"}, {});
    } catch (const Error& error) {
      // While its maker still has it open, the refusal has another name.
      if (error.fault() != Fault::kUnavailable || !Stat(path)) throw;
      throw server_.Failure(Fault::kExists, "create", path, "it exists");
    }
  }

  // With an option, a rename says why it failed, and does not move the file into a folder of the target's name.
  bool Rename(const std::string& from, const std::string& to) override {
    const std::string query = "op=RENAME&renameoptions=NONE&destination=" + PercentEncode(client_.Native(to));
    try {
      const Value reply = client_.Call({"rename", from, "PUT", query});
      if (reply.is_null() || reply["boolean"].boolean()) return true;
    } catch (const Error& error) {
      if (!Mentions(error, "encryption zone")) throw;
      return false;
    }
    // HttpFS ignores the option, and answers only "false".
    if (Stat(to)) throw server_.Failure(Fault::kExists, "rename a file to", to, "it exists");
    throw server_.Failure(Fault::kNotFound, "rename", from, "it or the folder for it does not exist");
  }

  void Remove(const std::string& path) override {
    client_.Call({"remove", path, "DELETE", "op=DELETE&recursive=false"});
  }

  void MakeFolder(const std::string& folder) override { client_.Call({"make the folder", folder, "PUT", "op=MKDIRS"}); }

  void Touch(const std::string& path, WallTime modified) override {
    const int64_t time = std::chrono::floor<Milliseconds>(modified.time_since_epoch()).count();
    client_.Call({"set the time of", path, "PUT", fmt::format("op=SETTIMES&modificationtime={}", time)});
  }

 private:
  Error Malformed(std::string_view action, const std::string& path) const {
    return server_.Failure(Fault::kDenied, action, path, "the reply is not one of WebHDFS", "check the port");
  }

  FileStat Describe(const std::string& path, std::string_view name, const Value& status) const {
    if (status["type"].is_null() || status["length"].is_null()) throw Malformed("examine", path);
    const Milliseconds latest = std::chrono::floor<Milliseconds>(WallTime::duration::max());
    return {.name = std::string(name),
            .is_folder = status["type"].text() == "DIRECTORY",
            .size = status["length"].uint64(),
            .modified = WallTime(std::clamp(Milliseconds(status["modificationTime"].int64()), Milliseconds(), latest)),
            .identity = status["fileId"].uint64() == 0 ? "" : status["fileId"].text()};
  }

  void AddEntries(const std::string& folder, const Value& listing, std::vector<FileStat>& entries) const {
    const Value& statuses = listing["FileStatuses"]["FileStatus"];
    if (statuses.type() != Value::Type::kArray) throw Malformed("list", folder);
    for (const Value& status : statuses.items()) {
      const std::string& name = status["pathSuffix"].text();
      if (name.empty()) throw server_.Failure(Fault::kUnavailable, "list", folder, "it is a file");
      entries.push_back(Describe(folder, name, status));
    }
  }

  // The length of a file lags while an upload has it open, as a broken one does until its DataNode notices. An empty
  // APPEND succeeds only once that is over.
  bool AwaitClosed(const std::string& path) {
    for (const Instant deadline = Now() + kPatience;;) {
      try {
        client_.Transfer({"append to", path, "POST", "op=APPEND"}, {});
        return true;
      } catch (const Error& error) {
        if (!Mentions(error, "AlreadyBeingCreated") && !Mentions(error, "RecoveryInProgress")) throw;
      }
      if (Now() > deadline || !server_.stop->Sleep(kPatience / 20)) return false;
    }
  }

  // A file that is gone may have been taken by its consumer.
  void RequireSize(const std::string& path, uint64_t size) {
    const std::optional<FileStat> file = Stat(path);
    if (!file || file->size == size) return;
    throw server_.Failure(Fault::kUnavailable, "write", path,
                          fmt::format("it has {} bytes instead of {}", file->size, size));
  }

  const Server server_;
  WebHdfsClient client_;
  bool pages_ = true;  // Hadoop has listed in pages since 2.8.
};

// As Hadoop's own client does.
std::string ChooseUser(const Server& server) {
  if (!server.user.empty()) return server.user;
  for (const char* variable : {"HADOOP_USER_NAME", "USER"}) {
    if (const char* name = std::getenv(variable)) return name;
  }
  return {};
}

std::shared_ptr<Storage> Open(const Server& server, const Settings& connection) {
  WebHdfsSettings settings{.tls = server.scheme == "swebhdfs",
                           .port = server.port,
                           .user = ChooseUser(server),
                           .delegation_token = connection.Text("delegation_token"),
                           .ca_file = CaFile(server, connection)};
  if (server.scheme == "hdfs") {
    settings.port = static_cast<int>(std::clamp<int64_t>(connection.Integer("http_port"), 1, UINT16_MAX));
    if (settings.port != connection.Integer("http_port")) {
      connection.Refuse("http_port", "http_port is out of range", "a number from 1 to 65535");
    }
  } else if (connection.Has("http_port")) {
    connection.Refuse("http_port", "http_port is for hdfs:// URIs", "put the port in the URI");
  }
  if (!server.password.empty()) {
    connection.Refuse("password", "WebHDFS takes no password", "set user alone, or delegation_token");
  }
  if (connection.Has("datanode")) {
    try {
      const ParsedUri address = ParseAuthority(connection.Text("datanode"));
      settings.datanode = HostAndPort(address.host, address.port);
    } catch (const Error&) {
      connection.Refuse("datanode", "datanode is not an address", "write host:port");
    }
  }
  return std::make_shared<RemoteStorage>(
      server, [server, settings] { return std::make_unique<WebHdfsConnection>(server, settings); });
}

Protocol Scheme(std::string_view scheme, int default_port) {
  return {.scheme = scheme,
          .default_port = default_port,
          .options = {{"http_port", OptionType::kInteger,
                       "HDFS: the NameNode's HTTP port, for an hdfs:// URI. Hadoop 2 uses 50070.", "9870"},
                      {"delegation_token", OptionType::kSecret, "HDFS: a token, for a cluster that uses Kerberos."},
                      {"datanode", OptionType::kText,
                       "HDFS: the host:port of one DataNode to read and write through, if the cluster's own host names "
                       "cannot be reached."},
                      CaFileOption()},
          .open = Open};
}

}  // namespace

Protocol WebHdfsProtocol() { return Scheme("webhdfs", 9870); }
Protocol SecureWebHdfsProtocol() { return Scheme("swebhdfs", 9871); }
Protocol HdfsProtocol() { return Scheme("hdfs", 8020); }

}  // namespace millrace
