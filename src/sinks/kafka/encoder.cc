#include "sinks/kafka/encoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "data/json.h"
#include "format/json_texts.h"
#include "sinks/kafka/message.h"
#include "steps/rows.h"

namespace millrace::kafka {
namespace {

Message::Bytes BytesOf(Cell cell) { return cell.is_null() ? std::nullopt : Message::Bytes(cell.text()); }

class MessageEncoder final : public Encoder {
 public:
  explicit MessageEncoder(Recipe recipe) : recipe_(std::move(recipe)) {}

  void Encode(Packet& packet, const RecordContext& context) override {
    packet.encoded.Clear();
    packet.refused.clear();
    Batch batch = *packet.batch;
    const Columns columns = Evaluate(batch, context, packet.refused);
    if (recipe_.value) batch.Replace(Batch::Shape::kWhole, {{{}, columns.values}});

    const bool as_json = recipe_.format == ValueFormat::kJson || batch.shape() != Batch::Shape::kWhole;
    if (as_json) json_.Encode(batch);

    Message message{.topic = recipe_.topic.prefix()};
    for (size_t i = 0; i < batch.selection().size(); ++i) {
      const Row row = batch.selection()[i];
      if (columns.topics != nullptr) message.topic = columns.topics[row].text();
      if (columns.keys != nullptr) message.key = BytesOf(columns.keys[row]);
      message.value = as_json ? json_[i] : RawValue(batch.Record(row));
      SetHeaders(columns, row, batch.arena(), message);
      packer_.packed.clear();
      message.PackInto(packer_);
      packet.encoded.bytes.Append(packer_.packed);
      packet.encoded.EndRecord();
    }
    std::ranges::sort(packet.refused, {}, &RowError::row);
  }

 private:
  // Null where the recipe has nothing to compute.
  struct Columns {
    const Cell* topics = nullptr;
    const Cell* keys = nullptr;
    const Cell* values = nullptr;
    const Cell* more_headers = nullptr;
    std::vector<const Cell*> headers;
  };

  // Moves the rows that make no message from the selection to `refused`.
  Columns Evaluate(Batch& batch, const RecordContext& context, std::vector<RowError>& refused) const {
    std::vector<RowError> errors;
    const auto sift = [&](std::string_view what, const Cell* cells) {
      RefuseRows(batch, what, errors, refused);
      errors.clear();
      return cells;
    };
    const auto require = [&](std::string_view what, const Cell* cells, auto problem_with) {
      for (const Row row : batch.selection()) {
        if (std::optional<std::string> problem = problem_with(cells[row])) errors.push_back({row, std::move(*problem)});
      }
      sift(what, cells);
    };
    // A misspelled field must not pass for null, which would scatter a key's messages or delete them.
    const auto field = [&](std::string_view what, const Expression& expression) {
      const Cell* cells = sift(what, expression.Evaluate(batch, context, errors));
      require(what, cells, [&](Cell cell) -> std::optional<std::string> {
        if (cell.kind != Kind::kAbsent) return std::nullopt;
        return fmt::format("the record has no field {}", Quoted(expression.text()));
      });
      return cells;
    };

    Columns columns;
    if (!recipe_.topic.is_constant()) {
      columns.topics = sift("topic", recipe_.topic.Render(batch, context, errors));
      require("topic", columns.topics, [](Cell cell) { return TopicNameProblem(cell.text()); });
    }
    if (recipe_.key) columns.keys = field("key", *recipe_.key);
    if (recipe_.value) columns.values = field("value", *recipe_.value);
    for (const auto& [name, text] : recipe_.headers) {
      columns.headers.push_back(sift("header " + name, text.Render(batch, context, errors)));
    }
    if (recipe_.more_headers) {
      columns.more_headers = field("headers", *recipe_.more_headers);
      require("headers", columns.more_headers, [](Cell cell) -> std::optional<std::string> {
        if (cell.is_null() || cell.is_object()) return std::nullopt;
        return Quoted(cell.text()) + " is not an object";
      });
    }
    return columns;
  }

  // Good until the next call.
  Message::Bytes RawValue(Cell cell) {
    if (cell.kind != Kind::kBytes || recipe_.format == ValueFormat::kBytes) return BytesOf(cell);
    base64_ = Base64(cell.text());
    return base64_;
  }

  void SetHeaders(const Columns& columns, Row row, Arena& arena, Message& message) const {
    message.headers.clear();
    for (size_t i = 0; i < columns.headers.size(); ++i) {
      message.headers.push_back({recipe_.headers[i].first, columns.headers[i][row].text()});
    }
    if (columns.more_headers == nullptr) return;
    for (JsonCursor member(columns.more_headers[row], arena); member.Next();) {
      message.headers.push_back({member.name(), BytesOf(member.value())});
    }
  }

  Recipe recipe_;
  JsonTexts json_;
  Packer packer_;
  std::string base64_;
};

}  // namespace

std::unique_ptr<Encoder> MakeEncoder(Recipe recipe) { return std::make_unique<MessageEncoder>(std::move(recipe)); }

}  // namespace millrace::kafka
