#include "dialects/flume/locate.h"

#include "base/text.h"
#include "storage/uri.h"

namespace millrace::flume {

Location LocateFolder(ConfigNode uri, ConfigNode connection, Locator& locator, Problems& problems) {
  std::string& text = uri.text;
  const std::string scheme = AsciiLower(text.substr(0, text.find(':') + 1));
  if (scheme == "file:" && !IsUri(text)) text.insert(scheme.size(), "//");
  if (scheme.find("ftp") != std::string::npos && IsUri(text)) {
    text.insert(std::min(text.find('/', scheme.size() + 2), text.size()), "/~");  // Paths start at the login folder.
  }
  connection.place = uri.place;
  return locator.Locate(uri, {ConnectionSpec(), std::move(connection), problems});
}

}  // namespace millrace::flume
