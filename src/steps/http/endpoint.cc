#include "steps/http/endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <fstream>

#include "base/text.h"
#include "base/units.h"
#include "config/common_options.h"

namespace millrace {
namespace {

constexpr int64_t kMostInFlight = 256;

std::map<int, StatusAction> ReadStatuses(const Settings& settings) {
  const std::vector<std::string_view> names{"accept", "reject", "retry", "pause"};  // As in StatusAction.
  std::map<int, StatusAction> statuses;
  for (const ConfigNode& entry : settings.Node("statuses").children) {
    const int64_t status = ParseInteger(entry.key).value_or(0);
    const auto name = std::ranges::find(names, AsciiLower(entry.text));
    if (status < 200 || status > 599) {
      settings.problems().Add(entry.key_place, Quoted(entry.key) + " is not a status", "a number from 200 to 599");
    } else if (name == names.end()) {
      settings.problems().Add(entry.place, Quoted(entry.text) + " is no way to treat a status",
                              SuggestName(entry.text, names));
    } else {
      statuses[static_cast<int>(status)] = static_cast<StatusAction>(name - names.begin());
    }
  }
  return statuses;
}

// From "100/s" or "30/10m", the time between two requests.
Duration ReadSpacing(const Settings& settings) {
  if (!settings.Has("rate")) return {};
  const std::string text = AsciiLower(settings.Text("rate"));
  if (const auto parts = Split(text, '/'); parts.size() == 2) {
    const int64_t count = ParseInteger(Trim(parts[0])).value_or(0);
    const std::string unit(Trim(parts[1]));
    const Duration period = ParseDuration(std::isdigit(static_cast<unsigned char>(unit[0])) != 0 ? unit : "1" + unit)
                                .value_or(Duration::zero());
    if (count > 0 && period > Duration::zero()) return period / count;
  }
  settings.Refuse("rate", "rate cannot be " + Quoted(text), "requests in a time, such as 100/s, 600/m or 5/10s");
  return {};
}

}  // namespace

std::vector<Option> HttpEndpointOptions(const std::vector<Option>& more) {
  std::vector<Option> options{
      {.name = "url",
       .type = OptionType::kText,
       .help = "Where to send. Each ${expression} in the path or the query is percent-encoded.",
       .required = true},
      {.name = "method",
       .type = OptionType::kChoice,
       .help = "GET and DELETE have no body unless body or format is given.",
       .fallback = "POST",
       .choices = {"GET", "POST", "PUT", "PATCH", "DELETE"}},
      {"headers", OptionType::kMap, "Names and values. A value may hold ${expression}."},
      {"body", OptionType::kAny, "An expression, or a map of them, to send in place of the record."},
      {.name = "format",
       .type = OptionType::kChoice,
       .help = "How the body is written. In json, a chunk is an array.",
       .fallback = "json",
       .choices = {"json", "jsonl", "csv", "text"}},
      {"chunk", OptionType::kInteger, "Sends up to this many records in one request."},
      {"concurrency", OptionType::kInteger, "Requests in flight. With 1, they are sent in the order of the file.", "1"},
      {"rate", OptionType::kText, "The most requests in a time, retries included: 100/s, 600/m."},
      {"bearer", OptionType::kSecret, "A token for the Authorization header."},
      {"user", OptionType::kText, "For basic authentication."},
      {"password", OptionType::kSecret, "For basic authentication."},
      {"ca_file", OptionType::kText, "PEM certificates to trust in place of the system's."},
      {"timeout", OptionType::kDuration, "For one attempt, from connecting to the end of the response.", "30s"},
      {"retries", OptionType::kInteger, "Further attempts after an outage, before the flow pauses.", "5"},
      {"retry_delay", OptionType::kDuration, "The wait before the first. It doubles each time, up to a minute.", "1s"},
      {"statuses", OptionType::kMap, "Changes what a status means, to accept, reject, retry or pause: {409: accept}."},
  };
  options.insert(options.end(), more.begin(), more.end());
  return options;
}

HttpEndpoint::HttpEndpoint(const Settings& settings, const BuildContext& context, uint64_t max_response)
    : recipe_(ReadRequestRecipe(settings, context.name)), statuses_(ReadStatuses(settings)), stop_(context.stop) {
  const Duration timeout = settings.Interval("timeout");
  if (timeout == Duration::zero()) settings.Refuse("timeout", "a request needs some time", "timeout: 30s");
  options_ = {
      .http = {.curl = {.connect_timeout = timeout, .stall_timeout = {}, .total_timeout = timeout},
               .max_response = max_response},
      .concurrency = ReadCount(settings, "concurrency", kMostInFlight),
      .spacing = ReadSpacing(settings),
      .retry = ReadRetryPolicy(settings),
      .screen = [this](const HttpRequest& request, const HttpResponse& response) { Screen(request, response); },
  };
  if (!settings.Has("ca_file")) return;
  const std::string& ca_file = options_.http.curl.ca_file = context.locator.Local(settings.Text("ca_file")).path;
  if (!std::ifstream(ca_file)) {
    settings.Refuse("ca_file", "cannot read " + ca_file, "a relative path starts at the flow's folder");
  }
}

StatusAction HttpEndpoint::ActionFor(int status) const {
  if (const auto chosen = statuses_.find(status); chosen != statuses_.end()) return chosen->second;
  if (status >= 200 && status < 300) return StatusAction::kAccept;
  if (status == 408 || status == 425 || status == 429 || status >= 500) return StatusAction::kRetry;
  if (status == 401 || status == 403 || status == 407 || status < 400) return StatusAction::kPause;
  return StatusAction::kReject;
}

void HttpEndpoint::Screen(const HttpRequest& request, const HttpResponse& response) const {
  const StatusAction action = ActionFor(response.status);
  if (action == StatusAction::kAccept || action == StatusAction::kReject) return;
  const std::string message = fmt::format("cannot {}: {}", request.Describe(), response.Describe());
  if (action == StatusAction::kRetry) {
    throw Error(
        Fault::kUnavailable, message,
        fmt::format("wait for the server; if the record is the cause, set statuses: {{{}: reject}}", response.status));
  }
  if (const auto location = response.Header("Location"); location && response.status / 100 == 3) {
    throw Error(Fault::kDenied, message,
                "redirects are not followed; change the url to " + Quoted(location->substr(0, location->find('?'))));
  }
  throw Error(Fault::kDenied, message, "check the url and the credentials, and that they allow this request");
}

// A worker waits for all the requests of its batch. Small batches keep commits frequent and a stop quick; many workers
// keep the pool full all the same, even when every file holds a single record.
Pacing HttpEndpoint::pacing() const {
  constexpr size_t kMostWorkers = 32;
  constexpr size_t kRequestsInBatch = 16;
  constexpr Duration kBacklog = std::chrono::seconds(2);  // What all workers together queue under a rate limit.
  const size_t workers = ordered() ? 1 : std::min(options_.concurrency, kMostWorkers) + 1;
  const size_t requests = options_.spacing > Duration::zero()
                              ? std::clamp<size_t>(kBacklog / options_.spacing / workers, 1, kRequestsInBatch)
                              : kRequestsInBatch;
  const size_t records = std::max<size_t>(recipe_.chunk, 1);
  return {.batch_records = requests * records, .batch_multiple = records, .workers = workers};
}

std::shared_ptr<HttpPool> HttpEndpoint::Pool() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<HttpPool> pool = pool_.lock();
  if (!pool || pool->failed()) pool_ = pool = std::make_shared<HttpPool>(options_, stop_);
  return pool;
}

}  // namespace millrace
