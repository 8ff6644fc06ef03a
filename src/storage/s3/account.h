#pragma once

// Who asks, and where: from the flow, then the AWS environment variables, then the profile files. Nothing here touches
// the network, so there is no lookup of instance metadata.

#include <optional>
#include <string>

#include "storage/remote/protocol.h"
#include "storage/s3/signature.h"

namespace millrace {

// What the flow says. Anything may be empty.
struct S3Settings {
  AwsCredentials credentials;
  bool anonymous = false;
  std::string profile;
  std::string region;
  std::string endpoint;
  std::optional<bool> path_style;
  std::string ca_file;
};

struct S3Account {
  AwsCredentials credentials;
  std::string region;
  std::string bucket_url;  // With no trailing slash.
};

// Reads the profile files anew each time, since tools replace the temporary keys in them. Throws Fault::kDenied if it
// finds no credentials, and Fault::kUsage for a bad region or endpoint.
S3Account FindS3Account(const Server& server, const S3Settings& settings);

// Each throws Fault::kUsage.
void CheckS3Region(const std::string& region);
void CheckS3Endpoint(const std::string& endpoint);

}  // namespace millrace
