#include <utility>

#include "data/json.h"
#include "expr/operators.h"

namespace millrace::expr {
namespace {

class Constant final : public Node {
 public:
  Constant(Cell value, Type type) : Node(type, {}) {
    text_.Append(value.text());
    cell_ = Cell::Of(value.kind, text_.view());
  }

  Column Evaluate(Evaluation& /*run*/, Rows /*rows*/) const override { return Column::Repeating(&cell_); }
  const Cell* constant() const override { return &cell_; }

 private:
  Buffer text_;
  Cell cell_;
};

class Field final : public Node {
 public:
  explicit Field(std::string name) : Node(Type::kAny, {}), name_(std::move(name)) {}

  Column Evaluate(Evaluation& run, Rows /*rows*/) const override { return Column(run.Field(name_)); }

 private:
  std::string_view field() const override { return name_.text(); }

  FieldName name_;
};

class Record final : public Node {
 public:
  Record() : Node(Type::kAny, {}) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    return ForEach(run, rows, [&](Row row) { return run.batch().Record(row); });
  }
};

class RecordItem final : public Node {
 public:
  explicit RecordItem(size_t index) : Node(Type::kAny, {}), index_(index), name_("$[" + std::to_string(index) + "]") {}

  Column Evaluate(Evaluation& run, Rows /*rows*/) const override { return Column(run.batch().Item(index_)); }

 private:
  std::string_view field() const override { return name_; }

  size_t index_;
  std::string name_;
};

class Part final : public Node {
 public:
  explicit Part(Nodes operands) : Node(Type::kAny, std::move(operands)) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const std::vector<Column> columns = EvaluateOperands(run, rows);
    return ForEach(run, rows, [&](Row row) { return PartOf(columns[0][row], columns[1][row], run.arena()); });
  }

 private:
  static Cell PartOf(Cell container, Cell key, Arena& arena) {
    if (container.kind == Kind::kText && (container.text().starts_with('{') || container.text().starts_with('['))) {
      throw Error(Fault::kBadRecord, "text has no parts, even if it looks like JSON", "parse_json() it first");
    }
    if (key.is_null()) return Cell::Absent();
    if (container.is_object()) return JsonMember(container, key.text(), arena);
    if (!container.is_array()) return Cell::Absent();
    int64_t index = ToInteger(key);
    if (index < 0) index += static_cast<int64_t>(JsonSize(container, arena));
    return index < 0 ? Cell::Absent() : JsonItem(container, index, arena);
  }
};

// An object, or without names an array.
class Container final : public Node {
 public:
  Container(std::optional<std::vector<std::string>> names, Nodes values)
      : Node(Type::kJson, std::move(values)), names_(std::move(names)) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const std::vector<Column> columns = EvaluateOperands(run, rows);
    JsonBuilder builder;
    return ForEach(run, rows, [&](Row row) {
      names_ ? builder.StartObject() : builder.StartArray();
      uint64_t size = 0;
      for (size_t i = 0; i < columns.size(); ++i) {
        const Cell value = columns[i][row];
        CheckTextSize(size += value.size);
        builder.Add(names_ ? std::string_view((*names_)[i]) : "", value.is_null() ? Cell::Null() : value);
      }
      return builder.Finish(run.arena());
    });
  }

 private:
  std::optional<std::vector<std::string>> names_;
};

}  // namespace

NodePtr MakeConstant(Cell value, Type type) {
  return std::make_shared<Constant>(value.is_null() ? Cell::Null() : value, type);
}

NodePtr MakeField(std::string name) { return std::make_shared<Field>(std::move(name)); }

NodePtr MakeRecord() { return std::make_shared<Record>(); }

NodePtr MakeRecordItem(size_t index) { return std::make_shared<RecordItem>(index); }

NodePtr MakePart(NodePtr container, NodePtr name_or_index) {
  return std::make_shared<Part>(Nodes{std::move(container), std::move(name_or_index)});
}

NodePtr MakeArray(Nodes items) { return std::make_shared<Container>(std::nullopt, std::move(items)); }

NodePtr MakeObject(std::vector<std::string> names, Nodes values) {
  return std::make_shared<Container>(std::move(names), std::move(values));
}

}  // namespace millrace::expr
