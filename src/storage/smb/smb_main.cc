// millrace-smb: answers SFTP requests on the socket that is its standard input, from the shares of one SMB server.
// It is the only program linked with libsmbclient. It serves just the requests that millrace makes.

#include <fcntl.h>
#include <fmt/core.h>
#include <libsmbclient.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <thread>

#include "storage/descriptor.h"
#include "storage/sftp/wire.h"
#include "storage/smb/login.h"

namespace millrace::smb {
namespace {

using sftp::Attributes;
using sftp::PacketReader;
using sftp::PacketWriter;
using sftp::Status;
using sftp::Type;

// Ends a request with a status.
struct Outcome {
  Status status;
  std::string message;
};

Outcome OutcomeOf(int code) {
  switch (code) {
    case ENOENT:
    case ENOTDIR:
      return {Status::kNoSuchFile, "no such share, folder or file"};
    case EPERM:
    case EACCES:
      return {Status::kDenied, "the login or the access is denied"};
    case EROFS:
      return {Status::kDenied, std::strerror(code)};
    case EEXIST:
    case EBUSY:
    case ENOSPC:
    case EDQUOT:
    case EXDEV:
    case EISDIR:
      return {Status::kFailure, std::strerror(code)};
    default:
      return {Status::kConnectionLost, fmt::format("the connection failed: {}", std::strerror(code))};
  }
}

template <typename Result>
Result Checked(Result result) {
  if constexpr (std::is_pointer_v<Result>) {
    if (result != nullptr) return result;
  } else if (result >= 0) {
    return result;
  }
  throw OutcomeOf(errno);
}

Attributes ToAttributes(const struct stat& status) {
  return {status.st_size, status.st_mode, static_cast<uint32_t>(status.st_mtime)};
}

class Bridge {
 public:
  explicit Bridge(Login login) : login_(std::move(login)), smb_(smbc_new_context()) {
    stdout = open_memstream(&printed_, &printed_size_);
    MILLRACE_CHECK(smb_ != nullptr && stdout != nullptr);
    smbc_setLogCallback(smb_, nullptr, [](void*, int, const char*) {});
    smbc_setOptionUserData(smb_, &login_);
    smbc_setFunctionAuthDataWithContext(smb_, GiveLogin);
    smbc_setOptionNoAutoAnonymousLogin(smb_, 1);
    smbc_setOptionUseCCache(smb_, 0);
    smbc_setPort(smb_, login_.port);
    smbc_setTimeout(smb_, static_cast<int>(login_.timeout_ms));
    if (login_.encrypt) smbc_setOptionSmbEncryptionLevel(smb_, SMBC_ENCRYPTLEVEL_REQUIRE);
    MILLRACE_CHECK(smbc_setOptionProtocols(smb_, "SMB2_02", "SMB3") && smbc_init_context(smb_) != nullptr);
  }

  void Answer(PacketReader request, Buffer& reply) {
    Outcome outcome{Status::kOk};
    try {
      Serve(request, reply);
      if (login_.encrypt && FailedToEncrypt()) throw Outcome{Status::kUnsupported, "it cannot encrypt"};
      if (!reply.empty()) return;
    } catch (const Outcome& thrown) {
      outcome = thrown;
      reply.Clear();
    }
    PacketWriter(reply, Type::kStatus, request.id()).Add(static_cast<uint32_t>(outcome.status)).Add(outcome.message);
  }

 private:
  static void GiveLogin(SMBCCTX* smb, const char* /*server*/, const char* /*share*/, char* domain, int domain_size,
                        char* user, int user_size, char* password, int password_size) {
    const auto& login = *static_cast<const Login*>(smbc_getOptionUserData(smb));
    if (!login.domain.empty()) std::snprintf(domain, domain_size, "%s", login.domain.c_str());
    std::snprintf(user, user_size, "%s", login.user.empty() ? "guest" : login.user.c_str());
    std::snprintf(password, password_size, "%s", login.password.c_str());
  }

