#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/flow_file.h"
#include "cli/running.h"
#include "dialects/native/chain.h"
#include "dialects/native/unpacking.h"
#include "engine/file_bytes.h"
#include "format/packing/entries.h"
#include "sinks/file.h"
#include "sinks/reject_files.h"
#include "sources/folder.h"
#include "state/sqlite_store.h"
#include "storage/local.h"
#include "storage/path.h"
#include "storage/stream.h"

namespace millrace {
namespace {

constexpr const char* kFlowName = "convert";

class Conversion {
 public:
  Conversion(const ConvertArguments& arguments, const Stop& stop)
      : arguments_(arguments),
        stop_(stop),
        locator_(Absolute("."), MakeLocalStorage(), stop),
        connection_(ConnectionSpec(), ConnectionSection(arguments.connection, problems_), problems_) {}

  ExitStatus Run() {
    Plan();
    const std::optional<FileStat> input = in_.storage->Stat(in_.path);
    if (!input) throw Error(Fault::kNotFound, fmt::format("the input {} does not exist", in_.Uri()));
    if (input->is_folder) throw Error(Fault::kUsage, in_.Uri() + " is a folder", "name a file, or write a flow");
    return out_ ? RunToFile(*input) : RunToStream();
  }

 private:
  Location Locate(const std::string& uri) { return locator_.Locate(ConfigNode::Scalar(uri), connection_); }

  void Plan() {
    flow_.read = ReadOptionsFrom(Settings(ReadSpec(), ReadSection(arguments_.read, problems_), problems_));
    PlanUnpacking(SectionOf(UnpackSpec(), arguments_.unpack, problems_),
                  SectionOf(PgpSpec(), arguments_.pgp, problems_), locator_, stop_, flow_);

    const bool is_piped = IsStream(arguments_.in);
    if (is_piped && !flow_.read.format) problems_.Add({}, "a stream has no name to tell its format", "add --from csv");
    if (!is_piped) in_ = Locate(arguments_.in);
    // An input of no known format is opened only to be told what it is, which must not cost the old output.
    is_doomed_ = !is_piped && !InputFormatOf(flow_.read, in_.path) && !InputIsArchive();
    if (!is_doomed_ && !IsStream(arguments_.out)) out_ = Locate(arguments_.out);
    if (!arguments_.rejects.empty() && !IsStream(arguments_.rejects)) rejects_ = Locate(arguments_.rejects);
    if (rejects_ && !rejects_->storage->is_local() && IsStream(arguments_.out)) {
      problems_.Add({}, "the rejects cannot go to a server while the output is a stream",
                    "give --rejects a local path, or write the output to a file");
    }
    PlanNodes();
    problems_.ThrowIfAny();

    if (is_piped) in_ = StreamAsFile(arguments_.in, "stdin", stop_);
    flow_.source = PlanFolderSource({.root = in_});
    flow_.source.one_pass = is_piped || !out_;
  }

  bool InputIsArchive() const {
    const std::optional<FileStat> stat = problems_.empty() ? in_.storage->Stat(in_.path) : std::nullopt;
    if (!stat || stat->is_folder) return false;
    FileBytes bytes(in_.path, in_, *stat, 0);
    const Allowance allowance{*flow_.unpacking};
    try {
      return IsArchive(in_.path, Content(bytes, in_.path, allowance).head());
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      return false;
    }
  }

  void PlanNodes() {
    std::optional<WriteOptions> write = WriteOptionsFor(arguments_.to, arguments_.out);
    if (!write) {
      const std::string& given = arguments_.to.empty() ? arguments_.out : arguments_.to;
      return problems_.Add({}, fmt::format("{} does not tell which format to write", Quoted(MaskSecrets(given))),
                           "give --to one of jsonl, csv, tsv, text, bytes");
    }
    write->escape_formulas = arguments_.escape_formulas;

    ConfigNode steps = ConfigNode::List();
    if (!arguments_.filter.empty()) {
      const Place place{std::make_shared<ConfigFile>("--filter", arguments_.filter), 1, 1};
      steps.children.push_back(ConfigNode::Map().Add("filter", ConfigNode::Scalar(arguments_.filter, place)));
    }
    ChainBuilder builder(flow_, locator_, stop_, problems_);
    flow_.entry = builder.Build(Settings(ChainSpec(), steps, problems_), ChainBuilder::Sink::kOptional);
    const NodeId sink = flow_.Add("file", out_ ? PlanOutput(*write)
                                               : PlanStreamSink(is_doomed_ ? "-" : arguments_.out, *write,
                                                                CompressionFor(*write, arguments_.out)));
    (flow_.entry.empty() ? flow_.entry : flow_.nodes[0].branches[0]) = {sink};
  }

  SinkPlan PlanOutput(const WriteOptions& write) const {
    using Mode = FileSinkOptions::Mode;
    return PlanFileSink({.mode = out_->storage->is_local() ? Mode::kAppend : Mode::kPerInput,
                         .folder = FolderOf(*out_),
                         .name = [name = std::string(NameOf(out_->path))](const FileFacts&, uint64_t) { return name; },
                         .write = write,
                         .compression = CompressionFor(write, out_->path)});
  }

  static Location FolderOf(const Location& file) { return {file.storage, ParentOf(file.path)}; }

