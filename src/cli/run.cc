#include <sys/eventfd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>

#include "base/log.h"
#include "cli/job.h"
#include "web/server.h"

namespace millrace {
namespace {

// Wakes the supervisor, from a job that has ended or from a signal handler.
const int kBell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
std::atomic<bool> reload_requested = false;

void Ring() { eventfd_write(kBell, 1); }

void ReloadOnHangup() {
  struct sigaction action{};
  action.sa_handler = [](int) {
    reload_requested = true;
    Ring();
  };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, nullptr);
}

// Runs the flows of several files side by side, each for as long as it can.
class Supervisor {
 public:
  explicit Supervisor(const RunArguments& arguments) : arguments_(arguments) {
    if (!arguments.once) ReloadOnHangup();  // First, or a reload during a slow start would end the process.
    // No flow starts unless all of them can.
    for (const std::string& path : FlowPaths(arguments.flows)) groups_.push_back(Load(path));
    if (!arguments.listen.empty()) Listen();
    if (arguments.flume.serves_counters) ServeCounters();
    for (const auto& job : Jobs()) job->Lock();
  }

  ExitStatus Run(const Stop& stop) {
    for (const auto& job : Jobs()) job->Start(Ring);
    while (!std::ranges::all_of(Jobs(), &Job::has_ended) && stop.Sleep(std::chrono::hours(1), kBell)) {
      eventfd_t rings = 0;
      eventfd_read(kBell, &rings);
      if (reload_requested.exchange(false)) ReloadAll();
    }
    for (const Group& group : groups_) group.loaded->stop.Request();
    ExitStatus worst = kAllWell;
    for (const auto& job : Jobs()) {
      const ExitStatus status = job->Join();
      if (worst == kAllWell || (worst == kSomeRejected && status != kAllWell)) worst = status;
    }
    return worst;
  }

 private:
  struct Group {
    std::string path;
    std::shared_ptr<LoadedFile> loaded;
    std::vector<std::shared_ptr<Job>> jobs;
  };

  Group Load(const std::string& path) {
    Group group{path, std::make_shared<LoadedFile>(path, arguments_.flume)};
    for (const Flow& flow : group.loaded->file.flows()) {
      std::shared_ptr<Monitor>& monitor = monitors_[{path, flow.name}];
      if (!monitor) monitor = std::make_shared<Monitor>();
      group.jobs.push_back(std::make_shared<Job>(group.loaded, flow, arguments_, monitor));
    }
    return group;
  }

  void ReloadAll() {
    std::vector<std::string> paths;
    try {
      paths = FlowPaths(arguments_.flows);
    } catch (const Error& error) {
      return LogError("nothing is reloaded: {}", error.Describe());
    }
    for (const Group& group : std::vector(groups_)) {
      if (std::ranges::find(paths, group.path) != paths.end()) continue;
      Retire(group.path);
      LogInfo("{} is gone, and its flows are stopped", group.path);
    }
    for (const std::string& path : paths) Reload(path);
  }

  void Reload(const std::string& path) {
    Group fresh;
    try {
      fresh = Load(path);
      if (server_) RequireDistinctNames(fresh);
    } catch (const Error& error) {
      return LogError("{} is not reloaded, and stays as it was: {}", path, error.Describe());
    }
    Retire(path, &fresh);
    for (const auto& job : fresh.jobs) job->Start(Ring);
    LogInfo("{} is reloaded", path);
  }

  // Stops the flows of a file, if it has any here, and puts `successor` in their place.
  void Retire(const std::string& path, const Group* successor = nullptr) {
    auto place = std::ranges::find(groups_, path, &Group::path);
    if (place != groups_.end()) {
      place->loaded->stop.Request();
      for (const auto& job : place->jobs) job->Join();
    }
    const std::lock_guard lock(mutex_);
    if (place != groups_.end()) place = groups_.erase(place);
    if (successor != nullptr) groups_.insert(place, *successor);
  }

  // The page and the metrics know a flow by its name alone.
  void RequireDistinctNames(const Group& own) const {
    for (const Group& other : groups_) {
      for (const auto& job : other.path == own.path ? std::vector<std::shared_ptr<Job>>() : other.jobs) {
        const std::string& name = job->flow().name;
        if (std::ranges::none_of(own.jobs, [&](const auto& ours) { return ours->flow().name == name; })) continue;
        throw Error(Fault::kUsage, fmt::format("{} and {} both have a flow called {}", own.path, other.path, name),
                    "give each a name of its own");
      }
    }
  }

  void Listen() {
    for (const Group& group : groups_) RequireDistinctNames(group);
    const char* token = std::getenv("MILLRACE_TOKEN");
    server_.emplace(ListenAddress::Parse(arguments_.listen), token != nullptr ? token : "", [this] {
      const std::vector<std::shared_ptr<Job>> jobs = Jobs();
      return web::ServedFlows(jobs.begin(), jobs.end());
    });
    LogInfo("the status page is at {}/", server_->url());
  }

  // Flume's own, apart from the status page, which has another /metrics.
  void ServeCounters() {
    const HttpServerOptions options{
        .address = ListenAddress::Parse(arguments_.flume.counters_address), .max_body = 4096, .threads = 2};
    counters_.emplace(options, [this](const IncomingRequest& request) -> HttpResponse {
      if (request.path != "/metrics") return TextResponse(404, "the counters are at /metrics");
      return {.status = 200, .headers = {{"Content-Type", "application/json"}}, .body = Counters().ToJson()};
    });
    LogInfo("the counters are at {}/metrics", counters_->url());
  }

  Value Counters() const {
    const std::lock_guard lock(mutex_);
    Value all = Value::Object();
    for (const Group& group : groups_) {
      if (!group.loaded->file.metrics()) continue;
      const Value own = group.loaded->file.metrics()();
      for (const auto& [name, counters] : own.members()) all.Set(name, counters);
    }
    return all;
  }

  std::vector<std::shared_ptr<Job>> Jobs() const {
    const std::lock_guard lock(mutex_);
    std::vector<std::shared_ptr<Job>> jobs;
    for (const Group& group : groups_) jobs.insert(jobs.end(), group.jobs.begin(), group.jobs.end());
    return jobs;
  }

  const RunArguments& arguments_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Monitor>> monitors_;  // By path and name.
  mutable std::mutex mutex_;                                                          // Against the server's threads.
  std::vector<Group> groups_;
  std::optional<web::StatusServer> server_;
  std::optional<HttpServer> counters_;
};

}  // namespace

ExitStatus RunCommand(const RunArguments& arguments, const Stop& stop) { return Supervisor(arguments).Run(stop); }

}  // namespace millrace
