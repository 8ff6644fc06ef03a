#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <csignal>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/camel.h"
#include "cli/commands.h"
#include "cli/json_log.h"
#include "cli/manual.h"
#include "cli/running.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/run.h"
#include "dialects/native/reference.h"
#include "dialects/native/schema.h"
#include "dialects/native/unpacking.h"
#include "format/kernel.h"
#include "format/read_options.h"
#include "storage/path.h"

namespace millrace {
namespace {

Stop& TheStop() {
  static Stop stop;
  return stop;
}

// A second Ctrl-C ends the program at once, which is as safe as any crash. One that comes on the heels of the first is
// its echo, from a wrapper such as `timeout` that signals both its child and the process group.
void OnInterrupt(int /*signal*/) {
  constexpr std::chrono::milliseconds kEcho(250);
  static constinit std::atomic<Instant> first{Instant::max()};
  TheStop().Request();
  Instant earlier = Instant::max();
  if (first.compare_exchange_strong(earlier, Now()) || Now() - earlier < kEcho) return;
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
}

void HandleSignals() {
  TheStop();
  struct sigaction action{};
  action.sa_handler = [](int) { TheStop().Request(); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  action.sa_handler = OnInterrupt;
  sigaction(SIGINT, &action, nullptr);
  // These come back as errors of the write, which say what was being written.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void BeQuiet() {
  SetLogLevel(LogLevel::kWarning);
  gingester::SayOnlyWarnings();
}

CommandSummary Summarise(const CLI::App& command) {
  CommandSummary summary{.name = command.get_name(), .help = command.get_description()};
  for (const CLI::Option* option : command.get_options()) {
    if (option == command.get_help_ptr()) continue;
    if (option->get_positional()) {
      summary.positionals.push_back({.name = option->get_name(), .help = option->get_description()});
    } else {
      summary.flags.push_back(
          {option->get_name(), option->get_expected() > 0 ? "VALUE" : "", option->get_description()});
    }
  }
  for (const CLI::App* each : command.get_subcommands({})) summary.commands.push_back(Summarise(*each));
  return summary;
}

std::string HelpOf(const Option& option) {
  std::string help(option.help);
  if (option.type == OptionType::kTextList) help += " With commas between them.";
  if (!option.choices.empty()) help += fmt::format(" One of: {}.", Join(option.choices, " "));
  if (!option.fallback.empty() && option.fallback != "false") help += fmt::format(" Default: {}.", option.fallback);
  return help;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "millrace " MILLRACE_VERSION);
    app_.require_subcommand(1);
    app_.fallthrough();
    app_.add_flag_callback("-q,--quiet", BeQuiet, "Log only warnings and errors.");
    app_.add_flag_callback("-v,--verbose", [] { SetLogLevel(LogLevel::kDebug); }, "Log more.");
    app_.add_option_function<std::string>(
            "--log-format",
            [](const std::string& format) {
              if (format == "json") LogAsJson();
            },
            "text or json.")
        ->check(CLI::IsMember({"text", "json"}).description(""));
    AddRun();
    AddConvert();
    AddInspect();
    AddFlowCommands();
    AddCamel();
    AddReference();
    Add("gingester", "Run a Gingester command line. Its own --help lists the flags.",
        [this] { return RunGingester(); });
    app_.footer(ComponentList() +
                "\nExit status: 0 all went well; 1 a file failed or the run could not finish; 2 bad usage or config;\n"
                "3 finished, but some records were rejected.");
  }

  int Run(int argc, char** argv) {
    // Gingester's flags follow rules of their own, so parsing ends at its name.
    char** const command = std::find_if(argv + 1, argv + argc, [&](const char* word) { return IsCommand(word); });
    if (command != argv + argc && *command == std::string_view("gingester"))
      gingester_.assign(command + 1, argv + argc);
    try {
      app_.parse(argc - static_cast<int>(gingester_.size()), argv);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      throw Error(Fault::kUsage, argc == 1 ? app_.help() : error.what(), argc == 1 ? "" : "add --help");
    }
    return command_();
  }

 private:
  bool IsCommand(const char* word) const {
    return !app_.get_subcommands([&](const CLI::App* each) { return each->check_name(word); }).empty();
  }

  ExitStatus RunGingester() const {
    if (LogsAsJson()) throw Error(Fault::kUsage, "gingester logs in Gingester's format", "leave --log-format out");
    return ExitStatus(gingester::Run(gingester_));
  }

  CLI::App& Add(const std::string& name, const std::string& help, std::function<ExitStatus()> command) {
    return *app_.add_subcommand(name, help)->callback([this, command = std::move(command)] { command_ = command; });
  }

