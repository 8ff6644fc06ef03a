#include "steps/http.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"
#include "steps/http/caller.h"

namespace millrace {
namespace {

bool SaysJson(const HttpResponse& response) {
  const std::string type = AsciiLower(Trim(Split(response.Header("Content-Type").value_or(""), ';').front()));
  return type.ends_with("/json") || type.ends_with("+json");
}

Cell Pair(std::string_view first_name, Cell first, std::string_view second_name, Cell second, Arena& arena) {
  JsonBuilder builder;
  builder.StartObject();
  builder.Add(first_name, first);
  builder.Add(second_name, second);
  return builder.Finish(arena);
}

class HttpStep final : public Step {
 public:
  HttpStep(const std::shared_ptr<HttpEndpoint>& endpoint, std::string into, uint64_t max_response)
      : caller_(endpoint),
        into_(std::move(into)),
        max_response_(max_response),
        chunked_(endpoint->recipe().chunk > 0) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> refused;
    const auto exchanges = caller_.Call(batch, out, refused);
    Arena& arena = batch.arena();
    Cell* responses = arena.AllocateArray<Cell>(batch.rows());
    std::vector<Row> answered;
    for (const auto& [rows, response] : exchanges) {
      try {
        const Cell status = Cell::Copy(Kind::kNumber, std::to_string(response.status), arena);
        const std::vector<Cell> bodies = BodiesOf(response, rows.size(), arena);
        for (size_t i = 0; i < rows.size(); ++i) responses[rows[i]] = Pair("status", status, "body", bodies[i], arena);
        answered.insert(answered.end(), rows.begin(), rows.end());
      } catch (const Error& error) {
        const auto reason =
            fmt::format("the request was accepted, but its response cannot be used: {}", error.Describe());
        for (const Row row : rows) refused.push_back({row, reason});
      }
    }
    std::ranges::sort(refused, {}, &RowError::row);
    for (RowError& error : refused) out.Reject(batch, error.row, std::move(error.reason));
    batch.selection() = std::move(answered);
    if (batch.selection().empty()) return;
    Attach(batch, responses);
    out.Emit(batch);
  }

 private:
  // One for each of the request's records.
  std::vector<Cell> BodiesOf(const HttpResponse& response, size_t records, Arena& arena) const {
    if (response.truncated) {
      throw Error(Fault::kBadRecord, "it is larger than " + FormatSize(max_response_), "raise max_response");
    }
    const std::string& text = response.body;
    const Cell body = text.empty()         ? Cell::Null()
                      : SaysJson(response) ? ParseJson(text, arena)
                                           : Cell::Copy(IsUtf8(text) ? Kind::kText : Kind::kBytes, text, arena);
    std::vector<Cell> bodies;
    if (!chunked_ || !body.is_array()) {
      if (text.size() * records > max_response_) {
        throw Error(Fault::kBadRecord,
                    fmt::format("a copy for each of {} records is more than {}", records, FormatSize(max_response_)),
                    "raise max_response, or lower chunk");
      }
      bodies.assign(records, body);
      return bodies;
    }
    for (JsonCursor item(body, arena); item.Next();) bodies.push_back(item.value());
    if (bodies.size() == records) return bodies;
    throw Error(Fault::kBadRecord, fmt::format("it is an array of {} for {} records", bodies.size(), records),
                "have the server answer with one item for each record");
  }

  // A record that is not an object has no room for a field, so it becomes one.
  void Attach(Batch& batch, const Cell* responses) const {
    Arena& arena = batch.arena();
    if (!std::ranges::all_of(batch.selection(), [&](Row row) { return batch.IsObject(row); })) {
      Cell* records = arena.AllocateArray<Cell>(batch.rows());
      for (const Row row : batch.selection()) {
        const Cell record = batch.Record(row);
        records[row] = record.is_object() ? record : Pair("record", record, {}, Cell::Absent(), arena);
      }
      batch.Replace(Batch::Shape::kWhole, {{{}, records}});
    }
    batch.Set(arena.Copy(into_), responses);
  }

  HttpCaller caller_;
  std::string into_;
  uint64_t max_response_;
  bool chunked_;
};

StepPlan Build(const Settings& settings, BuildContext& context) {
  constexpr uint64_t kLargestResponse = 1 << 30;
  const uint64_t max_response = settings.Size("max_response");
  if (max_response > kLargestResponse) settings.Refuse("max_response", "max_response is too large", "at most 1GiB");
  const auto endpoint = std::make_shared<HttpEndpoint>(settings, context, max_response);
  return {
      .make = [=, into = settings.Text("into")] { return std::make_unique<HttpStep>(endpoint, into, max_response); },
      .ordered = endpoint->ordered(),
      .pacing = endpoint->pacing()};
}

}  // namespace

const StepComponent& HttpStepComponent() {
  static const StepComponent component{
      {.name = "http",
       .summary = "Sends each record, or each chunk, to a server, and adds the response to it. At least once: see "
                  "docs/http.md.",
       .options = HttpEndpointOptions({
           {"into", OptionType::kText, "The field that gets the response, as {status, body}.", "response"},
           {"max_response", OptionType::kSize, "A larger response rejects its records.", "4MiB"},
       }),
       .shorthand = "url",
       .example = "http: {url: 'https://shop.example/stock/${sku}', method: GET, into: stock, concurrency: 8}"},
      &Build};
  return component;
}

}  // namespace millrace
