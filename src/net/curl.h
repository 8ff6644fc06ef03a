#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/stop.h"

namespace millrace {

struct CurlOptions {
  std::string protocols = "http,https";  // The only schemes that it will speak, after a redirect too.
  Duration connect_timeout = std::chrono::seconds(30);
  Duration stall_timeout = std::chrono::seconds(60);  // With no byte moving either way. Zero is no limit.
  Duration total_timeout{};                           // For a whole transfer. Zero is no limit.
  std::string ca_file;                                // Trusted in place of the system's authorities.
  bool follow_redirects = false;
};

// One libcurl easy handle, which keeps its connections from one transfer to the next. Certificates are always verified,
// and the path of a URL is sent as it is given. For one thread at a time.
//
// After a stop is requested, a transfer that is moving may finish, so that a last commit can reach its server. One that
// stands still for two seconds is given up.
//
// Options and result codes are libcurl's own (CURLOPT_..., CURLE_...), as integers so that its header stays out of
// ours.
class Curl {
 public:
  Curl(CurlOptions options, const Stop& stop);
  Curl(const Curl&) = delete;
  Curl& operator=(const Curl&) = delete;
  ~Curl();

  // Starts describing a transfer: everything set for the last one is forgotten.
  void Begin(const std::string& url);

  // Text and lists are copied. Throws Fault::kBadRecord for text with a NUL or, in a list, a line break: it would start
  // another header or another FTP command.
  void Set(int option, int64_t number);
  void Set(int option, const std::string& text);
  void SetList(int option, const std::vector<std::string>& lines);

  // Takes the body piece by piece; without one it is dropped. Returning false ends the transfer early, as a success.
  void OnBody(std::function<bool(std::string_view bytes)> take);

  // Asked about once a second while nothing moves. Returning false ends the transfer early, as a success.
  void OnWait(std::function<bool()> go_on);

  // Takes each header line or server reply, without its line end.
  void OnHeader(std::function<void(std::string_view line)> take);

  // Sends `bytes`, which must outlive the transfer: a PUT, unless CURLOPT_CUSTOMREQUEST says otherwise, or a STOR.
  void Upload(std::string_view bytes);

  // The same for `length` bytes that `read` gives piece by piece. They cannot be sent a second time.
  void Upload(uint64_t length, std::function<size_t(std::span<char> into)> read);

  // Runs the transfer. An HTTP status, whatever it is, is no failure. Throws what a callback threw, or Failure.
  void Perform(std::string_view action);

  // The same, but returns the result code, 0 for success, to a caller that gives some codes a meaning of its own.
  int TryPerform();

  // "cannot ACTION: libcurl's reason", with the fault and the hint that fit a result code of the last transfer.
  Error Failure(int code, std::string_view action) const;

  int status() const;  // The last HTTP status or FTP reply code; 0 if there was none.

  // For curl_easy_getinfo, and for a multi handle: call Starting before adding it to one, and pass its result through
  // Finished afterwards.
  void* handle() const { return handle_; }
  void Starting();
  int Finished(int code);

 private:
  struct Transfer;

  CurlOptions options_;
  const Stop& stop_;
  void* handle_;
  std::unique_ptr<Transfer> transfer_;
};

// Sets libcurl up, once. Curl does so itself; any other use of the library must call this first.
void StartCurl();

// "Sun, 06 Nov 1994 08:49:37 GMT", and the older spellings that HTTP allows.
std::optional<WallTime> ParseHttpDate(const std::string& text);

}  // namespace millrace
