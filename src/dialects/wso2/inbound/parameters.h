#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/names.h"
#include "dialects/wso2/project.h"
#include "expr/date_pattern.h"
#include "xml/element.h"

namespace millrace::wso2 {

// The <parameters> of an inbound endpoint, by their names without "transport.vfs.". A blank one counts as not given,
// since the editor writes every one. After a mistake, which goes to the problems, a value reads as its fallback.
class Parameters {
 public:
  // `endpoint` and `problems` must outlive it.
  Parameters(const Element& endpoint, Project& project, Problems& problems);

  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  const ConfigNode* Find(std::string_view name) const;
  const ConfigNode* Require(std::string_view name) const;

  std::string Text(std::string_view name, std::string_view fallback = {}) const;
  bool Flag(std::string_view name, bool fallback = false) const;
  int64_t Integer(std::string_view name, int64_t fallback) const;
  Duration Millis(std::string_view name, Duration fallback = {}) const;  // Never negative.
  std::optional<DatePattern> TimeFormat(std::string_view name, std::string_view fallback = {}) const;

  // In any letter case. Anything else warns and gives `otherwise`, which is what WSO2 makes of it.
  std::string_view Choice(std::string_view name, Names choices, std::string_view otherwise) const;

  // Both are placed at the value, or else at the endpoint.
  void Refuse(std::string_view name, std::string_view message, std::string_view hint = {}) const;
  void Warn(std::string_view name, std::string_view message) const;

  const Element& endpoint() const { return endpoint_; }
  Problems& problems() const { return problems_; }

 private:
  void Add(const Element& parameter, Project& project);
  const Place& PlaceOf(std::string_view name) const;

  const Element& endpoint_;
  Problems& problems_;
  std::map<std::string, ConfigNode, std::less<>> values_;
  mutable std::set<std::string> warnings_;  // A parameter may be read several times.
};

}  // namespace millrace::wso2
