#include "storage/s3/client.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"

namespace millrace {
namespace {

struct KnownError {
  std::string_view code;
  Fault fault;
  const char* hint;
};

constexpr std::array kKnownErrors{
    KnownError{"InvalidAccessKeyId", Fault::kDenied, "check the access key, and the endpoint"},
    KnownError{"SignatureDoesNotMatch", Fault::kDenied, "check the secret key"},
    KnownError{"AccessDenied", Fault::kDenied, "check the policies of the bucket and of this key"},
    KnownError{"NoSuchBucket", Fault::kDenied, "check the name of the bucket; millrace does not make one"},
    KnownError{"RequestTimeTooSkewed", Fault::kDenied, "set this machine's clock"},
    KnownError{"InvalidObjectState", Fault::kDenied, "restore the object from its archive"},
    KnownError{"NoSuchKey", Fault::kNotFound, ""},
    // The next connection reads the profile again.
    KnownError{"ExpiredToken", Fault::kUnavailable, "renew the temporary keys"},
    KnownError{"RequestTimeout", Fault::kUnavailable, ""},
    KnownError{"IncompleteBody", Fault::kUnavailable, ""},
    KnownError{"XAmzContentSHA256Mismatch", Fault::kUnavailable, ""},
    KnownError{"InvalidPart", Fault::kUnavailable, "make sure that nothing else writes to this name"},
    KnownError{"NoSuchUpload", Fault::kUnavailable, "make sure that nothing else writes to this name"},
};

bool IsCondition(const HttpHeader& header) { return header.name == "If-None-Match" || header.name == "If-Match"; }

}  // namespace

std::string WithoutQuotes(std::string_view etag) { return ReplaceAll(etag, "\"", ""); }

std::string S3Reply::etag() const {
  const std::string in_body = xml["ETag"];
  return WithoutQuotes(in_body.empty() ? http.Header("ETag").value_or("") : in_body);
}

S3Client::S3Client(const Server& server, const S3Settings& settings)
    : server_(server),
      account_(FindS3Account(server, settings)),
      http_({.curl = {.connect_timeout = server.timeout, .stall_timeout = server.timeout, .ca_file = settings.ca_file}},
            *server.stop) {}

S3Reply S3Client::Send(const S3Request& request, const HttpStreams& streams) {
  constexpr int kForbidden = 403;
  constexpr int kNotImplemented = 501;
  S3Reply reply = Exchange(request, streams);
  if (reply.http.status == kNotImplemented && std::ranges::any_of(request.headers, IsCondition)) {
    LogDebug("{} takes no conditions on {}", server_.root, request.method);
    S3Request plain = request;
    std::erase_if(plain.headers, IsCondition);
    reply = Exchange(plain, streams);
  }
  const auto expects = [&](const std::string& failure) { return std::ranges::count(request.expected, failure) > 0; };
  const bool abandoned = reply.http.status == 0;
  if (reply.ok() || abandoned || expects(std::to_string(reply.http.status)) || expects(reply.xml["Code"])) return reply;
  if (request.method == "HEAD") {  // Its reply has no body, and so no reason.
    S3Reply reason = Exchange({.path = request.path, .headers = {{"Range", "bytes=0-0"}}}, {});
    if (reason.http.status == reply.http.status) reply = std::move(reason);
  }
  keys_refused_ = reply.http.status == kForbidden && reply.xml["Code"] != "AccessDenied";
  throw Failure(request, reply);
}

S3Reply S3Client::Exchange(const S3Request& request, const HttpStreams& streams) {
  HttpRequest http{.method = request.method,
                   .url = account_.bucket_url + (request.to_bucket ? "/" : PercentEncode(request.path, "/")),
                   .headers = request.headers,
                   .body = std::string(request.body)};
  if (!request.query.empty()) http.url += "?" + CanonicalQuery(request.query);
  SignRequest(http, account_.credentials, account_.region, WallNow());
  S3Reply reply{.http = http_.Send(http, streams)};
  reply.xml = ParseS3Reply(reply.http.body);
  return reply;
}

Error S3Client::Failure(const S3Request& request, const S3Reply& reply) const {
  const std::string code = reply.xml["Code"];
  const auto failure = [&](Fault fault, std::string hint) {
    const std::string reason = code.empty() ? reply.http.Describe()
                                            : Printable(fmt::format("{}: {}", code, MaskSecrets(reply.xml["Message"])));
    return server_.Failure(fault, request.action, request.path, reason, std::move(hint));
  };
  for (const KnownError& known : kKnownErrors) {
    if (known.code == code) return failure(known.fault, known.hint);
  }
  const int status = reply.http.status;
  if (status >= 500 || status < 300 || status == 408 || status == 409 || status == 429) {
    return failure(Fault::kUnavailable, "");
  }
  const std::string region(reply.http.Header("x-amz-bucket-region").value_or(reply.xml["Region"]));
  if (!region.empty() && region != account_.region) return failure(Fault::kDenied, "set region: " + Printable(region));
  return failure(Fault::kDenied, code.empty() ? "check that the endpoint speaks S3" : "");
}

}  // namespace millrace
