#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/java.h"
#include "base/text.h"
#include "config/report.h"
#include "dialects/flume/escapes.h"
#include "dialects/flume/locate.h"
#include "dialects/flume/sinks.h"
#include "sinks/file.h"
#include "storage/path.h"
#include "storage/uri.h"

namespace millrace::flume {
namespace {

using namespace std::chrono_literals;
using enum OptionType;

// The time in milliseconds, but never the same twice, so that no two sinks or sources come to one name.
int64_t UniqueMillis() {
  static std::mutex mutex;
  static int64_t last = 0;
  const std::lock_guard lock(mutex);
  return last = std::max(last + 1, EpochMillis());
}

// For a roll option, where 0 is off.
Duration Limit(Duration given) { return given == 0s ? Duration::max() : given; }
uint64_t Limit(int64_t given) { return given == 0 ? UINT64_MAX : given; }

WriteOptions ReadSerializer(const Properties& properties) {
  const ConfigNode* serializer = properties.Find("serializer");
  if (serializer != nullptr && !EqualsIgnoringCase(serializer->text, "text") &&
      serializer->text != "org.apache.flume.serialization.BodyTextEventSerializer$Builder") {
    properties.problems().Add(serializer->place,
                              fmt::format("the serializer {} is not supported", Printable(serializer->text)), "TEXT");
    properties.Below("serializer").Entries();
  }
  const ConfigNode* newline = properties.Find("serializer.appendNewline");
  return {.format = newline == nullptr || IsTrue(*newline, properties.problems()) ? OutputFormat::kText
                                                                                  : OutputFormat::kBytes};
}

ConfigNode ConnectionOf(const Properties& sink, const SinkContext& context) {
  ConfigNode connection = ConfigNode::Map(sink.place());
  if (context.has_stand_in) connection.Add("retries", "0");
  sink.AddNativeOptions(connection);
  return connection;
}

void RequirePartOfName(const Settings& settings, std::string_view option) {
  if (!IsPlainName("a" + settings.Text(option))) {
    settings.Refuse(option, fmt::format("{} is a part of a file's name, and cannot hold a slash", option));
  }
}

// The files of one file_roll sink, which all its sources take their numbers from.
struct Series {
  std::string NextName() { return fmt::format("{}{}-{}{}", prefix, started, ++last, extension); }

  std::string prefix;
  std::string extension;
  int64_t started = UniqueMillis();
  std::atomic<uint64_t> last = 0;
};

// Names the file that one source is appending to. Thread-safe.
class CurrentFile {
 public:
  CurrentFile(std::shared_ptr<Series> series, Duration interval) : series_(std::move(series)), interval_(interval) {}

  std::string Name() {
    const std::lock_guard lock(mutex_);
    if (name_.empty() || Now() - opened_ >= interval_) {
      name_ = series_->NextName();
      opened_ = Now();
    }
    return name_;
  }

