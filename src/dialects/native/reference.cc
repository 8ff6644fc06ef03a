#include "dialects/native/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "dialects/native/chain.h"
#include "dialects/native/flow.h"
#include "sinks/catalog.h"

namespace millrace {
namespace {

struct Chapter {
  std::string_view title;
  std::vector<const Spec*> specs;
};

// Each spec once, followed by the sections in it.
std::array<Chapter, 3> Chapters() {
  std::array<Chapter, 3> chapters{{{"The flow"}, {"Steps"}, {"Sinks"}}};
  std::vector<const Spec*> seen;
  const auto add = [&](const auto& self, const Spec& spec, Chapter& chapter) -> void {
    if (std::ranges::find(seen, &spec) != seen.end()) return;
    seen.push_back(&spec);
    chapter.specs.push_back(&spec);
    for (const Option& option : spec.options) {
      if (option.section != nullptr) self(self, *option.section, chapter);
    }
  };
  add(add, FlowSpec(), chapters[0]);
  add(add, TestSpec(), chapters[0]);
  for (const StepComponent* step : NativeSteps()) add(add, step->spec, chapters[1]);
  for (const SinkComponent* sink : SinkCatalog()) add(add, sink->spec, chapters[2]);
  return chapters;
}

std::string KindOf(const Option& option) {
  using enum OptionType;
  static const std::map<OptionType, std::string> kinds{
      {kText, "text"},         {kSecret, "secret"}, {kBoolean, "true or false"}, {kInteger, "number"},
      {kDuration, "duration"}, {kSize, "size"},     {kTextList, "text or list"}, {kMap, "map"},
      {kList, "list"},         {kAny, "any"}};
  if (option.section != nullptr) return fmt::format("see *{}*", option.section->name);
  return option.type == kChoice ? Join(option.choices, ", ") : kinds.at(option.type);
}

std::string Describe(const Spec& spec) {
  std::string text = fmt::format("\n### {}\n\n{}\n", spec.name, spec.summary);
  if (!spec.example.empty()) text += fmt::format("\n```yaml\n{}\n```\n", Trim(spec.example));
  if (spec.options.empty()) return text;
  text += "\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n";
  for (const Option& option : spec.options) {
    const std::string fallback = option.fallback.empty() ? "" : fmt::format("`{}`", option.fallback);
    text += fmt::format("| `{}`{} | {} | {} | {} |\n", option.name, option.name == spec.shorthand ? " †" : "",
                        KindOf(option), option.required ? "required" : fallback, ReplaceAll(option.help, "|", "\\|"));
  }
  return text;
}

}  // namespace

std::string FlowReference() {
  std::string text =
      "# Flow reference\n\n"
      "`millrace reference` prints this page, and `millrace reference NAME` one part of it. A key marked † has a "
      "short\n"
      "form: `file: out.csv` means `file: {path: out.csv}`.\n";
  for (const Chapter& chapter : Chapters()) {
    text += fmt::format("\n## {}\n", chapter.title);
    for (const Spec* spec : chapter.specs) text += Describe(*spec);
  }
  return text;
}

std::string FlowReference(std::string_view topic) {
  std::string text;
  std::vector<std::string_view> topics;
  for (const Chapter& chapter : Chapters()) {
    for (const Spec* spec : chapter.specs) {
      const std::vector<std::string_view> words = Split(spec->name, ' ');
      if (topic == words.front() || topic == words.back()) text += Describe(*spec);
      topics.push_back(words.front());
    }
  }
  if (text.empty()) throw Error(Fault::kUsage, "there is no topic " + Quoted(topic), SuggestName(topic, topics));
  return text.substr(1);
}

std::string ComponentList() {
  const auto list = [](const auto& catalog) {
    std::string text;
    for (const auto* component : catalog) {
      const std::string_view summary = component->spec.summary;
      text += fmt::format("  {:<12}{}.\n", component->spec.name,
                          summary.substr(0, std::min(summary.find(". "), summary.size() - 1)));
    }
    return text;
  };
  return "Steps:\n" + list(NativeSteps()) + "\nSinks:\n" + list(SinkCatalog());
}

}  // namespace millrace
