#include "dialects/conduit/sources.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"
#include "dialects/conduit/connections.h"
#include "expr/regex.h"
#include "sinks/kafka/message.h"
#include "sources/folder.h"
#include "sources/kafka.h"
#include "sources/merged.h"
#include "state/ledger.h"
#include "storage/path.h"
#include "storage/utc.h"

namespace millrace::conduit {
namespace {

using enum OptionType;

constexpr Duration kPoll = std::chrono::seconds(2);

std::string Rfc3339(WallTime time) { return FormatUtc(time, "%Y-%m-%dT%H:%M:%SZ"); }
std::string Nanoseconds(WallTime time) { return std::to_string(Duration(time.time_since_epoch()).count()); }

// What Conduit adds to the records of any source.
Value CommonMetadata(const std::string& id) {
  return Value::Object({{"conduit.source.connector.id", id}, {"opencdc.readAt", Nanoseconds(WallNow())}});
}

// A glob as Go's path.Match reads it. Throws Fault::kUsage where that would quietly match nothing.
Regex RegexOfGlob(std::string_view glob) {
  std::string pattern = "(?s)";
  bool in_class = false;
  for (size_t i = 0; i < glob.size(); ++i) {
    const char byte = glob[i];
    const bool is_syntax =
        in_class ? byte == ']' || byte == '-' || (byte == '^' && pattern.ends_with('[')) : byte == '[';
    if (is_syntax) {
      in_class = byte != ']';
      pattern += byte;
    } else if (!in_class && (byte == '*' || byte == '?')) {
      pattern += byte == '*' ? ".*" : ".";
    } else if (byte == '\\' && ++i == glob.size()) {
      throw Error(Fault::kUsage, "it ends with a backslash");
    } else {
      pattern += (glob[i] & 0x80) != 0 ? std::string(1, glob[i]) : fmt::format("\\x{:02x}", static_cast<int>(glob[i]));
    }
  }
  return Regex(pattern);
}

std::function<bool(const std::string&)> ReadPattern(const Settings& settings) {
  try {
    return [regex = RegexOfGlob(settings.Text("filePattern"))](auto& name) { return regex.Matches(AsUtf8(name)); };
  } catch (const Error& error) {
    settings.Refuse("filePattern", fmt::format("filePattern is not a glob: {}", error.what()), "\"*.csv\"");
    return nullptr;
  }
}

MakeRecord OpenChunks(const std::string& id, const std::string& folder, uint64_t chunk_size, const Batch& batch,
                      const Outlet& out) {
  const FileFacts& file = out.file();
  const std::string name(NameOf(file.name));
  const std::string modified = Rfc3339(file.modified);
  const std::string path = AbsolutePath("/", JoinPath(folder, name));
  Value metadata = CommonMetadata(id);
  metadata.Set("filename", name);
  metadata.Set("source_path", folder.starts_with('/') ? path : path.substr(1));
  metadata.Set("file_size", std::to_string(file.size));
  metadata.Set("mod_time", modified);
  metadata.Set("hash", HexDigest("MD5", fmt::format("{}|{}|{}", name, modified, file.size)));
  metadata.Set("opencdc.collection", folder);
  metadata.Set("opencdc.createdAt", Rfc3339(WallNow()));
  const uint64_t count = file.size < chunk_size ? 0 : (file.size + chunk_size - 1) / chunk_size;
  return [=, &batch, &out](Row row) {
    const uint64_t index = out.RecordNumber(batch.origin(row));
    Value own = metadata;
    if (count > 0) {
      own.Set("is_chunked", "true");
      own.Set("chunk_index", std::to_string(index));
      own.Set("total_chunks", std::to_string(count));
    }
    std::string position = fmt::format(R"({{"lastProcessedFileTimestamp":"{}")", modified);
    if (index < count) {
      position += fmt::format(R"(,"chunkInfo":{{"filename":{},"chunkIndex":{},"totalChunks":{},"modTime":"{}"}})",
                              GoJson(name), index, count, modified);
    }
    return Record(position + "}", std::move(own), name, batch.Record(row).text());
  };
}

Inflow SftpSource(const Settings& settings, const std::string& id, Context& context) {
  constexpr int64_t kLargestChunk = 256 << 20;
  const int64_t chunk_size = settings.Integer("fileChunkSizeBytes");
  if (chunk_size < 1 || chunk_size > kLargestChunk) {
    settings.Refuse("fileChunkSizeBytes", "a chunk has from 1 byte to " + FormatSize(kLargestChunk));
  }
  const FolderOptions options{.root = ReadSftpFolder(settings, context),
                              .matches = ReadPattern(settings),
                              .skip_temporary = false,
                              .stable_for = std::chrono::seconds(2),
                              .order = FolderOptions::Order::kTime,
                              .poll = kPoll};
  const auto install = [=](Flow& flow) {
    flow.source = PlanFolderSource(options);
    flow.read.format = InputFormat::kBytes;
    flow.read.chunk_size = chunk_size;
    flow.read_signature = std::to_string(chunk_size);
    flow.whole_files = true;  // So a file that has changed is sent again from its first chunk.
  };
  return {.kind = fmt::format("sftp {}", chunk_size),
          .install = install,
          .open = std::bind_front(OpenChunks, id, settings.Text("directoryPath"), chunk_size)};
}

// A ticket for a record starts with its number, its line and its offset.
uint64_t OffsetOf(Origin origin, Outlet& out) {
  const Value ticket = out.Hold(origin);
  out.Redeem(ticket);
  return ticket.items().at(0).items().at(2).uint64();
}

// The position of a line is the offset of the next. The lines of a batch lie side by side in its block.
MakeRecord OpenLines(const std::string& id, const std::string& path, const Batch& batch, Outlet& out) {
  Value metadata = CommonMetadata(id);
  metadata.Set("file.path", path);
  const Row first = batch.selection().front();
  const uint64_t start = OffsetOf(batch.origin(first), out);
  return [=, &batch, &out](Row row) {
    const Cell line = batch.Record(row);
    const char* end = line.data + line.size;
    const uint64_t next = start + (end - batch.Record(first).data) + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
    return Record(std::to_string(next), metadata, std::to_string(out.RecordNumber(batch.origin(row))), line.text());
  };
}

Inflow FileSource(const Settings& settings, const std::string& id, Context& context) {
  const FolderOptions options{.root = context.locator.Local(settings.Text("path")), .poll = kPoll};
  const auto install = [options](Flow& flow) {
    flow.source = PlanFollowedFolder(options, {});
    flow.read.format = InputFormat::kText;
    flow.read.rules.find_layout = false;
  };
  return {.kind = "file",
          .install = install,
          .open = std::bind_front(OpenLines, id, settings.Text("path")),
          .repeats = true};
}

Value DataOf(const Value& message, const std::string& name) {
  const Value& encoded = message[name + "_base64"];
  return encoded.is_null() ? message[name] : Value(FromBase64(encoded.text()).value_or(""));
}

MakeRecord OpenMessages(const std::string& id, const std::string& group, const Batch& batch, const Outlet& /*out*/) {
  return [common = CommonMetadata(id), group = GoJson(group), &batch](Row row) {
    const Value message = Value::FromCell(batch.Record(row));
    Value metadata = common;
    metadata.Set("opencdc.collection", message["topic"]);
    metadata.Set("opencdc.createdAt", message["timestamp"].text() + "000000");
    for (const auto& [name, value] : message["headers"].members()) metadata.Set("kafka.header." + name, value);
    return Record(fmt::format(R"({{"GroupID":{},"Topic":"{}","Partition":{},"Offset":{}}})", group,
                              message["topic"].text(), message["partition"].text(), message["offset"].text()),
                  std::move(metadata), DataOf(message, "key"), DataOf(message, "value"));
  };
}

Inflow KafkaSource(const Settings& settings, const std::string& id, Context& context) {
  const std::string_view option = settings.Has("topic") && !settings.Has("topics") ? "topic" : "topics";
  const KafkaSourceOptions options{.client = ReadBrokers(settings),
                                   .topics = ReadList(settings, option),
                                   .group = settings.Text("groupID"),
                                   .from_beginning = settings.Boolean("readFromBeginning")};
  if (options.topics.empty()) settings.Refuse(option, "kafka needs the option topics", "topics: files,more-files");
  if (settings.Has("topic") && settings.Has("topics")) settings.Refuse("topic", "give topics alone");
  for (const std::string& topic : options.topics) {
    if (const auto problem = kafka::TopicNameProblem(topic)) settings.Refuse(option, *problem);
  }
  return {.kind = "kafka " + id,
          .install = [options, &stop = context.stop](Flow& flow) { SetKafkaSource(options, stop, flow); },
          .open = std::bind_front(OpenMessages, id, options.group),
          .repeats = true};
}

using SourcePlugin = Plugin<Inflow(const Settings& settings, const std::string& id, Context& context)>;

const std::vector<SourcePlugin>& Catalog() {
  static const std::vector<SourcePlugin> catalog{
      {{.name = "sftp",
        .options = WithSftpOptions(WithSdkOptions(
            {{"filePattern", kText, "A glob that names must match.", "*"},
             {"fileChunkSizeBytes", kInteger, "A file of this size or more is cut into chunks.", "3145728"}}))},
       SftpSource},
      {{.name = "file", .options = WithSdkOptions({Required("path", kText, "The file to follow.")})}, FileSource},
      {{.name = "kafka",
        .options = WithBrokerOptions(
            WithSdkOptions({{"topics", kText, "Their names, with commas between."},
                            {"topic", kText, "What topics was once called."},
                            {"groupID", kText, "The consumer group."},
                            {"readFromBeginning", kBoolean, "Where a group without offsets starts.", "false"},
                            {"retryGroupJoinErrors", kBoolean, "Has no effect: the group is not joined."}}))},
       KafkaSource},
  };
  return catalog;
}

}  // namespace

std::optional<Inflow> ReadSource(const Settings& connector, const std::string& id, Context& context) {
  const SourcePlugin* plugin = FindPlugin(connector.Node("plugin"), Catalog(), "source", context.problems);
  std::vector<Processor> processors = ReadProcessors(connector, id, context);
  if (plugin == nullptr) return std::nullopt;
  const Settings settings = ReadSettings(connector, plugin->spec);
  CheckSdkSettings(settings);
  Inflow source = plugin->build(settings, id, context);
  source.id = id;
  source.prefix = connector.Text("id") + "/";
  source.processors = std::move(processors);
  return source;
}

void InstallSources(std::vector<Inflow>& sources, Flow& flow) {
  sources[0].prefix.clear();
  std::vector<NamedSource> parts;
  for (const Inflow& source : sources) {
    source.install(flow);
    parts.push_back({source.prefix, flow.source});
  }
  if (parts.size() > 1) flow.source = MergeSources(std::move(parts));
}

}  // namespace millrace::conduit
