#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "config/spec.h"

namespace millrace::flume {

// The entries of a Java properties file that are below one prefix, such as "farm.sinks.disk". All views of a file share
// a note of which entries were asked for, so that the rest can be reported.
class Properties {
 public:
  // ${env:NAME} in a value is replaced, and with `bare_variables` so is ${NAME}.
  static Properties Parse(const ConfigFile& file, bool bare_variables, Problems& problems);

  Properties Below(std::string_view prefix) const;
  Properties Of(const ConfigNode& name) const;  // The same, with mistakes placed at `name` if no entry has them.

  // Null if it is not given. A blank value counts as not given, unless it `may_be_blank`.
  const ConfigNode* Find(std::string_view key, bool may_be_blank = false) const;

  std::vector<ConfigNode> Names(std::string_view key) const;  // Of a list with blanks between. Each comes once.
  std::vector<ConfigNode> Entries() const;                    // All of them, keyed from the prefix on.
  std::vector<std::string> Agents() const;                    // Of the whole file: those that list sources.

  Settings Read(const Spec& spec) const;

  // The `type` in lower case; for the class of one of Flume's own components, its alias. If that is none of `built`,
  // it is refused and the result is empty.
  std::string Type(std::string_view kind, const std::vector<std::string_view>& built,
                   std::string_view fallback = {}) const;

  // Refuses any of these that is given.
  void RefuseAny(const std::vector<std::string_view>& keys, std::string_view hint) const;

  // Lays the entries below "millrace." over a map of native options. With `allowed`, only those.
  void AddNativeOptions(ConfigNode& options, const std::vector<std::string_view>& allowed = {}) const;

  // Warns of each entry of the file that nobody has asked for.
  void ReportUnread() const;

  const Place& place() const { return place_; }
  Problems& problems() const;

 private:
  struct File;

  std::shared_ptr<File> file_;
  std::string prefix_;  // Empty, or it ends in a dot.
  Place place_;
};

// An integer option that counts in `unit`.
Duration TimeOf(const Settings& settings, std::string_view name, Duration unit = std::chrono::seconds(1));

bool IsTrue(const ConfigNode& flag, Problems& problems);

}  // namespace millrace::flume
