#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/http.h"
#include "storage/s3/account.h"
#include "storage/s3/xml.h"

namespace millrace {

struct S3Request {
  std::string_view action;  // For messages: "cannot ACTION URI".
  std::string path;         // "/" and the key.
  std::string method = "GET";
  bool to_bucket = false;  // The path is then only for messages.
  std::map<std::string, std::string> query;
  std::vector<HttpHeader> headers;
  std::string_view body;

  // The failures that are returned and not thrown, by status or by error code: "404", "NoSuchUpload".
  std::vector<std::string_view> expected;
};

struct S3Reply {
  HttpResponse http;
  S3Element xml;

  // An operation that takes long sends 200 first, and may still fail.
  bool ok() const { return http.ok() && xml.name != "Error"; }

  // From the header or from the body, without quotes.
  std::string etag() const;
};

// Sends signed requests to one bucket, one at a time, each once.
class S3Client {
 public:
  S3Client(const Server& server, const S3Settings& settings);

  // Throws a failure that the request does not expect, with the fault and the hint that fit it.
  S3Reply Send(const S3Request& request, const HttpStreams& streams = {});

  // Whether the store has turned down the keys, which a new client would look up again.
  bool keys_refused() const { return keys_refused_; }

 private:
  S3Reply Exchange(const S3Request& request, const HttpStreams& streams);
  Error Failure(const S3Request& request, const S3Reply& reply) const;

  const Server server_;
  const S3Account account_;
  HttpClient http_;
  bool keys_refused_ = false;
};

std::string WithoutQuotes(std::string_view etag);

}  // namespace millrace