  // Where it cannot encrypt, libsmbclient 4.17 prints a line and goes on in the clear. It connects only for a request
  // that names a path, so no content has passed by then.
  bool FailedToEncrypt() const {
    std::fflush(stdout);
    return std::string_view(printed_, printed_size_).find("Encryption required") != std::string_view::npos;
  }

  // A backslash would start another part of the path, a colon names a stream, and the rest are wildcards.
  std::string Url(std::string_view path) const {
    std::string url = "smb://" + login_.host;
    for (const char c : path) {
      if (static_cast<unsigned char>(c) < ' ' || std::strchr("\\:*?\"<>|", c) != nullptr) {
        throw Outcome{Status::kBadMessage, "an SMB name cannot hold \\ : * ? \" < > | or a control character"};
      }
      url += c == '/' ? "/" : fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return url;
  }

  // Leaves `reply` empty for a plain success.
  void Serve(PacketReader& request, Buffer& reply) {
    const auto answer = [&](Type type) { return PacketWriter(reply, type, request.id()); };
    if (request.type() == Type::kInit) {
      answer(Type::kVersion).Add(sftp::kLimitsExtension).Add("1");
      return;
    }
    const std::string_view subject = request.Text();  // A path, the handle, or the name of an extension.
    switch (request.type()) {
      case Type::kExtended:
        answer(Type::kExtendedReply).Add(uint64_t{sftp::kLargestPacket}).Add(kPiece).Add(kPiece).Add(uint64_t{1});
        return;
      case Type::kStat: {
        const Attributes attributes = Stat(subject);
        answer(Type::kAttributes).Add(attributes);
        return;
      }
      case Type::kOpen:
      case Type::kOpenFolder:
        Open(Url(subject), request);
        answer(Type::kHandle).Add("the only one");
        return;
      case Type::kRead: {
        const std::string_view bytes = Read(request);
        answer(Type::kData).Add(bytes);
        return;
      }
      case Type::kReadFolder:
        return ReadFolder(request.id(), reply);
      case Type::kWrite:
        return Write(request);
      case Type::kClose:
        Checked((is_folder_ ? smbc_getFunctionClosedir(smb_) : smbc_getFunctionClose(smb_))(smb_, open_));
        return;
      case Type::kRename:
        Checked(smbc_getFunctionRename(smb_)(smb_, Url(subject).c_str(), smb_, Url(request.Text()).c_str()));
        return;
      case Type::kRemove:
        Checked(smbc_getFunctionUnlink(smb_)(smb_, Url(subject).c_str()));
        return;
      case Type::kMakeFolder:
        Checked(smbc_getFunctionMkdir(smb_)(smb_, Url(subject).c_str(), 0777));
        return;
      case Type::kSetStat: {
        const timeval time{request.FileAttributes().modified.value_or(0), 0};
        Checked(smbc_getFunctionUtimes(smb_)(smb_, Url(subject).c_str(), std::array{time, time}.data()));
        return;
      }
      default:
        throw Outcome{Status::kUnsupported};
    }
  }

  Attributes Stat(std::string_view path) {
    struct stat status{};
    if (path != "/") {
      Checked(smbc_getFunctionStat(smb_)(smb_, Url(path).c_str(), &status));
      return ToAttributes(status);
    }
    // The top is no real folder. A share that does not exist is denied only if the login is.
    if (smbc_getFunctionStat(smb_)(smb_, Url("/millrace-login-check").c_str(), &status) < 0 && errno != ENOENT) {
      throw OutcomeOf(errno);
    }
    return {.mode = S_IFDIR};
  }

  void Open(const std::string& url, PacketReader& request) {
    is_folder_ = request.type() == Type::kOpenFolder;
    if (is_folder_) {
      if (url == Url("/")) throw Outcome{Status::kBadMessage, "the path must start with the name of a share"};
      open_ = Checked(smbc_getFunctionOpendir(smb_)(smb_, url.c_str()));
      return;
    }
    const uint32_t asked = request.Number();
    const auto flag_if = [&](sftp::OpenFlag theirs, int ours) { return (asked & theirs) != 0 ? ours : 0; };
    const int flags = flag_if(sftp::kForWriting, O_WRONLY) | flag_if(sftp::kCreate, O_CREAT) |
                      flag_if(sftp::kTruncate, O_TRUNC) | flag_if(sftp::kExclusive, O_EXCL);
    open_ = Checked(smbc_getFunctionOpen(smb_)(smb_, url.c_str(), flags, 0666));
  }

  void Seek(uint64_t offset) {
    Checked(smbc_getFunctionLseek(smb_)(smb_, open_, static_cast<off_t>(offset), SEEK_SET));
  }

  std::string_view Read(PacketReader& request) {
    Seek(request.LongNumber());
    const size_t wanted = request.Number();
    const size_t count = Checked(smbc_getFunctionRead(smb_)(smb_, open_, piece_.Room(wanted), wanted));
    if (count == 0) throw Outcome{Status::kEnd};
    return {piece_.data(), count};
  }

  void Write(PacketReader& request) {
    Seek(request.LongNumber());
    for (std::string_view bytes = request.Text(); !bytes.empty();) {
      bytes.remove_prefix(Checked(smbc_getFunctionWrite(smb_)(smb_, open_, bytes.data(), bytes.size())));
    }
  }

  // libsmbclient fetched the whole listing when the folder was opened.
  void ReadFolder(uint32_t id, Buffer& reply) {
    constexpr size_t kEntriesPerReply = 1000;
    std::vector<std::pair<std::string, Attributes>> entries;
    struct stat status{};
    while (entries.size() < kEntriesPerReply) {
      const libsmb_file_info* entry = smbc_getFunctionReaddirPlus2(smb_)(smb_, open_, &status);
      if (entry == nullptr) break;
      entries.emplace_back(entry->name, ToAttributes(status));
    }
    if (entries.empty()) throw Outcome{Status::kEnd};
    PacketWriter names(reply, Type::kNames, id);
    names.Add(static_cast<uint32_t>(entries.size()));
    for (const auto& [name, attributes] : entries) names.Add(name).Add("").Add(attributes);
  }

  static constexpr uint64_t kPiece = sftp::kLargestPiece;

  Login login_;
  SMBCCTX* smb_;
  SMBCFILE* open_ = nullptr;
  bool is_folder_ = false;
  Buffer piece_;
  char* printed_ = nullptr;  // By libsmbclient.
  size_t printed_size_ = 0;
};

// If millrace is killed, writes that it had asked for must not land after its successor has looked at the file.
[[noreturn]] void ExitWithMillrace() {
  pollfd hangup{STDIN_FILENO, POLLRDHUP, 0};
  TEMP_FAILURE_RETRY(poll(&hangup, 1, -1));
  _exit(0);
}

PacketReader NextRequest(sftp::Inbox& inbox) {
  for (;;) {
    if (const std::optional<std::string_view> packet = inbox.Next()) return PacketReader(*packet);
    const std::span<char> room(inbox.buffer().Room(sftp::kLargestPiece), sftp::kLargestPiece);
    const size_t count = ReadSome(STDIN_FILENO, room, "a request");
    if (count == 0) _exit(0);
    inbox.buffer().Extend(count);
  }
}

[[noreturn]] void Run() {
  std::thread(ExitWithMillrace).detach();
  sftp::Inbox inbox;
  Bridge bridge(Login::ReadFrom(NextRequest(inbox)));
  for (Buffer reply;; reply.Clear()) {
    bridge.Answer(NextRequest(inbox), reply);
    WriteAll(STDIN_FILENO, reply.view(), "a reply");
  }
}

}  // namespace
}  // namespace millrace::smb

int main(int argc, char** /*argv*/) {
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    fmt::print(stderr, "millrace runs this program by itself for smb:// URIs.\n");
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);  // A service manager sends it to every process, and millrace still has to commit.
  try {
    millrace::smb::Run();
  } catch (const millrace::Error&) {
    _exit(1);  // millrace has gone, and there is no one to tell.
  }
}
