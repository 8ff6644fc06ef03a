#include "dialects/camel/route.h"

#include <unordered_map>

#include "base/log.h"
#include "base/utf8.h"
#include "dialects/camel/document.h"
#include "dialects/camel/eip/compiler.h"
#include "dialects/camel/message/exception.h"
#include "format/repair.h"
#include "storage/transfer.h"

namespace millrace::camel {
namespace {

// The processor finds them in the raw text, comments and all.
std::set<std::string, std::less<>> RelationshipsIn(std::string_view text) {
  constexpr std::string_view kScheme = "direct:";
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
  std::set<std::string, std::less<>> names;
  for (size_t at; (at = text.find(kScheme)) != std::string_view::npos;) {
    text.remove_prefix(at + kScheme.size());
    const std::string_view name = text.substr(0, text.find_first_not_of(kLetters));
    if (!name.empty() && !EqualsIgnoringCase(name, "in") && !EqualsIgnoringCase(name, "err")) names.emplace(name);
  }
  return names;
}

void Overlay(const Bag& headers, Attributes& attributes) {
  attributes.reserve(attributes.size() + headers.entries.size());  // The names must stay where they are.
  std::unordered_map<std::string_view, std::string*> values;
  for (auto& [name, value] : attributes) values[name] = &value;
  for (const auto& [name, value] : headers.entries) {
    if (value.is_null() || name == "stream" || EqualsIgnoringCase(name, kDeliveryHeader)) continue;
    const auto known = values.find(name);
    (known != values.end() ? *known->second : attributes.emplace_back(name, "").second) = value.ToText();
  }
}

std::string ErrorMessage(const Object& exception) {
  constexpr size_t kMostCharacters = 1024;
  const Object cause = CauseOf(exception);
  // A lower layer's message may quote any bytes.
  const std::string trace = RepairUtf8(StackTrace(cause.is_null() ? exception : cause));
  return std::string(FirstCharacters(trace, kMostCharacters));
}

Trip StartTrip(const Program& program, const Exchange& exchange) {
  return {.program = program, .original = exchange, .id = NewExchangeId(), .started = WallNow()};
}

// `result` has the attributes and the content that came in.
Result Travel(const Program& program, const Steps& steps, Exchange exchange, Result result) {
  Trip trip = StartTrip(program, exchange);
  exchange.trip = &trip;
  Run(steps, exchange);
  result.gathered = std::move(trip.gathered);

  result.relationship = exchange.headers.Get(kDeliveryHeader).ToText();
  const bool is_delivered = trip.delivered && program.relationships.contains(result.relationship);
  result.fell_through = exchange.exception.is_null() && !is_delivered;
  if (result.fell_through) {
    exchange.exception = NewException("RuntimeException", "No outgoing endpoint found in Camel exchange");
  } else {
    Overlay(exchange.headers, result.attributes);
  }
  if (!exchange.exception.is_null()) {
    result.relationship = kFailure;
    result.error = ErrorMessage(exchange.exception);
    SetAttribute(result.attributes, "camel.error.message", result.error);
  } else if (!program.options.ignore_output_body) {
    result.content = *trip.delivered;
  }
  return result;
}

}  // namespace

ConfigFile ReadRouteFile(const std::string& name, const Location& location) {
  constexpr size_t kLargest = 4 << 20;
  ConfigFile file{.name = name};
  try {
    file.text = ReadRange(location, 0, kLargest + 1);
  } catch (const Error& error) {
    throw Error(Fault::kUsage, error.what(), "name a route file");
  }
  if (file.text.size() > kLargest) throw Error(Fault::kUsage, name + " is over 4 MiB, too large for a route");
  return file;
}

std::shared_ptr<const Program> LoadRoute(const ConfigFile& file, const RouteOptions& options, const Stop& stop,
                                         Problems& problems) {
  auto program = std::make_shared<Program>(Program{options, &stop, "", RelationshipsIn(file.text)});
  const size_t before = problems.size();
  ConfigNode document = ReadDocument(file, problems);
  if (document.type == ConfigNode::Type::kNull && problems.size() > before) return program;
  if (!document.place.file) document.place = {std::make_shared<ConfigFile>(file), 1, 1};
  Compiler(*program, problems).Compile(document);
  return program;
}

Result RunRoute(const Program& program, Attributes attributes, std::string_view content) {
  const Object body(Object::Type::kContent, std::string(content));
  Exchange exchange{.body = program.options.ignore_input_body ? Object(Object::Type::kContent, "") : body};
  for (const auto& [name, value] : attributes) {
    if (IsUtf8(name) && IsUtf8(value)) {
      exchange.headers.entries.push_back({name, Object::String(value)});
    } else {
      exchange.exception = NewException("IOException", "the attribute " + Quoted(name) + " is not valid UTF-8");
    }
  }
  return Travel(program, program.steps, std::move(exchange), {.attributes = std::move(attributes), .content = body});
}

Result RunGroup(const Program& program, const Aggregation& aggregation, Exchange group) {
  Result result{.content = {Object::Type::kContent, group.body.is_list() ? group.body.ToJson() : group.body.ToBytes()}};
  Overlay(group.headers, result.attributes);
  return Travel(program, aggregation.steps, std::move(group), std::move(result));
}

bool Completes(const Program& program, const Aggregation& aggregation, Exchange exchange) {
  Trip trip = StartTrip(program, exchange);
  exchange.trip = &trip;
  bool holds = false;
  const Object failure = Catching([&] { holds = aggregation.completes(exchange); });
  if (!failure.is_null()) LogWarning("{}: completionPredicate failed: {}", program.id, failure.ToText());
  return holds;
}

void SetAttribute(Attributes& attributes, std::string_view name, std::string value) {
  const auto found = std::ranges::find(attributes, name, &Attributes::value_type::first);
  (found == attributes.end() ? attributes.emplace_back(name, "") : *found).second = std::move(value);
}

}  // namespace millrace::camel
