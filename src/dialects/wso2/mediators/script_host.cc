#include "dialects/wso2/mediators/script_host.h"

#include <cstdlib>

#include "base/error.h"
#include "base/java.h"
#include "base/log.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/wso2/mediators/log.h"

namespace millrace::wso2 {
namespace {

// Only strings cross to the host, so a value travels beside the name of its type. Strings reach a script as
// JavaScript's own, which are given the methods of Java's that scripts lean on.
constexpr std::string_view kPrelude = R"js(
var mc = (() => {
  const hidden = (object, name, value) => Object.defineProperty(object, name, {value, writable: true});
  const java = {
    equals(other) { return String(this) === String(other); },
    equalsIgnoreCase(other) { return this.toLowerCase() === String(other).toLowerCase(); },
    isEmpty() { return this.length === 0; },
    contains(part) { return this.includes(part); },
  };
  for (const name in java) hidden(String.prototype, name, java[name]);

  const log = {isDebugEnabled: () => false};
  for (const level of ['trace', 'debug', 'info', 'warn', 'error', 'fatal']) log[level] = text => { __log(level, text); };
  hidden(globalThis, 'print', log.info);

  return Object.freeze({
    getProperty(name) {
      const text = __getProperty(name);
      if (text === null || !__isJson(name)) return text;
      const value = JSON.parse(text);
      return value instanceof Object ? hidden(value, 'toString', () => JSON.stringify(value)) : value;
    },
    setProperty(name, value, scope) {
      const type = value instanceof String || value instanceof Date ? 'string' : typeof value;
      __setProperty(name, type === 'object' && value !== null ? JSON.stringify(value) : value, type, scope);
    },
    removeProperty(name, scope) { __setProperty(name, null, null, scope); },
    getPayloadJSON: () => JSON.parse(__getJson() ?? '{}'),
    setPayloadJSON(value) { __setJson(typeof value === 'string' ? value : JSON.stringify(value) ?? '{}'); },
    getPayloadText: () => __getText(),
    setPayloadXML(xml) { __setXml(xml); },
    getMessageID: () => __getId(),
    setTo(address) { __setTo(address); },
    getServiceLog: () => Object.freeze(log),
  });
})();
)js";

const std::optional<std::string> kNull;

Property StoredValue(std::string text, std::string_view type) {
  if (type == "number") return {JavaDouble(std::strtod(text.c_str(), nullptr)), Property::Type::kNumber};
  if (type == "boolean") return {std::move(text), Property::Type::kBoolean};
  return {std::move(text), type == "object" ? Property::Type::kJson : Property::Type::kText};
}

}  // namespace

ScriptHost::ScriptHost() {
  DefineProperties();
  DefinePayload();
  engine_.Define("__getId", [this](const HostArguments&) { return message_->Id(); });
  engine_.Define("__setTo", [this](const HostArguments& address) {
    message_->to = address.at(0).value_or("");
    return kNull;
  });
  engine_.Define("__log", [](const HostArguments& given) {
    Log(LogLevelNamed(given.at(0).value_or("")), given.at(1).value_or("null"));
    return kNull;
  });
  engine_.Prepare({.text = std::string(kPrelude), .file = "mc"});
}

const std::vector<std::string_view>& ScriptHost::Methods() {
  static const std::vector<std::string_view> methods{
      "getProperty",    "setProperty",   "removeProperty", "getPayloadJSON", "setPayloadJSON",
      "getPayloadText", "setPayloadXML", "getMessageID",   "setTo",          "getServiceLog"};
  return methods;
}

bool ScriptHost::Run(JavaScript::Handle script, Message& message) {
  message_ = &message;
  return !engine_.Run(script).is_false;
}

void ScriptHost::DefineProperties() {
  engine_.Define("__getProperty", [this](const HostArguments& name) {
    const Property* found = message_->properties().Find(name.at(0).value_or(""));
    return found == nullptr ? std::nullopt : std::optional(found->text);
  });
  engine_.Define("__isJson", [this](const HostArguments& name) {
    const Property* found = message_->properties().Find(name.at(0).value_or(""));
    const bool is_json = found != nullptr && found->type != Property::Type::kText &&
                         found->type != Property::Type::kXml &&
                         (found->type != Property::Type::kNumber || IsJsonNumber(found->text));
    return is_json ? std::optional<std::string>("yes") : kNull;
  });
  engine_.Define("__setProperty", [this](HostArguments given) {
    Properties& scope = ScopeOf(given.at(3));
    if (given[1]) {
      scope.Set(given[0].value_or(""), StoredValue(std::move(*given[1]), given[2].value_or("")));
    } else {
      scope.Remove(given[0].value_or(""));
    }
    return kNull;
  });
}

void ScriptHost::DefinePayload() {
  engine_.Define("__getJson", [this](const HostArguments&) {
    return message_->body().type == Body::Type::kJson ? std::optional(message_->body().text) : std::nullopt;
  });
  engine_.Define("__getText", [this](const HostArguments&) {
    return message_->body().type == Body::Type::kJson ? message_->body().text : message_->EnvelopeXml();
  });
  engine_.Define("__setJson", [this](const HostArguments& json) {
    ParseJson(json.at(0).value_or(""), message_->arena());
    message_->SetPayload(Body::Type::kJson, *json[0]);
    return kNull;
  });
  engine_.Define("__setXml", [this](const HostArguments& xml) {
    const XmlDocument document = ParseXml(xml.at(0).value_or(""));
    message_->SetPayload(Body::Type::kXml, "");
    message_->SetDocument(RootOf(document));
    return kNull;
  });
}

Properties& ScriptHost::ScopeOf(const std::optional<std::string>& name) const {
  const std::optional<Scope> scope = ScopeNamed(name.value_or("default"));
  if (!scope) throw Error(Fault::kBadRecord, fmt::format("there is no scope {}", Quoted(*name)));
  return message_->properties(*scope);
}

}  // namespace millrace::wso2
