#include "sources/http.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"
#include "data/json_path.h"
#include "engine/paged_source.h"
#include "expr/regex.h"
#include "format/reader.h"
#include "sources/http_urls.h"
#include "steps/http/endpoint.h"
#include "storage/read_only.h"

namespace millrace {
namespace {

using std::chrono::milliseconds;

// The options that it shares with the http step and sink.
bool IsShared(std::string_view option) {
  constexpr std::string_view kShared[] = {"headers", "rate",    "bearer",  "user",        "password",
                                          "ca_file", "timeout", "retries", "retry_delay", "statuses"};
  return std::ranges::find(kShared, option) != std::end(kShared);
}

std::shared_ptr<HttpEndpoint> ReadEndpoint(const ConfigNode& url, const Settings& settings,
                                           const BuildContext& context) {
  static const Spec spec{.name = "http", .options = HttpEndpointOptions()};
  ConfigNode given = ConfigNode::Map(settings.place());
  given.Add("url", url);
  for (const Option& option : spec.options) {
    if (IsShared(option.name) && settings.Has(option.name))
      given.Add(std::string(option.name), settings.Node(option.name));
  }
  given.Add("method", "GET");
  return std::make_shared<HttpEndpoint>(Settings(spec, given, settings.problems()), context, settings.Size("max_page"));
}

std::optional<JsonPath> ReadPath(const Settings& settings, std::string_view option) {
  try {
    if (!settings.Has(option)) return std::nullopt;
    JsonPath path = JsonPath::Parse(settings.Text(option));
    if (!path.is_definite()) settings.Refuse(option, "this path must name one value", "such as $.meta.next");
    return path;
  } catch (const Error& error) {
    settings.Refuse(option, error.what(), error.hint());
    return std::nullopt;
  }
}

// An API and its way of paging. A *place* is what tells one page from another: a link, a cursor or a number. The first
// page has none. As a storage it is an empty folder, which gives the source its name and can be probed.
class Api final : public ReadOnlyStorage {
 public:
  Api(const ConfigNode& url, const Settings& settings, ReadOptions read, const BuildContext& context)
      : endpoint_(ReadEndpoint(url, settings, context)),
        url_(endpoint_->recipe().url.prefix()),
        read_(std::move(read)),
        next_(ReadPath(settings, "next")),
        more_(ReadPath(settings, "more")) {
    ReadPaging(settings);
    ReadRequest(url.place, settings.problems());
    if (settings.Has("poll")) poll = settings.Interval("poll");
  }

  std::string Uri(const std::string& /*path*/) const override { return HttpRequest{.url = url_}.Describe().substr(4); }
  std::optional<FileStat> Stat(const std::string& /*path*/) override { return FileStat{.is_folder = true}; }
  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t /*offset*/) override { Refuse(path); }

  std::vector<FileStat> List(const std::string& /*folder*/) override {
    CountRecords(Get(*Connect(), ""), "");
    return {};
  }

  std::shared_ptr<HttpPool> Connect() const { return endpoint_->Pool(); }

  HttpResponse Get(HttpPool& pool, const std::string& place) const {
    const HttpRequest request{.url = UrlOf(place), .headers = headers_};
    CheckRequest(request);
    HttpResponse response = std::move(pool.Send({&request, 1})[0]);
    if (endpoint_->ActionFor(response.status) != StatusAction::kAccept) {
      throw Error(Fault::kDenied, fmt::format("cannot {}: {}", request.Describe(), response.Describe()),
                  fmt::format("check the uri; if this is how it ends its pages, set statuses: {{{}: accept}}",
                              response.status));
    }
    if (response.truncated) throw Error(Fault::kDenied, "a page of " + Uri("") + " is too large", "raise max_page");
    if (!response.ok()) response.body.clear();
    return response;
  }

  // Reads the page as the engine will. One that is broken pauses the flow, since to fail it would be to skip it.
  uint64_t CountRecords(const HttpResponse& page, const std::string& place) const {
    if (Trim(page.body).empty()) return 0;
    ReadOptions options = read_;
    options.rules.path_may_match_nothing = !place.empty();
    MemorySource bytes(page.body);
    BlockReader reader(options, "a page of " + Uri(""), bytes, {}, {});
    BlockParser parser;
    Block block;
    Batch batch;
    for (std::vector<RowError> bad; !block.last; bad.clear()) {
      Arena arena;
      reader.Next(block);
      parser.Parse(block, arena, batch, bad);
    }
    if (block.failure) throw Error(Fault::kUnavailable, block.failure->what(), block.failure->hint());
    return block.end.records;
  }

