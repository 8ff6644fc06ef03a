#include "storage/locator.h"

#include <gmock/gmock.h>

#include "base/log.h"
#include "config/yaml.h"
#include "storage/local.h"

namespace millrace {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class LocatorTest : public ::testing::Test {
 protected:
  Location Locate(const std::string& uri, const std::string& connection = "{}") {
    problems_ = Problems();
    const Settings settings(ConnectionSpec(), ParseYaml({"flow.yaml", connection}, "/flows", problems_), problems_);
    return locator_.Locate(ConfigNode::Scalar(uri), settings);
  }

  Stop stop_;
  Problems problems_;
  Locator locator_{"/flows", MakeLocalStorage(), stop_};
};

TEST_F(LocatorTest, GivesEachPlaceOneNameWithNoPassword) {
  struct Case {
    const char* typed;
    const char* path;
    const char* uri;
  };
  for (const Case& each : std::initializer_list<Case>{
           {"in/../a%20b", "/flows/a%20b", "/flows/a%20b"},
           {"file:///data/a%20b", "/data/a b", "/data/a b"},
           {"FILE://localhost/data", "/data", "/data"},
           {"SFTP://ada:pw@Host.Test:22/in//x/", "/in/x", "sftp://ada@host.test/in/x"},
           {"sftp://ada@corp.test:p@s:s@host.test:2222", "/", "sftp://ada%40corp.test@host.test:2222/"},
           {"sftp://[::1]:2222/~/in", "/~/in", "sftp://[::1]:2222/~/in"},
           {"sftp://host.test/100% sure?#/%2541", "/100% sure?#/%41", "sftp://host.test/100% sure?#/%2541"},
           {"smb://CORP;ada@host.test/share/in", "/share/in", "smb://CORP%3Bada@host.test/share/in"},
       }) {
    const Location location = Locate(each.typed);
    EXPECT_EQ(problems_.Report(), "") << each.typed;
    EXPECT_EQ(location.path, each.path);
    EXPECT_EQ(location.Uri(), each.uri);
  }
}

TEST_F(LocatorTest, ExplainsMistakes) {
  struct Case {
    const char* uri;
    const char* connection;
    const char* report;
  };
  for (const Case& each : std::initializer_list<Case>{
           {"sfpt://host.test/in", "{}", "did you mean sftp?"},
           {"sftp:///in", "{}", "no valid host"},
           {"sftp://-oProxyCommand=x/in", "{}", "no valid host"},
           {"sftp://host.test:in/x", "{}", "the port is not a number"},
           {"sftp://host.test/a%00b", "{}", "cannot hold %00"},
           {"sftp://host.test/~/../x", "{}", "climbs out of the login folder"},
           {"sftp://host.test/1", "{connections: 1}", "from 2 to 64"},
           {"sftp://host.test/2", "{timeout: 0s}", "cannot be zero"},
           {"sftp://host.test/3", "{host_key: 'ab:cd:ef'}", "neither a public key nor"},
           {"sftp://host.test/4", "{proxy: 'proxy.test:3128'}", "http://host:port"},
           {"sftp://host.test/5", "{jump_host: 'a b'}", "user@host:port"},
           {"ftp://host.test/6", "{implicit_tls: true}", "use ftps://"},
           {"ftp://host.test/7", "{active_address: '203.0.113.7'}", "add passive: false"},
           {"ftp://ada%0D%0ADELE%20a@host.test/8", "{}", "cannot hold a line break"},
           {"s3://key:hunter2@bucket/in", "{}", "set access_key and secret_key"},
           {"s3://host.test:9000/bucket", "{}", "names a bucket, not a server"},
           {"s3://bucket/1", "{access_key: key}", "give both, or neither"},
           {"s3://bucket/2", "{endpoint: 'https://host.test/bucket'}", "with no bucket"},
           {"s3://bucket/3", "{region: 'host.test/'}", "not the name of a region"},
           {"webhdfs://host.test/1", "{http_port: 50070}", "put the port in the URI"},
           {"hdfs://ada:hunter2@host.test/2", "{}", "takes no password"},
       }) {
    Locate(each.uri, each.connection);
    EXPECT_THAT(problems_.Report(), HasSubstr(each.report));
  }
}

TEST_F(LocatorTest, MasksAPasswordThatBreaksTheUri) {
  Locate("sftp://ada:slash/inside@host.test/in");
  EXPECT_THAT(problems_.Report(), HasSubstr("%2F"));
  EXPECT_THAT(MaskSecrets("uri: sftp://ada:slash/inside@host.test/in"), Not(HasSubstr("inside")));
}

TEST_F(LocatorTest, SharesAStorageOnlyForTheSameLoginAndOptions) {
  const Location in = Locate("sftp://ada@host.test/in");
  EXPECT_EQ(in.storage, Locate("sftp://host.test:22/done", "{user: ada, timeout: 30s}").storage);
  EXPECT_NE(in.storage, Locate("sftp://bob@host.test/in").storage);
  EXPECT_NE(in.storage, Locate("sftp://ada@host.test/in", "{identity: key}").storage);
}

}  // namespace
}  // namespace millrace
