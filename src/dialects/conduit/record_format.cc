#include "dialects/conduit/record_format.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/conduit/config.h"
#include "dialects/conduit/template.h"

namespace millrace::conduit {
namespace {

using Type = Value::Type;

Value Schema(std::string_view type, bool optional) { return Value::Object({{"type", type}, {"optional", optional}}); }

Value Named(Value schema, std::string_view field) {
  schema.Set("field", field);
  return schema;
}

Value Struct(bool optional, std::vector<Value> fields) {
  Value schema = Schema("struct", optional);
  if (!fields.empty()) schema.Set("fields", Value::Array(std::move(fields)));
  return schema;
}

// Kafka Connect's schema for a value.
Value SchemaOf(const Value& value) {
  if (value.type() == Type::kBoolean) return Schema("boolean", false);
  if (value.type() == Type::kNumber) return Schema("double", false);
  if (value.type() == Type::kArray) {
    Value schema = Schema("array", true);
    schema.Set("items", SchemaOf(value.items().empty() ? Value() : value.items()[0]));
    return schema;
  }
  if (!IsObject(value)) return Schema("string", value.is_null());
  std::vector<Value> fields;
  for (const auto& [name, member] : value.members()) fields.push_back(Named(SchemaOf(member), name));
  return Struct(true, std::move(fields));
}

class Debezium {
 public:
  explicit Debezium(const Settings& settings) {
    for (const std::string& pair : ReadList(settings, "sdk.record.format.options")) {
      const std::string name = pair.substr(0, pair.find('='));
      const std::string value = pair.substr(std::min(name.size() + 1, pair.size()));
      if (name == "debezium.schema.name") {
        schema_name_ = value;
      } else if (name == "debezium.rawData.key") {
        raw_key_ = value;
      } else {
        settings.Refuse("sdk.record.format.options", "debezium/json has no option " + Quoted(name),
                        "debezium.schema.name or debezium.rawData.key");
      }
    }
  }

  std::string operator()(const Record& record) const {
    const Side before = SideOf(record.before());
    const Side after = SideOf(record.after());
    const Value transaction =
        Struct(true, {Named(Schema("string", false), "id"), Named(Schema("int64", false), "total_order"),
                      Named(Schema("int64", false), "data_collection_order")});
    Value schema = Struct(false, {Named((before.data.is_null() ? after : before).schema, "before"),
                                  Named((after.data.is_null() ? before : after).schema, "after"),
                                  Named(SchemaOf(record.metadata()), "source"), Named(Schema("string", false), "op"),
                                  Named(Schema("int64", true), "ts_ms"), Named(transaction, "transaction")});
    if (!schema_name_.empty()) schema.Set("name", schema_name_);
    const std::string operation = record.operation() == "snapshot" ? "r" : record.operation().substr(0, 1);
    Value payload = Value::Object({{"before", before.data},
                                   {"after", after.data},
                                   {"source", record.metadata()},
                                   {"op", operation},
                                   {"transaction", {}}});
    if (const auto read_at = ParseInteger(record.metadata()["opencdc.readAt"].text())) {
      payload.Set("ts_ms", *read_at / 1'000'000);
    }
    return fmt::format(R"({{"schema":{},"payload":{}}})", GoJson(schema), GoJson(payload));
  }

 private:
  struct Side {
    Value data;
    Value schema = Struct(true, {});
  };

  Side SideOf(const Value& data) const {
    if (const Value object = ObjectIn(data); !object.is_null()) return {object, SchemaOf(object)};
    if (data.text().empty()) return {};
    return {Value::Object({{raw_key_, Base64(data.text())}}), Struct(true, {Named(Schema("bytes", true), raw_key_)})};
  }

  std::string schema_name_;
  std::string raw_key_ = "opencdc.rawData";
};

}  // namespace

RecordFormat ReadRecordFormat(const Settings& settings) {
  const std::string name = settings.Text("sdk.record.format");
  if (name == "debezium/json") return Debezium(settings);
  if (name != "template") return &Record::ToJson;
  if (!settings.Has("sdk.record.format.options")) {
    settings.Refuse("sdk.record.format", "the template is missing", "give it as sdk.record.format.options");
  }
  return std::bind_front(&GoTemplate::Render,
                         GoTemplate(settings.Node("sdk.record.format.options"), settings.problems()));
}

}  // namespace millrace::conduit
