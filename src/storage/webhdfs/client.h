#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/value.h"
#include "net/http.h"
#include "storage/remote/protocol.h"

namespace millrace {

struct WebHdfsSettings {
  bool tls = false;
  int port = 0;  // Of the NameNode's HTTP server.
  std::string user;
  std::string delegation_token;
  std::string datanode;  // "host:port", or empty to go where the NameNode says.
  std::string ca_file;
};

struct WebHdfsRequest {
  std::string_view action;  // For messages: "cannot ACTION URI".
  std::string path;
  std::string method = "GET";
  std::string query;  // Encoded, and starting with "op=".
};

// Runs the operations of Hadoop's REST interface, one at a time, each once. A RemoteException is thrown as an Error
// with the fault that fits it.
class WebHdfsClient {
 public:
  WebHdfsClient(const Server& server, WebHdfsSettings settings);

  // For what the NameNode does itself. An empty reply is null.
  Value Call(const WebHdfsRequest& request);

  // The same, but nothing if the server is too old to know the operation.
  std::optional<Value> CallIfKnown(const WebHdfsRequest& request);

  // For reads and writes, which the NameNode passes on to a DataNode.
  void Transfer(const WebHdfsRequest& request, const HttpStreams& streams);

  // With "/~" replaced by the user's folder.
  std::string Native(const std::string& path);

 private:
  HttpResponse AskNameNode(const WebHdfsRequest& request, const HttpStreams& streams = {});
  std::string DataNodeUrl(const WebHdfsRequest& request, std::string_view location);
  Value Result(const WebHdfsRequest& request, const HttpResponse& response) const;
  Error Failure(const WebHdfsRequest& request, const HttpResponse& response) const;

  const Server server_;
  const WebHdfsSettings settings_;
  const std::string scheme_;
  HttpClient http_;
  std::string home_;
};

}  // namespace millrace
