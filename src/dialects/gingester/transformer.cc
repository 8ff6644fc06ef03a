#include "dialects/gingester/transformer.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "base/text.h"
#include "base/units.h"
#include "config/spec.h"
#include "dialects/gingester/arguments.h"
#include "dialects/gingester/template/template.h"
#include "format/charset.h"

namespace millrace::gingester {
namespace {

struct Parameter {
  explicit Parameter(std::string_view word, bool in_order) : is_optional(word.starts_with('[')) {
    if (is_optional) word = word.substr(1, word.size() - 2);
    if (const size_t equals = word.find('='); equals != std::string_view::npos) {
      fallback = ParameterValue(word.substr(equals + 1));
      word = word.substr(0, equals);
    }
    name = word.substr(0, word.find_first_of("~#{*.!?"));
    marks = word.substr(name.size());
    is_positional = in_order && !Is('!') && !Is('?');
  }

  bool Is(char mark) const { return marks.find(mark) != std::string_view::npos; }
  bool DefaultsTo(JsonType type) const { return fallback && fallback->type() == type; }
  bool is_number() const { return Is('#') || DefaultsTo(JsonType::kNumber); }

  bool Fits(const JsonTree& value) const {
    if (Is('*')) return true;
    if (value.is_object()) return Is('{') || (Is('~') && value.Find("template"));
    if (value.is_null()) return true;
    if (value.is_array()) return Is('.');
    if (value.type() == JsonType::kNumber) return is_number();
    if (value.type() == JsonType::kBoolean) return DefaultsTo(JsonType::kBoolean);
    return Is('~') ||
           (is_number() ? ParseInteger(value.text()).has_value() : !Is('{') && !DefaultsTo(JsonType::kBoolean));
  }

  std::string_view name;
  std::string_view marks;
  bool is_optional;
  bool is_positional;
  Json fallback;
};

// Gives the values of a command line their names.
class Binder {
 public:
  explicit Binder(std::string_view declared) {
    bool in_order = true;
    for (const std::string_view word : Split(declared, ' ')) {
      in_order = in_order && word != ";";
      if (!word.empty() && word != ";") parameters_.emplace_back(word, in_order);
    }
  }

  Json Bind(std::vector<Json> values) {
    if (parameters_.empty() && !values.empty()) Refuse("it takes no parameters");
    if (values.size() == 1 && values[0]->is_array()) {
      const Json list = std::exchange(values, {})[0];
      for (const auto& item : list->children()) values.push_back(item.value);
    }
    TakeFlags(values);
    if (values.size() == 1 && IsByName(*values[0])) {
      BindByName(*values[0]);
    } else {
      BindInOrder({values.begin(), values.end()});
    }
    for (const Parameter& parameter : parameters_) {
      if (parameter.fallback && !bound_->Find(parameter.name)) Set(parameter, parameter.fallback);
    }
    return bound_;
  }

  bool IsByName(const JsonTree& value) const {
    if (!value.is_object()) return false;
    const bool knows_all =
        std::ranges::all_of(value.children(), [&](const auto& member) { return Named(member.name); });
    return knows_all || std::ranges::none_of(
                            parameters_, [&](const Parameter& each) { return each.is_positional && each.Fits(value); });
  }

 private:
  void Set(const Parameter& parameter, Json value) { bound_->Set(std::string(parameter.name), std::move(value)); }

  const Parameter* Named(std::string_view name) const {
    const auto found = std::ranges::find(parameters_, name, &Parameter::name);
    return found == parameters_.end() ? nullptr : &*found;
  }

  // `style` is '!' or '?'.
  bool TakeFlag(const JsonTree& value, char style) {
    std::string_view word = value.is_text() ? std::string_view(value.text()) : "";
    const bool is_cleared = word.starts_with('!');
    if (!is_cleared && style == '!' && !word.ends_with('!')) return false;
    const Parameter* flag = Named(word.substr(is_cleared ? 1 : 0, word.size() - (is_cleared || style == '!' ? 1 : 0)));
    if (flag == nullptr || !flag->Is(style)) return false;
    Set(*flag, JsonTree::Make(JsonType::kBoolean, is_cleared ? "false" : "true"));
    return true;
  }

