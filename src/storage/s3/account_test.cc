#include "storage/s3/account.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace millrace {
namespace {

TEST(S3AccountTest, PutsTheBucketWhereACertificateCoversIt) {
  for (const char* name : {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"}) unsetenv(name);
  for (const char* name : {"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}) setenv(name, "/nonexistent", 1);
  const auto url = [](const char* bucket, S3Settings settings) {
    settings.anonymous = true;
    return FindS3Account({.host = bucket}, settings).bucket_url;
  };
  EXPECT_EQ(url("drop", {.region = "eu-west-1"}), "https://drop.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(url("a.b", {.region = "cn-north-1"}), "https://s3.cn-north-1.amazonaws.com.cn/a.b");
  EXPECT_EQ(url("drop", {.endpoint = "http://store.test:9000/"}), "http://store.test:9000/drop");
  EXPECT_EQ(url("drop", {.endpoint = "https://store.test", .path_style = false}), "https://drop.store.test");
}

// The example of a ranged GET in Amazon's description of Signature Version 4.
TEST(S3AccountTest, SignsAsAmazonDoes) {
  HttpRequest request{.url = "https://examplebucket.s3.amazonaws.com/test.txt", .headers = {{"Range", "bytes=0-9"}}};
  SignRequest(request, {"EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}, "us-east-1",
              WallTime(std::chrono::seconds(1'369'353'600)));
  EXPECT_THAT(request.headers.back().value,
              ::testing::EndsWith("Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}

}  // namespace
}  // namespace millrace
