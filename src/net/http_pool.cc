#include "net/http_pool.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "base/log.h"
#include "base/units.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestRetryAfter = 1h;
constexpr Duration kTimeToDrain = 5s;
constexpr Duration kLongestSleep = 250ms;  // While there is work, so that a stop is noticed.
constexpr Duration kTimerSlack = 2ms;      // A start that was this late does not delay the next.

void Require(CURLMcode code) {
  if (code != CURLM_OK) throw Error(Fault::kUnavailable, fmt::format("libcurl failed: {}", curl_multi_strerror(code)));
}

// One call of Send.
struct Job {
  std::span<const HttpRequest> requests;
  std::vector<HttpResponse> responses;
  size_t started = 0;
  size_t answered = 0;
  std::condition_variable done;
};

// The place of one request in flight.
struct Slot {
  Slot(const HttpOptions& options, const Stop& stop) : client(options, stop) {}

  const HttpRequest& request() const { return job->requests[index]; }

  HttpClient client;
  Job* job = nullptr;  // Null if the place is free.
  size_t index = 0;
  bool on_the_wire = false;
  Instant not_before;
  int failures = 0;
  uint64_t answers_at_last_failure = 0;
};

}  // namespace

class HttpPool::Loop {
 public:
  Loop(HttpPoolOptions options, const Stop& stop) : options_(std::move(options)), stop_(stop) {
    for (size_t i = 0; i < options_.concurrency; ++i) slots_.emplace_back(options_.http, stop);
    multi_.reset(curl_multi_init());
    if (!multi_) throw std::bad_alloc();
    Require(curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(options_.concurrency)));
    thread_ = std::thread([this] { Run(); });
  }

  ~Loop() {
    closing_ = true;
    curl_multi_wakeup(multi_.get());
    thread_.join();
  }

  std::vector<HttpResponse> Send(std::span<const HttpRequest> requests) {
    if (requests.empty()) return {};
    Job job{.requests = requests, .responses = std::vector<HttpResponse>(requests.size())};
    std::unique_lock lock(mutex_);
    const auto entry = jobs_.insert(jobs_.end(), &job);
    curl_multi_wakeup(multi_.get());
    job.done.wait(lock, [&] { return job.answered == requests.size() || failure_; });
    jobs_.erase(entry);
    if (job.answered < requests.size()) std::rethrow_exception(failure_);
    return std::move(job.responses);
  }

  bool failed() const {
    const std::lock_guard lock(mutex_);
    return failure_ != nullptr;
  }

 private:
  struct CloseMulti {
    void operator()(CURLM* multi) const { curl_multi_cleanup(multi); }
  };

  void Run() {
    try {
      while (!closing_) {
        int running = 0;
        Require(curl_multi_perform(multi_.get(), &running));
        Collect();
        const auto sleep = std::chrono::ceil<std::chrono::milliseconds>(StartWhatIsDue());
        Require(curl_multi_poll(multi_.get(), nullptr, 0, static_cast<int>(sleep.count()), nullptr));
      }
    } catch (...) {
      // The requests belong to the callers, so libcurl must let go of them before any caller is woken.
      for (Slot& slot : slots_) curl_multi_remove_handle(multi_.get(), slot.client.curl().handle());
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
      for (Job* job : jobs_) job->done.notify_one();
    }
  }

  // Returns how long there is nothing to start. Libcurl cuts that short if it has something to do.
  Duration StartWhatIsDue() {
    const Instant now = Now();
    if (stop_.requested() && !give_up_at_) give_up_at_ = now + kTimeToDrain;
    for (;;) {
      Slot* slot = NextInLine(now);
      if (slot == nullptr) return std::ranges::any_of(slots_, &Slot::on_the_wire) ? kLongestSleep : 1h;
      const Instant due = std::max({slot->not_before, next_start_, now});
      if (give_up_at_ && (due > *give_up_at_ || slot->failures > 0)) {
        throw Error(Fault::kUnavailable, fmt::format("cannot {}: millrace is stopping", slot->request().Describe()));
      }
      if (due > now) return std::min<Duration>(due - now, kLongestSleep);
      next_start_ = std::max(next_start_, now - kTimerSlack) + options_.spacing;
      slot->client.Begin(slot->request());
      Require(curl_multi_add_handle(multi_.get(), slot->client.curl().handle()));
      slot->on_the_wire = true;
    }
  }

  // Of the requests that have a place but are not on the wire, the one that is due first. Unless one is due already, a
  // new one is given a place.
  Slot* NextInLine(Instant now) {
    Slot* first = nullptr;
    Slot* vacant = nullptr;
    for (Slot& slot : slots_) {
      if (slot.job == nullptr) {
        vacant = &slot;
      } else if (!slot.on_the_wire && (first == nullptr || slot.not_before < first->not_before)) {
        first = &slot;
      }
    }
    if (first != nullptr && first->not_before <= now) return first;
    return vacant != nullptr && TakeRequest(*vacant) ? vacant : first;
  }

  bool TakeRequest(Slot& slot) {
    const std::lock_guard lock(mutex_);
    const auto next = std::ranges::find_if(jobs_, [](const Job* job) { return job->started < job->requests.size(); });
    if (next == jobs_.end()) return false;
    slot.job = *next;
    slot.index = slot.job->started++;
    slot.failures = 0;
    return true;
  }

  void Collect() {
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
      const CURLcode code = message->data.result;
      Slot& slot = *std::ranges::find(slots_, message->easy_handle, [](Slot& s) { return s.client.curl().handle(); });
      Require(curl_multi_remove_handle(multi_.get(), message->easy_handle));
      slot.on_the_wire = false;
      HttpResponse response;
      try {
        response = slot.client.Finish(slot.request(), code);
        options_.screen(slot.request(), response);
      } catch (const Error& error) {
        if (!PlanRetry(slot, error, response.RetryAfter())) throw;
        continue;
      }
      Answer(slot, std::move(response));
    }
  }

  bool PlanRetry(Slot& slot, const Error& error, std::optional<Duration> asked) {
    // A server that answers other requests is busy, not down.
    if (std::exchange(slot.answers_at_last_failure, answers_) != answers_) slot.failures = 0;
    if (error.fault() != Fault::kUnavailable || ++slot.failures > options_.retry.retries || stop_.requested()) {
      return false;
    }
    const Instant now = Now();
    const Duration quiet = std::min(asked.value_or(Duration::zero()), kLongestRetryAfter);
    const Duration wait = std::max(options_.retry.DelayAfter(slot.failures), quiet);
    next_start_ = std::max(next_start_, now + quiet);  // Retry-After is meant for the client, not for one request.
    slot.not_before = now + wait;
    if (now >= next_warning_) {
      next_warning_ = now + 1s;
      LogWarning("{}; retry {} of {} in {}", error.what(), slot.failures, options_.retry.retries, FormatDuration(wait));
    }
    return true;
  }

  void Answer(Slot& slot, HttpResponse response) {
    ++answers_;
    Job& job = *std::exchange(slot.job, nullptr);
    const std::lock_guard lock(mutex_);
    job.responses[slot.index] = std::move(response);
    if (++job.answered == job.requests.size()) job.done.notify_one();
  }

  const HttpPoolOptions options_;
  const Stop& stop_;
  std::atomic<bool> closing_ = false;

  mutable std::mutex mutex_;
  std::list<Job*> jobs_;
  std::exception_ptr failure_;

  // The loop's own.
  std::deque<Slot> slots_;
  std::unique_ptr<CURLM, CloseMulti> multi_;
  Instant next_start_;
  Instant next_warning_;
  std::optional<Instant> give_up_at_;
  uint64_t answers_ = 0;

  std::thread thread_;
};

HttpPool::HttpPool(HttpPoolOptions options, const Stop& stop)
    : loop_(std::make_unique<Loop>(std::move(options), stop)) {}

HttpPool::~HttpPool() = default;

std::vector<HttpResponse> HttpPool::Send(std::span<const HttpRequest> requests) { return loop_->Send(requests); }

bool HttpPool::failed() const { return loop_->failed(); }

}  // namespace millrace