  // Empty after the last page.
  std::string PlaceAfter(const std::string& place, const HttpResponse& page, uint64_t records) const {
    const std::string more = more_ ? ValueAt(*more_, "more", page, place) : "";
    if (!page.ok() || more == "false") return "";
    if (paging_ == Paging::kPage || paging_ == Paging::kOffset) {
      const int64_t number = ParseInteger(place).value_or(first_);
      return records == 0 ? "" : std::to_string(number + (paging_ == Paging::kPage ? 1 : records));
    }
    std::string next = next_ ? ValueAt(*next_, "next", page, place) : NextLink(page).value_or("");
    if (next.empty() && more == "true") {
      throw Error(Fault::kDenied, "a page of " + Uri("") + " says that there is more, but not where", "check next");
    }
    if (!next_ && next.empty() && place.empty()) LogInfo("{} links to no second page", Uri(""));
    if (next.empty() || paging_ == Paging::kCursor) return next;
    next = ResolveOnSameServer(UrlOf(place), next);
    for (const auto& [secret, mask] : secrets_) next = ReplaceAll(next, secret, mask);
    return next;
  }

  // For a last page with no records. Some APIs leave an empty list out, and others report an error with status 200.
  void DoubtEnd(const HttpResponse& page) const {
    try {
      CountRecords(page, "");
    } catch (const Error&) {
      static const Regex error(R"re("errors?"\s*:\s*(?!null|false|""|\[\s*\])\S)re");
      const std::string body = Quoted(Trim(page.body));
      // Numbered pages are asked for until one is missing, so there an error may be just that.
      if (paging_ <= Paging::kCursor && IsUtf8(page.body) && error.Search(page.body)) {
        throw Error(Fault::kUnavailable, fmt::format("{} sent an error in place of a page: {}", Uri(""), body));
      }
      LogWarning("the pages of {} end with one that has nothing at {}: {}", Uri(""), read_.path, body);
    }
  }

  // Of what is asked for. A bookmark means nothing under another.
  std::string signature;
  std::optional<Duration> poll;

 private:
  enum class Paging { kLink, kCursor, kPage, kOffset };

  void ReadPaging(const Settings& settings) {
    for (const auto& [option, paging] :
         {std::pair{"cursor", Paging::kCursor}, {"page", Paging::kPage}, {"offset", Paging::kOffset}}) {
      if (!settings.Has(option)) continue;
      if (paging_ != Paging::kLink)
        settings.Refuse(option, "cursor, page and offset are three ways of paging", "keep one");
      paging_ = paging;
      parameter_ = settings.Text(option);
    }
    if (paging_ == Paging::kCursor && !settings.Has("next")) {
      settings.Refuse("cursor", "nothing says where a page has the cursor", "add next: $.next_cursor");
    } else if (paging_ > Paging::kCursor && settings.Has("next")) {
      settings.Refuse("next", "numbered pages need no next", "remove it, or page or offset");
    }
    first_ = ParseInteger(QueryValue(url_, parameter_).value_or("")).value_or(paging_ == Paging::kPage ? 1 : 0);
  }

  void ReadRequest(const Place& place, Problems& problems) {
    const RequestRecipe& recipe = endpoint_->recipe();
    bool is_fixed = recipe.url.is_constant();
    headers_ = recipe.fixed_headers;
    for (const auto& [name, value] : recipe.headers) {
      headers_.push_back({name, value.prefix()});
      is_fixed = is_fixed && value.is_constant();
    }
    if (!is_fixed)
      problems.Add(place, "a source has no record for an expression", "only ${env:} and ${file:} work here");
    static const Regex has_login("[^/]*//[^/?]*@.*");
    if (has_login.Matches(url_)) problems.Add(place, "a login does not go in the uri", "give user and password");

    // A key may be changed with no loss of place, and a link that repeats it is saved without it.
    static const Regex credential("(?i)[^=]*(auth|key|token|secret|password|sig)[^=]*=.+");
    std::string asked = url_.substr(0, url_.find('?')) + " " + parameter_;
    for (const std::string_view part : QueryParts(url_)) {
      if (credential.Matches(part)) {
        secrets_.emplace_back(part, fmt::format("{{{}}}", part.substr(0, part.find('='))));
      } else {
        asked.append(" ").append(part);
      }
    }
    signature = Hex(Checksum(asked));
  }

  std::string UrlOf(const std::string& place) const {
    if (place.empty())
      return paging_ > Paging::kCursor ? WithQueryValue(url_, parameter_, std::to_string(first_)) : url_;
    if (paging_ != Paging::kLink) return WithQueryValue(url_, parameter_, place);
    std::string url = place;
    for (const auto& [secret, mask] : secrets_) url = ReplaceAll(url, mask, secret);
    return url;
  }

  // Empty for null, and for a missing value, which on a first page may well be a slip.
  std::string ValueAt(const JsonPath& path, std::string_view option, const HttpResponse& page,
                      const std::string& place) const {
    if (Trim(page.body).empty()) return "";
    Arena arena;
    try {
      const Cell value = path.Evaluate(ParseJson(WithoutByteOrderMark(page.body), arena), arena);
      if (value.kind == Kind::kAbsent && place.empty())
        LogWarning("the first page of {} has nothing at {}", Uri(""), option);
      if (value.kind == Kind::kJson) throw Error(Fault::kBadRecord, "it finds " + Quoted(value.text()));
      return value.is_null() || (option == "next" && value.kind == Kind::kBoolean) ? "" : std::string(value.text());
    } catch (const Error& error) {
      throw Error(Fault::kUnavailable,
                  fmt::format("cannot read {} in a page of {}: {}", option, Uri(""), error.what()));
    }
  }

