#pragma once

// OpenCDC records, and the references by which processors name their parts.
//
// Whatever cannot be done to a record throws Fault::kBadRecord.

#include <string>
#include <string_view>
#include <vector>

#include "data/value.h"

namespace millrace::conduit {

// `.Payload.After.name` or `.Metadata["file.path"]`.
class Reference {
 public:
  Reference() = default;
  explicit Reference(std::string_view text);  // Throws Fault::kUsage.

  const std::string& text() const { return text_; }
  const std::vector<std::string>& path() const { return path_; }

  bool is_data() const { return path_.size() == DataDepth(); }  // The key, or one side of the payload.
  bool is_in_data() const { return path_.size() > DataDepth(); }
  bool is_in_metadata() const { return path_.size() == 2 && path_[0] == "Metadata"; }

  Reference Sibling(std::string name) const;

 private:
  size_t DataDepth() const;

  std::string text_;
  std::vector<std::string> path_;
};

// The key and each side of the payload are *data*: null, raw bytes held as text, or an object.
class Record {
 public:
  Record(std::string position, Value metadata, Value key, Value after);

  // From the form that ToOpenCdc gives.
  static Record FromOpenCdc(const Value& document, std::string position);

  // As templates see it: Position, Operation, Metadata, Key, and Payload with Before and After.
  const Value& fields() const { return fields_; }

  const std::string& position() const { return fields_["Position"].text(); }
  const std::string& operation() const { return fields_["Operation"].text(); }
  const Value& metadata() const { return fields_["Metadata"]; }
  const Value& key() const { return fields_["Key"]; }
  const Value& before() const { return fields_["Payload"]["Before"]; }
  const Value& after() const { return fields_["Payload"]["After"]; }

  const Value* Find(const Reference& reference) const;  // Null if the field is missing.
  void Set(const Reference& reference, Value value);    // Makes the objects on the way.
  void Erase(const Reference& reference);

  Value ToOpenCdc() const;     // Raw data is in base64.
  std::string ToJson() const;  // The same, with the members in the order that Conduit writes them.

 private:
  Value fields_;
};

inline bool IsText(const Value& value) { return value.type() == Value::Type::kText; }
inline bool IsObject(const Value& value) { return value.type() == Value::Type::kObject; }

// As Go writes it: members in the order of their names, and <, > and & escaped.
std::string GoJson(const Value& value);

// Raw data as it is, an object as JSON, and null as nothing.
std::string BytesOf(const Value& data);

// An object as it is, or the one that raw data spells in JSON. Null if it is neither.
Value ObjectIn(const Value& data);

}  // namespace millrace::conduit
