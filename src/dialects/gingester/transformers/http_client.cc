// Requests to HTTP servers.

#include <curl/curl.h>

#include <algorithm>
#include <future>
#include <mutex>

#include "base/text.h"
#include "base/units.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/transformers/http_headers.h"
#include "dialects/gingester/transformers/streams.h"
#include "format/repair.h"

namespace millrace::gingester {
namespace {

bool HasBody(std::string_view method) { return method == "POST" || method == "PUT" || method == "PATCH"; }

std::string_view OriginOf(std::string_view url) { return url.substr(0, url.find_first_of("/?#", url.find("//") + 2)); }

// One request. The response's body is read while it comes, through a pipe from the thread that receives it.
class Exchange {
 public:
  Exchange(Curl& curl, const HttpRequest& request, circuit::Input* long_body, bool trusts_all) {
    CheckRequest(request);
    curl.Begin(request.url);
    if (trusts_all) {
      curl.Set(CURLOPT_SSL_VERIFYPEER, 0);
      curl.Set(CURLOPT_SSL_VERIFYHOST, 0);
    }
    if (long_body != nullptr) {
      curl.Upload(/*length=*/-1, [long_body](std::span<char> into) { return long_body->Read(into); });
    } else if (HasBody(request.method)) {
      curl.Upload(request.body);
    }
    if (request.method == "HEAD") {
      curl.Set(CURLOPT_NOBODY, 1);
    } else {
      curl.Set(CURLOPT_CUSTOMREQUEST, request.method);
    }
    std::vector<std::string> lines{"Expect:"};
    for (const auto& [name, value] : request.headers) {
      lines.push_back(value.empty() ? name + ";" : fmt::format("{}: {}", name, value));
    }
    curl.SetList(CURLOPT_HTTPHEADER, lines);

    circuit::Pipe pipe = circuit::MakePipe(std::chrono::hours(24 * 365));
    received_ = pipe.reader;
    transfer_ = std::async(std::launch::async, [this, &curl, &request, writer = std::move(pipe.writer)] {
      Receive(curl, request, *writer);
    });
    has_head_.get_future().wait();
    if (head.status == 0) transfer_.get();
  }

  ~Exchange() {
    is_wanted_ = false;
    received_ = {};
    if (transfer_.valid()) transfer_.wait();
  }

  size_t Read(std::span<char> into) {
    const size_t count = received_.input().Read(into);
    if (count == 0 && transfer_.valid()) transfer_.get();
    return count;
  }

  HttpResponse head;

 private:
  void Receive(Curl& curl, const HttpRequest& request, OutputStream& writer) {
    bool has_told = false;
    const auto tell = [&](int status) {
      if (std::exchange(has_told, true)) return;
      head.status = status;
      has_head_.set_value();
    };
    curl.OnHeader([&](std::string_view line) {
      const size_t colon = line.find(':');
      if (has_told) return;
      if (line.starts_with("HTTP/")) return head.headers.clear();
      if (colon != std::string_view::npos) {
        head.headers.push_back(
            {AsciiLower(line.substr(0, colon)), RepairUtf8(std::string(Trim(line.substr(colon + 1))))});
      }
    });
    curl.OnWait([&] { return is_wanted_.load(); });
    curl.OnBody([&](std::string_view bytes) {
      tell(curl.status());
      writer.Write(bytes);
      return is_wanted_.load();
    });
    std::exception_ptr failure;
    try {
      curl.Perform(request.Describe());
    } catch (const Error& error) {
      failure = std::make_exception_ptr(Thrown("IOException", error.what(), error.hint()));
    }
    tell(failure ? 0 : curl.status());
    writer.Close();
    if (failure) std::rethrow_exception(failure);
  }