  const std::shared_ptr<HttpEndpoint> endpoint_;
  const std::string url_;
  const ReadOptions read_;
  const std::optional<JsonPath> next_;
  const std::optional<JsonPath> more_;
  Paging paging_ = Paging::kLink;
  std::string parameter_;
  int64_t first_ = 0;
  std::vector<HttpHeader> headers_;
  std::vector<std::pair<std::string, std::string>> secrets_;  // Parts of the query, and what stands for each.
};

// A bookmark has the signature, and either the next place and the checksum of the page, or the time when the pages
// ended.
class HttpSource final : public PagedSource {
 public:
  explicit HttpSource(std::shared_ptr<Api> api) : api_(std::move(api)) {}

  Location Locate(const std::string& /*name*/) const override { return {api_, "/"}; }

  WallTime Due(const std::string& bookmark) const override {
    const Value ended = Read(bookmark)["ended"];
    if (ended.is_null()) return {};
    return api_->poll ? WallTime(milliseconds(ended.int64())) + *api_->poll : WallTime::max();
  }

  Page Fetch(const std::string& bookmark) override {
    const Value saved = Read(bookmark);
    if (saved.is_null() && !bookmark.empty())
      LogInfo("the source's uri has changed, so it is read from its first page");
    const std::string& place = saved["next"].text();
    if (!pool_) pool_ = api_->Connect();
    HttpResponse response = api_->Get(*pool_, place);
    const uint64_t records = api_->CountRecords(response, place);
    std::string next = api_->PlaceAfter(place, response, records);
    if (next == place && records == 0) next.clear();  // As some say that there is no more.
    if (next.empty() && records == 0) api_->DoubtEnd(response);

    const std::string sum = Hex(Checksum(response.body));
    if (place.empty()) visited_.clear();
    visited_.insert(Checksum(place));
    if ((records > 0 && sum == saved["sum"].text()) || (!next.empty() && visited_.contains(Checksum(next)))) {
      throw Error(Fault::kDenied, "the pages of " + api_->Uri("") + " go round in a circle",
                  "check that the server knows the parameter, and that read has the path of the records; if a flag "
                  "marks the last page, give it in more");
    }
    Value after = Value::Object({{"signature", api_->signature}});
    if (next.empty()) {
      after.Set("ended", std::chrono::floor<milliseconds>(WallNow().time_since_epoch()).count());
    } else {
      after.Set("next", next);
      after.Set("sum", sum);
    }
    return {records == 0 ? "" : std::move(response.body), after.ToJson(), next.empty()};
  }

 private:
  Value Read(const std::string& bookmark) const {
    Value saved = bookmark.empty() ? Value() : Value::Parse(bookmark);
    return saved["signature"].text() == api_->signature ? saved : Value();
  }

  const std::shared_ptr<Api> api_;
  std::shared_ptr<HttpPool> pool_;
  std::unordered_set<uint64_t> visited_;
};

}  // namespace

const Spec& HttpSourceSpec() {
  using enum OptionType;
  static const Spec spec = [] {
    Spec own{
        .name = "http source",
        .summary = "The pages of an API, each read as a file. By default it follows the `Link` header.",
        .options = {{"next", kText, "A JSONPath to the next page's URL, or to its cursor."},
                    {"cursor", kText, "The parameter of the query that takes that cursor."},
                    {"page", kText, "The parameter that numbers the pages, from its value in `uri`, or else 1."},
                    {"offset", kText, "The parameter that counts the records before a page."},
                    {"more", kText, "A JSONPath to a value that is false in the last page."},
                    {"poll", kDuration, "Starts again from the first page this long after the last. By default never."},
                    {"max_page", kSize, "A larger page pauses the flow.", "64MiB"},
                    {"headers", kMap, "Names and values."}},
        .example = "source: {uri: \"https://shop.example/orders\", http: {next: $.meta.cursor, cursor: after}}"};
    for (const Option& option : HttpEndpointOptions()) {
      if (IsShared(option.name) && own.Find(option.name) == nullptr) own.options.push_back(option);
    }
    return own;
  }();
  return spec;
}

SourcePlan PlanHttpSource(const ConfigNode& url, const Settings& settings, const ReadOptions& read,
                          const BuildContext& context) {
  if (settings.Has("poll") && settings.Interval("poll") == Duration::zero())
    settings.Refuse("poll", "poll cannot be 0s");
  const auto api = std::make_shared<Api>(url, settings, read, context);
  return {.make = [api] { return std::make_unique<HttpSource>(api); }, .one_pass = true, .folders = {{api, "/"}}};
}

}  // namespace millrace
