#include "net/curl.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <exception>
#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

constexpr Duration kStallWhenStopping = std::chrono::seconds(2);
constexpr Duration kWaiting = std::chrono::milliseconds(100);
constexpr int64_t kMaxRedirects = 5;

struct FreeList {
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};

int64_t Milliseconds(Duration duration) { return std::chrono::ceil<std::chrono::milliseconds>(duration).count(); }

template <typename Argument>
void SetOption(CURL* handle, int option, Argument argument) {
  const CURLcode code = curl_easy_setopt(handle, static_cast<CURLoption>(option), argument);
  if (code == CURLE_OK) return;
  throw Error(Fault::kUsage, fmt::format("libcurl refuses its option {}: {}", option, curl_easy_strerror(code)));
}

}  // namespace

// What libcurl's callbacks work on. No exception may pass through the library, so they keep it for Finished.
struct Curl::Transfer {
  static size_t Write(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      transfer.ended_early = transfer.on_body && !transfer.on_body({bytes, count});
    } catch (...) {
      transfer.thrown = std::current_exception();
    }
    transfer.last_moved = Now();  // The time that the taker spent is not the server's.
    return transfer.ended_early || transfer.thrown ? CURL_WRITEFUNC_ERROR : count;
  }

  static size_t Header(char* bytes, size_t /*one*/, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    std::string_view line(bytes, count);
    while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
    try {
      if (transfer.on_header) transfer.on_header(line);
    } catch (...) {
      transfer.thrown = std::current_exception();
    }
    transfer.last_moved = Now();
    return transfer.thrown ? CURL_WRITEFUNC_ERROR : count;
  }

  static size_t Read(char* bytes, size_t size, size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      const size_t copied = transfer.read ? transfer.read({bytes, size * count})
                                          : transfer.upload.copy(bytes, size * count, transfer.uploaded);
      transfer.uploaded += copied;
      transfer.last_moved = Now();
      return copied;
    } catch (...) {
      transfer.thrown = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  // libcurl rewinds when a kept connection turns out to be dead.
  static int Seek(void* self, curl_off_t offset, int origin) {
    auto& transfer = *static_cast<Transfer*>(self);
    if (transfer.read && transfer.uploaded > 0) return CURL_SEEKFUNC_FAIL;
    if (origin != SEEK_SET || static_cast<size_t>(offset) > transfer.upload.size()) return CURL_SEEKFUNC_FAIL;
    transfer.uploaded = offset;
    return CURL_SEEKFUNC_OK;
  }

  // Called about once a second while nothing happens.
  static int Progress(void* self, curl_off_t /*to_receive*/, curl_off_t received, curl_off_t /*to_send*/,
                      curl_off_t sent) {
    auto& transfer = *static_cast<Transfer*>(self);
    if (std::exchange(transfer.moved, received + sent) != received + sent) transfer.last_moved = Now();
    const Duration still = Now() - transfer.last_moved;
    transfer.stalled = transfer.stall_timeout > Duration::zero() && still > transfer.stall_timeout;
    try {
      if (transfer.on_wait && still > kWaiting && !transfer.on_wait()) transfer.ended_early = true;
    } catch (...) {
      transfer.thrown = std::current_exception();
    }
    if (transfer.ended_early || transfer.thrown) return 1;
    return transfer.stalled || (transfer.stop->requested() && still > kStallWhenStopping) ? 1 : 0;
  }

  const Stop* stop = nullptr;
  Duration stall_timeout{};
  std::function<bool(std::string_view)> on_body;
  std::function<void(std::string_view)> on_header;
  std::function<bool()> on_wait;
  std::function<size_t(std::span<char>)> read;
  std::vector<std::unique_ptr<curl_slist, FreeList>> lists;
  std::string_view upload;
  size_t uploaded = 0;
  curl_off_t moved = 0;
  Instant last_moved;
  bool ended_early = false;
  bool stalled = false;
  std::exception_ptr thrown;
  std::array<char, CURL_ERROR_SIZE> reason{};
};

void StartCurl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started == CURLE_OK) return;
  throw Error(Fault::kUnavailable, fmt::format("cannot start libcurl: {}", curl_easy_strerror(started)));
}

Curl::Curl(CurlOptions options, const Stop& stop)
    : options_(std::move(options)), stop_(stop), transfer_(std::make_unique<Transfer>()) {
  StartCurl();
  handle_ = curl_easy_init();
  if (handle_ == nullptr) throw std::bad_alloc();
}

// Closing an FTP connection says goodbye, which calls back into the transfer: it must still be there, but whatever its
// takers refer to may not be.
Curl::~Curl() {
  transfer_->on_header = nullptr;
  transfer_->on_wait = nullptr;
  curl_easy_cleanup(handle_);
}

