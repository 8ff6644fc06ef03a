#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/stop.h"
#include "storage/locator.h"
#include "xml/element.h"

namespace millrace::wso2 {

// The artifacts deployed beside an inbound endpoint, and whatever its workers share. Thread-safe.
class Project {
 public:
  // Reads sequences/, endpoints/, local-entries/ and conf/, beside the endpoint's file or else beside its folder.
  // `locator` and `stop` must outlive it.
  Project(const Element& endpoint, Locator& locator, const Stop& stop, Problems& problems);

  // `kind` is "sequence", "endpoint" or "localEntry". Null if there is none.
  const Element* Find(std::string_view kind, const std::string& name) const;
  std::vector<std::string_view> Names(std::string_view kind) const;

  // The text of a local entry or of a registry file. Throws Error if it exists and cannot be read.
  std::optional<std::string> Resource(const std::string& key);

  // Lays a value over the registry until the process ends. Nothing hides what is there.
  void SetResource(const std::string& key, std::optional<std::string> text);

  // A sequence or an endpoint that is deployed by that name, or kept under that key.
  const Element* Resolve(std::string_view kind, const std::string& key, Problems& problems);

  // From conf/file.properties.
  std::optional<std::string> FileProperty(const std::string& name) const;

  // Gives a value of "$SYSTEM:name" or "$FILE:name" the text that it stands for, and refuses a vault lookup.
  ConfigNode Substitute(ConfigNode value, Problems& problems);

  // The one T that all workers have for an element, which `make` gives the first time.
  template <typename T, typename Make>
  std::shared_ptr<T> Shared(const Element& element, Make make) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<void>& slot = shared_[&element];
    if (!slot) slot = make();
    return std::static_pointer_cast<T>(slot);
  }

  Locator& locator() const { return locator_; }
  const Stop& stop() const { return stop_; }

 private:
  using Key = std::pair<std::string, std::string>;  // A kind and a name.

  // `shown_home` is home_ as messages spell it.
  void DeployFolder(std::string_view name, const std::string& shown_home, Problems& problems);
  void ReadFileProperties(const std::string& shown_home);

  void Deploy(Element artifact, Problems& problems);
  std::optional<std::string> ReadFile(const std::string& path);
  std::optional<std::string> ReadRegistry(std::string_view key);  // Under the mutex.

  Locator& locator_;
  const Stop& stop_;
  std::string home_;  // The folder that holds sequences/.
  std::map<Key, Element> artifacts_;
  std::map<std::string, std::string> file_properties_;

  std::recursive_mutex mutex_;
  std::map<std::string, std::string> files_;
  std::map<std::string, std::optional<std::string>> overlay_;
  std::map<std::string, Element> parsed_;
  std::map<const Element*, std::shared_ptr<void>> shared_;
};

}  // namespace millrace::wso2
