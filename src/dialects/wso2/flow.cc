#include "dialects/wso2/flow.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "base/utf8.h"
#include "dialects/wso2/inbound/completion.h"
#include "dialects/wso2/inbound/error_files.h"
#include "dialects/wso2/inbound/folder.h"
#include "dialects/wso2/inbound/mediation.h"
#include "dialects/wso2/inbound/reply_file.h"
#include "storage/path.h"

namespace millrace {
namespace wso2 {
namespace {

// Whether it is the kind of artifact that can be run.
bool CheckKind(const Element& root, Problems& problems) {
  const ConfigNode* consumer = root.Find("class");
  const ConfigNode* protocol = root.Find("protocol");
  if (root.name != "inboundEndpoint") {
    problems.Add(root.place, fmt::format("a <{}> cannot be run", root.name), "name the file of an <inboundEndpoint>");
  } else if (consumer != nullptr && !consumer->text.ends_with(".VFSConsumer")) {
    problems.Add(consumer->place, fmt::format("the class {} needs a JVM", consumer->text),
                 "only file endpoints run, such as org.wso2.carbon.inbound.streaming.VFSConsumer");
  } else if (consumer == nullptr && root.Attribute("protocol") != "file") {
    problems.Add(protocol != nullptr ? protocol->place : root.place, "this is not a file endpoint",
                 "protocol=\"file\", or class=\"org.wso2.carbon.inbound.streaming.VFSConsumer\"");
  } else {
    return true;
  }
  return false;
}

Flow Translate(const Element& root, Locator& locator, const Stop& stop, Problems& problems) {
  const auto project = std::make_shared<Project>(root, locator, stop, problems);
  const Parameters parameters(root, *project, problems);
  Compiler checker(*project, &problems);
  checker.Allow(root, {"name", "sequence", "onError", "suspend", "class", "protocol"}, {"parameters"});

  const Reading reading = ReadingOf(parameters);
  const ErrorFiles errors = ErrorFilesOf(parameters, reading, locator);
  const std::optional<ReplyFile> reply = ReplyFileOf(parameters, reading, locator);
  Inbound inbound{.project = project, .reading = reading, .headers = SharedHeaders(parameters)};
  if (!root.Attribute("onError").empty()) inbound.on_error = *root.Find("onError");

  Flow flow{.name = root.Attribute("name", StemOf(root.place.file->name)),
            .source = PlanFolder(parameters, reading, reply, errors, locator),
            .read = reading.options,
            .read_signature = Hex(Checksum(root.xml)),
            .rejects = [errors] { return MakeErrorFiles(errors); },
            .reject_folders = errors.Folders(),
            .whole_files = !reading.is_streaming(),  // So a file that has grown is sent again, whole.
            .most_workers = reading.parallelism,
            .cluster = {.one_at_a_time = parameters.Flag("coordination", true)},
            .stands_by = EqualsIgnoringCase(parameters.Text("Locking"), "enable")};
  if (parameters.Flag("AutoLockRelease") && parameters.Has("AutoLockReleaseInterval")) {
    flow.cluster.lease =
        std::clamp<Duration>(parameters.Millis("AutoLockReleaseInterval"), std::chrono::seconds(1), flow.cluster.lease);
  }
  constexpr size_t kLongestName = 200;
  if (flow.name.empty() || flow.name.size() > kLongestName) {
    problems.Add(root.place, fmt::format("an endpoint's name has 1 to {} bytes", kLongestName));
  }

  const Mediation mediation{.sequence = checker.Required(root, "sequence"),
                            .replies = reply.has_value(),
                            .keeps_failures = reading.is_streaming() && errors.mediation.keeps};
  flow.entry = {flow.Add("mediation", PlanMediation(inbound, mediation, checker))};
  if (reply) {
    const NodeId sink = flow.Add("reply", PlanReplyFile(*reply));
    flow.nodes[flow.entry[0]].branches = {{sink}};
  }
  if (reading.is_streaming()) flow.summary = SummaryLine;
  flow.before_put_away = PlanCallbacks(inbound, parameters, checker);
  return flow;
}

}  // namespace
}  // namespace wso2

bool IsXmlConfig(const ConfigFile& file) {
  return EqualsIgnoringCase(ExtensionOf(file.name), ".xml") || Trim(WithoutByteOrderMark(file.text)).starts_with('<');
}

Flow LoadWso2Endpoint(const ConfigFile& file, Locator& locator, const Stop& stop, Problems& problems) {
  const std::optional<Element> root = ParseElement(file, problems);
  return root && wso2::CheckKind(*root, problems) ? wso2::Translate(*root, locator, stop, problems) : Flow();
}

}  // namespace millrace