  void TakeFlags(std::vector<Json>& values) {
    std::erase_if(values, [&](const Json& value) { return TakeFlag(*value, '!'); });
    // The first value is never a flag if it could be something else, so `-f optional` fetches that key.
    const size_t kept = !parameters_.empty() && parameters_[0].is_positional && !parameters_[0].is_number() ? 1 : 0;
    while (values.size() > kept && TakeFlag(*values.back(), '?')) values.pop_back();
    const auto flag = std::ranges::find_if(parameters_, [](const Parameter& each) { return each.Is('?'); });
    if (flag == parameters_.end() || values.size() <= kept || values.back()->type() != JsonType::kBoolean) return;
    Set(*flag, values.back());
    values.pop_back();
  }

  void BindByName(const JsonTree& object) {
    for (const auto& [name, value] : object.children()) {
      if (const Parameter* parameter = Named(name)) {
        Set(*parameter, value);
        continue;
      }
      std::vector<std::string_view> names;
      std::ranges::transform(parameters_, std::back_inserter(names), &Parameter::name);
      Refuse("it has no parameter " + Quoted(name), SuggestName(name, names));
    }
  }

  void BindInOrder(std::deque<Json> values) {
    const bool is_lone = values.size() == 1;
    for (auto parameter = parameters_.begin(); parameter != parameters_.end() && !values.empty(); ++parameter) {
      if (!parameter->is_positional) continue;
      const size_t still_due = std::count_if(parameter + 1, parameters_.end(), [](const Parameter& later) {
        return later.is_positional && !later.is_optional && !later.fallback;
      });
      if (parameter->is_optional && (values.size() <= still_due || !parameter->Fits(*values[0]))) continue;
      if (is_lone && !parameter->Fits(*values[0])) {
        Refuse(fmt::format("{} cannot be {}", parameter->name, Printable(values[0]->ToJson())),
               parameter->is_number() ? "give a number" : "put @ before a value that is meant as text");
      }
      if (!parameter->Is('.')) {
        Set(*parameter, values.front());
        values.pop_front();
        continue;
      }
      const Json list = JsonTree::Make(JsonType::kArray);
      for (; !values.empty(); values.pop_front()) list->Append(values.front());
      const bool is_list_already = list->children().size() == 1 && list->children()[0].value->is_array();
      Set(*parameter, is_list_already ? list->children()[0].value : list);
    }
    if (!values.empty()) Refuse(fmt::format("it has no use for the value {}", Printable(values[0]->ToJson())));
  }

  std::vector<Parameter> parameters_;
  Json bound_ = JsonTree::Make(JsonType::kObject);
};

std::string StringOf(const JsonTree& value, std::string_view name) {
  if (value.is_container()) Refuse(fmt::format("{} must be text, not {}", name, value.ToJson()), "put @ before it");
  return value.text();
}

}  // namespace

struct Text::Impl {
  // What the source names, after its square-bracket pass.
  Template Load(const Context& context, const Item& in) const {
    const std::string name = source.Render(context, in);
    const std::string identity = is == "STASH" ? ReadSource(is, name, context) : name;
    const std::lock_guard lock(mutex);
    if (!last || last->first != identity) {
      const Template square(is == "STASH" ? identity : ReadSource(is, name, context), Template::Syntax::kSquare);
      last.emplace(identity, Template(square.Render(nullptr, {}, kwargs.get())));
    }
    return last->second;
  }