void Curl::Begin(const std::string& url) {
  curl_easy_reset(handle_);
  *transfer_ = {.stop = &stop_, .stall_timeout = options_.stall_timeout};

  Set(CURLOPT_URL, url);
  Set(CURLOPT_NOSIGNAL, 1);
  Set(CURLOPT_PATH_AS_IS, 1);
  Set(CURLOPT_TCP_KEEPALIVE, 1);
  Set(CURLOPT_USERAGENT, "millrace");
  Set(CURLOPT_PROTOCOLS_STR, options_.protocols);
  Set(CURLOPT_REDIR_PROTOCOLS_STR, options_.protocols);
  Set(CURLOPT_FOLLOWLOCATION, options_.follow_redirects ? 1 : 0);
  Set(CURLOPT_MAXREDIRS, kMaxRedirects);
  Set(CURLOPT_CONNECTTIMEOUT_MS, Milliseconds(options_.connect_timeout));
  Set(CURLOPT_TIMEOUT_MS, Milliseconds(options_.total_timeout));
  if (!options_.ca_file.empty()) {
    Set(CURLOPT_CAINFO, options_.ca_file);
    SetOption(handle_, CURLOPT_CAPATH, nullptr);
  }

  SetOption(handle_, CURLOPT_ERRORBUFFER, transfer_->reason.data());
  SetOption(handle_, CURLOPT_WRITEFUNCTION, &Transfer::Write);
  SetOption(handle_, CURLOPT_HEADERFUNCTION, &Transfer::Header);
  SetOption(handle_, CURLOPT_READFUNCTION, &Transfer::Read);
  SetOption(handle_, CURLOPT_SEEKFUNCTION, &Transfer::Seek);
  SetOption(handle_, CURLOPT_XFERINFOFUNCTION, &Transfer::Progress);
  for (const int data :
       {CURLOPT_WRITEDATA, CURLOPT_HEADERDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA, CURLOPT_XFERINFODATA}) {
    SetOption(handle_, data, transfer_.get());
  }
  Set(CURLOPT_NOPROGRESS, 0);
}

void Curl::Set(int option, int64_t number) {
  static_assert(sizeof(long) == sizeof(int64_t) && sizeof(curl_off_t) == sizeof(int64_t));
  SetOption(handle_, option, number);
}

void Curl::Set(int option, const std::string& text) {
  if (text.find('\0') != std::string::npos) throw Error(Fault::kBadRecord, "a NUL cannot be sent in a name or a URL");
  SetOption(handle_, option, text.c_str());
}

void Curl::SetList(int option, const std::vector<std::string>& lines) {
  auto& list = transfer_->lists.emplace_back();
  for (const std::string& line : lines) {
    if (line.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      const std::string_view name = std::string_view(line).substr(0, line.find_first_of(": \r\n"));
      throw Error(Fault::kBadRecord, fmt::format("{} cannot be sent with a line break or a NUL in it", Quoted(name)));
    }
    curl_slist* head = curl_slist_append(list.get(), line.c_str());
    if (head == nullptr) throw std::bad_alloc();
    if (!list) list.reset(head);
  }
  SetOption(handle_, option, list.get());
}

void Curl::OnBody(std::function<bool(std::string_view)> take) { transfer_->on_body = std::move(take); }

void Curl::OnWait(std::function<bool()> go_on) { transfer_->on_wait = std::move(go_on); }

void Curl::OnHeader(std::function<void(std::string_view)> take) { transfer_->on_header = std::move(take); }

void Curl::Upload(std::string_view bytes) {
  transfer_->upload = bytes;
  Upload(bytes.size(), nullptr);
}

void Curl::Upload(uint64_t length, std::function<size_t(std::span<char>)> read) {
  transfer_->read = std::move(read);
  Set(CURLOPT_UPLOAD, 1);
  Set(CURLOPT_INFILESIZE_LARGE, static_cast<int64_t>(length));
}

void Curl::Starting() {
  transfer_->last_moved = Now();
  transfer_->uploaded = 0;
  transfer_->ended_early = false;
}

int Curl::Finished(int code) {
  if (transfer_->thrown) std::rethrow_exception(std::exchange(transfer_->thrown, nullptr));
  return transfer_->ended_early ? CURLE_OK : code;
}

int Curl::TryPerform() {
  Starting();
  return Finished(curl_easy_perform(handle_));
}

void Curl::Perform(std::string_view action) {
  if (const int code = TryPerform(); code != CURLE_OK) throw Failure(code, action);
}

Error Curl::Failure(int code, std::string_view action) const {
  std::string reason = transfer_->reason.data();
  if (reason.empty()) reason = curl_easy_strerror(static_cast<CURLcode>(code));
  if (code == CURLE_ABORTED_BY_CALLBACK) {
    reason = transfer_->stalled ? "the server was silent for " + FormatDuration(options_.stall_timeout)
                                : "the server was silent, and millrace is stopping";
  }
  const std::string message = fmt::format("cannot {}: {}", action, reason);
  switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return {Fault::kUsage, message, "check the URL, and that the server speaks its protocol"};
    case CURLE_SSL_CACERT_BADFILE:
      return {Fault::kUsage, message, "give ca_file the path of a file of PEM certificates"};
    case CURLE_PEER_FAILED_VERIFICATION:
      return {Fault::kDenied, message, "use the host name in the certificate, and give its authority as ca_file"};
    case CURLE_LOGIN_DENIED:
      return {Fault::kDenied, message, "check the user and the password"};
    case CURLE_REMOTE_ACCESS_DENIED:
      return {Fault::kDenied, message, "check the path, and that this user may use it"};
    case CURLE_USE_SSL_FAILED:
      return {Fault::kDenied, message, "turn on TLS at the server"};
    case CURLE_REMOTE_FILE_NOT_FOUND:
      return {Fault::kNotFound, message};
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return {Fault::kUnavailable, message, "check the host and the port, and that the server is up"};
    case CURLE_OPERATION_TIMEDOUT:
      return {Fault::kUnavailable, message, "raise the timeout if the server is only slow"};
    default:
      return {Fault::kUnavailable, message};
  }
}

int Curl::status() const {
  long code = 0;
  curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &code);
  return static_cast<int>(code);
}

std::optional<WallTime> ParseHttpDate(const std::string& text) {
  constexpr time_t kLatest = std::chrono::floor<std::chrono::seconds>(WallTime::duration::max()).count();
  const time_t seconds = curl_getdate(text.c_str(), nullptr);
  if (seconds < 0) return std::nullopt;
  return std::chrono::system_clock::from_time_t(std::min(seconds, kLatest));
}

}  // namespace millrace
