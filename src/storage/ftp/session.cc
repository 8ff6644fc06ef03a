#include "storage/ftp/session.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "storage/uri.h"

namespace millrace {
namespace {

using Tls = FtpSettings::Tls;

constexpr int64_t kBufferSize = 256 << 10;
constexpr size_t kMostReplyLines = 1000;
constexpr size_t kLargestListing = 512 << 20;

constexpr int kGreeting = 220;
constexpr int kClosing = 421;
constexpr int kNoDataConnection = 425;
constexpr int kDataConnectionBroke = 426;

// libcurl's ways to say that the server declined to start a transfer.
bool IsRefusal(int curl_code) {
  return curl_code == CURLE_FTP_COULDNT_RETR_FILE || curl_code == CURLE_REMOTE_FILE_NOT_FOUND ||
         curl_code == CURLE_FTP_COULDNT_USE_REST || curl_code == CURLE_UPLOAD_FAILED || curl_code == CURLE_QUOTE_ERROR;
}

}  // namespace

std::string_view FtpReply::argument() const {
  return lines.empty() ? std::string_view() : Trim(std::string_view(lines.back()).substr(3));
}

bool FtpReply::Says(std::string_view words) const { return AsciiLower(argument()).find(words) != std::string::npos; }

std::string FtpReply::Describe() const {
  constexpr size_t kLongest = 300;
  return fmt::format("the server says {} {}", code, Printable(argument().substr(0, kLongest)));
}

FtpSession::FtpSession(Server server, FtpSettings settings)
    : server_(std::move(server)),
      settings_(std::move(settings)),
      curl_({.protocols = "ftp,ftps",
             .connect_timeout = server_.timeout,
             .stall_timeout = server_.timeout,
             .ca_file = settings_.ca_file},
            *server_.stop),
      multi_(curl_multi_init(), [](CURLM* multi) { curl_multi_cleanup(multi); }) {
  if (multi_ == nullptr) throw std::bad_alloc();
  LogIn();
}

// libcurl still says QUIT, but finds at once that no answer will come.
FtpSession::~FtpSession() {
  if (socket_ >= 0) shutdown(socket_, SHUT_RD);
}

bool FtpSession::Offers(std::string_view feature) const {
  return std::ranges::any_of(features_, [&](const std::string& line) { return line.starts_with(feature); });
}

FtpReply FtpSession::Command(const std::string& line) {
  EnsureLogin();
  return Send(line);
}

FtpReply FtpSession::Size(const std::string& path) {
  EnsureLogin();
  if (!std::exchange(binary_, true)) Send("TYPE I");
  return Send("SIZE " + path);
}

FtpReply FtpSession::List(const std::string& command, std::string& listing) {
  Begin("");  // No new login here: it would start in another folder.
  curl_.Set(CURLOPT_CUSTOMREQUEST, command);
  curl_.OnBody([&](std::string_view bytes) {
    if (listing.append(bytes).size() <= kLargestListing) return true;
    throw Error(Fault::kDenied, fmt::format("a listing from {} is over {}", server_.root, FormatSize(kLargestListing)),
                "spread the files over several folders");
  });
  binary_ = false;
  return Perform("list a folder on " + server_.root);
}

FtpReply FtpSession::Retrieve(const std::string& path, uint64_t offset, const Receiver& receive) {
  EnsureLogin();
  Begin(path);
  curl_.Set(CURLOPT_RESUME_FROM_LARGE, static_cast<int64_t>(offset));
  curl_.Set(CURLOPT_BUFFERSIZE, kBufferSize);
  curl_.OnBody(receive);
  curl_.OnWait([&] { return receive({}); });
  return Perform("read " + server_.Uri(path));
}

FtpReply FtpSession::Store(const std::string& path, uint64_t offset, bool append, InputStream& source,
                           uint64_t length) {
  EnsureLogin();
  Begin(path);
  curl_.Upload(length, [&](std::span<char> into) { return source.Read(into); });
  curl_.Set(CURLOPT_UPLOAD_BUFFERSIZE, kBufferSize);
  if (append) {
    curl_.Set(CURLOPT_APPEND, 1);
  } else if (offset > 0) {
    curl_.SetList(CURLOPT_PREQUOTE, {fmt::format("REST {}", offset)});
  }
  return Perform("write " + server_.Uri(path));
}

void FtpSession::EnsureLogin() {
  if (socket_ < 0) LogIn();
}

void FtpSession::LogIn() {
  binary_ = false;
  features_.clear();
  for (const std::string& line : Send("FEAT").lines) features_.push_back(AsciiLower(Trim(line)));
  const char* folder = nullptr;
  curl_easy_getinfo(curl_.handle(), CURLINFO_FTP_ENTRY_PATH, &folder);
  login_folder_ = folder != nullptr ? folder : "/";
  if (Offers("utf8")) Send("OPTS UTF8 ON");
}

FtpReply FtpSession::Send(const std::string& line) {
  Begin("");
  curl_.Set(CURLOPT_NOBODY, 1);
  curl_.SetList(CURLOPT_QUOTE, {"*" + line});  // The star keeps libcurl from hanging up after a refusal.
  return Perform((socket_ < 0 ? "log in to " : "reach ") + server_.root);
}

void FtpSession::Begin(const std::string& path) {
  // With its slashes encoded, and no CWD, libcurl hands the path to the server exactly as it is.
  curl_.Begin(fmt::format("{}://{}/{}", settings_.tls == Tls::kImplicit ? "ftps" : "ftp",
                          HostAndPort(server_.host, settings_.port), PercentEncode(path)));
  curl_.Set(CURLOPT_FTP_FILEMETHOD, CURLFTPMETHOD_NOCWD);
  curl_.Set(CURLOPT_HTTPPROXYTUNNEL, 1);  // A proxy from the environment must not turn FTP into HTTP.
  if (!server_.user.empty()) {
    curl_.Set(CURLOPT_USERNAME, server_.user);
    curl_.Set(CURLOPT_PASSWORD, server_.password);
  }
  if (settings_.tls != Tls::kNone) {
    curl_.Set(CURLOPT_USE_SSL, settings_.encrypt_data ? CURLUSESSL_ALL : CURLUSESSL_CONTROL);
    curl_.Set(CURLOPT_FTPSSLAUTH, CURLFTPAUTH_TLS);
    // Servers want each data connection to resume the control connection's session, which on TLS 1.3 often fails.
    curl_.Set(CURLOPT_SSLVERSION, int64_t{CURL_SSLVERSION_TLSv1_2} | int64_t{CURL_SSLVERSION_MAX_TLSv1_2});
  }
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(server_.timeout).count();
  curl_.Set(CURLOPT_SERVER_RESPONSE_TIMEOUT, std::min<int64_t>(seconds, INT32_MAX / 1000));
  if (!settings_.passive) {
    curl_.Set(CURLOPT_FTPPORT, settings_.active_address.empty() ? "-" : settings_.active_address);
    curl_.Set(CURLOPT_ACCEPTTIMEOUT_MS, seconds * 1000);
  }
  curl_.OnHeader([this](std::string_view line) { TakeReplyLine(line); });
}

void FtpSession::TakeReplyLine(std::string_view line) {
  if (reply_.code != 0) reply_ = {};
  const bool last = line.size() > 3 && line[3] == ' ' && line.find_first_not_of("0123456789") == 3;
  if (last || reply_.lines.size() < kMostReplyLines) reply_.lines.emplace_back(line);
  if (!last) return;
  reply_.code = static_cast<int>(*ParseInteger(line.substr(0, 3)));
  transfer_began_ = transfer_began_ || reply_.code == 125 || reply_.code == 150;
  // libcurl replaces a dead connection by itself, but the new one would lack our mode and our current folder.
  if (reply_.code == kGreeting && socket_ >= 0) {
    throw Error(Fault::kUnavailable, fmt::format("{} closed the connection", server_.root));
  }
}

FtpReply FtpSession::Perform(std::string_view action) {
  reply_ = {};
  transfer_began_ = false;
  const int code = curl_.Finished(Drive());
  const bool refused = IsRefusal(code) && reply_.code >= 400 && !transfer_began_ && reply_.code != kClosing &&
                       reply_.code != kNoDataConnection && reply_.code != kDataConnectionBroke;
  if (code != CURLE_OK && !refused) throw Failure(code, action);
  if (reply_.code == 0) reply_.lines.clear();  // The transfer was ended in the middle of a reply.
  return reply_;
}

// In place of curl_easy_perform, which in 7.88 sleeps for a second when a server answers EPSV too promptly: it is then
// left with no socket to wait on. Here the waits start short.
int FtpSession::Drive() {
  curl_.Starting();
  CURLMcode trouble = curl_multi_add_handle(multi_.get(), curl_.handle());
  for (int wait_ms = 1, running = 1; trouble == CURLM_OK;) {
    trouble = curl_multi_perform(multi_.get(), &running);
    if (trouble != CURLM_OK || running == 0) break;
    int ready = 0;
    trouble = curl_multi_poll(multi_.get(), nullptr, 0, wait_ms, &ready);
    wait_ms = ready > 0 ? 1 : std::min<int>(2 * wait_ms, kHeartbeat.count());
  }
  int queued = 0;
  const CURLMsg* outcome = curl_multi_info_read(multi_.get(), &queued);
  const int code = outcome != nullptr ? outcome->data.result : CURLE_FAILED_INIT;
  socket_ = -1;
  if (outcome != nullptr) curl_easy_getinfo(curl_.handle(), CURLINFO_ACTIVESOCKET, &socket_);
  curl_multi_remove_handle(multi_.get(), curl_.handle());
  return code;
}

Error FtpSession::Failure(int curl_code, std::string_view action) const {
  const Error plain = curl_.Failure(curl_code, action);
  std::string message = plain.what();
  if (reply_.code >= 400) {
    message = fmt::format("cannot {}: {}", action, reply_.Describe());
  } else if (message.find("inet_ntop") != std::string::npos) {  // In active mode, 7.88 leaves this over the real cause.
    message = fmt::format("cannot {}: {}", action, curl_easy_strerror(static_cast<CURLcode>(curl_code)));
  }
  if (socket_ < 0 && reply_.code >= 400 && (reply_.Says("too many") || reply_.Says("maximum number"))) {
    return {Fault::kUnavailable, message, "lower connections"};
  }
  const bool needs_tls = reply_.code >= 400 && (reply_.Says("ssl") || reply_.Says("tls") || reply_.Says("encrypt"));
  if (needs_tls && settings_.tls == Tls::kNone) return {Fault::kDenied, message, "use ftps://"};
  switch (curl_code) {
    case CURLE_USE_SSL_FAILED:
      return {Fault::kDenied, message, "turn on TLS at the server, or use ftp://, which encrypts nothing"};
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_ABORTED_BY_CALLBACK:
      if (socket_ >= 0 || reply_.code != 0 || settings_.tls == Tls::kNone) break;
      return {Fault::kUnavailable, message,
              fmt::format("check the port, or set implicit_tls: {}", settings_.tls != Tls::kImplicit)};
    default:
      break;
  }
  const bool no_data_connection = reply_.code == kNoDataConnection || curl_code == CURLE_FTP_WEIRD_PASV_REPLY ||
                                  curl_code == CURLE_FTP_PORT_FAILED || curl_code == CURLE_FTP_ACCEPT_FAILED ||
                                  curl_code == CURLE_FTP_ACCEPT_TIMEOUT || reply_.code == 227 || reply_.code == 229;
  if (no_data_connection) {
    return {Fault::kUnavailable, message,
            fmt::format("let data connections through the firewall, or set passive: {}", !settings_.passive)};
  }
  return {plain.fault(), message, plain.hint()};
}

bool CanEncryptActiveFtp() {
  const unsigned version = curl_version_info(CURLVERSION_NOW)->version_num;
  return version < CURL_VERSION_BITS(7, 87, 0) || version >= CURL_VERSION_BITS(8, 0, 0);
}

}  // namespace millrace