 private:
  const std::shared_ptr<Series> series_;
  const Duration interval_;
  std::mutex mutex_;
  std::string name_;
  Instant opened_;
};

const Spec& FileRollSpec() {
  static const Spec spec{
      .name = "file_roll",
      .options = {{.name = "sink.directory", .type = kText, .help = "The folder to write to.", .required = true},
                  {"sink.rollInterval", kInteger, "Seconds until the next file is begun; 0 is never.", "30"},
                  {"sink.pathManager.prefix", kText, "Of each name."},
                  {"sink.pathManager.extension", kText, "Of each name, without the dot."},
                  {.name = "sink.pathManager", .type = kChoice, .help = "How files are named.", .choices = {"DEFAULT"}},
                  {"sink.batchSize", kInteger, "No effect."},
                  {"batchSize", kInteger, "No effect."}}};
  return spec;
}

const Spec& HdfsSpec() {
  static const Spec spec = [] {
    Spec declared{
        .name = "hdfs",
        .options = {
            {.name = "hdfs.path",
             .type = kText,
             .help = "The folder to write to. It may hold escapes.",
             .required = true},
            {"hdfs.filePrefix", kText, "Of each name. It may hold escapes.", "FlumeData"},
            {"hdfs.fileSuffix", kText, "Of each name, in place of the codec's."},
            {"hdfs.fileType", kText, "DataStream or CompressedStream.", "SequenceFile"},
            {"hdfs.codeC", kText, "For a CompressedStream."},
            {"hdfs.rollInterval", kInteger, "Seconds until a file is finished; 0 is off, here and below.", "30"},
            {"hdfs.rollSize", kInteger, "Bytes, before compression.", "1024"},
            {"hdfs.rollCount", kInteger, "Events.", "10"},
            {"hdfs.idleTimeout", kInteger, "Seconds without an event.", "0"},
            {"hdfs.round", kBoolean, "Rounds the time in escapes down.", "false"},
            {"hdfs.roundValue", kInteger, "To a multiple of this.", "1"},
            {.name = "hdfs.roundUnit",
             .type = kChoice,
             .help = "Of these.",
             .fallback = "second",
             .choices = {"second", "minute", "hour"}},
            {"hdfs.timeZone", kText, "Of the time in escapes.", DatePattern::kLocalZone},
            {"hdfs.useLocalTimeStamp", kBoolean, "Takes that time from the clock.", "false"},
        }};
    for (const char* name :
         {"hdfs.inUsePrefix", "hdfs.inUseSuffix", "hdfs.emptyInUseSuffix", "hdfs.batchSize", "hdfs.writeFormat",
          "hdfs.maxOpenFiles", "hdfs.minBlockReplicas", "hdfs.callTimeout", "hdfs.threadsPoolSize",
          "hdfs.rollTimerPoolSize", "hdfs.closeTries", "hdfs.retryInterval"}) {
      declared.options.push_back({name, kText, "No effect: a file is written elsewhere, and appears when whole."});
    }
    return declared;
  }();
  return spec;
}

std::optional<Codec> ReadCompression(const Settings& settings) {
  const std::string type = settings.Text("hdfs.fileType");
  if (!EqualsIgnoringCase(type, "CompressedStream")) {
    if (!EqualsIgnoringCase(type, "DataStream")) {
      settings.Refuse("hdfs.fileType", fmt::format("the hdfs.fileType {} is not supported", Printable(type)),
                      "set hdfs.fileType to DataStream or CompressedStream");
    } else if (settings.Has("hdfs.codeC")) {
      settings.Refuse("hdfs.codeC", "a DataStream is not compressed", "set hdfs.fileType to CompressedStream");
    }
    return std::nullopt;
  }
  // Hadoop takes "gzip", "GzipCodec" and the whole name of the class.
  std::string name = AsciiLower(settings.Text("hdfs.codeC"));
  name = ReplaceAll(ReplaceAll(name, "org.apache.hadoop.io.compress.", ""), "codec", "");
  if (name == "gzip") return Codec::kGzip;
  if (name == "bzip2") return Codec::kBzip2;
  if (name == "zstd" || name == "zstandard") return Codec::kZstd;
  settings.Refuse(name.empty() ? "hdfs.fileType" : "hdfs.codeC",
                  name.empty() ? "a CompressedStream needs hdfs.codeC"
                               : fmt::format("the codec {} is not supported", Printable(name)),
                  "gzip, bzip2 or zstd");
  return std::nullopt;
}

Calendar ReadCalendar(const Settings& settings) {
  Calendar calendar{.use_clock = settings.Boolean("hdfs.useLocalTimeStamp")};
  try {
    const TimeZone valid(settings.Text("hdfs.timeZone"));
    calendar.zone = settings.Text("hdfs.timeZone");
  } catch (const Error& error) {
    settings.Refuse("hdfs.timeZone", error.what(), error.hint());
  }
  if (!settings.Boolean("hdfs.round")) return calendar;
  const std::string unit = settings.Text("hdfs.roundUnit");
  calendar.round_to = TimeOf(settings, "hdfs.roundValue", unit == "hour" ? 1h : unit == "minute" ? 1min : 1s);
  calendar.round_within = unit == "hour" ? 24h : unit == "minute" ? 60min : 60s;
  if (calendar.round_to == 0s || calendar.round_to > calendar.round_within) {
    settings.Refuse("hdfs.roundValue", "hdfs.roundValue is out of range", "from 1 to 60, or to 24 for hours");
    calendar.round_to = 1s;
  }
  return calendar;
}

// Leaves the part of a path that has no escapes, and returns the folders after it, each with its slash.
ConfigNode SplitOffEscapes(ConfigNode& path) {
  std::string& text = path.text;
  const size_t start = IsUri(text) ? text.find('/', text.find("://") + 3) : 0;  // A password may hold a percent sign.
  const size_t escape = text.find('%', start);
  if (escape == std::string::npos) return ConfigNode::Scalar("", path.place);
  const size_t cut = text.rfind('/', escape) + 1;
  ConfigNode rest = ConfigNode::Scalar(text.substr(cut) + "/", path.place);
  text.erase(cut);
  return rest;
}

// A header that is missing leaves a gap, and none may lead out of the folder.
std::string AsRelativePath(const std::string& text) {
  const std::vector<std::string_view> parts = Split(text, '/');
  std::string path;
  for (const std::string_view folder : std::span(parts).first(parts.size() - 1)) {
    if (IsPlainName(folder)) path.append(folder).append("/");
  }
  return path.append(parts.back());
}

}  // namespace

SinkMaker ReadFileRollSink(const Properties& sink, SinkContext& context) {
  const Settings settings = sink.Read(FileRollSpec());
  const auto series = std::make_shared<Series>();
  series->prefix = settings.Text("sink.pathManager.prefix");
  if (settings.Has("sink.pathManager.extension")) series->extension = "." + settings.Text("sink.pathManager.extension");
  RequirePartOfName(settings, "sink.pathManager.prefix");
  RequirePartOfName(settings, "sink.pathManager.extension");
  const FileSinkOptions shared{.folder = LocateFolder(settings.Node("sink.directory"), ConnectionOf(sink, context),
                                                      context.build.locator, sink.problems()),
                               .name = [](const FileFacts& /*file*/, uint64_t /*part*/) { return ""; },
                               .write = ReadSerializer(sink.Below("sink")),
                               .create_empty = false};
  return [=, interval = Limit(TimeOf(settings, "sink.rollInterval"))](const HeaderRecipe& /*headers*/) {
    FileSinkOptions options = shared;
    options.prefix = [current = std::make_shared<CurrentFile>(series, interval)](const FileFacts& /*file*/) {
      return current->Name();
    };
    SinkPlan plan = PlanFileSink(std::move(options));
    plan.file_name = fmt::format("{}{}-1{}", series->prefix, series->started, series->extension);
    return SinkParts{std::move(plan)};
  };
}

SinkMaker ReadHdfsSink(const Properties& sink, SinkContext& context) {
  const Settings settings = sink.Read(HdfsSpec());
  sink.RefuseAny({"hdfs.kerberosPrincipal", "hdfs.kerberosKeytab", "hdfs.proxyUser"},
                 "log in with millrace.delegation_token or millrace.user");
  RequirePartOfName(settings, "hdfs.fileSuffix");
  ConfigNode path = settings.Node("hdfs.path");
  if (settings.Has("hdfs.path") && path.text.find(":/") == std::string::npos) {
    WarnAt(path.place, "hdfs.path names no server, and Hadoop's configuration is not read, so it is a local folder");
  }
  const Calendar calendar = ReadCalendar(settings);
  const EscapedText folders(SplitOffEscapes(path), calendar, sink.problems());
  const EscapedText prefix(settings.Node("hdfs.filePrefix"), calendar, sink.problems());

  FileSinkOptions shared{
      .mode = FileSinkOptions::Mode::kRolled,
      .folder = LocateFolder(path, ConnectionOf(sink, context), context.build.locator, sink.problems()),
      .write = ReadSerializer(sink),
      .compression = ReadCompression(settings),
      .roll_size = Limit(settings.Integer("hdfs.rollSize")),
      .roll_records = Limit(settings.Integer("hdfs.rollCount")),
      .roll_every = Limit(TimeOf(settings, "hdfs.rollInterval")),
      .roll_idle = Limit(TimeOf(settings, "hdfs.idleTimeout"))};
  std::string suffix = settings.Text("hdfs.fileSuffix");
  if (suffix.empty() && shared.compression) suffix = CodecExtension(*shared.compression);
  shared.name = [suffix](const FileFacts& /*file*/, uint64_t /*part*/) {
    return fmt::format(".{}{}", UniqueMillis(), suffix);
  };
  return [=](const HeaderRecipe& recipe) {
    FileSinkOptions options = shared;
    options.prefix = [=](const FileFacts& file) {
      const Headers headers = recipe.For(file);
      return AsRelativePath(folders.Render(headers) + prefix.Render(headers));
    };
    const std::string sample = options.prefix({.name = "a"}) + options.name({}, 1);
    SinkPlan plan = PlanFileSink(std::move(options));
    plan.file_name = sample;
    return SinkParts{std::move(plan)};
  };
}

}  // namespace millrace::flume
