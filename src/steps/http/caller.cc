#include "steps/http/caller.h"

#include <fmt/core.h>

#include <algorithm>

#include "data/selection.h"
#include "steps/chunks.h"
#include "steps/rows.h"

namespace millrace {
namespace {

// The URL of each row, and then its headers.
class Addresses {
 public:
  Addresses(const RequestRecipe& recipe, Batch& batch, const RecordContext& context, std::vector<RowError>& refused)
      : recipe_(recipe) {
    const auto render = [&](const Template& text, std::string_view what) {
      std::vector<RowError> errors;
      columns_.push_back(text.Render(batch, context, errors));
      RefuseRows(batch, what, errors, refused);
    };
    render(recipe.url, "url");
    for (const auto& header : recipe.headers) render(header.value, "header " + header.name);
  }

  bool Same(Row a, Row b) const {
    return std::ranges::all_of(columns_, [&](const Cell* cells) { return cells[a].text() == cells[b].text(); });
  }

  HttpRequest RequestFor(Row row) const {
    HttpRequest request{recipe_.method, std::string(columns_[0][row].text()), recipe_.fixed_headers};
    for (size_t i = 0; i < recipe_.headers.size(); ++i) {
      request.headers.push_back({recipe_.headers[i].name, std::string(columns_[i + 1][row].text())});
    }
    return request;
  }

 private:
  const RequestRecipe& recipe_;
  std::vector<const Cell*> columns_;
};

// The rows of each request: a chunk is cut wherever the URL or a header changes.
std::vector<std::vector<Row>> Group(const Batch& batch, const RecordContext& context, size_t size,
                                    const Addresses& addresses) {
  std::vector<std::vector<Row>> groups;
  for (const std::span<const Row> chunk : SplitIntoChunks(batch, context, size)) {
    for (const Row row : chunk) {
      if (row == chunk.front() || !addresses.Same(row, groups.back().front())) groups.emplace_back();
      groups.back().push_back(row);
    }
  }
  return groups;
}

}  // namespace

// All that is made from one block passes through one worker, so counting within the block is enough. A row that a step
// held back from an earlier block, or made from no record, is told from that block's rows by where it comes out.
std::string IdempotencyKeys::Next(const Batch& batch, const RecordContext& context) {
  const std::pair block(Checksum(context.file().key, node_), context.RecordsBeforeBlock());
  if (std::exchange(block_, block) != block) uses_.clear();

  uint64_t checksum = block.first;
  for (const Row row : batch.selection()) {
    const uint64_t number = context.RecordNumber(batch.origin(row));
    checksum = Checksum(fmt::format(" {}@{}", number, number > block.second ? 0 : block.second), checksum);
  }
  const std::string key = fmt::format("{}-{}", Hex(checksum), context.RecordNumber(batch.origin(batch.selection()[0])));
  const size_t use = ++uses_[key];
  return use == 1 ? key : fmt::format("{}.{}", key, use);
}

HttpCaller::HttpCaller(std::shared_ptr<HttpEndpoint> endpoint)
    : endpoint_(std::move(endpoint)), pool_(endpoint_->Pool()), keys_(endpoint_->recipe().node) {}

std::vector<HttpCaller::Exchange> HttpCaller::Call(const Batch& batch, const RecordContext& context,
                                                   std::vector<RowError>& refused) {
  const RequestRecipe& recipe = endpoint_->recipe();
  const auto refuse_all = [&](const std::vector<Row>& rows, const std::string& reason) {
    for (const Row row : rows) refused.push_back({row, reason});
  };
  refused.clear();
  Batch records = batch;
  const Addresses addresses(recipe, records, context, refused);
  if (recipe.body) {
    std::vector<RowError> errors;
    const Cell* bodies = recipe.body->Evaluate(records, context, errors);
    RefuseRows(records, "body", errors, refused);
    records.Replace(Batch::Shape::kWhole, {{{}, bodies}});
  }

  std::vector<HttpRequest> requests;
  std::vector<std::vector<Row>> carried;
  for (std::vector<Row>& group : Group(records, context, recipe.chunk, addresses)) {
    HttpRequest request = addresses.RequestFor(group.front());
    records.selection() = std::move(group);
    request.body = WriteBody(records, refused);
    const std::vector<Row>& rows = records.selection();
    if (rows.empty()) continue;
    try {
      CheckRequest(request);
    } catch (const Error& error) {
      refuse_all(rows, error.Describe());
      continue;
    }
    if (recipe.adds_key) request.headers.push_back({"Idempotency-Key", keys_.Next(records, context)});
    requests.push_back(std::move(request));
    carried.push_back(rows);
  }

  std::vector<HttpResponse> responses = pool_->Send(requests);
  std::vector<Exchange> accepted;
  for (size_t i = 0; i < responses.size(); ++i) {
    if (endpoint_->ActionFor(responses[i].status) == StatusAction::kAccept) {
      accepted.push_back({std::move(carried[i]), std::move(responses[i])});
    } else {
      refuse_all(carried[i], fmt::format("{}: {}", requests[i].Describe(), responses[i].Describe()));
    }
  }
  std::ranges::sort(refused, {}, &RowError::row);
  return accepted;
}

// Of the selected rows, less those that the format cannot hold.
std::string HttpCaller::WriteBody(Batch& records, std::vector<RowError>& refused) {
  const BodyFormat format = endpoint_->recipe().format;
  const bool chunked = endpoint_->recipe().chunk > 0;
  if (format == BodyFormat::kNone) return {};
  WriteOptions options;
  if (format == BodyFormat::kCsv) options.format = OutputFormat::kCsv;
  if (format == BodyFormat::kText) options.format = chunked ? OutputFormat::kText : OutputFormat::kBytes;

  const std::vector<std::string> columns = ColumnsOf(records, options);
  std::vector<RowError> errors;
  encoded_.Clear();
  Encode(records, columns, options, encoded_, errors);
  Deselect(records.selection(), errors);
  refused.insert(refused.end(), errors.begin(), errors.end());
  std::string body = EncodeHeader(columns, options).append(encoded_.bytes.view());
  if (format != BodyFormat::kJson || body.empty()) return body;
  body.pop_back();
  if (!chunked) return body;
  std::ranges::replace(body, '\n', ',');
  return "[" + body + "]";
}

}  // namespace millrace