  Item received_;
  std::atomic<bool> is_wanted_ = true;
  std::promise<void> has_head_;
  std::future<void> transfer_;
};

class Client {
 public:
  explicit Client(Setup& s)
      : uri_(s.Template("uri")),
        headers_(HeadersOf(s)),
        redirects_(static_cast<Redirects>(s.Choice("followRedirects", {"NEVER", "ALWAYS", "NORMAL"}))),
        trusts_all_(s.Flag("allowUntrusted")),
        cache_size_(s.cache),
        stop_(s.stop) {
    s.NotSupported({"stashPeerCertificates"});
    s.Choice("method", {"GET", "HEAD", "DELETE", "POST", "PUT", "PATCH"});
    method_ = s.String("method");
    if (HasBody(method_)) s.in = kInput;
    retry_ = s.Strings("retry");
    for (const std::string& text : s.Strings("backoff")) {
      const std::optional<Duration> plain = ParseDuration(text);
      backoff_.push_back(plain ? *plain : ParseIsoDuration(text));
    }
    if (backoff_.empty() && !retry_.empty()) Refuse("retry needs a backoff");
  }

  void operator()(V v) {
    constexpr size_t kLongestKept = 8 << 20;  // A longer body is sent as it comes, and so only once.
    HttpRequest request{.method = method_, .url = uri_(v)};
    SetHeaders(headers_, v, request.headers);
    const bool is_long = HasBody(method_) && v.in.input().Peek(kLongestKept + 1).size() > kLongestKept;
    if (HasBody(method_) && !is_long) request.body = v.in.input().ReadAll();

    const Item description = Item::Text(request.url);
    const Item cache_key = cache_size_ > 0 && !is_long ? KeyOf(request) : Item();
    if (const Item cached = Remember(cache_key, {}); !cached.is_null()) return Replay(cached, v);

    std::unique_ptr<Curl> curl = TakeConnection();
    std::optional<Exchange> exchange;
    if (is_long) {
      exchange.emplace(*curl, request, &v.in.input(), trusts_all_);
    } else {
      SendUntilFinal(*curl, request, exchange);
    }

    const Stash stash{{"description", description},
                      {"status", Item::Int(exchange->head.status)},
                      {"headers", HeaderLists(exchange->head)}};
    const auto read = [&](std::span<char> into) { return exchange->Read(into); };
    if (cache_key.is_null()) {
      EmitInline(v, read, stash);
    } else {
      Replay(Remember(cache_key, Item::List({Item::Bytes(circuit::Input(read).ReadAll()), MapOf(stash)})), v);
    }
    exchange.reset();
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(curl));
  }

 private:
  enum class Redirects { kNever, kAlways, kNormal };

  // Retries and follows redirects, which change `request`. Leaves the last exchange open.
  void SendUntilFinal(Curl& curl, HttpRequest& request, std::optional<Exchange>& exchange) const {
    constexpr size_t kMostRedirects = 5;
    for (size_t retries = 0, redirects = 0;;) {
      const HttpResponse head = exchange.emplace(curl, request, /*long_body=*/nullptr, trusts_all_).head;
      const std::string next = redirects == kMostRedirects ? "" : RedirectOf(request.url, head);
      if (next.empty() && std::ranges::count(retry_, std::to_string(head.status)) == 0) return;
      exchange.reset();
      if (next.empty()) {
        circuit::Sleep(backoff_[std::min(retries++, backoff_.size() - 1)]);
      } else {
        ++redirects;
        Redirect(request, next, head.status);
      }
    }
  }

  std::unique_ptr<Curl> TakeConnection() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return std::make_unique<Curl>(CurlOptions{.stall_timeout = std::chrono::minutes(10)}, stop_);
    std::unique_ptr<Curl> curl = std::move(idle_.back());
    idle_.pop_back();
    return curl;
  }

