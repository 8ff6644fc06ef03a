#include "storage/s3/s3.h"

#include <fmt/core.h>

#include "base/checksum.h"
#include "storage/remote/remote_storage.h"
#include "storage/remote/tls.h"
#include "storage/s3/bucket.h"

namespace millrace {
namespace {

class S3Connection final : public Connection {
 public:
  S3Connection(const Server& server, const S3Settings& settings)
      : server_(server),
        client_(server, settings),
        bucket_(server_, [this](const S3Request& request) { return client_.Send(request); }) {}

  S3Client& client() { return client_; }

  bool reusable() const override { return !client_.keys_refused(); }

  std::vector<FileStat> List(const std::string& folder) override { return bucket_.List(folder); }

  std::optional<FileStat> Stat(const std::string& path) override { return bucket_.Stat(path); }

  void Download(const std::string& path, const FileStat& file, uint64_t offset, uint64_t length,
                const Receiver& receive) override {
    const auto changed = [&] { return server_.Failure(Fault::kChanged, "read", path, "it was replaced or removed"); };
    // Not every store, and not every cache in front of one, honours the two headers.
    const auto check = [&](const HttpResponse& head) {
      if (WithoutQuotes(head.Header("ETag").value_or(file.version)) != file.version) throw changed();
      if (head.Header("Content-Range").value_or("bytes 0-").starts_with(fmt::format("bytes {}-", offset))) return;
      throw server_.Failure(Fault::kDenied, "read", path, fmt::format("the store did not start at byte {}", offset));
    };
    const S3Reply reply = client_.Send({.action = "read",
                                        .path = path,
                                        .headers = {{"Range", fmt::format("bytes={}-{}", offset, offset + length - 1)},
                                                    {"If-Match", '"' + file.version + '"'}},
                                        .expected = {"NoSuchKey", "412", "416"}},
                                       {.take = receive, .check = check});
    if (reply.http.status >= 400) throw changed();
  }

  bool Upload(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) override {
    S3Content content{.base_path = path, .source = &source, .length = length};
    if (offset > 0) content.base = bucket_.StatObject(path).value_or(FileStat());
    if (content.base.size != offset) {
      throw server_.Failure(Fault::kUnavailable, "append to", path, "it has just changed");
    }
    bucket_.Write(path, content, /*replace=*/true, RandomToken());
    return true;
  }

  void Create(const std::string& path) override { bucket_.Write(path, {}, /*replace=*/false, RandomToken()); }

  // A move is then a copy and a removal, which the caller knows how to finish after a crash.
  bool Rename(const std::string& /*from*/, const std::string& /*to*/) override { return false; }

  void Remove(const std::string& path) override {
    client_.Send({.action = "remove", .path = path, .method = "DELETE"});
  }

  void MakeFolder(const std::string& /*folder*/) override {}

 private:
  const Server server_;
  S3Client client_;
  S3Bucket bucket_;
};

// Work of many requests retries each one by itself, so that every page and every part counts as progress.
class S3Storage final : public RemoteStorage {
 public:
  S3Storage(const Server& store, const S3Settings& settings)
      : RemoteStorage(store, [store, settings] { return std::make_unique<S3Connection>(store, settings); }),
        bucket_(server(), [this](const S3Request& request) { return SendWithRetries(request); }) {}

  std::vector<FileStat> List(const std::string& folder) override {
    return WithPlainNames(folder, bucket_.List(folder));
  }

  void MakeFolder(const std::string& /*folder*/) override {}  // A folder exists while there are keys under it.

  // An object cannot grow, so a longer one takes its place.
  void WriteAt(Storage& source, const std::string& from, const std::string& to, uint64_t offset) override {
    const uint64_t end = offset + Original(source, from).size;
    const std::optional<FileStat> there = bucket_.StatObject(to);
    if (there && there->size == end) return;
    S3Content content{.base_path = to, .base = there.value_or(FileStat())};
    if (content.base.size < offset || content.base.size > end) {
      if (offset > 0) throw server().Failure(Fault::kCorrupt, "append to", to, "something else has changed its length");
      content.base = {};
    }
    const std::unique_ptr<InputStream> rest = source.OpenRead(from, content.base.size - offset);
    content.source = rest.get();
    content.length = end - content.base.size;
    bucket_.Write(to, content, /*replace=*/true, RandomToken());
  }

