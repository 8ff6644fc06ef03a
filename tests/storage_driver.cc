// Lets the conformance suite call a Storage: storage-driver URI CONNECTION
//
// Each line of input is a call and each line of output its result, as percent-encoded words. A result starts with "ok",
// or with the name of a fault and then its message. A relative path is under URI; an absolute one is a local file.

#include <fmt/core.h>

#include <csignal>
#include <future>
#include <iostream>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "config/yaml.h"
#include "storage/local.h"
#include "storage/locator.h"
#include "storage/probe.h"
#include "storage/transfer.h"
#include "storage/uri.h"

namespace millrace {
namespace {

using Words = std::vector<std::string>;

const char* FaultName(Fault fault) {
  switch (fault) {
    case Fault::kNotFound:
      return "not_found";
    case Fault::kExists:
      return "exists";
    case Fault::kDenied:
      return "denied";
    case Fault::kUnavailable:
      return "unavailable";
    case Fault::kChanged:
      return "changed";
    case Fault::kCorrupt:
      return "corrupt";
    default:
      return "other";
  }
}

void Describe(const FileStat& file, Words& words) {
  words.insert(words.end(), {file.name, file.is_folder ? "folder" : "file", std::to_string(file.size),
                             std::to_string(file.modified.time_since_epoch().count()), file.identity, file.version});
}

class Driver {
 public:
  Driver(Location root, std::shared_ptr<Storage> local) : root_(std::move(root)), local_(std::move(local)) {}

  Words Answer(const Words& call) {
    Words result{"ok"};
    try {
      Call(call, result);
    } catch (const Error& error) {
      return {FaultName(error.fault()), error.Describe()};
    }
    return result;
  }

 private:
  Location At(const std::string& path) const { return path.starts_with('/') ? Location{local_, path} : root_ / path; }

  void Call(const Words& call, Words& result) {
    const std::string& verb = call.at(0);
    const Location subject = At(call.at(1));
    Storage& storage = *subject.storage;
    const auto other = [&] { return At(call.at(2)); };
    const auto number = [&](size_t index) { return std::stoull(call.at(index)); };
    if (verb == "uri") {
      result.push_back(subject.Uri());
    } else if (verb == "list") {
      for (const FileStat& entry : storage.List(subject.path)) Describe(entry, result);
    } else if (verb == "stat") {
      if (const std::optional<FileStat> file = storage.Stat(subject.path)) Describe(*file, result);
    } else if (verb == "open") {
      streams_[subject.path] = storage.OpenRead(subject.path, number(2));
    } else if (verb == "read") {
      Read(*streams_.at(subject.path), other(), number(3));
    } else if (verb == "close") {
      streams_.erase(subject.path);
    } else if (verb == "create") {
      CopyToEnd(*local_->OpenRead(other().path, 0), *storage.Create(subject.path));
    } else if (verb == "continue") {
      CopyToEnd(*local_->OpenRead(other().path, 0), *storage.Continue(subject.path, number(3)));
    } else if (verb == "append_at") {
      AppendAt(other(), subject, number(3));
    } else if (verb == "put_whole") {
      storage.PutWhole(*other().storage, other().path, subject.path, call.at(3));
    } else if (verb == "rename") {
      result.emplace_back(storage.Rename(subject.path, other().path) ? "renamed" : "declined");
    } else if (verb == "move") {
      result.push_back(MoveFile(subject, other()));
    } else if (verb == "remove") {
      storage.Remove(subject.path);
    } else if (verb == "make_folder") {
      storage.MakeFolder(subject.path);
    } else if (verb == "touch") {
      storage.Touch(subject.path, WallTime(std::chrono::seconds(number(2))));
    } else if (verb == "probe") {
      for (const ProbeResult& tried : Probe(subject, {.read = true, .write = true})) {
        result.insert(result.end(), {tried.action, tried.failure});
      }
    } else {
      MILLRACE_CHECK(verb == "at_once");
      AtOnce(number(1), Words(call.begin() + 2, call.end()), result);
    }
  }

  // What came before a failure is in `into` too.
  static void Read(InputStream& stream, const Location& into, uint64_t limit) {
    const std::unique_ptr<OutputStream> output = into.storage->Continue(into.path, 0);
    std::string buffer(std::min<uint64_t>(limit, 1 << 18), '\0');
    while (const size_t count = limit == 0 ? 0 : stream.Read({buffer.data(), std::min(limit, buffer.size())})) {
      output->Write({buffer.data(), count});
      limit -= count;
    }
  }

  // Makes the same call on several threads, and gives the first word of each result.
  void AtOnce(size_t threads, const Words& call, Words& result) {
    std::vector<std::future<Words>> answers(threads);
    for (std::future<Words>& answer : answers) answer = std::async(std::launch::async, [&] { return Answer(call); });
    for (std::future<Words>& answer : answers) result.push_back(answer.get().front());
  }

  Location root_;
  std::shared_ptr<Storage> local_;
  std::map<std::string, std::unique_ptr<InputStream>> streams_;
};

void Serve(const std::string& uri, const std::string& connection) {
  const Stop stop;
  Problems problems;
  const std::shared_ptr<Storage> local = MakeLocalStorage();
  const Settings settings(ConnectionSpec(), ParseYaml({"connection", connection}, "/", problems), problems);
  Driver driver(Locator("/", local, stop).Locate(ConfigNode::Scalar(uri), settings), local);
  problems.ThrowIfAny();
  for (std::string line; std::getline(std::cin, line);) {
    Words call;
    for (const std::string_view word : Split(line, ' ')) call.push_back(PercentDecode(word));
    for (const std::string& word : driver.Answer(call)) std::cout << PercentEncode(word) << ' ';
    std::cout << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace millrace

int main(int argc, char** argv) {
  MILLRACE_CHECK(argc == 3);
  std::signal(SIGPIPE, SIG_IGN);
  try {
    millrace::Serve(argv[1], argv[2]);
  } catch (const millrace::Error& error) {
    millrace::LogError("{}", error.Describe());
    return 2;
  }
}
