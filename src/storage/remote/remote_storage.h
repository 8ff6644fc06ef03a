#pragma once

#include <functional>
#include <memory>
#include <string>

#include "storage/remote/listing_warnings.h"
#include "storage/remote/pool.h"
#include "storage/remote/protocol.h"

namespace millrace {

// A Storage made of a protocol's connections. It pools them, retries what may pass, resumes transfers, settles calls
// whose reply was lost, and looks before it renames or creates, for servers that would overwrite. A protocol that has
// a better way to do something overrides it. Streams must not outlive their storage.
class RemoteStorage : public Storage {
 public:
  // `connect` logs in, on any thread. A protocol whose writes can land out of order gives in `doubtful_tail` how many
  // bytes at the end of an interrupted upload may hide a hole; they are compared before the upload goes on.
  RemoteStorage(Server server, ConnectionPool::Connect connect, uint64_t doubtful_tail = 0);

  std::string Uri(const std::string& path) const override { return server_.Uri(path); }
  std::vector<FileStat> List(const std::string& folder) override;
  std::optional<FileStat> Stat(const std::string& path) override;
  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override;
  std::unique_ptr<OutputStream> Create(const std::string& path) override;
  std::unique_ptr<OutputStream> Continue(const std::string& path, uint64_t length) override;
  bool Rename(const std::string& from, const std::string& to) override;
  void Remove(const std::string& path) override;
  void MakeFolder(const std::string& folder) override;
  void SyncFolder(const std::string& /*folder*/) override {}  // No protocol offers it.
  void WriteAt(Storage& source, const std::string& from, const std::string& to, uint64_t offset) override;
  void PutWhole(Storage& source, const std::string& from, const std::string& to, const std::string& token) override;
  void Touch(const std::string& path, WallTime modified) override;

 protected:
  const Server& server() const { return server_; }

  // Runs `work` on a pooled connection, and again after a failure that may pass. It must not call this storage.
  void Run(const ConnectionPool::Work& work);

  // Drops the entries whose names could lead out of `folder`, and warns of them.
  std::vector<FileStat> WithPlainNames(const std::string& folder, std::vector<FileStat> entries);

  // The file that is to be copied. Throws kNotFound.
  static FileStat Original(Storage& source, const std::string& from);

 private:
  class Output;

  // Bytes to upload, which can be read again from any place.
  struct Payload {
    uint64_t size = 0;
    std::function<std::unique_ptr<InputStream>(uint64_t offset)> open;
  };

  // With `resume`, what the file holds past `offset` is taken for the start of the payload.
  void Send(const Payload& payload, const std::string& path, uint64_t offset, bool resume);
  uint64_t SoundPart(Connection& connection, const Payload& payload, const std::string& path, uint64_t offset) const;
  void RequireFree(Connection& connection, std::string_view action, const std::string& path) const;

  const Server server_;
  const uint64_t doubtful_tail_;
  ConnectionPool pool_;
  ListingWarnings warnings_;
};

}  // namespace millrace