  // An unfinished upload is invisible, so it needs no temporary name.
  void PutWhole(Storage& source, const std::string& from, const std::string& to, const std::string& token) override {
    const FileStat original = Original(source, from);
    if (Stat(to)) throw server().Failure(Fault::kExists, "write", to, "it exists");
    const std::string mark = Hex(Checksum(token));  // Safe in a header, whatever the token holds.
    if (&source == this) return bucket_.Write(to, {.base_path = from, .base = original}, /*replace=*/false, mark);
    const std::unique_ptr<InputStream> bytes = source.OpenRead(from, 0);
    bucket_.Write(to, {.source = bytes.get(), .length = original.size}, /*replace=*/false, mark);
  }

 private:
  S3Reply SendWithRetries(const S3Request& request) {
    S3Reply reply;
    Run([&](Connection& connection) { reply = static_cast<S3Connection&>(connection).client().Send(request); });
    return reply;
  }

  S3Bucket bucket_;
};

void Check(const Settings& connection, std::string_view option, void (*check)(const std::string&)) {
  try {
    if (connection.Has(option)) check(connection.Text(option));
  } catch (const Error& error) {
    connection.Refuse(option, error.what(), error.hint());
  }
}

std::shared_ptr<Storage> Open(const Server& server, const Settings& connection) {
  // The URI names files in saved state, so it must not change when a key is replaced.
  if (!server.user.empty() || !server.password.empty()) {
    connection.Refuse("user", "S3 takes no user and no password", "set access_key and secret_key under connection");
  }
  if (server.port != 0) {
    connection.Refuse("endpoint", "an S3 URI names a bucket, not a server",
                      "write s3://bucket/folder, and set endpoint: http://host:port under connection");
  }
  S3Settings settings{
      .credentials = {connection.Text("access_key"), connection.Text("secret_key"), connection.Text("session_token")},
      .anonymous = connection.Boolean("anonymous"),
      .profile = connection.Text("profile"),
      .region = connection.Text("region"),
      .endpoint = connection.Text("endpoint"),
      .ca_file = CaFile(server, connection)};
  if (connection.Has("path_style")) settings.path_style = connection.Boolean("path_style");
  const AwsCredentials& keys = settings.credentials;
  if (keys != AwsCredentials() && (keys.access_key.empty() || keys.secret_key.empty())) {
    connection.Refuse("access_key", "access_key and secret_key go together", "give both, or neither");
  }
  if (settings.anonymous && keys != AwsCredentials()) {
    connection.Refuse("anonymous", "anonymous requests have no keys", "remove one or the other");
  }
  Check(connection, "region", CheckS3Region);
  Check(connection, "endpoint", CheckS3Endpoint);
  return std::make_shared<S3Storage>(server, settings);
}

}  // namespace

Protocol S3Protocol() {
  return {.scheme = "s3",
          .options = {{"access_key", OptionType::kText,
                       "S3: the ID of the access key. Without it, keys come from the AWS variables or from a profile."},
                      {"secret_key", OptionType::kSecret, "S3: the secret that goes with access_key."},
                      {"session_token", OptionType::kSecret, "S3: the token that goes with temporary keys."},
                      {"profile", OptionType::kText, "S3: a profile in ~/.aws/credentials and ~/.aws/config."},
                      {"anonymous", OptionType::kBoolean, "S3: whether to use no keys, for a public bucket.", "false"},
                      {"region", OptionType::kText,
                       "S3: the bucket's region. Else AWS_REGION, the profile's, or us-east-1."},
                      {"endpoint", OptionType::kText,
                       "S3: the URL of a compatible store. Else AWS_ENDPOINT_URL, the profile's, or Amazon's."},
                      {"path_style", OptionType::kBoolean,
                       "S3: whether the bucket goes in the path, and not in the host name. By default it does with an "
                       "endpoint."},
                      CaFileOption()},
          .open = Open};
}

}  // namespace millrace
