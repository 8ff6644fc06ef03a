#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "data/value.h"

namespace millrace {

struct ConfigFile {
  std::string name;
  std::string text;
};

// A spot in a config file. Lines and columns count from 1; a value from the command line has no file.
struct Place {
  std::shared_ptr<const ConfigFile> file;
  int line = 0;
  int column = 0;
};

// A piece of configuration that remembers where it was written. YAML is read into these, and dialects and the command
// line build them, so that all are checked by the same declarations.
struct ConfigNode {
  enum class Type { kNull, kScalar, kList, kMap };

  static ConfigNode Scalar(std::string text, Place place = {});
  static ConfigNode Map(Place place = {});
  static ConfigNode List(Place place = {});

  // Adds an entry to a map, and returns the map.
  ConfigNode& Add(std::string name, ConfigNode value);
  ConfigNode& Add(std::string name, std::string scalar);

  const ConfigNode* Find(std::string_view name) const;

  // The place of byte `offset` of a scalar's text, as far as quoting lets it be told.
  Place PlaceOf(size_t offset) const;

  // As data: a scalar without quotes is a number, a boolean or null if it looks like one.
  Value ToValue() const;

  Type type = Type::kNull;
  std::string text;
  bool quoted = false;
  std::vector<ConfigNode> children;  // The items of a list or the entries of a map, in order.
  Place place;
  std::string key;  // Set in an entry of a map.
  Place key_place;
};

// Collects the mistakes in a config, so that all are reported in one pass.
class Problems {
 public:
  void Add(const Place& place, std::string_view message, std::string_view hint = {});

  bool empty() const { return reports_.empty(); }
  size_t size() const { return reports_.size(); }

  // Each as "file:line:column: message", then the line with a caret under the spot, then "try: hint". In file order.
  std::string Report() const;

  // Throws Fault::kUsage with the report, if there is anything in it.
  void ThrowIfAny() const;

 private:
  struct Entry {
    std::string file;
    int line;
    int column;
    std::string text;

    auto operator<=>(const Entry&) const = default;
  };

  std::vector<Entry> reports_;
};

}  // namespace millrace