  Template source;
  std::string is = "STRING";
  Json kwargs;
  std::optional<std::string> constant;
  mutable std::mutex mutex;
  mutable std::optional<std::pair<std::string, Template>> last;
};

Text::Text(const JsonTree& parameter) {
  static const Transformer kShape{"", kAny, kAny, "; template is=STRING kwargs invariant=false", [](V) {}};
  static const Stop kNever;
  const Json object = parameter.is_object() ? parameter.Copy() : JsonTree::Make(JsonType::kObject);
  if (!parameter.is_object()) object->Set("template", parameter.Copy());
  const Setup setup(kShape, {object}, kNever);
  setup.Choice("is", {"STRING", "FILE", "RESOURCE", "STASH", "HOT_FILE"});
  const auto impl =
      std::make_shared<Impl>(Template(setup.String("template")), setup.String("is"), setup.Find("kwargs"));
  if (impl->source.constant() != nullptr && (impl->is == "FILE" || impl->is == "RESOURCE")) {
    impl->source = impl->Load(nullptr, {});
    impl->is = "STRING";
  }
  impl_ = impl;
  if (setup.Flag("invariant") || (impl->is == "STRING" && impl->source.constant() != nullptr)) {
    impl->constant = (*this)(nullptr, {});
  }
}

const std::string* Text::constant() const { return impl_->constant ? &*impl_->constant : nullptr; }

std::string Text::operator()(const Context& context, const Item& in) const {
  if (impl_->constant) return *impl_->constant;
  if (impl_->is == "STRING") return impl_->source.Render(context, in);
  if (impl_->is == "HOT_FILE") Fail("HOT_FILE works only for a segment of Gcli", "use FILE");
  return impl_->Load(context, in).Render(context, in);
}

Setup::Setup(const Transformer& transformer, std::vector<Json> values, const Stop& run_stop)
    : stop(run_stop),
      in(transformer.in),
      out(transformer.out),
      traits(transformer.traits),
      is_by_name(values.size() == 1 && Binder(transformer.parameters).IsByName(*values[0])),
      is_lone_object(values.size() == 1 && values[0]->is_object() && !is_by_name),
      values_(Binder(transformer.parameters).Bind(std::move(values))) {}

Json Setup::Find(std::string_view name) const {
  Json value = values_->Find(name);
  return value && !value->is_null() ? value : nullptr;
}

const JsonTree& Setup::Get(std::string_view name) const {
  if (!Has(name)) Refuse(fmt::format("it needs the parameter {}", name));
  return *Find(name);
}

std::string Setup::String(std::string_view name) const { return StringOf(Get(name), name); }

int64_t Setup::Integer(std::string_view name, int64_t least) const {
  const std::optional<int64_t> number = ParseInteger(String(name));
  if (!number) Refuse(fmt::format("{} must be a whole number, not {}", name, Quoted(String(name))));
  if (*number < least) Refuse(fmt::format("{} must be at least {}", name, least));
  return *number;
}

bool Setup::Flag(std::string_view name) const { return Has(name) && Choice(name, {"false", "true"}) == 1; }

std::vector<Json> Setup::List(std::string_view name) const {
  const Json value = Find(name);
  if (!value || !value->is_array()) return value ? std::vector{value} : std::vector<Json>();
  std::vector<Json> items;
  std::ranges::transform(value->children(), std::back_inserter(items), &JsonTree::Child::value);
  return items;
}

std::vector<std::string> Setup::Strings(std::string_view name) const {
  std::vector<std::string> strings;
  for (const Json& item : List(name)) strings.push_back(StringOf(*item, name));
  return strings;
}

size_t Setup::Choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  const std::string given = String(name);
  const auto* found =
      std::ranges::find_if(choices, [&](std::string_view choice) { return EqualsIgnoringCase(choice, given); });
  if (found == choices.end()) {
    Refuse(fmt::format("{} cannot be {}", name, Quoted(given)), "one of " + Join(choices, ", "));
  }
  values_->Set(std::string(name), JsonText(std::string(*found)));
  return found - choices.begin();
}

std::string Setup::Charset() const {
  const std::string name = Has("charset") ? String("charset") : "UTF-8";
  if (!IsKnownCharset(name)) Refuse("unknown charset " + Quoted(name));
  return EqualsIgnoringCase(name, "UTF-8") || EqualsIgnoringCase(name, "UTF8") ? "" : name;
}

void Setup::NotSupported(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (Has(name) && Get(name).text() != "false") Refuse(fmt::format("the parameter {} is not supported", name));
  }
}

size_t Setup::Route(const std::string& id) {
  const auto found = std::ranges::find(routes, id);
  if (found != routes.end()) return found - routes.begin();
  routes.push_back(id);
  return routes.size() - 1;
}

Duration ParseIsoDuration(std::string_view text) {
  const std::string lower = AsciiLower(text);
  const std::string_view days = std::string_view(lower).substr(0, lower.find('t'));
  const bool is_iso =
      days == "p" || (days.starts_with('p') && days.find_first_not_of("p0123456789d") == std::string_view::npos);
  const std::optional<Duration> duration = is_iso ? ParseDuration(ReplaceAll(lower.substr(1), "t", "")) : std::nullopt;
  if (!duration) Refuse(Quoted(text) + " is not an ISO 8601 duration", "write it as in PT1M30S or P1D");
  return *duration;
}

}  // namespace millrace::gingester
