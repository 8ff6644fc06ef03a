#include "storage/smb/smb.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "storage/descriptor.h"
#include "storage/path.h"
#include "storage/sftp/connection.h"
#include "storage/smb/login.h"
#include "storage/uri.h"

namespace millrace {
namespace {

std::string HelperProgram() {
  std::array<char, PATH_MAX> self{};
  if (readlink("/proc/self/exe", self.data(), self.size() - 1) < 0) throw SystemError(errno, "find", "this program");
  return JoinPath(ParentOf(self.data()), "millrace-smb");
}

// In a process group of its own, so that Ctrl-C leaves it to serve the last commit.
pid_t Spawn(std::string program, int input) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const std::array<char*, 2> arguments{program.data(), nullptr};
  const int code = posix_spawn(&process, program.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (code == 0) return process;
  throw sftp::Reason(code == ENOENT ? Fault::kDenied : Fault::kUnavailable, SystemError(code, "run", program).what(),
                     "SMB needs millrace-smb in the same folder as millrace");
}

class HelperChannel final : public sftp::Channel {
 public:
  explicit HelperChannel(std::chrono::milliseconds timeout) : timeout_(timeout) {
    auto [ours, theirs] = SocketPair();
    process_ = Spawn(HelperProgram(), theirs.get());
    socket_ = std::move(ours);
  }

  ~HelperChannel() override {
    kill(process_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
  }

  bool Receive(Buffer& into, std::chrono::milliseconds wait) override {
    if (!Ready(POLLIN, wait)) return false;
    const ssize_t count = recv(socket_.get(), into.Room(sftp::kLargestPiece), sftp::kLargestPiece, MSG_DONTWAIT);
    if (count <= 0) throw Ended();
    into.Extend(count);
    return true;
  }

  void Send(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (!Ready(POLLOUT, timeout_)) throw sftp::Reason(Fault::kUnavailable, "the server did not answer in time");
      const ssize_t count = send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count < 0) throw Ended();
      bytes.remove_prefix(count);
    }
  }

 private:
  static sftp::Reason Ended() { return {Fault::kUnavailable, "millrace-smb ended"}; }

  bool Ready(int16_t event, std::chrono::milliseconds wait) const {
    pollfd watched{socket_.get(), event, 0};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(wait.count()))) > 0;
  }

  std::chrono::milliseconds timeout_;
  Descriptor socket_;
  pid_t process_ = 0;
};

std::shared_ptr<Storage> Open(const Server& server, const Settings& connection) {
  const auto timeout =
      std::min(std::chrono::ceil<std::chrono::milliseconds>(server.timeout), std::chrono::milliseconds(INT_MAX));
  smb::Login login{.host = HostAndPort(server.host, 0),
                   .port = static_cast<uint32_t>(server.port),
                   .domain = connection.Text("domain"),
                   .user = server.user,
                   .password = server.password,
                   .timeout_ms = static_cast<uint32_t>(timeout.count()),
                   .encrypt = connection.Boolean("encrypt")};
  if (const size_t end = login.user.find_first_of(";\\"); end != std::string::npos) {
    login.domain = login.user.substr(0, end);
    login.user.erase(0, end + 1);
  }
  return sftp::MakeStorage(server, sftp::Appends::kYes, [login, timeout] {
    auto channel = std::make_unique<HelperChannel>(timeout);
    Buffer packet;
    login.WriteTo(packet);
    channel->Send(packet.view());
    return channel;
  });
}

}  // namespace

Protocol SmbProtocol() {
  return {.scheme = "smb",
          .default_port = 445,
          .options = {{"domain", OptionType::kText, "SMB: the user's domain, unless the user is given as DOMAIN;user."},
                      {"encrypt", OptionType::kBoolean, "SMB: refuse a server that will not encrypt.", "false"}},
          .open = Open};
}

}  // namespace millrace
