#include "cli/camel.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "cli/flow_file.h"
#include "cli/running.h"
#include "dialects/camel/manual.h"
#include "dialects/camel/processor.h"
#include "dialects/camel/route.h"
#include "sinks/file.h"
#include "state/sqlite_store.h"
#include "storage/local.h"
#include "storage/stream.h"

namespace millrace {
namespace {

using SharedProgram = std::shared_ptr<const camel::Program>;

SharedProgram Load(const CamelArguments& arguments, const Stop& stop) {
  const uint64_t max_record = ParseSize(arguments.max_record).value_or(0);
  if (max_record == 0 || max_record > (1 << 30)) {
    throw Error(Fault::kUsage, "--max-record cannot be " + Quoted(arguments.max_record), "from 1 byte to 1GiB");
  }
  Problems problems;
  SharedProgram route =
      camel::LoadRoute(camel::ReadRouteFile(arguments.route, {MakeLocalStorage(), Absolute(arguments.route)}),
                       {arguments.ignore_input_body, arguments.ignore_output_body, max_record}, stop, problems);
  problems.ThrowIfAny();
  if (!route->aggregations.empty()) {
    LogWarning("each FlowFile has one result, so what an aggregate delivers is dropped; a flow's camel step keeps it");
  }
  return route;
}

ExitStatus Listen(const SharedProgram& route, const CamelArguments& arguments, const Stop& stop) {
  HttpServerOptions options{.address = ListenAddress::Parse(arguments.listen), .max_body = route->options.max_record};
  if (arguments.threads > 0) options.threads = arguments.threads;
  const HttpServer server(
      options, [&](IncomingRequest request) { return camel::Answer(route, std::move(request), arguments.flowfile); });
  LogInfo("{} is listening on {}", arguments.route, server.url());
  while (stop.Sleep(std::chrono::hours(1))) {
  }
  return kAllWell;
}

ExitStatus PipePackages(const SharedProgram& route, size_t threads, const Stop& stop) {
  const Flow flow = camel::ProcessorFlow(route, StreamAsFile("-", "stdin", stop),
                                         PlanStreamSink("-", {.format = OutputFormat::kBytes}));
  const Outcome outcome = RunFlow(flow, *MakeMemoryStore(), OptionsForRun(true, threads, ""), stop);
  return StatusOf(outcome) == kAllWell ? kAllWell : kFailure;
}

std::string ReadStandardInput(uint64_t most, const Stop& stop) {
  const Location input = StreamAsFile("-", "stdin", stop);
  const std::unique_ptr<InputStream> stream = input.storage->OpenRead(input.path, 0);
  std::string content;
  std::array<char, 65536> piece{};
  while (const size_t size = stream->Read(piece)) {
    if (content.append(piece.data(), size).size() <= most) continue;
    throw Error(Fault::kBadFile, "the content is larger than " + FormatSize(most), "raise --max-record");
  }
  return content;
}

ExitStatus PipeContent(const SharedProgram& route, const std::vector<std::string>& pairs, const Stop& stop) {
  Attributes attributes;
  for (const std::string& pair : pairs) {
    const size_t sign = pair.find('=');
    if (sign == 0 || sign == std::string::npos || !IsUtf8(pair)) {
      throw Error(Fault::kUsage, "--attribute cannot be " + Quoted(pair), "NAME=VALUE, in UTF-8");
    }
    camel::SetAttribute(attributes, pair.substr(0, sign), pair.substr(sign + 1));
  }
  const std::string content = ReadStandardInput(route->options.max_record, stop);
  if (content.starts_with(kFlowFileMagic)) LogWarning("the input looks like a FlowFile v3 stream; try: add --flowfile");
  WriteAll(STDOUT_FILENO, camel::ProcessOne(route, attributes, content), "standard output");
  for (const auto& [name, value] : attributes) {
    if (name.starts_with("camel.")) fmt::print(stderr, "{}={}\n", Printable(name), Printable(Trim(value)));
  }
  return kAllWell;
}

}  // namespace

ExitStatus CamelCommand(const CamelArguments& arguments, const Stop& stop) {
  if (arguments.list) {
    fmt::print("{}", camel::WhatRuns());
    return kAllWell;
  }
  if (arguments.route.empty()) throw Error(Fault::kUsage, "ROUTE is required", "add --help");
  const SharedProgram route = Load(arguments, stop);
  if (!arguments.listen.empty()) return Listen(route, arguments, stop);
  return arguments.flowfile ? PipePackages(route, arguments.threads, stop)
                            : PipeContent(route, arguments.attributes, stop);
}

}  // namespace millrace
