#include "dialects/gingester/run.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <deque>

#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/wiring.h"
#include "engine/run.h"
#include "sinks/reject_files.h"
#include "sources/folder.h"
#include "state/sqlite_store.h"
#include "storage/local.h"
#include "storage/stream.h"

namespace millrace::gingester {
namespace {

constexpr std::string_view kUsage = R"(# millrace gingester

Usage: `millrace gingester FLAG [OPERAND...] ...`. Each flag edits a graph of transformers, which then runs:

    millrace gingester -sft PathSearch '*.csv' -t DsvToJson -stt Join -t PathWrite '${path.tail}.ndjson'

)";

std::atomic<int> caught_signal = 0;

Stop& GracefulStop() {
  static Stop stop;
  return stop;
}

[[noreturn]] void EndBySignal(int /*alarm*/ = 0) { _exit(128 + caught_signal); }

void StopGracefully(int signal) {
  caught_signal = signal;
  GracefulStop().Request();
}

// What has been printed is flushed first, unless nobody takes it within a second.
void StopSoon(int signal) {
  caught_signal = signal;
  alarm(1);
}

void HandleSignals(bool is_graceful) {
  struct sigaction action{};
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  action.sa_handler = is_graceful ? StopGracefully : StopSoon;
  std::signal(SIGALRM, EndBySignal);
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

// As the JVM does. A flow can have a file open for each of thousands of groups.
void AllowAllOpenFiles() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string Grouped(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, ",");
  return digits;
}

// Logs how many items some nodes have had.
class Reporter {
 public:
  Reporter(const Wiring& wiring, std::chrono::seconds interval) : interval_(interval) {
    for (const circuit::NodeId node : wiring.reported) {
      nodes_.push_back({node, wiring.plan.nodes[node].id, {{start_, 0}}});
    }
  }

  void Tick(const circuit::Circuit& circuit) {
    if (Now() >= start_ + interval_ * (reports_ + 1)) Report(circuit);
  }

  void Report(const circuit::Circuit& circuit) {
    constexpr size_t kWindow = 5;
    if (interval_.count() == 0) return;
    ++reports_;
    for (auto& [node, id, samples] : nodes_) {
      samples.push_back({Now(), circuit.inputs(node)});
      if (samples.size() > kWindow + 1) samples.pop_front();
      const std::string overall = reports_ > kWindow ? ", " + Rate({start_, 0}, samples.back()) : "";
      Say(LogLevel::kInfo, fmt::format("{}: {} processed at {}{}", id, Grouped(samples.back().count),
                                       Rate(samples.front(), samples.back()), overall));
    }
  }

 private:
  struct Sample {
    Instant time;
    uint64_t count;
  };

  struct Reported {
    circuit::NodeId node;
    std::string id;
    std::deque<Sample> samples;
  };

  static std::string Rate(Sample from, Sample to) {
    const double seconds = std::max(Seconds(to.time - from.time), 1e-3);
    const auto whole = static_cast<uint64_t>(seconds + 0.25);
    const std::string span = whole < 60     ? fmt::format("{}s", whole)
                             : whole < 3600 ? fmt::format("{}m{}s", whole / 60, whole % 60)
                                            : fmt::format("{}h{}m{}s", whole / 3600, whole / 60 % 60, whole % 60);
    return fmt::format("{}/s ({})",
                       Grouped(static_cast<uint64_t>(static_cast<double>(to.count - from.count) / seconds)), span);
  }

  const std::chrono::seconds interval_;
  const Instant start_ = Now();
  std::vector<Reported> nodes_;
  size_t reports_ = 0;
};

// Seeds a circuit with each line.
class Seeding final : public Step {
 public:
  Seeding(circuit::Circuit& circuit, const Stop& stop) : circuit_(circuit), stop_(stop) {}

  void Process(Batch& batch, Outlet& out) override {
    for (const Row row : batch.selection()) {
      circuit_.Run(Item::Text(std::string(batch.Record(row).text())), stop_);
      out.Absorb(batch.origin(row));
    }
  }

 private:
  circuit::Circuit& circuit_;
  const Stop& stop_;
};

// A command line is a flow whose only record is the seed.
Flow FlowAround(circuit::Circuit& circuit, const Stop& stop) {
  Flow flow{.name = "gingester", .source = PlanFolderSource({.root = BytesAsFile("seed signal", "seed")})};
  flow.source.one_pass = true;
  flow.read.format = InputFormat::kText;
  flow.rejects = [] { return MakeRejectStream(STDERR_FILENO); };
  flow.entry = {flow.Add("circuit", StepPlan{.make = [&] { return std::make_unique<Seeding>(circuit, stop); }})};
  return flow;
}

void RunToEnd(const Arguments& arguments) {
  const Stop& stop = GracefulStop();
  CommandLine line = ParseCommandLine(WithoutComments(arguments), stop);
  const std::chrono::seconds interval(line.report_seconds);
  const bool is_graceful = line.graceful;
  HandleSignals(is_graceful);
  AllowAllOpenFiles();
  Wiring wiring = Wire(std::move(line), stop);
  Reporter reporter(wiring, interval);
  circuit::Circuit circuit(std::move(wiring.plan));

  bool has_warned = false;
  const auto on_progress = [&](const Progress&) {
    if (caught_signal != 0 && !is_graceful) {
      flockfile(stdout);
      FlushOutput();
      EndBySignal();
    }
    FlushOutput();
    reporter.Tick(circuit);
    if (stop.requested() && !std::exchange(has_warned, true)) {
      Say(LogLevel::kWarning, "Interrupted; finishing what is under way");
    }
  };
  SetLogLevel(LogLevel::kWarning);
  RunFlow(FlowAround(circuit, stop), *MakeMemoryStore(),
          {.once = true, .spool = {MakeLocalStorage(), ""}, .on_progress = on_progress}, stop);
  reporter.Report(circuit);
}

}  // namespace

int Run(const std::vector<std::string>& arguments) {
  static std::array<char, 64 << 10> buffer;
  if (isatty(STDOUT_FILENO) == 0) std::setvbuf(stdout, buffer.data(), _IOFBF, buffer.size());
  try {
    if (arguments.empty() || std::ranges::count(arguments, "-h") + std::ranges::count(arguments, "--help") > 0) {
      Print(fmt::format("{}{}\n{}", kUsage, FlagTable(), CatalogTables()));
    } else {
      RunToEnd(arguments);
    }
    if (!FlushOutput()) throw Error(Fault::kUnavailable, "some of the standard output could not be written");
  } catch (const Error& error) {
    Say(LogLevel::kError, error.Describe());
    return 1;
  }
  return caught_signal != 0 ? 128 + caught_signal : 0;
}

}  // namespace millrace::gingester
