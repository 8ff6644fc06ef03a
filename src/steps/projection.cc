#include "steps/projection.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "steps/rows.h"

namespace millrace {

void RefuseListWithoutBrackets(const ConfigNode& names, Problems& problems) {
  const auto is_bare = [](const ConfigNode& entry) { return entry.type == ConfigNode::Type::kNull; };
  if (names.type == ConfigNode::Type::kScalar && !names.quoted && names.text.find(',') != std::string::npos) {
    problems.Add(names.place, "this is one name with a comma in it", "put a list in [ ], or that one name in quotes");
  } else if (const auto bare = std::ranges::find_if(names.children, is_bare);
             names.type == ConfigNode::Type::kMap && bare != names.children.end()) {
    problems.Add(bare->key_place, Quoted(bare->key) + " has no expression",
                 "list plain fields in [ ]; for a null, write \"null\" in quotes");
  }
}

Projection::Projection(const ConfigNode& source, Problems& problems) {
  if (source.type == ConfigNode::Type::kNull) return;
  if (source.type != ConfigNode::Type::kList) {
    Read(source, problems);
    return;
  }
  if (source.children.empty()) problems.Add(source.place, "this list names no field");
  for (const ConfigNode& item : source.children) Read(item, problems);
}

void Projection::Read(const ConfigNode& item, Problems& problems) {
  RefuseListWithoutBrackets(item, problems);
  if (item.type == ConfigNode::Type::kScalar) return Add(item.text, item.place, FieldPath(item.text), problems);
  if (item.type != ConfigNode::Type::kMap || item.children.empty()) {
    return problems.Add(item.place, "this is not a field", "write its name, or {name: expression}");
  }
  for (const ConfigNode& entry : item.children) {
    Add(entry.key, entry.key_place, Expression::Compile(entry, problems), problems);
  }
}

void Projection::Add(const std::string& name, const Place& place, Source source, Problems& problems) {
  if (std::ranges::find(names_, name) != names_.end()) return problems.Add(place, Quoted(name) + " is named twice");
  names_.push_back(name);
  sources_.push_back(std::move(source));
}

std::vector<Batch::Column> Projection::Evaluate(const Batch& batch, const RecordContext& context,
                                                std::vector<RowError>& errors) const {
  errors.clear();
  std::vector<Batch::Column> columns;
  columns.reserve(names_.size());
  for (size_t i = 0; i < names_.size(); ++i) {
    std::vector<RowError> own;
    const auto* field = std::get_if<FieldPath>(&sources_[i]);
    const Cell* cells = field != nullptr ? field->Read(batch, context)
                                         : std::get<Expression>(sources_[i]).Evaluate(batch, context, own);
    if (field != nullptr) own = NonObjects(batch, "the field " + Quoted(names_[i]));
    MergeErrors(errors, own);
    columns.push_back({batch.arena().Copy(names_[i]), AbsentAsNull(batch, cells)});
  }
  return columns;
}

}  // namespace millrace
