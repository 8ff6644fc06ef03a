#include "dialects/native/flow.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "config/yaml.h"
#include "dialects/native/chain.h"
#include "dialects/native/checks.h"
#include "dialects/native/operating.h"
#include "dialects/native/services.h"
#include "dialects/native/source.h"
#include "dialects/native/unpacking.h"
#include "sinks/reject_folder.h"
#include "storage/path.h"

namespace millrace {
namespace {

const Spec& RejectsSpec() {
  static const Spec spec{
      .name = "rejects",
      .summary = "Where rejected records are kept, in a file for each input that has any.",
      .options = {{"folder", OptionType::kText, "A path or a URI.", "rejects"},
                  {.name = "connection",
                   .type = OptionType::kSection,
                   .help = "How to reach a server. The source's, if it is the same server.",
                   .section = &ConnectionSpec()}},
      .shorthand = "folder",
  };
  return spec;
}

const Spec& CheckpointSpec() {
  static const Spec spec{
      .name = "checkpoint",
      .summary = "How often progress is committed.",
      .options = {{"every", OptionType::kDuration,
                   "The most work that a crash can undo. A commit also follows whenever the source runs dry. With 0s, "
                   "one follows every batch.",
                   "1s"}},
      .shorthand = "every",
  };
  return spec;
}

const Spec& ClusterSpec() {
  static const Spec spec{
      .name = "cluster",
      .summary = "For nodes that share the flow through `--state postgresql://...`. It has no effect otherwise.",
      .options = {{"lease", OptionType::kDuration, "How long a silent node keeps its file. At least 1s.", "15s"},
                  {"one_at_a_time", OptionType::kBoolean, "One node reads, and the others stand by.", "false"}},
  };
  return spec;
}

ClusterOptions ReadClusterOptions(const Settings& cluster) {
  if (cluster.Interval("lease") < std::chrono::seconds(1)) cluster.Refuse("lease", "a lease is at least 1s");
  return {.lease = cluster.Interval("lease"), .one_at_a_time = cluster.Boolean("one_at_a_time")};
}

// For a flow that follows its files.
void RefuseWhatNeedsAnEnd(const Settings& settings, const Flow& flow) {
  if (flow.whole_files) settings.Refuse("commit", "a followed file is never whole", "leave commit out, or follow");
  if (flow.read.format == InputFormat::kBytes) {
    settings.Refuse("read", "the format bytes has no records to wait for, and does not go with follow",
                    "use text, or leave follow out to copy whole files");
  }
  if (flow.read.skip_last_lines > 0) {
    settings.Section("read").Refuse("skip_last_lines", "a followed file has no last lines", "filter them out instead");
  }
}

// A flow that read its own output would never end, and one that deleted it would lose it.
void KeepOutputOutOfSource(const Settings& source, const Location& folder, const std::string& file_name,
                           bool is_one_file, FolderOptions& options) {
  if (folder.Uri() != options.root.Uri() && (folder / file_name).Uri() != options.root.Uri()) {
    return options.avoid.push_back(is_one_file ? folder / file_name : folder);
  }
  // A name that is made from the input's can fit any pattern that allows its extension.
  const auto allows_extension = [&](const std::string& pattern) {
    return pattern.ends_with('*') || AsciiLower(pattern).find(AsciiLower(ExtensionOf(file_name))) != std::string::npos;
  };
  const bool may_match =
      file_name.find("${") != std::string::npos &&
      (std::ranges::any_of(source.TextList("match"), allows_extension) || allows_extension(source.Text("regex")));
  if (!options.matches || options.matches(file_name) || may_match) {
    source.Refuse("uri", fmt::format("the flow would read its own output, such as {}", (folder / file_name).Uri()),
                  "write to another folder, or give the source a match that leaves the output out");
  }
}

// A copy is all or nothing: neither the start of a file that failed, nor the end of one that has grown.
bool IsTransfer(const Flow& flow) {
  return flow.read.format == InputFormat::kBytes && std::ranges::any_of(flow.nodes, [](const Node& node) {
           const auto* sink = std::get_if<SinkPlan>(&node.plan);
           return sink != nullptr && sink->withdraws;
         });
}

void PlanFolder(const Settings& source, const std::string& flow_file, Locator& locator, Flow& flow) {
  FolderOptions options = ReadFolderOptions(source, locator);
  options.avoid.push_back(locator.Local(std::string(NameOf(flow_file))));
  if (source.Has("uri")) {
    KeepOutputOutOfSource(source, flow.reject_folders[0], "a.csv.rejects.jsonl", false, options);
    for (const Node& node : flow.nodes) {
      const auto* sink = std::get_if<SinkPlan>(&node.plan);
      if (sink != nullptr && !sink->folders.empty()) {
        KeepOutputOutOfSource(source, sink->folders[0], sink->file_name, sink->is_one_file, options);
      }
    }
  }
  flow.source = PlanSource(source, std::move(options));
}

}  // namespace

const Spec& FlowSpec() {
  using enum OptionType;
  static const Spec spec{
      .name = "flow",
      .summary = "The top level of a flow file. Relative paths start at the file's folder.",
      .options =
          {
              {"name", kText, "Its state is filed under this. The flow file's name without its extension by default."},
              {.name = "source",
               .type = kSection,
               .help = "Where files come from.",
               .required = true,
               .section = &SourceSpec()},
              {.name = "unpack", .type = kSection, .help = "How archives are opened.", .section = &UnpackSpec()},
              {.name = "pgp", .type = kSection, .help = "Keys to decrypt and verify with.", .section = &PgpSpec()},
              {.name = "read", .type = kSection, .help = "How they are read.", .section = &ReadSpec()},
              {"steps", kList, "What is done to each record, in order."},
              {"sink", kAny, "Where records go: a sink, or a list of sinks that each get every record."},
              {.name = "rejects", .type = kSection, .help = "Where bad records go.", .section = &RejectsSpec()},
              {"max_rejects", kText,
               "A file with more rejects than this fails: a count such as `100`, or a share of its records such as "
               "`5%`."},
              {.name = "trailer",
               .type = kSection,
               .help = "Figures that each file must meet.",
               .section = &TrailerSpec()},
              {.name = "commit",
               .type = kChoice,
               .help = "`stream` publishes as it goes. With `file`, nothing of an input is seen until all is read.",
               .fallback = "stream",
               .choices = {"stream", "file"}},
              {.name = "checkpoint", .type = kSection, .help = "When to commit.", .section = &CheckpointSpec()},
              {.name = "cluster", .type = kSection, .help = "How nodes share it.", .section = &ClusterSpec()},
              {.name = "on_complete",
               .type = kSection,
               .help = "Gets one record, of its totals, for each completed file.",
               .section = &ChainSpec()},
              {.name = "on_failure",
               .type = kSection,
               .help = "The same for each failed file.",
               .section = &ChainSpec()},
              {.name = "expect",
               .type = kAny,
               .help = "A file that is due by a set time, or a list of them.",
               .section = &ExpectSpec()},
              {"history", kText, "How long a file is remembered after it has left the source, or `forever`.", "400d"},
              {"tests", kList, "What `millrace test` runs."},
          },
  };
  return spec;
}

Flow LoadNativeFlow(const ConfigFile& file, const std::string& folder, Locator& locator, const Stop& stop,
                    Problems& problems, std::vector<FlowTest>* tests) {
  const ConfigNode root = ParseYaml(file, folder, problems);
  if (root.type == ConfigNode::Type::kNull && !problems.empty()) return {};
  const Settings settings(FlowSpec(), root, problems);
  const Settings source = settings.Section("source");
  const ConfigNode given = settings.Node("source");
  if (given.type == ConfigNode::Type::kMap && given.Find("uri") == nullptr && given.Find("kafka") == nullptr) {
    problems.Add(given.key_place, "source needs the option uri", "add uri: a folder, a file or a URL; or kafka");
  }

  Flow flow{.name = settings.Has("name") ? settings.Text("name") : std::string(StemOf(file.name)),
            .read = ReadOptionsFrom(settings.Section("read")),
            .read_signature = Hex(Checksum(settings.Node("read").ToValue().ToJson())),
            .whole_files = settings.Text("commit") == "file",
            .commit_every = settings.Section("checkpoint").Interval("every"),
            .cluster = ReadClusterOptions(settings.Section("cluster"))};
  constexpr size_t kLongestName = 64;
  if (flow.name.empty() || flow.name.size() > kLongestName) {
    settings.Refuse("name", fmt::format("a flow's name has 1 to {} bytes", kLongestName));
  }

  const bool follows = source.Boolean("follow");
  if (follows) {
    flow.source.follow.emplace();  // Steps and sinks need to know.
    RefuseWhatNeedsAnEnd(settings, flow);
  }

  PlanUnpacking(settings.Section("unpack"), settings.Section("pgp"), locator, stop, flow);
  ReadChecks(settings, flow);
  ReadOperatingOptions(settings, flow);

  ChainBuilder builder(flow, locator, stop, problems);
  flow.entry = builder.Build(settings, ChainBuilder::Sink::kRequired);
  flow.whole_files = flow.whole_files || IsTransfer(flow);
  flow.on_complete = builder.Build(settings.Section("on_complete"), ChainBuilder::Sink::kOptional);
  flow.on_failure = builder.Build(settings.Section("on_failure"), ChainBuilder::Sink::kOptional);

  const Settings rejects = settings.Section("rejects");
  KeepRejectsIn(LocateBeside(source, rejects.Node("folder"), rejects, locator),
                /*numbered=*/!follows && !source.Has("kafka"), flow);
  flow.replays = true;

  // Before the source, which may add an output of its own.
  std::vector<FlowTest> own_tests = ReadTests(settings.Node("tests"), flow, problems);
  if (tests != nullptr) *tests = std::move(own_tests);

  if (source.Has("kafka")) {
    PlanTopics(settings, locator, stop, flow);
  } else if (ReadsPages(source)) {
    PlanPages(settings, locator, stop, flow);
  } else {
    PlanFolder(source, file.name, locator, flow);
  }
  return flow;
}

}  // namespace millrace