  // Empty unless the response is a redirect that may be followed.
  std::string RedirectOf(const std::string& url, const HttpResponse& head) const {
    const std::optional<std::string_view> location = head.Header("location");
    if (!location || redirects_ == Redirects::kNever || head.status / 100 != 3 || head.status == 300 ||
        head.status == 304) {
      return "";
    }
    const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
    char* text = nullptr;
    if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != 0 ||
        curl_url_set(parsed.get(), CURLUPART_URL, std::string(*location).c_str(),
                     CURLU_URLENCODE | CURLU_ALLOW_SPACE) != 0 ||
        curl_url_get(parsed.get(), CURLUPART_URL, &text, 0) != 0) {
      Fail("cannot follow the redirect to " + Quoted(*location));
    }
    const std::string next = text;
    curl_free(text);
    return redirects_ == Redirects::kNormal && AsciiLower(url).starts_with("https:") && !next.starts_with("https:")
               ? ""
               : next;
  }

  static void Redirect(HttpRequest& request, const std::string& url, int status) {
    if (OriginOf(url) != OriginOf(request.url)) {
      std::erase_if(request.headers, [](const HttpHeader& header) {
        return EqualsIgnoringCase(header.name, "Authorization") || EqualsIgnoringCase(header.name, "Cookie");
      });
    }
    if ((status == 303 && request.method != "HEAD") || (status < 303 && request.method == "POST")) {
      request.method = "GET";
    }
    request.url = url;
  }

  static Item HeaderLists(const HttpResponse& head) {
    Dictionary lists(Dictionary::Order::kSorted);
    for (const auto& [name, value] : head.headers) {
      Item& list = lists[Item::Text(name)];
      if (list.is_null()) list = Item::List();
      list.list().push_back(Item::Text(value));
    }
    return Item::Map(std::move(lists));
  }

  static Item KeyOf(const HttpRequest& request) {
    std::vector<Item> parts{Item::Text(request.url), Item::Bytes(request.body)};
    for (const HttpHeader& header : request.headers) parts.push_back(Item::Text(header.value));
    return Item::List(std::move(parts));
  }

  // Makes `response`, or else the one that the key has, the most recently used, and returns it.
  Item Remember(const Item& key, Item response) {
    const std::lock_guard lock(mutex_);
    if (Item old = cache_.Remove(key); response.is_null()) response = std::move(old);
    if (!response.is_null()) cache_[key] = response;
    if (cache_.size() > cache_size_) cache_.Remove(Item(cache_.oldest().first));
    return response;
  }

  static void Replay(const Item& response, V v) {
    Stash stash;
    for (const auto& [name, value] : response.list()[1].dictionary().Entries()) stash.emplace_back(name.text(), value);
    v.Emit(circuit::InputOf(response.list()[0]), std::move(stash));
  }

  std::string method_;
  const Text uri_;
  const HeaderTemplates headers_;
  const Redirects redirects_;
  const bool trusts_all_;
  const size_t cache_size_;
  const Stop& stop_;
  std::vector<std::string> retry_;
  std::vector<Duration> backoff_;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Curl>> idle_;
  Dictionary cache_;
};

Behaviour ToFormData(Setup& s) {
  return [boundary = s.String("boundary")](V v) {
    std::string form;
    for (const auto& [name, value] : v.in.tree().children()) {
      const std::string text = value->is_text() ? value->text() : value->ToJson();
      if (text.find("\n--" + boundary) != std::string::npos || text.starts_with("--" + boundary)) {
        Fail(fmt::format("the value of {} holds the boundary", Quoted(name)));
      }
      form += fmt::format("--{}\nContent-Disposition: form-data; name=\"{}\"\n\n{}\n", boundary,
                          ReplaceAll(ReplaceAll(ReplaceAll(name, "\"", "%22"), "\r", "%0D"), "\n", "%0A"), text);
    }
    v.Emit(Item::Text(fmt::format("{}--{}--\n\n", form, boundary)),
           {{"boundary", Item::Text(boundary)}, {"mimeType", Item::Text("multipart/formdata; boundary=" + boundary)}});
  };
}

}  // namespace

Family HttpClientTransformers() {
  return {
      "HTTP client",
      {
          {"Http.Http", kAny, kInput,
           R"(method uri~ [headers{}] followRedirects=NORMAL allowUntrusted! stashPeerCertificates! ; retry...=[429,503] backoff...=["5s","15s","30s","1m"])",
           [](Setup& s) -> Behaviour { return [client = std::make_shared<Client>(s)](V v) { (*client)(v); }; },
           kInline | kCaches},
          {"Http.ToFormData", kJson, kText, "boundary=--------gingester-form-data-boundary", ToFormData},
      }};
}

}  // namespace millrace::gingester
