#pragma once

// AWS Signature Version 4, as S3 uses it. libcurl has its own, but that one does not put the query in canonical form.

#include <map>
#include <string>

#include "base/clock.h"
#include "net/http.h"

namespace millrace {

struct AwsCredentials {
  std::string access_key;  // Empty for a public bucket, whose requests are not signed.
  std::string secret_key;
  std::string session_token;

  bool operator==(const AwsCredentials&) const = default;
};

// Sorted and encoded. A URL that carries its query in this form is signed as it is sent.
std::string CanonicalQuery(const std::map<std::string, std::string>& parameters);

// Adds the headers that prove who sent `request`. They cover its body and all of its other headers. The path of the URL
// must be percent-encoded, and its query canonical.
void SignRequest(HttpRequest& request, const AwsCredentials& credentials, const std::string& region, WallTime now);

}  // namespace millrace
