#include "dialects/wso2/mediators/compiler.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "config/report.h"
#include "config/spec.h"
#include "dialects/wso2/mediators/catalog.h"
#include "expr/java_regex.h"

namespace millrace::wso2 {
namespace {

struct MediatorKind {
  std::string_view name;
  Mediator (*compile)(const Element& element, Compiler& compiler);
};

constexpr std::array<MediatorKind, 19> kMediators{{
    {"call", CompileCall},         {"callout", CompileCallout},
    {"dblookup", CompileDatabase}, {"dbreport", CompileDatabase},
    {"drop", CompileDrop},         {"enrich", CompileEnrich},
    {"filter", CompileFilter},     {"foreach", CompileForeach},
    {"header", CompileHeader},     {"iterate", CompileIterate},
    {"log", CompileLog},           {"payloadFactory", CompilePayloadFactory},
    {"property", CompileProperty}, {"propertyGroup", CompilePropertyGroup},
    {"script", CompileScript},     {"sequence", CompileSequenceCall},
    {"switch", CompileSwitch},     {"validate", CompileValidate},
    {"xslt", CompileXslt},
}};

bool Continue(Message& /*message*/) { return true; }

}  // namespace

Compiler::Compiler(Project& project, Problems* problems)
    : project_(project), problems_(problems != nullptr ? problems : &unchecked_) {}

Mediator Compiler::Entry(const ConfigNode& name, const ConfigNode* on_error) {
  if (on_error == nullptr) return std::cref(Sequence(name));
  const Mediator& handler = Handler(*on_error);
  const Element* sequence = FindSequence(name);
  return sequence == nullptr ? Continue : UnderHandler(Children(*sequence), handler);
}

const Element* Compiler::FindSequence(const ConfigNode& name) {
  const Element* sequence = project_.Resolve("sequence", name.text, problems());
  if (sequence != nullptr) return sequence;
  const std::vector<std::string_view> known = project_.Names("sequence");
  Refuse(name.place, fmt::format("there is no sequence named {}", Quoted(name.text)),
         known.empty() ? "put its file in sequences/, beside the endpoint's file or beside its folder"
                       : SuggestName(name.text, known));
  return nullptr;
}

const Mediator& Compiler::Sequence(const ConfigNode& name) {
  static const Mediator missing = Continue;
  const Element* sequence = FindSequence(name);
  if (sequence == nullptr) return missing;
  // The entry comes first, since a sequence may name itself.
  const auto [entry, is_new] = sequences_.try_emplace(name.text);
  if (!is_new) return entry->second;
  const size_t mistakes = problems_->size();
  entry->second = InlineSequence(*sequence);
  if (problems_->size() > mistakes) {
    entry->second = [text = name.text](Message&) -> bool {
      throw Error(Fault::kBadRecord, fmt::format("the sequence {} has mistakes", Quoted(text)));
    };
  }
  return entry->second;
}

const Mediator& Compiler::Handler(const ConfigNode& name) {
  static const Mediator stock = LogAndDrop;
  return name.text == "fault" && project_.Find("sequence", name.text) == nullptr ? stock : SequenceOrFault(name);
}

const Mediator& Compiler::SequenceOrFault(const ConfigNode& name) {
  if (project_.Resolve("sequence", name.text, problems()) != nullptr) return Sequence(name);
  const std::string absence = fmt::format("there is no sequence named {}", Quoted(name.text));
  const auto [entry, is_new] =
      sequences_.try_emplace(name.text, [absence](Message&) -> bool { throw Error(Fault::kBadRecord, absence); });
  if (is_new && checking()) WarnAt(name.place, absence + ", so a message that gets here fails");
  return entry->second;
}

Mediator Compiler::InlineSequence(const Element& sequence) {
  AllowAttributes(sequence, {"name", "onError"});
  const ConfigNode* on_error = sequence.Find("onError");
  if (on_error == nullptr || on_error->text.empty()) return Children(sequence);
  return UnderHandler(Children(sequence), Handler(*on_error));
}

Mediator Compiler::Children(const Element& parent) {
  std::vector<Mediator> mediators;
  for (const Element& child : parent.children) {
    if (child.name != "description") mediators.push_back(CompileMediator(child));
  }
  return [mediators = std::move(mediators)](Message& message) {
    return std::ranges::all_of(mediators, [&](const Mediator& mediator) { return mediator(message); });
  };
}

Mediator Compiler::Branch(const Element* branch) {
  if (branch == nullptr) return Continue;
  if (branch->Find("sequence") == nullptr) {
    AllowAttributes(*branch, {});
    return Children(*branch);
  }
  Allow(*branch, {"sequence"});
  return std::cref(Sequence(*branch->Find("sequence")));
}

Mediator Compiler::CompileMediator(const Element& element) {
  const auto* kind = std::ranges::find(kMediators, element.name, &MediatorKind::name);
  if (kind != kMediators.end()) {
    // Sequences may call each other in a circle, and every circle passes through here.
    return [mediator = kind->compile(element, *this), &element](Message& message) {
      constexpr int kDeepest = 200;
      thread_local int depth = 0;
      if (depth == kDeepest) RaiseFault(element.place, fmt::format("mediators are nested {} deep", depth));
      const std::unique_ptr<int, void (*)(int*)> leave(&++depth, [](int* entered) { --*entered; });
      return mediator(message);
    };
  }
  std::vector<std::string_view> known(kMediators.size());
  std::ranges::transform(kMediators, known.begin(), &MediatorKind::name);
  if (IsOneOf(element.name, {"class", "bean", "ejb", "spring", "pojoCommand"})) {
    Refuse(element.place,
           fmt::format("the mediator <{}> needs a JVM to run {}", element.name, element.Attribute("name", "its class")),
           "write it as a <script>");
  } else {
    Refuse(element.place, fmt::format("the mediator <{}> is not supported", element.name),
           element.name == "send" ? "<call>" : SuggestName(element.name, known));
  }
  return Continue;
}

void Compiler::AllowAttributes(const Element& element, Names attributes) {
  for (const ConfigNode& given : element.attributes.children) {
    if (IsOneOf(given.key, attributes) || IsOneOf(given.key, {"description", "trace", "statistics"})) continue;
    Refuse(given.place, fmt::format("the attribute {} of <{}> is not supported", given.key, element.name),
           SuggestName(given.key, attributes));
  }
}

void Compiler::Allow(const Element& element, Names attributes, Names children) {
  AllowAttributes(element, attributes);
  for (const Element& child : element.children) {
    if (IsOneOf(child.name, children) || child.name == "description") continue;
    Refuse(child.place, fmt::format("<{}> is not supported inside <{}>", child.name, element.name),
           SuggestName(child.name, children));
  }
}

ConfigNode Compiler::Required(const Element& element, std::string_view attribute) {
  if (const ConfigNode* given = element.Find(attribute)) return *given;
  Refuse(element.place, fmt::format("<{}> needs the attribute {}", element.name, attribute), "add it");
  return {.place = element.place};
}

const Element* Compiler::RequiredChild(const Element& element, std::string_view child) {
  const Element* given = element.Child(child);
  if (given == nullptr) Refuse(element.place, fmt::format("<{}> needs a <{}>", element.name, child), "add one");
  return given;
}

std::string_view Compiler::Choice(const Element& element, std::string_view attribute, Names choices) {
  const ConfigNode* given = element.Find(attribute);
  if (given == nullptr) return *choices.begin();
  for (const std::string_view choice : choices) {
    if (EqualsIgnoringCase(choice, given->text)) return choice;
  }
  Refuse(given->place, fmt::format("{}={} is not supported in <{}>", attribute, Quoted(given->text), element.name),
         SuggestName(given->text, choices));
  return *choices.begin();
}

Regex Compiler::Pattern(const Element& element, std::string_view attribute) {
  return CompileJavaRegex(Required(element, attribute), problems());
}

Expression Compiler::Compile(const Element& element, std::string_view attribute) {
  const ConfigNode source = Required(element, attribute);
  return source.type == ConfigNode::Type::kNull ? Expression() : Expression(source, element, project_, problems());
}

Expression Compiler::ValueOrExpression(const Element& element) {
  if (const ConfigNode* value = element.Find("value")) return Expression({value->text});
  if (element.Find("expression") != nullptr) return Compile(element, "expression");
  Refuse(element.place, fmt::format("<{}> needs a value or an expression", element.name), "add one");
  return {};
}

Expression Compiler::Key(const Element& element, std::string_view attribute) {
  ConfigNode key = Required(element, attribute);
  if (key.type == ConfigNode::Type::kNull) return {};
  if (!key.text.starts_with('{') || !key.text.ends_with('}')) return Expression({key.text});
  key.text = key.text.substr(1, key.text.size() - 2);
  return {key, element, project_, problems()};
}

std::string Compiler::Resource(const ConfigNode& key) {
  if (std::optional<std::string> text = project_.Resource(key.text)) return std::move(*text);
  Refuse(key.place, fmt::format("nothing has the key {}", Quoted(key.text)),
         "add a local entry, or a file under registry/config for conf: or registry/governance for gov:");
  return {};
}

void Compiler::Refuse(const Place& place, std::string_view message, std::string_view hint) {
  problems_->Add(place, message, hint);
}

void Compiler::CompileLate(const std::function<void()>& compile) {
  Problems found;
  Problems* const before = std::exchange(problems_, &found);
  compile();  // What it throws ends the worker.
  problems_ = before;
  if (!found.empty()) throw Error(Fault::kBadRecord, std::string(Split(found.Report(), '\n')[0]));
}

}  // namespace millrace::wso2
