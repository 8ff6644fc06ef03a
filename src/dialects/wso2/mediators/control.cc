// The mediators that choose what runs next.

#include "dialects/wso2/mediators/catalog.h"

namespace millrace::wso2 {
namespace {

std::function<bool(Message&)> CompileCondition(const Element& filter, Compiler& compiler) {
  if (filter.Find("xpath") != nullptr) {
    return [test = compiler.Compile(filter, "xpath")](Message& message) { return test.Test(message); };
  }
  return [source = compiler.Compile(filter, "source"), regex = compiler.Pattern(filter, "regex")](Message& message) {
    const std::optional<Property> value = source.Evaluate(message);
    return value && regex.Matches(value->text);
  };
}

}  // namespace

Mediator CompileDrop(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {});
  return [](Message&) { return false; };
}

Mediator CompileFilter(const Element& element, Compiler& compiler) {
  const bool bare = element.Child("then") == nullptr && element.Child("else") == nullptr;
  if (bare) {
    compiler.AllowAttributes(element, {"xpath", "source", "regex"});
  } else {
    compiler.Allow(element, {"xpath", "source", "regex"}, {"then", "else"});
  }
  return [holds = CompileCondition(element, compiler),
          then = bare ? compiler.Children(element) : compiler.Branch(element.Child("then")),
          otherwise = compiler.Branch(element.Child("else"))](Message& message) {
    return holds(message) ? then(message) : otherwise(message);
  };
}

Mediator CompileSequenceCall(const Element& element, Compiler& compiler) {
  if (element.Find("key") == nullptr) return compiler.InlineSequence(element);
  compiler.Allow(element, {"key"});
  if (!element.Attribute("key").starts_with('{')) return std::cref(compiler.SequenceOrFault(*element.Find("key")));

  // A computed key may name any of them.
  for (const std::string_view name : compiler.project().Names("sequence")) {
    compiler.Sequence(ConfigNode::Scalar(std::string(name), element.place));
  }
  const auto load = [&compiler](const ConfigNode& key) { return &compiler.Sequence(key); };
  return [sequence = compiler.Keyed<const Mediator*>(element, load)](Message& message) {
    return (*sequence(message))(message);
  };
}

Mediator CompileSwitch(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {"source"}, {"case", "default"});
  std::vector<std::pair<Regex, Mediator>> cases;
  for (const Element& child : element.children) {
    if (child.name != "case") continue;
    compiler.AllowAttributes(child, {"regex"});
    cases.emplace_back(compiler.Pattern(child, "regex"), compiler.Children(child));
  }
  return [source = compiler.Compile(element, "source"), cases = std::move(cases),
          otherwise = compiler.Branch(element.Child("default"))](Message& message) {
    const std::optional<Property> value = source.Evaluate(message);
    for (const auto& [regex, mediators] : cases) {
      if (value && regex.Matches(value->text)) return mediators(message);
    }
    return otherwise(message);
  };
}

}  // namespace millrace::wso2
