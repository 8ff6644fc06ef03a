// Querying, editing and converting JSON.

#include "dialects/gingester/transformers/json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <mutex>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/lenient_json.h"
#include "expr/java_regex.h"
#include "expr/letter_case.h"

namespace millrace::gingester {
namespace {

Item AsJson(const Item& in) { return Item::Json(ToJson(in)); }

void AppendPretty(const JsonTree& json, size_t indent, std::string& out) {
  if (!json.is_container()) {
    out += json.ToJson();
    return;
  }
  out += json.is_object() ? '{' : '[';
  for (const auto& child : json.children()) {
    out.append(&child == json.children().data() ? "\n" : ",\n").append(indent + 2, ' ');
    if (json.is_object()) out += JsonText(child.name)->ToJson() + ": ";
    AppendPretty(*child.value, indent + 2, out);
  }
  out += json.children().empty() ? " " : "\n" + std::string(indent, ' ');
  out += json.is_object() ? '}' : ']';
}

Behaviour JsonToString(Setup& s) {
  if (s.Flag("pretty")) s.traits = 0;
  return [is_pretty = s.Flag("pretty")](V v) {
    const JsonTree& json = v.in.tree();
    std::string text;
    if (is_pretty && json.is_container()) {
      AppendPretty(json, 0, text);
    } else {
      text = json.is_text() ? json.text() : json.ToJson();
    }
    v.Emit(Item::Text(std::move(text)));
  };
}

double AsDouble(const JsonTree& json) {
  std::string_view text = json.is_container() ? "" : JavaTrim(json.text());
  if (json.type() == JsonType::kBoolean) return text == "true" ? 1 : 0;
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const bool is_number = text.find_first_of("in") == std::string_view::npos || text.ends_with("Infinity");
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (!is_number || end != text.end()) return 0;
  return error == std::errc::result_out_of_range ? std::strtod(std::string(text).c_str(), nullptr) : value;
}

// A whole number wraps round, and a fraction is cut to the nearest that fits.
int64_t AsInteger(const JsonTree& json, int64_t most) {
  if (const std::optional<int64_t> whole = json.is_container() ? std::nullopt : ParseInteger(JavaTrim(json.text()))) {
    return json.is_text() && (*whole > most || *whole < -most - 1) ? 0 : *whole;
  }
  const double value = AsDouble(json);
  if (std::abs(value) < static_cast<double>(most)) return static_cast<int64_t>(value);
  return std::isnan(value) ? 0 : value > 0 ? most : -most - 1;
}

Item AsBoolean(const Item& in) {
  const JsonTree& json = in.tree();
  if (json.type() == JsonType::kNumber) return Item::Boolean(ParseInteger(json.text()).value_or(0) != 0);
  return Item::Boolean(!json.is_container() && JavaTrim(json.text()) == "true");
}

Behaviour ObjectToJson(Setup& s) {
  bool sorts = false;
  for (const char* list : {"enable", "disable"}) {
    for (const std::string& feature : s.Strings(list)) {
      const bool is_as_set =
          feature == "INDENT_OUTPUT" ||
          (list[0] == 'd' && (feature == "WRITE_DATES_AS_TIMESTAMPS" || feature == "FAIL_ON_EMPTY_BEANS"));
      if (feature == "ORDER_MAP_ENTRIES_BY_KEYS") sorts = list[0] == 'e';
      if (feature != "ORDER_MAP_ENTRIES_BY_KEYS" && !is_as_set) {
        Refuse(fmt::format("the feature {} is not supported", Quoted(feature)));
      }
    }
  }
  return [sorts](V v) { v.Emit(Item::Json(ToJson(v.in, sorts))); };
}

std::vector<JsonMatch> Select(const JsonPath& path, const Json& root) {
  const auto& segments = path.segments();
  if (!EndsInFunction(path) && (segments.empty() || segments.back().keys.size() < 2 || segments.back().deep)) {
    return SelectParts({root}, segments);
  }
  // The results are new values, and no places in the document.
  Arena arena;
  const Cell result = path.Evaluate(root->ToCell(arena), arena);
  if (result.kind == Kind::kAbsent) return {};
  const Json made = JsonTree::Of(result);
  return path.is_definite() ? std::vector<JsonMatch>{{made}} : SelectParts({made}, JsonPath::Parse("$[*]").segments());
}

template <bool kRemoves>
Behaviour Query(Setup& s) {
  return [text = Item::Text(s.String("path")), path = ParseJsonPath(s.String("path")), is_optional = s.Flag("optional"),
          yields_null = s.Flag("yieldNull")](V v) {
    const std::vector<JsonMatch> matches = Select(path, v.in.json());
    if (kRemoves) {
      for (const JsonMatch& match : SelectParts({v.in.json()}, path.segments())) {
        if (match.parent) match.parent->Remove(*match.value);
      }
    }
    size_t count = 0;
    for (const JsonMatch& match : matches) {
      if (match.value->is_null() && !yields_null) continue;
      v.Emit(Item::Json(match.value), "description",
             path.is_definite() ? text : Item::Text(fmt::format("{} :: {}", text.text(), count)));
      ++count;
    }
    if (count == 0 && !is_optional) {
      throw Thrown("NoSuchElementException", text.text(), "add optional to pass over such items");
    }
  };
}

// Emits a stashed container after `edit` has put the input in it. Workers that do so take turns.
template <typename Edit>
Behaviour IntoStashed(const Setup& s, JsonType type, const Edit& edit) {
  return [key = s.KeyOf("target"), type, edit](V v) {
    static std::mutex turn;
    const Item target = key.Fetch(v.context, kJson);
    if (target.tree().type() != type) {
      throw Thrown("ClassCastException",
                   fmt::format("{} is not a JSON {}", key.text(), type == JsonType::kArray ? "array" : "object"));
    }
    {
      const std::lock_guard lock(turn);
      if (v.in.tree().Contains(target.tree())) Fail("the input would come to hold itself", "add -t JsonCopy first");
      edit(target.tree(), v);
    }
    v.Emit(target);
  };
}

Behaviour JsonAdd(Setup& s) {
  return IntoStashed(s, JsonType::kArray, [index = s.Has("index") ? s.Integer("index", 0) : -1](JsonTree& array, V v) {
    if (index >= std::ssize(array.children())) {
      throw Thrown("IndexOutOfBoundsException", fmt::format("the array has no index {}", index));
    }
    if (index < 0) return array.Append(v.in.json());
    array.SetAt(index, v.in.json());
  });
}

Json Wrapped(JsonType type, std::string name, Json value) {
  Json wrapper = JsonTree::Make(type);
  wrapper->Set(std::move(name), std::move(value));
  return wrapper;
}

void Flatten(const Json& json, const std::string& path, bool is_root, const std::optional<std::string>& join,
             JsonTree& flat) {
  if (!json->is_container()) return flat.Set(path, json);
  size_t index = 0;
  for (const auto& [name, value] : json->children()) {
    const std::string step = json->is_object() ? name : std::to_string(index++);
    Flatten(value,
            json->is_array() && !join ? fmt::format("{}[{}]", path, step)
                                      : path + (is_root ? "" : join.value_or(".")) + step,
            false, join, flat);
  }
}

Behaviour JsonFlatten(Setup& s) {
  return [join = s.Has("join") ? std::optional(s.String("join")) : std::nullopt](V v) {
    const Json flat = JsonTree::Make(JsonType::kObject);
    Flatten(v.in.json(), "", true, join, *flat);
    v.Emit(Item::Json(flat));
  };
}

struct Trimmer {
  void operator()(V v) const {
    Trim(v.in.tree());
    v.Emit(v.in);
  }

