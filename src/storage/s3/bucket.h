#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/remote/protocol.h"
#include "storage/s3/client.h"

namespace millrace {

// What an object is to hold: first the whole of an object that the store already has, then bytes to send.
struct S3Content {
  std::string base_path;
  FileStat base;  // As Stat gave it. A size of 0 means that there is none.
  InputStream* source = nullptr;
  uint64_t length = 0;
};

// Files and folders, in terms of requests. A path is "/" and a key, and a folder is a prefix that ends in "/".
class S3Bucket {
 public:
  // May send a request more than once. `server` must outlive the bucket.
  using Send = std::function<S3Reply(const S3Request&)>;

  S3Bucket(const Server& server, Send send) : server_(server), send_(std::move(send)) {}

  std::vector<FileStat> List(const std::string& folder) const;
  std::optional<FileStat> Stat(const std::string& path) const;
  std::optional<FileStat> StatObject(const std::string& path) const;

  // Makes `path` appear whole. Unless `replace`, throws kExists; and kChanged if the base is not what it was.
  //
  // A large object goes in parts, and an unfinished upload to the same path is taken up: a part that it holds with the
  // right checksum is not sent again. `token` marks the object, to tell it from another's if the last reply is lost.
  void Write(const std::string& path, const S3Content& content, bool replace, const std::string& token) const;

 private:
  class Writer;

  S3Element ListPage(const std::string& folder, std::map<std::string, std::string> query) const;
  bool IsListed(const std::string& path) const;
  S3Reply Head(const std::string& path) const;

  const Server& server_;
  Send send_;
};

}  // namespace millrace
