#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/owned.h"
#include "net/curl.h"
#include "storage/remote/connection.h"
#include "storage/remote/protocol.h"

namespace millrace {

struct FtpSettings {
  enum class Tls { kNone, kExplicit, kImplicit };

  Tls tls = Tls::kNone;
  int port = 0;
  bool encrypt_data = true;
  std::string ca_file;
  bool passive = true;
  std::string active_address;  // Empty for that of the control connection.
};

struct FtpReply {
  int code = 0;
  std::vector<std::string> lines;

  bool ok() const { return code >= 200 && code < 400; }
  bool unknown_command() const { return code == 500 || code == 502; }
  std::string_view argument() const;        // What follows the code on the last line.
  bool Says(std::string_view words) const;  // In any letter case; `words` is in lower case.
  std::string Describe() const;
};

// One login to an FTP server, through libcurl. Paths are the server's own and absolute.
//
// A call returns the server's last reply, a refusal too, and throws if the link or the login fails. libcurl hangs up
// after a download that was ended early; the next call then logs in again.
class FtpSession {
 public:
  // Logs in.
  FtpSession(Server server, FtpSettings settings);
  FtpSession(const FtpSession&) = delete;
  FtpSession& operator=(const FtpSession&) = delete;
  ~FtpSession();

  const std::string& login_folder() const { return login_folder_; }

  // Whether a line of the reply to FEAT starts with `feature`, which is in lower case.
  bool Offers(std::string_view feature) const;

  FtpReply Command(const std::string& line);

  // In binary mode, the only one in which a size counts bytes.
  FtpReply Size(const std::string& path);

  // Runs a command such as MLSD or LIST in the current folder.
  FtpReply List(const std::string& command, std::string& listing);

  // The reply counts for nothing if `receive` ended the transfer.
  FtpReply Retrieve(const std::string& path, uint64_t offset, const Receiver& receive);

  // Writes at `offset` with REST and STOR, or with `append` at the end. A refusal leaves `source` unread.
  FtpReply Store(const std::string& path, uint64_t offset, bool append, InputStream& source, uint64_t length);

 private:
  void LogIn();
  FtpReply Send(const std::string& line);
  void EnsureLogin();
  void Begin(const std::string& path);
  void TakeReplyLine(std::string_view line);
  FtpReply Perform(std::string_view action);
  int Drive();
  Error Failure(int curl_code, std::string_view action) const;

  const Server server_;
  const FtpSettings settings_;
  Curl curl_;
  Owned<void> multi_;  // Keeps the connection.
  int socket_ = -1;    // Of the control connection, while libcurl keeps it open.
  bool binary_ = false;
  FtpReply reply_;
  bool transfer_began_ = false;
  std::vector<std::string> features_;
  std::string login_folder_;
};

// Whether this libcurl encrypts data in active mode. 7.87 and 7.88 send it in the clear after promising otherwise.
bool CanEncryptActiveFtp();

}  // namespace millrace