  static void AddThreads(CLI::App& command, size_t& threads) {
    command.add_option("--threads", threads, "Workers for each flow. By default one for each core, up to 8.")
        ->check(CLI::Range(1, 256));
  }

  static void AddReadOptions(CLI::App& command, std::map<std::string, std::string>& read) {
    for (const Option& option : ReadSpec().options) {
      const std::string key(option.name);
      const std::string flag = key == "format" ? "from" : CLI::detail::find_and_replace(key, "_", "-");
      const std::string help = key == "types" ? "Column types, as in a=integer,b=number." : HelpOf(option);
      if (key == "header") {
        command.add_flag_callback("--no-header", [&read] { read["header"] = "false"; }, "The table has no header.");
      } else if (option.type == OptionType::kBoolean && option.fallback != "true") {
        command.add_flag_callback("--" + flag, [&read, key] { read[key] = "true"; }, help);
      } else {
        const auto keep = [&read, key](const std::string& value) { read[key] = value; };
        command.add_option_function<std::string>("--" + flag, keep, help);
      }
    }
  }

  static void AddConnection(CLI::App& command, std::vector<std::string>& pairs) {
    command.add_option("--connection", pairs, "A connection option, as in identity=key. May be repeated.")
        ->allow_extra_args(false);
  }

  // Without its secrets, since other users can see a command line.
  static void AddSection(CLI::App& command, const Spec& spec, const std::string& prefix,
                         std::map<std::string, std::string>& given) {
    for (const Option& option : spec.options) {
      if (option.type == OptionType::kSecret) continue;
      const std::string key(option.name);
      const auto keep = [&given, key](const std::string& value) { given[key] = value; };
      command.add_option_function<std::string>(prefix + CLI::detail::find_and_replace(key, "_", "-"), keep,
                                               HelpOf(option));
    }
  }

  void AddFlows(CLI::App& command) {
    command.add_option("FLOW", run_.flows, "A native flow, another program's config, or a folder of them.")->required();
  }

  void AddState(CLI::App& command) {
    command.add_option(
        "--state", run_.state,
        "The state's folder, by default .millrace beside the flow; or the postgresql:// URL of a cluster's.");
  }

  void AddFlumeOptions(CLI::App& command) {
    command.add_option("--agent", run_.flume.agent, "The Flume agent, if the file has several.");
    const auto define = [this](const std::vector<std::string>& definitions) {
      for (const std::string& definition : definitions) run_.flume.Define(definition);
    };
    command
        .add_option_function<std::vector<std::string>>("-D,--define", define,
                                                       "NAME=VALUE, as for flume-ng. May be repeated.")
        ->allow_extra_args(false);
  }

  void AddRun() {
    CLI::App& run = Add("run", "Run flows until stopped.", [this] { return RunCommand(run_, TheStop()); });
    AddFlows(run);
    run.add_flag("--once", run_.once, "Finish the files that are there, and exit.");
    run.add_option("--listen", run_.listen, "Serve the status page and the metrics at PORT or ADDRESS:PORT.");
    AddFlumeOptions(run);
    AddState(run);
    AddThreads(run, run_.threads);
  }

  void AddConvert() {
    CLI::App& convert = Add("convert", "Convert one file. Interrupted and run again, it resumes.",
                            [this] { return ConvertCommand(convert_, TheStop()); });
    convert.add_option("IN", convert_.in, "A path or a URI, or - for standard input.")->required();
    convert.add_option("OUT", convert_.out, "Likewise. A file that is there is replaced.")->required();
    AddReadOptions(convert, convert_.read);
    AddSection(convert, UnpackSpec(), "--", convert_.unpack);
    AddSection(convert, PgpSpec(), "--pgp-", convert_.pgp);
    convert.add_option("--to", convert_.to, "jsonl, csv, tsv, text or bytes. By OUT's extension when left out.");
    convert.add_flag("--escape-formulas", convert_.escape_formulas, "Keep a spreadsheet from running CSV cells.");
    convert.add_option("--filter", convert_.filter, "Keep the records for which this expression is true.");
    convert.add_option("--rejects", convert_.rejects, "The file for bad records. By default it is beside OUT.");
    AddConnection(convert, convert_.connection);
    AddThreads(convert, convert_.threads);
  }

  void AddInspect() {
    CLI::App& inspect = Add("inspect", "Show what a file holds, and print a flow that reads it.",
                            [this] { return InspectCommand(inspect_, TheStop()); });
    inspect.add_option("FILE", inspect_.file, "A path or a URI.")->required();
    AddReadOptions(inspect, inspect_.read);
    AddSection(inspect, UnpackSpec(), "--", inspect_.unpack);
    AddSection(inspect, PgpSpec(), "--pgp-", inspect_.pgp);
    AddConnection(inspect, inspect_.connection);
  }

