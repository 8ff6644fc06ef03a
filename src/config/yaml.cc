#include "config/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "base/text.h"
#include "base/utf8.h"

namespace millrace {
namespace {

// Aliases can repeat a node, and can even make it hold itself.
constexpr size_t kMaxNodes = 200'000;
constexpr int kMaxDepth = 100;

class Converter {
 public:
  // With no `folder`, nothing is substituted.
  Converter(std::shared_ptr<const ConfigFile> file, const std::string* folder, Problems& problems)
      : file_(std::move(file)), folder_(folder), problems_(problems) {}

  Place PlaceOf(const YAML::Mark& mark) const {
    return {file_, std::max(mark.line + 1, 1), std::max(mark.column + 1, 1)};
  }

  ConfigNode Convert(const YAML::Node& yaml, int depth) {
    if (++nodes_ > kMaxNodes || depth > kMaxDepth) {
      throw YAML::Exception(yaml.Mark(), fmt::format("over {} values or {} levels", kMaxNodes, kMaxDepth));
    }
    const Place place = PlaceOf(yaml.Mark());
    if (yaml.IsScalar()) {
      const std::string text = TextOf(yaml);
      ConfigNode scalar = ConfigNode::Scalar(folder_ != nullptr ? Substitute(text, place) : text, place);
      scalar.quoted = yaml.Tag() == "!";
      return scalar;
    }
    if (yaml.IsSequence()) {
      ConfigNode list = ConfigNode::List(place);
      for (const YAML::Node& item : yaml) list.children.push_back(Convert(item, depth + 1));
      return list;
    }
    if (!yaml.IsMap()) return {.place = place};
    ConfigNode map = ConfigNode::Map(place);
    for (const auto& entry : yaml) AddEntry(map, entry.first, Convert(entry.second, depth + 1));
    return map;
  }

 private:
  void AddEntry(ConfigNode& map, const YAML::Node& key, ConfigNode value) {
    value.key_place = PlaceOf(key.Mark());
    if (value.type == ConfigNode::Type::kNull) value.place = value.key_place;
    if (!key.IsScalar()) {
      problems_.Add(value.key_place, "a key must be text", "put a value that starts with { in quotes");
    } else if (map.Find(key.Scalar()) != nullptr) {
      problems_.Add(value.key_place, fmt::format("{} is given twice", Quoted(key.Scalar())), "keep one of them");
    } else {
      map.Add(TextOf(key), std::move(value));
    }
  }

  std::string TextOf(const YAML::Node& scalar) {
    if (IsUtf8(scalar.Scalar())) return scalar.Scalar();
    problems_.Add(PlaceOf(scalar.Mark()), "this is not UTF-8", "save the file as UTF-8");
    return "?";
  }

  std::string Substitute(std::string_view text, const Place& place) {
    std::string result;
    for (;;) {
      const size_t start = std::min(text.find("${env:"), text.find("${file:"));
      const size_t end = text.find('}', start);
      if (end == std::string_view::npos) return result.append(text);
      const size_t colon = text.find(':', start);
      const std::string name(text.substr(colon + 1, end - colon - 1));
      result.append(text.substr(0, start)).append(text[start + 2] == 'e' ? Variable(name, place) : File(name, place));
      text.remove_prefix(end + 1);
    }
  }

  std::string Variable(const std::string& name, const Place& place) {
    if (const char* value = std::getenv(name.c_str())) return value;
    problems_.Add(place, fmt::format("the environment variable {} is not set", name), "export it before the run");
    return {};
  }

  std::string File(const std::string& name, const Place& place) {
    std::ifstream in(name.starts_with('/') ? name : *folder_ + "/" + name, std::ios::binary);
    std::string content;
    std::getline(in, content, '\0');
    if (!in.is_open() || in.bad()) {
      problems_.Add(place, fmt::format("cannot read {}", name), "a relative path starts at the flow's folder");
    } else if (!in.eof()) {
      problems_.Add(place, fmt::format("{} holds a NUL byte, as UTF-16 does", name), "save it as UTF-8");
    }
    return std::string(WithoutByteOrderMark(content.substr(0, content.find_last_not_of("\r\n") + 1)));
  }

  std::shared_ptr<const ConfigFile> file_;
  const std::string* folder_;
  Problems& problems_;
  size_t nodes_ = 0;
};

// Finds what YAML::Load would leave unread. YAML::LoadAll cannot: at a stray comma it gives empty documents for ever.
class SecondDocument final : public YAML::EventHandler {
 public:
  static std::optional<YAML::Mark> In(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    SecondDocument finder;
    while (!finder.found_ && parser.HandleNextDocument(finder)) finder.is_first_ = false;
    return finder.found_;
  }

 private:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;

  void OnDocumentStart(Mark mark) override {
    if (std::exchange(start_, mark.pos) == mark.pos) throw YAML::Exception(mark, "a stray comma");
  }
  void OnScalar(Mark mark, Text, YAML::anchor_t, Text) override { Note(mark); }
  void OnSequenceStart(Mark mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override { Note(mark); }
  void OnMapStart(Mark mark, Text, YAML::anchor_t, YAML::EmitterStyle::value) override { Note(mark); }
  void OnNull(Mark, YAML::anchor_t) override {}
  void OnAlias(Mark, YAML::anchor_t) override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}
  void OnDocumentEnd() override {}

  void Note(Mark mark) {
    if (!is_first_ && !found_) found_ = mark;
  }

  bool is_first_ = true;
  int start_ = -1;
  std::optional<YAML::Mark> found_;
};

ConfigNode Parse(ConfigFile file, const std::string* folder, Problems& problems) {
  const auto shared = std::make_shared<const ConfigFile>(std::move(file));
  Converter converter(shared, folder, problems);
  try {
    if (const std::optional<YAML::Mark> second = SecondDocument::In(shared->text)) {
      problems.Add(converter.PlaceOf(*second), "a second YAML document", "give each flow its own file");
    }
    return converter.Convert(YAML::Load(shared->text), 0);
  } catch (const YAML::Exception& error) {
    problems.Add(converter.PlaceOf(error.mark), "not valid YAML: " + error.msg,
                 "indent with spaces, and quote a value that starts with * { [ or a quote, or that holds \": \"");
    return {};
  }
}

}  // namespace

ConfigNode ParseYaml(ConfigFile file, const std::string& folder, Problems& problems) {
  return Parse(std::move(file), &folder, problems);
}

ConfigNode ParseYamlAsWritten(ConfigFile file, Problems& problems) { return Parse(std::move(file), nullptr, problems); }

}  // namespace millrace
