#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/buffer.h"
#include "data/cell.h"
#include "format/column_type.h"
#include "format/xml/layout.h"
#include "format/xml/scanner.h"

namespace millrace {

// Turns XML elements into records, by the rules in docs/xml.md. One serves all the records of a block, and what it has
// learnt of their names makes the next one cheap.
//
// An element is read into a tree first, as only its end shows which of its children repeat.
class XmlRecordReader {
 public:
  struct Member {
    std::string_view key;
    Cell value;
  };

  // Keys and cells live in `arena`, or in the text that they are read from.
  XmlRecordReader(const XmlLayout& layout, Arena& arena);

  // `element` is padded. If it is an object, appends its members and returns an absent cell; otherwise
  // returns its value. Throws an Error if it is damaged or a value will not convert.
  Cell Read(std::string_view element, std::vector<Member>& members);

  // The keys met so far, dotted as `types` has them.
  std::vector<std::string_view> Paths() const;

 private:
  using NodeId = uint32_t;
  static constexpr NodeId kNoNode = UINT32_MAX;

  // The children of an element that have one key. Stamps spare it being cleared from one element to the next.
  struct Group {
    uint64_t seen_in = 0;
    uint64_t clashes_in = 0;  // It holds names of different namespaces.
    NodeId last = kNoNode;
  };

  // An element or an attribute of one name, at one path.
  struct Field {
    std::string_view name;      // With its prefix; an attribute's starts with @.
    std::string_view key;       // As it is in a record...
    std::string_view full_key;  // ...unless it has to be told from one of another namespace.
    std::string_view path;      // Empty if it is too long for an option to name.
    ColumnType type = ColumnType::kString;
    bool is_list = false;

    Group* group = nullptr;  // Of each key.
    Group* full_group = nullptr;
    Field* first = nullptr;  // The child that came first the last time,
    Field* next = nullptr;   // and the sibling that followed this.
    std::unordered_map<std::string_view, Field*> children;
    std::unordered_map<std::string_view, Group> groups;

    uint64_t used_in = 0;  // The last record that had it.
    uint64_t seen_in = 0;  // The stamp of the last tag that had it as an attribute.
  };

  struct Node {
    Field* field;
    Cell value;              // Absent for an object.
    std::string_view uri;    // Of its namespace, or else its prefix if that is declared outside the record.
    NodeId child = kNoNode;  // Its first member.
    NodeId next = kNoNode;   // The next member of its parent.
    NodeId again = kNoNode;  // The next item, if it is one of several with its key.
    bool is_qualified = false;
  };

  // An element that is being read.
  struct Open {
    NodeId node;
    NodeId last_child = kNoNode;
    bool is_nil = false;
    bool has_elements = false;
  };

  NodeId ReadElement(const XmlToken& tag, std::string_view& rest, Field& field);
  void ReadAttributes(const XmlToken& tag, Open& open);
  void ReadAttribute(const XmlAttribute& attribute, Open& open);
  void ReadContent(std::string_view& rest, std::string_view name, Open& open);
  void DecodeAttribute(std::string_view value);
  void Finish(Open& open, std::string_view text);
  void GroupChildren(NodeId parent);

  template <typename Reading>
  void Expand(std::string_view entity, Reading read);
  void Spend(size_t bytes);

  Field& NextField(const Open& open, std::string_view name);
  Field& FieldOf(Field& parent, std::string_view name);
  NodeId NewNode(Field& field, Cell value);
  void Attach(Open& open, NodeId child);
  std::string_view UriOf(std::string_view name) const;
  Cell Typed(const Field& field, std::string_view text);
  std::string_view TakeText(size_t from);

  void WriteMember(NodeId first, size_t depth);
  void WriteValue(const Node& node, size_t depth);
  static std::string_view KeyOf(const Node& node) { return node.is_qualified ? node.field->full_key : node.field->key; }
  static bool IsList(const Node& node) { return node.again != kNoNode || node.field->is_list; }

  const XmlLayout& layout_;
  const Spelling spelling_;
  Arena& arena_;
  std::deque<Field> fields_;  // The first stands for the record.
  uint64_t stamp_ = 0;

  // Of the current record.
  uint64_t record_ = 0;
  size_t fields_used_ = 0;
  std::vector<Node> nodes_;
  std::vector<XmlAttribute> namespaces_;  // Prefixes and their URIs, innermost last.
  Buffer text_;                           // Of the open elements, innermost last.
  size_t depth_ = 0;
  size_t entity_depth_ = 0;
  size_t allowance_ = 0;  // Of text from the DOCTYPE.

  Buffer json_;
  std::string name_;
};

}  // namespace millrace
