#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/wso2/message/message.h"
#include "dialects/wso2/project.h"

namespace millrace::wso2 {

// XPath 1.0 on the envelope, with Synapse's variables and functions. Copies share their working memory, so they are for
// one thread at a time. Evaluating throws Fault::kBadRecord.
class XPath {
 public:
  // Throws Fault::kUsage, also for a function, a variable or a prefix that does not exist.
  XPath(std::string_view text, const std::map<std::string, std::string>& namespaces, Project& project);

  // An element gives its text, or its XML if it has none.
  Property Evaluate(Message& message) const;

  // The same, but an element always gives its XML.
  Property Extract(Message& message) const;

  bool Test(Message& message) const;

  // Nodes of the message's envelope, which the caller may edit. Throws if it selects anything else.
  std::vector<XmlNode*> Select(Message& message) const;

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace millrace::wso2
