#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <typeindex>

#include "base/names.h"
#include "dialects/wso2/expression/expression.h"
#include "dialects/wso2/mediators/faults.h"
#include "expr/regex.h"

namespace millrace::wso2 {

// Turns the elements of a project into the mediators of one worker, and must outlive them. Mistakes go to the
// problems; what is returned after one is safe to hold but not to run.
class Compiler {
 public:
  // With `problems`, it checks a config for the first time. Without, it builds one that has passed.
  explicit Compiler(Project& project, Problems* problems = nullptr);
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;

  // The sequence that an inbound endpoint names, under the endpoint's own handler if it has one.
  Mediator Entry(const ConfigNode& name, const ConfigNode* on_error);

  const Mediator& Sequence(const ConfigNode& name);
  const Mediator& SequenceOrFault(const ConfigNode& name);  // One that is missing is no mistake, but gets a warning.
  Mediator InlineSequence(const Element& sequence);
  Mediator Children(const Element& parent);

  // An element that either has a `sequence` attribute or holds mediators. Null does nothing.
  Mediator Branch(const Element* branch);

  // Refuses every attribute, or child, that is not listed.
  void AllowAttributes(const Element& element, Names attributes);
  void Allow(const Element& element, Names attributes, Names children = {});

  ConfigNode Required(const Element& element, std::string_view attribute);
  const Element* RequiredChild(const Element& element, std::string_view child);

  // As it is listed, in whatever case it was written. The first is the default.
  std::string_view Choice(const Element& element, std::string_view attribute, Names choices);

  Regex Pattern(const Element& element, std::string_view attribute);
  Expression Compile(const Element& element, std::string_view attribute);
  Expression ValueOrExpression(const Element& element);

  // An attribute that is constant, unless it is written "{expression}".
  Expression Key(const Element& element, std::string_view attribute);

  // The text of a local entry or a registry file.
  std::string Resource(const ConfigNode& key);

  // What `load` makes of an element's key: now, or when a message first gives it if it is computed.
  template <typename T>
  std::function<T&(Message&)> Keyed(const Element& element, std::function<T(const ConfigNode& key)> load,
                                    std::string_view attribute = "key") {
    const Expression key = Key(element, attribute);
    if (key.constant()) {
      return [only = std::make_shared<T>(load(*element.Find(attribute)))](Message&) -> T& { return *only; };
    }
    return [this, key, load, place = element.place,
            loaded = std::make_shared<std::map<std::string, T>>()](Message& message) -> T& {
      const std::string name = key.Text(message);
      if (!loaded->contains(name)) {
        std::optional<T> made;
        CompileLate([&] { made.emplace(load(ConfigNode::Scalar(name, place))); });
        loaded->emplace(name, std::move(*made));
      }
      return loaded->at(name);
    };
  }

  // The one T that this worker's mediators share.
  template <typename T>
  T& Local() {
    std::shared_ptr<void>& slot = locals_[typeid(T)];
    if (!slot) slot = std::make_shared<T>();
    return *static_cast<T*>(slot.get());
  }

  void Refuse(const Place& place, std::string_view message, std::string_view hint = {});

  Project& project() const { return project_; }
  Problems& problems() const { return *problems_; }
  bool checking() const { return problems_ != &unchecked_; }

  bool waits_for_servers = false;  // Set by a mediator that calls one.

 private:
  // Throws the mistakes that `compile` finds as a fault.
  void CompileLate(const std::function<void()>& compile);

  const Element* FindSequence(const ConfigNode& name);
  const Mediator& Handler(const ConfigNode& name);
  Mediator CompileMediator(const Element& element);

  Project& project_;
  Problems unchecked_;
  Problems* problems_;
  std::map<std::type_index, std::shared_ptr<void>> locals_;
  std::map<std::string, Mediator> sequences_;
};

}  // namespace millrace::wso2
