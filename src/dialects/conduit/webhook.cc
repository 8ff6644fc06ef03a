// The webhook.http processor.

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <memory>

#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"
#include "dialects/conduit/processors.h"
#include "net/http.h"

namespace millrace::conduit {
namespace {

struct Webhook {
  GoTemplate url;
  GoTemplate body;
  std::string method;
  std::vector<std::pair<std::string, GoTemplate>> headers;
  Reference response_body;
  std::optional<Reference> response_status;

  RetryPolicy retry;
};

// A server that is down or busy pauses the pipeline. Any other failure of the server's is put down to the record.
HttpResponse Send(const HttpRequest& request, HttpClient& client) {
  HttpResponse response = client.Send(request);
  const bool is_down = response.status == 429 || (response.status >= 502 && response.status <= 504);
  if (!is_down && response.status < 500) return response;
  throw Error(is_down ? Fault::kUnavailable : Fault::kBadRecord,
              fmt::format("{} was answered with {}", request.Describe(), response.Describe()));
}

HttpResponse SendWithRetries(const Webhook& hook, const HttpRequest& request, HttpClient& client, const Stop& stop) {
  for (int failures = 1;; ++failures) {
    try {
      return Send(request, client);
    } catch (const Error& error) {
      if (failures > hook.retry.retries) throw;
      if (!stop.Sleep(hook.retry.DelayAfter(failures))) throw Error(Fault::kUnavailable, error.what());
    }
  }
}

void Call(const Webhook& hook, Record& record, HttpClient& client, const Stop& stop) {
  HttpRequest request{.method = hook.method, .url = hook.url.RenderUrl(record), .body = hook.body.Render(record)};
  for (const auto& [name, value] : hook.headers) request.headers.push_back({name, value.Render(record)});
  CheckRequest(request);
  HttpResponse response = SendWithRetries(hook, request, client, stop);
  record.Set(hook.response_body, std::move(response.body));
  if (hook.response_status) record.Set(*hook.response_status, std::to_string(response.status));
}

void ReadHeaders(const Settings& settings, Webhook& hook) {
  ConfigNode headers = settings.Node("headers.*");
  if (settings.Has("request.contentType")) headers.Add("Content-Type", settings.Node("request.contentType"));
  for (const ConfigNode& header : headers.children) {
    if (!IsHttpToken(header.key)) settings.problems().Add(header.key_place, "this is not the name of a header");
    if (EqualsIgnoringCase(header.key, "Authorization")) RegisterSecret(header.text);
    hook.headers.emplace_back(header.key, GoTemplate(header, settings.problems()));
  }
}

// As Conduit's backoff library has it: a bound of zero stands for the library's own, no wait is shorter than the first,
// and max wins over min.
RetryPolicy ReadBackoff(const Settings& settings) {
  using namespace std::chrono_literals;
  const auto bound = [&](std::string_view option, Duration if_zero) {
    return settings.Interval(option) > 0s ? settings.Interval(option) : if_zero;
  };
  const Duration longest = bound("backoffRetry.max", 10s);
  const double factor = std::strtod(settings.Text("backoffRetry.factor").c_str(), nullptr);
  if (!(factor > 0 && factor < 1e6)) settings.Refuse("backoffRetry.factor", "this is no factor", "2");
  return {.retries = static_cast<int>(std::min<int64_t>(settings.Integer("backoffRetry.count"), INT_MAX)),
          .delay = std::min(bound("backoffRetry.min", 100ms), longest),
          .max_delay = longest,
          .factor = std::max(factor, 1.0)};
}

Work Build(const Settings& settings, Context& context) {
  Webhook hook{.url = {settings.Node("request.url"), context.problems},
               .body = {settings.Node("request.body"), context.problems},
               .method = settings.Text("request.method"),
               .response_body = ReadReference(settings, "response.body"),
               .retry = ReadBackoff(settings)};
  ReadHeaders(settings, hook);
  if (settings.Has("response.status")) hook.response_status = ReadReference(settings, "response.status");
  if (!IsHttpToken(hook.method)) settings.Refuse("request.method", "this is not an HTTP method", "GET or POST");
  if (const std::string body = settings.Text("request.body"); body.starts_with('.')) {
    settings.Refuse("request.body", "request.body is a template, not a reference", "'{{ toJson " + body + " }}'");
  }
  const auto make = [hook, &stop = context.stop]() -> Transform {
    const auto client = std::make_shared<HttpClient>(HttpOptions{.curl = {.follow_redirects = true}}, stop);
    return [hook, client, &stop](Record& record) {
      Call(hook, record, *client, stop);
      return true;
    };
  };
  return {.make = make, .has_effects = true, .is_slow = true};
}

}  // namespace

ProcessorPlugin WebhookPlugin() {
  using enum OptionType;
  return {{.name = "webhook.http",
           .options = {Required("request.url", kText, "A template."),
                       {"request.method", kText, "The HTTP method.", "GET"},
                       {"request.body", kText, "A template."},
                       {"request.contentType", kText, "The same as headers.Content-Type."},
                       {"headers.*", kMap, "Templates."},
                       {"response.body", kText, "The field that gets the reply.", ".Payload.After"},
                       {"response.status", kText, "A field that gets its status."},
                       {"backoffRetry.count", kInteger, "How often to try again.", "0"},
                       {"backoffRetry.factor", kText, "What each wait is multiplied by.", "2"},
                       {"backoffRetry.min", kDuration, "The first wait.", "100ms"},
                       {"backoffRetry.max", kDuration, "The longest.", "5s"}}},
          Build};
}

}  // namespace millrace::conduit
