#include "storage/stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <functional>

#include "base/error.h"
#include "storage/read_only.h"

namespace millrace {
namespace {

using ReadSomeBytes = std::function<size_t(std::span<char> into)>;

class OnePassInput final : public InputStream {
 public:
  explicit OnePassInput(ReadSomeBytes read) : read_(std::move(read)) {}

  size_t Read(std::span<char> into) override { return read_(into); }

 private:
  ReadSomeBytes read_;
};

class OneFile final : public ReadOnlyStorage {
 public:
  OneFile(std::string name, ReadSomeBytes read) : name_(std::move(name)), read_(std::move(read)) {}

  std::string Uri(const std::string& /*path*/) const override { return name_; }
  std::optional<FileStat> Stat(const std::string& /*path*/) override { return FileStat{.name = name_}; }

  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override {
    if (!read_ || offset != 0) Refuse(path);
    return std::make_unique<OnePassInput>(std::exchange(read_, nullptr));
  }

 private:
  std::string name_;
  ReadSomeBytes read_;
};

Descriptor Open(const std::string& path, int standard, int flags) {
  Descriptor stream(path == "-" ? fcntl(standard, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!stream) throw SystemError(errno, "open", path);
  return stream;
}

}  // namespace

bool IsStream(const std::string& path) {
  if (path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/")) return true;
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
}

Descriptor OpenStream(const std::string& path) {
  return Open(path == "/dev/stdout" ? "-" : path, STDOUT_FILENO, O_WRONLY | O_CREAT | O_TRUNC);
}

Location StreamAsFile(const std::string& path, const std::string& name, const Stop& stop) {
  const auto stream = std::make_shared<Descriptor>(Open(path, STDIN_FILENO, O_RDONLY));
  const auto read = [stream, name, &stop](std::span<char> into) {
    if (!stop.Sleep(Duration::max(), stream->get())) throw Error(Fault::kUnavailable, "stopped while reading " + name);
    return ReadSome(stream->get(), into, name);
  };
  return {std::make_shared<OneFile>(name, read), "/" + name};
}

Location BytesAsFile(std::string bytes, const std::string& name) {
  auto read = [bytes = std::move(bytes), offset = size_t{0}](std::span<char> into) mutable {
    const size_t count = bytes.copy(into.data(), into.size(), offset);
    offset += count;
    return count;
  };
  return {std::make_shared<OneFile>(name, std::move(read)), "/" + name};
}

}  // namespace millrace
