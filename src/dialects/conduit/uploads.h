#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "engine/sink.h"

namespace millrace::conduit {

// Files on their way to a folder on a server, any number at a time. Each grows as a draft in the spool, and every
// commit sends what it has added to `<hash>.tmp`. A whole one is read back, and then takes the place of any file of
// its name. The server never gets a byte that is not committed, so nothing there has to be taken back after a crash.
class Uploads {
 public:
  struct File {
    std::string name;
    std::string hash;
    std::string origin;  // Where it came from, for the caller.
    uint64_t first = 0;  // The checksum of its first chunk, likewise.

    std::string draft;
    uint64_t length = 0;
    uint64_t checksum = 0;
    bool abandoned = false;
    bool has_grown = false;                // Since the last commit.
    std::shared_ptr<OutputStream> stream;  // The commit thread shares it.
  };

  explicit Uploads(Location folder) : folder_(std::move(folder)) {}

  void Recover(const Recovery& recovery);

  std::vector<File>& open() { return open_; }  // Oldest first.
  Location TemporaryFile(const std::string& hash) const { return folder_ / (hash + ".tmp"); }

  // Whether a file of this name is in the folder, or is about to be.
  bool Holds(const std::string& name, uint64_t size) const;

  // All but Append invalidate the references to open files.
  File& Begin(File file);
  void Append(File& file, std::string_view bytes);
  void Finish(File& file);
  void Abandon(File& file);

  // The files are added to `receipt`.
  std::unique_ptr<Staged> Stage(Value receipt);

 private:
  class Shipment;

  void Publish(const std::vector<File>& closed, const std::vector<File>& open);
  void Complete(const File& file);

  const Location folder_;
  Location spool_;
  std::string prefix_;  // Of the drafts' names.

  std::vector<File> open_;
  std::vector<File> closed_;          // Since the last commit.
  std::vector<std::string> shipped_;  // The names of those of the last.
  uint64_t unsent_ = 0;               // Bytes since the last commit.
  std::mutex sending_;
  bool has_warned_ = false;  // That files cannot be read back.
};

}  // namespace millrace::conduit