  void Trim(JsonTree& json) const {
    std::vector<JsonTree::Child> renamed;
    for (auto& [name, value] : json.TakeChildren()) {
      if (value->is_container()) Trim(*value);
      if (value->is_text() && trims_values) value = JsonText(std::string(JavaTrim(value->text())));
      const bool is_empty = value->is_text() ? drops_text && value->text().empty()
                                             : value->is_container() && value->children().empty() &&
                                                   (value->is_array() ? drops_arrays : drops_objects);
      if (is_empty) value = JsonTree::Make(JsonType::kNull);
      if (value->is_null() && drops_nulls) continue;
      if (trims_keys && JavaTrim(name) != name) {
        renamed.push_back({std::string(JavaTrim(name)), value});
      } else {
        json.Set(name, value);
      }
    }
    for (const auto& [name, value] : renamed) json.Set(name, value);
  }

  bool drops_arrays, drops_objects, drops_text, trims_keys, trims_values, drops_nulls;
};

template <std::string (*kRename)(const std::string&)>
Item WithKeys(const Item& in) {
  if (!in.tree().is_container()) return in;
  const Json copy = JsonTree::Make(in.tree().type());
  for (const auto& [name, value] : in.tree().children()) {
    copy->Set(kRename(name), WithKeys<kRename>(Item::Json(value)).json());
  }
  return Item::Json(copy);
}

std::string CamelCase(const std::string& key) {
  std::string result;
  for (size_t i = 0; i < key.size(); ++i) {
    const bool is_gap = (key[i] == ' ' || key[i] == '_') && std::isalnum(static_cast<uint8_t>(key[i + 1])) != 0;
    result += is_gap ? static_cast<char>(std::toupper(key[++i])) : key[i];
  }
  return result;
}

std::string SnakeCase(const std::string& key) {
  std::string result;
  for (const char byte : key) result.append(byte >= 'A' && byte <= 'Z' ? 1 : 0, '_') += byte;
  return LowerCase(result);
}

Item WithTextValues(const Item& in) {
  JsonTree& json = in.tree();
  for (size_t i = 0; i < json.children().size(); ++i) {
    const Json child = json.children()[i].value;
    if (child->is_container()) {
      WithTextValues(Item::Json(child));
    } else {
      json.SetAt(i, JsonText(AsText(*child)));
    }
  }
  return in;
}

Behaviour ForceArrays(Setup& s) {
  std::vector<std::pair<std::string, JsonPath>> paths;
  for (const std::string& text : s.Strings("paths")) paths.emplace_back(text, ParseJsonPath(text));
  return [paths](V v) {
    Json root = v.in.json();
    for (const auto& [text, path] : paths) {
      const std::vector<JsonMatch> matches = SelectParts({root}, path.segments());
      if (matches.empty()) throw Thrown("PathNotFoundException", text);
      for (const auto& [value, parent, place] : matches) {
        if (value->is_array()) continue;
        if (!parent) root = Wrapped(JsonType::kArray, "", value);
        const auto& siblings = (parent ? parent : value)->children();
        const size_t index = std::ranges::find(siblings, value, &JsonTree::Child::value) - siblings.begin();
        if (index < siblings.size()) parent->SetAt(index, Wrapped(JsonType::kArray, "", value));
      }
    }
    v.Emit(Item::Json(root));
  };
}

Item ObjectToArray(const Item& in) {
  if (!in.tree().is_object()) throw Thrown("ClassCastException", "the input is not a JSON object");
  const Json array = JsonTree::Make(JsonType::kArray);
  for (const auto& [name, value] : in.tree().children()) {
    array->Append(Wrapped(JsonType::kObject, "key", JsonText(name)));
    array->children().back().value->Set("value", value);
  }
  return Item::Json(array);
}

}  // namespace

JsonPath ParseJsonPath(std::string_view text) {
  return JsonPath::Parse(text, [](const std::string& pattern) {
    return [regex = JavaRegex(pattern)](std::string_view whole) { return regex.Matches(whole); };
  });
}

bool EndsInFunction(const JsonPath& path) {
  return !path.segments().empty() && path.segments().back().type == JsonPath::Segment::Type::kFunction;
}

std::function<Json(V)> JsonTemplate(const Setup& setup) {
  return [text = setup.Template("json")](V v) { return Leniency::OfParameters().Parse(text(v)); };
}

Family JsonTransformers() {
  return {
      "JSON",
      {
          {"StringToJsonNode", kText, kJson, "", AsJson},
          {"ListToJson", kList, kJson, "", AsJson},
          {"SetToJson", kSet, kJson, "", AsJson},
          {"MapToJson", kMap, kJson, "", AsJson},
          {"ObjectToJson", kAny, kJson, "; enable... disable...", ObjectToJson},
          {"JsonToString", kJson, kText, "pretty?", JsonToString, kPassesRuns},
          {"JsonAsText", kJson, kText, "", [](const Item& in) { return Item::Text(AsText(in.tree())); }},
          {"JsonAsInteger", kJson, kInt, "", [](const Item& in) { return Item::Int(AsInteger(in.tree(), INT32_MAX)); }},
          {"JsonAsLong", kJson, kLong, "", [](const Item& in) { return Item::Long(AsInteger(in.tree(), INT64_MAX)); }},
          {"JsonAsFloat", kJson, kFloat, "", [](const Item& in) { return Item::Real(kFloat, AsDouble(in.tree())); }},
          {"JsonAsDouble", kJson, kDouble, "", [](const Item& in) { return Item::Real(kDouble, AsDouble(in.tree())); }},
          {"JsonAsBoolean", kJson, kBoolean, "", AsBoolean},
          {"JsonPath", kJson, kJson, "path optional? yieldNull?", Query<false>},
          {"JsonRemove", kJson, kJson, "path optional? yieldNull?", Query<true>},
          {"JsonSet", kJson, kJson, "key~ target=^",
           [](Setup& s) {
             return IntoStashed(s, JsonType::kObject,
                                [key = s.Template("key")](JsonTree& object, V v) { object.Set(key(v), v.in.json()); });
           }},
          {"JsonAdd", kJson, kJson, "[index#] [target=^]", JsonAdd},
          {"JsonUpdate", kJson, kJson, "json~",
           [](Setup& s) -> Behaviour {
             return [json = JsonTemplate(s)](V v) { v.Emit(Item::Json(DeepMerge(v.in.json(), json(v)))); };
           }},
          {"JsonWrap", kJson, kJson, "key~=value",
           [](Setup& s) -> Behaviour {
             return [key = s.Template("key")](V v) {
               v.Emit(Item::Json(Wrapped(JsonType::kObject, key(v), v.in.json())));
             };
           }},
          {"JsonCopy", kJson, kJson, "", [](const Item& in) { return Item::Json(in.tree().Copy()); }},
          {"JsonFlatten", kJson, kJson, "join", JsonFlatten},
          {"JsonTrim", kJson, kJson,
           "emptyArrays?=true emptyObjects?=true emptyText?=true keyWhitespace?=true valueWhitespace?=true nulls?=true",
           [](Setup& s) -> Behaviour {
             return Trimmer{s.Flag("emptyArrays"),   s.Flag("emptyObjects"),    s.Flag("emptyText"),
                            s.Flag("keyWhitespace"), s.Flag("valueWhitespace"), s.Flag("nulls")};
           }},
          {"JsonCamelCase", kJson, kJson, "", WithKeys<CamelCase>},
          {"JsonSnakeCase", kJson, kJson, "", WithKeys<SnakeCase>},
          {"JsonTextValues", kJson, kJson, "", WithTextValues},
          {"JsonForceArrays", kJson, kJson, "paths...", ForceArrays},
          {"JsonObjectToArray", kJson, kJson, "", ObjectToArray},
      }};
}

}  // namespace millrace::gingester
