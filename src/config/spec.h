#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "config/node.h"

namespace millrace {

struct Spec;

enum class OptionType {
  kText,
  kSecret,  // Text that is masked in logs and messages.
  kBoolean,
  kInteger,  // Not negative.
  kDuration,
  kSize,
  kChoice,    // One of `choices`, in any letter case.
  kTextList,  // A list of text, or one text for a list of one.
  kMap,       // Names that the user chooses. The component checks the values.
  kList,      // The component checks the items.
  kSection,   // A map that `section` declares.
  kAny,       // The component checks it all.
};

// An option is declared once. Parsing, its default, `check`, `--help` and the reference page all come from this.
struct Option {
  std::string_view name;
  OptionType type;
  std::string_view help;      // Sentences for the user.
  std::string_view fallback;  // The default, spelled as the user would.
  bool required = false;
  std::vector<std::string_view> choices;
  const Spec* section = nullptr;
};

// The options of one component, or of one section of a flow.
struct Spec {
  std::string_view name;
  std::string_view summary;
  std::vector<Option> options;

  // The option that a short form sets: with "path", `file: out.csv` means `file: {path: out.csv}`. If that option is
  // a kMap or a kAny, a map that lacks its name is a short form too.
  std::string_view shorthand;

  std::string_view example;  // YAML, shown in the reference and checked by the tests.

  const Option* Find(std::string_view option) const;
};

// A config node checked against a spec. After a mistake, which goes to `problems`, an option reads as its default or
// as empty, so that the caller can go on and find further mistakes. Asking for an undeclared option is a bug.
class Settings {
 public:
  Settings(const Spec& spec, ConfigNode node, Problems& problems);

  bool Has(std::string_view name) const;  // Whether the user gave it.

  std::string Text(std::string_view name) const;  // Also a secret, and a choice as it was declared.
  bool Boolean(std::string_view name) const;
  int64_t Integer(std::string_view name) const;
  Duration Interval(std::string_view name) const;
  uint64_t Size(std::string_view name) const;
  std::vector<std::string> TextList(std::string_view name) const;
  Settings Section(std::string_view name) const;

  // As written, or the default as a scalar, or a null node placed at the section.
  ConfigNode Node(std::string_view name) const;

  // Reports a mistake that only the component can see, at the option's value.
  void Refuse(std::string_view name, std::string_view message, std::string_view hint = {}) const;

  const Place& place() const { return node_.place; }
  Problems& problems() const { return *problems_; }

 private:
  const Option& Declared(std::string_view name) const;

  const Spec* spec_;
  ConfigNode node_;
  Problems* problems_;
};

// A hint for a name that is none of `known`: the closest one, or else the list.
std::string SuggestName(std::string_view typed, const std::vector<std::string_view>& known);

}  // namespace millrace
