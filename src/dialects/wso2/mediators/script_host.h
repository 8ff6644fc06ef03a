#pragma once

#include <string_view>
#include <vector>

#include "dialects/wso2/message/message.h"
#include "expr/javascript.h"

namespace millrace::wso2 {

// A worker's JavaScript engine, in which `mc` is the message being mediated.
class ScriptHost {
 public:
  ScriptHost();

  static const std::vector<std::string_view>& Methods();  // Of `mc`.

  JavaScript::Handle Compile(Script script) { return engine_.Compile(std::move(script)); }

  // False if the script's result is.
  bool Run(JavaScript::Handle script, Message& message);

 private:
  void DefineProperties();
  void DefinePayload();
  Properties& ScopeOf(const std::optional<std::string>& name) const;

  JavaScript engine_;
  Message* message_ = nullptr;
};

}  // namespace millrace::wso2