  void RefuseToOverwrite(const Location& file, const FileStat& input) const {
    const std::optional<FileStat> there = file.storage->Stat(file.path);
    const bool is_alias =
        there && !input.identity.empty() &&
        *there == FileStat{there->name, false, input.size, input.modified, input.identity, input.version};
    if (file.Uri() == in_.Uri() || is_alias) {
      throw Error(Fault::kUsage, fmt::format("writing {} would destroy the input", file.Uri()), "give another name");
    }
    if (there && there->is_folder) throw Error(Fault::kUsage, file.Uri() + " is a folder", "name a file");
  }

  void SendRejectsToStream() {
    if (!is_doomed_ && !arguments_.rejects.empty()) {
      if (rejects_) rejects_->storage->MakeFolder(ParentOf(rejects_->path));
      reject_stream_ = OpenStream(rejects_ ? rejects_->path : arguments_.rejects);
    }
    flow_.rejects = [this] { return MakeRejectStream(reject_stream_ ? reject_stream_.get() : STDERR_FILENO); };
  }

  ExitStatus RunToStream() {
    if (rejects_) RefuseToOverwrite(*rejects_, *in_.storage->Stat(in_.path));
    SendRejectsToStream();
    return StatusOf(RunFlow(flow_, *MakeMemoryStore(), OptionsForRun(true, arguments_.threads, ""), stop_));
  }

  ExitStatus RunToFile(const FileStat& input) {
    RefuseToOverwrite(*out_, input);
    RejectFile rejects = NativeRejectFile(FolderOf(rejects_.value_or(*out_)));
    // A folder that is named after an archive could not stand beside it.
    rejects.name = [name = rejects.name](FileFacts file, int number) {
      file.name = ReplaceAll(file.name, "/", "_");
      return name(file, number);
    };
    if (rejects_) {
      RefuseToOverwrite(*rejects_, input);
      if (rejects_->Uri() == out_->Uri()) throw Error(Fault::kUsage, "--rejects must be another file than the output");
      rejects.name = [name = std::string(NameOf(rejects_->path))](const FileFacts&, int) { return name; };
      rejects.numbered = false;
    }
    flow_.rejects = [rejects] { return MakeRejectFiles({rejects}); };
    if (!rejects_ && !arguments_.rejects.empty()) SendRejectsToStream();

    const bool is_local = out_->storage->is_local();
    const std::string folder = JoinPath(is_local ? ParentOf(out_->path) : Absolute("."),
                                        ".millrace-" + Hex(Checksum(is_local ? NameOf(out_->path) : out_->Uri())));
    std::unique_ptr<StateStore> store = OpenState(folder, Signature(input));
    Outcome outcome = RunFlow(flow_, *store, OptionsForRun(true, arguments_.threads, folder), stop_);
    if (outcome.cut_short) {
      LogWarning("stopped; run the same command again to go on");
      return kFailure;
    }
    // The run that read the last record may have been killed before it could say so.
    store->ForEachFile([&](const LedgerEntry& file) {
      outcome.failed = outcome.failed || file.status == FileStatus::kFailed;
      outcome.rejected = outcome.rejected || file.totals.rejected > 0;
    });
    store->Apply({.slots = {{"signature", Value()}}});
    store.reset();
    std::filesystem::remove_all(folder);
    return StatusOf(outcome);
  }

  // An interrupted conversion goes on only if it is the very same one.
  std::string Signature(const FileStat& input) const {
    if (flow_.source.one_pass) return RandomToken();
    std::string text =
        fmt::format("{}\n{} {}\n{}\n{}\n{} {}", in_.Uri(), input.size, input.modified.time_since_epoch().count(),
                    arguments_.filter, rejects_ ? rejects_->Uri() : "", arguments_.to, arguments_.escape_formulas);
    for (const auto& [key, value] : arguments_.read) text += fmt::format("\n{}={}", key, value);
    return Hex(Checksum(text + flow_.read_signature));
  }

  std::unique_ptr<StateStore> OpenState(const std::string& folder, const std::string& signature) {
    std::unique_ptr<StateStore> store = OpenSqliteStore(folder, kFlowName);
    const Value saved = store->Slot("signature");
    const bool output_is_gone = out_->storage->is_local() && !out_->storage->Stat(out_->path);
    if (saved.text() == signature && !output_is_gone) return store;

    if (!saved.is_null())
      LogWarning("starting again: the input, the output or the options differ from the interrupted run");
    if (!saved.is_null() || store->NewFileId() > 1) {
      store.reset();
      std::filesystem::remove_all(folder);
      store = OpenSqliteStore(folder, kFlowName);
    }
    for (const std::optional<Location>& old : {out_, rejects_}) {
      if (!old || !old->storage->Stat(old->path)) continue;
      if (old->storage->is_local()) {
        old->storage->Continue(old->path, 0)->Sync();  // Keeps its owner, its mode and links to it.
      } else {
        old->storage->Remove(old->path);
      }
    }
    store->Apply({.slots = {{"signature", signature}}});
    return store;
  }

  const ConvertArguments& arguments_;
  const Stop& stop_;
  Locator locator_;
  Problems problems_;
  Settings connection_;
  Flow flow_{.name = kFlowName};
  Location in_;
  bool is_doomed_ = false;
  std::optional<Location> out_;  // Unless it is a stream; likewise the rejects.
  std::optional<Location> rejects_;
  Descriptor reject_stream_;
};

}  // namespace

ExitStatus ConvertCommand(const ConvertArguments& arguments, const Stop& stop) {
  return Conversion(arguments, stop).Run();
}

}  // namespace millrace