  CLI::App& AddForFlow(const std::string& name, const std::string& help, std::function<ExitStatus()> command) {
    CLI::App& added = Add(name, help, std::move(command));
    added.add_option("FLOW", flow_, "The flow's file.")->required();
    return added;
  }

  void AddFlowCommands() {
    CLI::App& check =
        Add("check", "Report every mistake in flows.", [this] { return CheckCommand(run_, connect_, TheStop()); });
    AddFlows(check);
    check.add_flag("--connect", connect_, "Also try each login and permission.");
    AddFlumeOptions(check);

    AddForFlow("test", "Run a flow's own tests.", [this] { return TestCommand(flow_, TheStop()); });

    CLI::App& status = AddForFlow("status", "Show each file's progress and totals.",
                                  [this] { return StatusCommand(flow_, run_, json_, TheStop()); });
    status.add_flag("--json", json_, "Print JSON.");
    AddFlumeOptions(status);
    AddState(status);

    CLI::App& replay = AddForFlow("replay", "Send rejected records through the flow again, each once.",
                                  [this] { return ReplayCommand(flow_, name_, run_, TheStop()); });
    replay.add_option("REJECTS_FILE", name_, "A path, or a name in the flow's reject folder.")->required();
    AddState(replay);
    AddThreads(replay, run_.threads);

    CLI::App& forget = AddForFlow("forget", "Have a stopped flow read a file again.",
                                  [this] { return ForgetCommand(flow_, run_, name_, TheStop()); });
    forget.add_option("FILE", name_, "Its name in the source.")->required();
    AddFlumeOptions(forget);
    AddState(forget);
  }

  void AddCamel() {
    CLI::App& camel = Add("camel", "Run a Camel route as NiFi's processor would.",
                          [this] { return CamelCommand(camel_, TheStop()); });
    camel.add_option("ROUTE", camel_.route, "A file in YAML or XML.");
    CLI::Option* packed = camel.add_flag("--flowfile", camel_.flowfile, "Read and write FlowFile v3 streams.");
    CLI::Option* listen = camel.add_option("--listen", camel_.listen, "Answer HTTP requests at PORT or ADDRESS:PORT.");
    camel.add_option("--attribute", camel_.attributes, "NAME=VALUE, for plain standard input. May be repeated.")
        ->allow_extra_args(false)
        ->excludes(packed, listen);
    camel.add_flag("--ignore-input-body", camel_.ignore_input_body, "The route gets an empty body.");
    camel.add_flag("--ignore-output-body", camel_.ignore_output_body, "Each result keeps the content that came in.");
    camel.add_option("--max-record", camel_.max_record, "The most that a FlowFile may be. By default 64MiB.");
    camel.add_flag("--list", camel_.list, "Print the steps, formats and languages that a route can use.");
    AddThreads(camel, camel_.threads);
  }

  void AddReference() {
    CLI::App& reference = Add("reference", "Describe the keys of a flow.", [this] {
      fmt::print("{}", Reference());
      return kAllWell;
    });
    CLI::Option* topic = reference.add_option("NAME", name_, "A section, a step or a sink. All when left out.");
    reference
        .add_option("--as", form_, "Print the JSON Schema of flows, the man page or a shell's completions instead.")
        ->check(CLI::IsMember({"schema", "man", "bash", "zsh", "fish"}))
        ->excludes(topic);
  }

  std::string Reference() const {
    if (form_.empty()) return name_.empty() ? FlowReference() : FlowReference(name_);
    if (form_ == "schema") return FlowSchema();
    return form_ == "man" ? ManPage(Summarise(app_), MILLRACE_VERSION) : Completions(Summarise(app_), form_);
  }

  CLI::App app_{"Streams the records of files, APIs and topics to where they belong, exactly once.", "millrace"};
  std::function<ExitStatus()> command_;
  RunArguments run_;
  ConvertArguments convert_;
  InspectArguments inspect_;
  CamelArguments camel_;
  std::vector<std::string> gingester_;
  std::string flow_;
  std::string name_;
  std::string form_;
  bool connect_ = false;
  bool json_ = false;
};

}  // namespace
}  // namespace millrace

int main(int argc, char** argv) {
  using namespace millrace;
  try {
    HandleSignals();
    SelectKernelFromEnvironment();
    if (NameOf(argv[0]) == "gingester") return gingester::Run({argv + 1, argv + argc});
    return CommandLine().Run(argc, argv);
  } catch (const Error& error) {
    return Report(error);
  } catch (const std::exception& error) {
    LogError("{}", error.what());
    return kFailure;
  }
}
