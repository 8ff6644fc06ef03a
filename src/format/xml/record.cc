#include "format/xml/record.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "data/json.h"

namespace millrace {
namespace {

using Token = XmlToken::Kind;

constexpr std::string_view kTextKey = "#text";
constexpr size_t kLongestPath = 1024;
constexpr size_t kMostFields = 1 << 16;  // In one record.

// What a DOCTYPE may add to a record.
constexpr size_t kFreeExpansion = 16 << 10;
constexpr size_t kMostExpansion = 100;
constexpr size_t kDeepestEntity = 16;

[[noreturn]] void Refuse(const std::string& reason) { throw Error(Fault::kBadRecord, reason); }

void CheckDepth(size_t depth) {
  if (depth > kMaxNesting) Refuse(fmt::format("the record is nested deeper than {} levels", kMaxNesting));
}

std::string_view PrefixOf(std::string_view name) {
  return name.substr(0, std::max<size_t>(name.size() - LocalName(name).size(), 1) - 1);
}

bool IsBlank(std::string_view text) { return std::ranges::all_of(text, IsXmlSpace); }

// The common case: takes text that needs no decoding, and the end tag, if that is all of the element.
bool TakePlainContent(std::string_view& rest, std::string_view name, std::string_view& text) {
  const size_t size =
      std::ranges::find_if(rest, [](char c) { return c == '<' || c == '&' || c == '\r'; }) - rest.begin();
  const size_t end = size + name.size() + 2;
  if (end >= rest.size() || rest[size] != '<' || rest[size + 1] != '/' || rest[end] != '>' ||
      rest.substr(size + 2, name.size()) != name) {
    return false;
  }
  text = rest.substr(0, size);
  rest.remove_prefix(end + 1);
  return true;
}

}  // namespace

XmlRecordReader::XmlRecordReader(const XmlLayout& layout, Arena& arena)
    : layout_(layout), spelling_(SpellingOf(*layout.options)), arena_(arena), fields_(1) {}

Cell XmlRecordReader::Read(std::string_view element, std::vector<Member>& members) {
  nodes_.clear();
  namespaces_.clear();
  text_.Clear();
  ++record_;
  fields_used_ = depth_ = entity_depth_ = 0;
  allowance_ = std::min<size_t>(kFreeExpansion + kMostExpansion * element.size(), layout_.options->max_record);
  const XmlToken tag = ScanXml(element);
  if (!tag.opens()) Refuse("not valid XML: the record does not start with a tag");
  element.remove_prefix(tag.size);
  const Node& record = nodes_[ReadElement(tag, element, fields_.front())];
  if (!element.empty()) Refuse("not valid XML: text follows the end of the element");
  if (record.value.kind == Kind::kText && IsBlank(record.value.text())) return Cell::Absent();

  for (NodeId id = record.child; id != kNoNode; id = nodes_[id].next) {
    Cell value = nodes_[id].value;
    if (value.kind == Kind::kAbsent || IsList(nodes_[id])) {
      json_.Clear();
      WriteMember(id, 1);
      value = Cell::Copy(Kind::kJson, json_.view(), arena_);
    }
    members.push_back({KeyOf(nodes_[id]), value});
  }
  return record.value;
}

std::vector<std::string_view> XmlRecordReader::Paths() const {
  std::vector<std::string_view> paths;
  for (const Field& field : fields_) {
    if (!field.path.empty()) paths.push_back(field.path);
  }
  return paths;
}

XmlRecordReader::NodeId XmlRecordReader::ReadElement(const XmlToken& tag, std::string_view& rest, Field& field) {
  CheckDepth(++depth_);
  const size_t outer_namespaces = namespaces_.size();
  Open open{NewNode(field, Cell::Absent())};
  ReadAttributes(tag, open);
  nodes_[open.node].uri = UriOf(tag.name);

  std::string_view text = Cell::Absent().text();
  // The text of an entity has no padding, so cells cannot point into it.
  if (tag.kind == Token::kStart && (entity_depth_ > 0 || !TakePlainContent(rest, tag.name, text))) {
    const size_t from = text_.size();
    ReadContent(rest, tag.name, open);
    if (open.has_elements && IsBlank(text_.view().substr(from))) text_.Resize(from);
    text = TakeText(from);
  }
  Finish(open, text);
  namespaces_.resize(outer_namespaces);
  --depth_;
  return open.node;
}

void XmlRecordReader::ReadAttributes(const XmlToken& tag, Open& open) {
  ++stamp_;
  std::string_view body = tag.body;
  for (XmlAttribute attribute; !body.empty() && TakeXmlAttribute(body, attribute);) ReadAttribute(attribute, open);
  if (const std::vector<XmlDoctype::Default>* defaults = layout_.doctype->DefaultsOf(tag.name)) {
    for (const auto& [name, value] : *defaults) {
      Spend(name.size() + value.size());
      if (FieldOf(*nodes_[open.node].field, "@" + name).seen_in != stamp_) ReadAttribute({name, value}, open);
    }
  }
}

void XmlRecordReader::ReadAttribute(const XmlAttribute& attribute, Open& open) {
  const std::string_view prefix = PrefixOf(attribute.name);
  const std::string_view local = LocalName(attribute.name);
  if (prefix == "xmlns" || attribute.name == "xmlns") {
    if (namespaces_.size() == kMaxNesting) Refuse(fmt::format("over {} namespaces are in scope", kMaxNesting));
    namespaces_.push_back({prefix.empty() ? "" : local, attribute.value});
    return;
  }
  // XML Schema's own attributes, by whatever prefix.
  if (!prefix.empty() && (local == "schemaLocation" || local == "noNamespaceSchemaLocation")) return;
  if (!prefix.empty() && local == "nil" && (attribute.value == "false" || attribute.value == "0")) return;
  if (!prefix.empty() && local == "nil" && (attribute.value == "true" || attribute.value == "1")) {
    open.is_nil = true;
    return;
  }
  Field& field = NextField(open, name_.assign("@").append(attribute.name));
  if (std::exchange(field.seen_in, stamp_) == stamp_) {
    Refuse(fmt::format("not valid XML: the attribute {} is repeated", Quoted(attribute.name)));
  }
  const size_t from = text_.size();
  DecodeAttribute(attribute.value);
  const NodeId node = NewNode(field, Typed(field, TakeText(from)));
  nodes_[node].uri = prefix;
  Attach(open, node);
}

void XmlRecordReader::DecodeAttribute(std::string_view value) {
  while (!value.empty()) {
    const std::string_view entity = DecodeXml(value, XmlPlace::kAttribute, text_);
    if (!entity.empty()) Expand(entity, [&](std::string_view text) { DecodeAttribute(text); });
  }
}

// Up to and including the end tag of `name`; or, with no name, all of an entity's text.
void XmlRecordReader::ReadContent(std::string_view& rest, std::string_view name, Open& open) {
  while (!rest.empty()) {
    XmlToken token = ScanXml(rest);
    rest.remove_prefix(token.size);
    switch (token.kind) {
      case Token::kText:
        while (!token.body.empty()) {
          const std::string_view entity = DecodeXml(token.body, XmlPlace::kText, text_);
          if (!entity.empty()) Expand(entity, [&](std::string_view text) { ReadContent(text, {}, open); });
        }
        break;
      case Token::kCData:
        DecodeXml(token.body, XmlPlace::kCData, text_);
        break;
      case Token::kStart:
      case Token::kEmpty:
        open.has_elements = true;
        Attach(open, ReadElement(token, rest, NextField(open, token.name)));
        break;
      case Token::kEnd:
        if (token.name == name) return;
        Refuse(name.empty() ? fmt::format("not valid XML: an entity has </{}> without its start", token.name)
                            : fmt::format("not valid XML: expected </{}>, but found </{}>", name, token.name));
      case Token::kRemark:
        break;
      case Token::kDoctype:
      case Token::kUnfinished:
        Refuse(fmt::format("not valid XML at {}", Quoted(token.size > 0 ? token.body : rest)));
    }
  }
  if (!name.empty()) Refuse(fmt::format("not valid XML: <{}> is not closed", name));
}

template <typename Reading>
void XmlRecordReader::Expand(std::string_view entity, Reading read) {
  const std::string_view text = layout_.doctype->Entity(entity);
  if (++entity_depth_ > kDeepestEntity) {
    Refuse(fmt::format("the entity {} is inside itself, or over {} others", Quoted(entity), kDeepestEntity));
  }
  Spend(text.size());
  read(text);
  --entity_depth_;
}

void XmlRecordReader::Spend(size_t bytes) {
  if (bytes > allowance_) {
    Refuse(
        fmt::format("the DOCTYPE makes the record over {} times as large, or larger than max_record", kMostExpansion));
  }
  allowance_ -= bytes;
}

void XmlRecordReader::Finish(Open& open, std::string_view text) {
  Field& field = *nodes_[open.node].field;
  const bool is_null = open.is_nil && IsBlank(text);
  if (open.last_child == kNoNode) {
    nodes_[open.node].value = is_null ? Cell::Null() : Typed(field, text);
    return;
  }
  if (open.has_elements && field.type != ColumnType::kString) {
    Refuse(fmt::format("field {} has a type, but holds elements", field.path));
  }
  if (is_null || !IsBlank(text)) {
    Field& text_field = NextField(open, kTextKey);
    const Cell value = is_null ? Cell::Null() : Typed(field.type != ColumnType::kString ? field : text_field, text);
    Attach(open, NewNode(text_field, value));
  }
  GroupChildren(open.node);
}

// Makes the children of one key a single member, in the place of the first.
void XmlRecordReader::GroupChildren(NodeId parent) {
  const NodeId first = nodes_[parent].child;
  const uint64_t survey = ++stamp_;
  bool any_repeats = false;
  for (NodeId id = first; id != kNoNode; id = nodes_[id].next) {
    const Node& node = nodes_[id];
    Group& group = *node.field->group;
    if (std::exchange(group.seen_in, survey) == survey) {
      any_repeats = true;
      const Node& before = nodes_[group.last];
      if (before.field != node.field && before.uri != node.uri) group.clashes_in = survey;
    }
    group.last = id;
  }
  if (!any_repeats) return;

  ++stamp_;
  for (NodeId id = first, kept = first; id != kNoNode; id = nodes_[id].next) {
    Node& node = nodes_[id];
    node.is_qualified = node.field->group->clashes_in == survey;
    Group* owner = node.is_qualified ? node.field->full_group : node.field->group;
    if (std::exchange(owner->seen_in, stamp_) == stamp_) {
      nodes_[owner->last].again = id;
      nodes_[kept].next = node.next;
    } else {
      kept = id;
    }
    owner->last = id;
  }
}

// Records are mostly alike, so the field that followed the last time is tried first.
XmlRecordReader::Field& XmlRecordReader::NextField(const Open& open, std::string_view name) {
  Field& parent = *nodes_[open.node].field;
  Field*& expected = open.last_child == kNoNode ? parent.first : nodes_[open.last_child].field->next;
  if (expected == nullptr || expected->name != name) expected = &FieldOf(parent, name);
  return *expected;
}

XmlRecordReader::Field& XmlRecordReader::FieldOf(Field& parent, std::string_view name) {
  if (const auto known = parent.children.find(name); known != parent.children.end()) return *known->second;
  const ReadOptions& options = *layout_.options;
  const bool is_attribute = name.starts_with('@');
  const std::string mark = is_attribute ? options.xml.attribute_prefix : "";
  const std::string_view bare = name.substr(is_attribute ? 1 : 0);

  Field& field = fields_.emplace_back();
  field.name = arena_.Copy(name);
  field.full_key = arena_.Copy(mark + std::string(bare));
  field.key = options.xml.keep_prefixes ? field.full_key : arena_.Copy(mark + std::string(LocalName(bare)));
  field.group = &parent.groups[field.key];
  field.full_group = &parent.groups[field.full_key];
  parent.children.emplace(field.name, &field);

  if (&parent == &fields_.front()) {
    field.path = field.key;
  } else if (!parent.path.empty() && parent.path.size() < kLongestPath) {
    field.path = arena_.Copy(fmt::format("{}.{}", parent.path, field.key));
  }
  const auto rule = std::ranges::find(options.types, field.path, &TypeRule::column);
  if (rule != options.types.end()) field.type = rule->type;
  field.is_list = std::ranges::count(options.xml.lists, field.path) > 0;
  return field;
}

XmlRecordReader::NodeId XmlRecordReader::NewNode(Field& field, Cell value) {
  if (std::exchange(field.used_in, record_) != record_ && ++fields_used_ > kMostFields) {
    Refuse(fmt::format("the record has over {} different fields", kMostFields));
  }
  nodes_.push_back({&field, value});
  return static_cast<NodeId>(nodes_.size() - 1);
}

void XmlRecordReader::Attach(Open& open, NodeId child) {
  (open.last_child == kNoNode ? nodes_[open.node].child : nodes_[open.last_child].next) = child;
  open.last_child = child;
}

std::string_view XmlRecordReader::UriOf(std::string_view name) const {
  const std::string_view prefix = PrefixOf(name);
  const auto declared = std::ranges::find(namespaces_.rbegin(), namespaces_.rend(), prefix, &XmlAttribute::name);
  return declared != namespaces_.rend() ? declared->value : prefix;
}

Cell XmlRecordReader::Typed(const Field& field, std::string_view text) {
  Cell cell = Cell::Of(Kind::kText, text);
  if (field.type == ColumnType::kString && spelling_.nulls.empty()) return cell;
  if (!ConvertCell(field.type, spelling_, cell, arena_)) {
    Refuse(fmt::format("field {}: {}", field.path, ExplainFailure(field.type, spelling_, text)));
  }
  return cell;
}

std::string_view XmlRecordReader::TakeText(size_t from) {
  const std::string_view text = arena_.Copy(text_.view().substr(from));
  text_.Resize(from);
  return text;
}

// `depth` is that of the object which has the member. Lists make JSON deeper than the XML was.
void XmlRecordReader::WriteMember(NodeId first, size_t depth) {
  if (!IsList(nodes_[first])) return WriteValue(nodes_[first], depth);
  CheckDepth(depth + 1);
  for (NodeId id = first; id != kNoNode; id = nodes_[id].again) {
    json_.Append(id == first ? '[' : ',');
    WriteValue(nodes_[id], depth + 1);
  }
  json_.Append(']');
}

void XmlRecordReader::WriteValue(const Node& node, size_t depth) {
  if (node.value.kind != Kind::kAbsent) return AppendJson(node.value, json_);
  CheckDepth(depth + 1);
  for (NodeId id = node.child; id != kNoNode; id = nodes_[id].next) {
    json_.Append(id == node.child ? '{' : ',');
    AppendJsonString(KeyOf(nodes_[id]), json_);
    json_.Append(':');
    WriteMember(id, depth + 1);
  }
  json_.Append('}');
}

}  // namespace millrace
