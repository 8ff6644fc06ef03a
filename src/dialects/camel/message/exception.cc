#include "dialects/camel/message/exception.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace::camel {
namespace {

struct Class {
  std::string_view name;
  std::string_view parent;
};

constexpr Class kClasses[] = {
    {"java.lang.Throwable", ""},
    {"java.lang.Error", "Throwable"},
    {"java.lang.StackOverflowError", "Error"},
    {"java.lang.Exception", "Throwable"},
    {"java.lang.InterruptedException", "Exception"},
    {"java.sql.SQLException", "Exception"},
    {"java.text.ParseException", "Exception"},
    {"java.util.concurrent.TimeoutException", "Exception"},
    {"org.xml.sax.SAXException", "Exception"},
    {"org.xml.sax.SAXParseException", "SAXException"},

    {"java.io.IOException", "Exception"},
    {"java.io.EOFException", "IOException"},
    {"java.io.FileNotFoundException", "IOException"},
    {"java.net.SocketException", "IOException"},
    {"java.net.ConnectException", "SocketException"},
    {"java.net.SocketTimeoutException", "IOException"},
    {"java.net.UnknownHostException", "IOException"},
    {"java.util.zip.ZipException", "IOException"},
    {"com.fasterxml.jackson.core.JacksonException", "IOException"},
    {"com.fasterxml.jackson.core.JsonProcessingException", "JacksonException"},
    {"com.fasterxml.jackson.core.JsonParseException", "JsonProcessingException"},
    {"com.fasterxml.jackson.databind.JsonMappingException", "JsonProcessingException"},
    {"com.fasterxml.jackson.databind.exc.MismatchedInputException", "JsonMappingException"},
    {"net.thisptr.jackson.jq.exception.JsonQueryException", "JsonProcessingException"},

    {"org.apache.camel.CamelException", "Exception"},
    {"org.apache.camel.NoTypeConversionAvailableException", "CamelException"},
    {"org.apache.camel.CamelExchangeException", "CamelException"},
    {"org.apache.camel.InvalidPayloadException", "CamelExchangeException"},
    {"org.apache.camel.ValidationException", "CamelExchangeException"},
    {"org.apache.camel.support.processor.PredicateValidationException", "ValidationException"},
    {"org.apache.camel.component.direct.DirectConsumerNotAvailableException", "CamelExchangeException"},

    {"java.lang.RuntimeException", "Exception"},
    {"java.io.UncheckedIOException", "RuntimeException"},
    {"java.lang.ArithmeticException", "RuntimeException"},
    {"java.lang.ClassCastException", "RuntimeException"},
    {"java.lang.IllegalArgumentException", "RuntimeException"},
    {"java.lang.NumberFormatException", "IllegalArgumentException"},
    {"java.lang.IllegalStateException", "RuntimeException"},
    {"java.lang.IndexOutOfBoundsException", "RuntimeException"},
    {"java.lang.ArrayIndexOutOfBoundsException", "IndexOutOfBoundsException"},
    {"java.lang.StringIndexOutOfBoundsException", "IndexOutOfBoundsException"},
    {"java.lang.NullPointerException", "RuntimeException"},
    {"java.lang.SecurityException", "RuntimeException"},
    {"java.lang.UnsupportedOperationException", "RuntimeException"},
    {"java.time.DateTimeException", "RuntimeException"},
    {"java.time.format.DateTimeParseException", "DateTimeException"},
    {"java.util.NoSuchElementException", "RuntimeException"},
    {"com.jayway.jsonpath.JsonPathException", "RuntimeException"},
    {"com.jayway.jsonpath.PathNotFoundException", "JsonPathException"},
    {"org.yaml.snakeyaml.error.YAMLException", "RuntimeException"},
    {"org.apache.camel.RuntimeCamelException", "RuntimeException"},
    {"org.apache.camel.CamelExecutionException", "RuntimeCamelException"},
    {"org.apache.camel.ExpressionEvaluationException", "RuntimeCamelException"},
    {"org.apache.camel.NoSuchEndpointException", "RuntimeCamelException"},
    {"org.apache.camel.TypeConversionException", "RuntimeCamelException"},
    {"org.apache.camel.component.bean.MethodNotFoundException", "RuntimeCamelException"},
    {"org.apache.nifi.processors.camel.NifiCamelDefaultErrRouteBuilder$NifiCamelRouteToErrException",
     "RuntimeException"},
};

const Class* FindClass(std::string_view name) {
  const auto* found = std::ranges::find_if(kClasses, [&](const Class& known) { return IsCalled(known.name, name); });
  return found == std::end(kClasses) ? nullptr : found;
}

}  // namespace

bool IsCalled(std::string_view full_name, std::string_view name) {
  return name == full_name || name == full_name.substr(full_name.find_last_of(".$") + 1);
}

std::string_view ExceptionClass(std::string_view name) {
  if (const Class* known = FindClass(name)) return known->name;
  std::vector<std::string_view> names;
  for (const Class& known : kClasses) names.push_back(known.name);
  throw Error(
      Fault::kUsage, fmt::format("the class {} needs a JVM", Quoted(name)),
      "one that is built in, such as " + std::string(ClosestMatch(name, names).value_or("java.lang.Exception")));
}

Object NewException(std::string_view name, std::string message, const Object& cause) {
  return {Object::Type::kException, std::move(message), {cause}, {std::string(ExceptionClass(name)), ""}};
}

void Raise(std::string_view name, std::string message, const Object& cause) {
  throw Raised{NewException(name, std::move(message), cause)};
}

Object CauseOf(const Object& exception) { return exception.items()[0]; }

Object RaisedAt(const Object& exception, const std::string& place) {
  if (exception.is_null()) return exception;
  return {exception.type(), exception.text(), {RaisedAt(CauseOf(exception), place)}, {exception.keys()[0], place}};
}

std::string StackTrace(const Object& exception) {
  const std::string& place = exception.keys()[1];
  std::string trace = exception.ToText() + (place.empty() ? "\n" : "\n\tat " + place + "\n");
  if (const Object cause = CauseOf(exception); !cause.is_null()) trace += "Caused by: " + StackTrace(cause);
  return trace;
}

std::optional<int> DistanceTo(std::string_view ancestor, const Object& exception) {
  int distance = 0;
  for (const Class* own = FindClass(exception.ClassName()); own != nullptr; own = FindClass(own->parent), ++distance) {
    if (own->name == ancestor) return distance;
  }
  return std::nullopt;
}

}  // namespace millrace::camel
