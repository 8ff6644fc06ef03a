#include "dialects/wso2/inbound/inbound.h"

#include "base/java.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "storage/path.h"
#include "storage/uri.h"

namespace millrace::wso2 {

Message Inbound::BlankMessage(const FileFacts& file) const {
  Message message;
  Properties& transport = message.properties(Scope::kTransport);
  transport.SetText("FILE_NAME", BaseNameOf(file.name));
  transport.SetText("FILE_PATH", AsUtf8(IsUri(file.uri) ? ParseUri(file.uri).path : file.uri));
  transport.SetText("FILE_URI", UriOf(file));
  transport.Set("FILE_LENGTH", {std::to_string(file.size), Property::Type::kNumber});
  transport.Set("LAST_MODIFIED", {std::to_string(EpochMillis(file.modified)), Property::Type::kNumber});
  for (const auto& [name, value] : headers.entries()) transport.Set(name, value);
  return message;
}

Properties SharedHeaders(const Parameters& parameters) {
  Properties headers;
  headers.SetText("transport.vfs.Append", parameters.Flag("Append") ? "true" : "false");
  if (const ConfigNode* uri = parameters.Find("ReplyFileURI")) {
    // Headers travel with every call, and a query can hold secrets too.
    headers.SetText("transport.vfs.ReplyFileURI", Split(MaskSecrets(uri->text), '?')[0]);
  }
  if (const ConfigNode* name = parameters.Find("ReplyFileName")) {
    headers.SetText("transport.vfs.ReplyFileName", name->text);
  }
  return headers;
}

std::string UriOf(const FileFacts& file) { return AsUtf8(IsUri(file.uri) ? file.uri : "file://" + file.uri); }

std::string BaseNameOf(const std::string& name) { return AsUtf8(NameOf(name)); }

}  // namespace millrace::wso2
