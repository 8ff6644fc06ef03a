// Rotations that race with the flow. A history of writes and rotations is played in three parts: before a run, all at
// once ahead of one of that run's operations on the folder, and after it. Each operation has its turn. Whatever the
// flow has seen half done, it must deliver every line once and in order, and report no gap.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <future>
#include <map>

#include "base/log.h"
#include "dialects/native/flow.h"
#include "engine/run.h"
#include "sources/folder.h"
#include "state/sqlite_store.h"
#include "storage/path.h"
#include "storage/read_only.h"
#include "storage/testing/simulated_disk.h"

namespace millrace {
namespace {

// As on a real disk, a listing reads the names first and then examines them one by one.
class LogFolder final : public ReadOnlyStorage {
 public:
  std::function<void()> before_operation = [] {};
  std::string header;  // That a file is left with when it is truncated.
  std::string written;

  // Every line has the same length, so that no size gives a truncation away.
  void Write(const std::string& name) {
    const std::string line = fmt::format("{:03}\n", written.size());
    written += line;
    Fill(name, files_.at(name)->bytes + line);
  }

  void Make(const std::string& name) { files_[name] = std::make_shared<File>(File{++clock_, clock_}); }
  void Move(const std::string& from, const std::string& to) { files_[to] = files_.extract(from).mapped(); }
  void Copy(const std::string& from, const std::string& to) { Fill(to, files_.at(from)->bytes); }
  void Truncate(const std::string& name) { Fill(name, header); }

  bool is_local() const override { return true; }
  std::string Uri(const std::string& path) const override { return path; }

  std::vector<FileStat> List(const std::string& folder) override {
    before_operation();
    std::vector<FileStat> entries;
    for (const auto& [name, file] : std::map(files_)) {
      if (const std::optional<FileStat> stat = Stat(JoinPath(folder, name))) entries.push_back(*stat);
    }
    return entries;
  }

  std::optional<FileStat> Stat(const std::string& path) override {
    if (path == kPath) return FileStat{.is_folder = true};
    const std::shared_ptr<File> file = Find(path);
    if (!file) return std::nullopt;
    return FileStat{.name = std::string(NameOf(path)),
                    .size = file->bytes.size(),
                    .modified = WallTime(std::chrono::seconds(file->modified)),
                    .identity = std::to_string(file->inode),
                    .version = std::to_string(file->modified)};
  }

  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override {
    std::shared_ptr<File> file = Find(path);
    if (!file) throw Error(Fault::kNotFound, path);
    return std::make_unique<Input>(*this, std::move(file), offset);
  }

  static constexpr const char* kPath = "/simulated-logs";

 private:
  struct File {
    int inode = 0;
    int modified = 0;
    std::string bytes;
  };

  class Input final : public InputStream {
   public:
    Input(LogFolder& folder, std::shared_ptr<File> file, size_t offset)
        : folder_(folder), file_(std::move(file)), offset_(offset) {}

    size_t Read(std::span<char> into) override {
      folder_.before_operation();
      const size_t count = file_->bytes.copy(into.data(), into.size(), std::min(offset_, file_->bytes.size()));
      offset_ += count;
      return count;
    }

   private:
    LogFolder& folder_;
    std::shared_ptr<File> file_;
    size_t offset_;
  };

  std::shared_ptr<File> Find(const std::string& path) {
    before_operation();
    const auto file = files_.find(std::string(NameOf(path)));
    return file == files_.end() ? nullptr : file->second;
  }

  void Fill(const std::string& name, std::string bytes) {
    File& file = *files_.at(name);
    file = {file.inode, ++clock_, std::move(bytes)};
  }

  std::map<std::string, std::shared_ptr<File>> files_;
  int clock_ = 0;
};

using History = std::vector<std::function<void(LogFolder&)>>;

auto Write(const char* name) {
  return [=](LogFolder& logs) { logs.Write(name); };
}
auto Make(const char* name) {
  return [=](LogFolder& logs) { logs.Make(name); };
}
auto Move(const char* from, const char* to) {
  return [=](LogFolder& logs) { logs.Move(from, to); };
}
auto Copy(const char* from, const char* to) {
  return [=](LogFolder& logs) { logs.Copy(from, to); };
}
auto Truncate(const char* name) {
  return [=](LogFolder& logs) { logs.Truncate(name); };
}

// What the flow has read of a.log when a history begins.
enum class Start { kNothing, kHeader, kLine };

// Plays the steps from `begin` to `end` ahead of the given operation. Returns false if the run had fewer operations.
bool Race(const History& history, Start start, size_t begin, size_t end, int operation) {
  const Stop stop;
  SimulatedDisk disk;
  Locator locator("/", disk.Mount(), stop);
  Problems problems;
  const std::string format = start == Start::kHeader ? "csv" : "text";
  const std::string yaml =
      "{source: {uri: in, follow: true}, read: " + format + ", sink: {file: {path: out, format: " + format + "}}}";
  Flow flow = LoadNativeFlow({"flow.yaml", yaml}, "/", locator, stop, problems);
  problems.ThrowIfAny();
  const auto logs = std::make_shared<LogFolder>();
  flow.source = PlanFollowedFolder({.root = {logs, LogFolder::kPath}}, {});
  const std::unique_ptr<StateStore> store = MakeMemoryStore();
  const auto run = [&] { RunFlow(flow, *store, {.once = true, .spool = {disk.Mount(), "/spool"}}, stop); };
  size_t played = 0;
  const auto play_until = [&](size_t step) {
    while (played < step) history[played++](*logs);
  };

  logs->Make("a.log");
  if (start == Start::kHeader) logs->header = "id\n";
  logs->Truncate("a.log");
  if (start == Start::kLine) logs->Write("a.log");
  run();
  play_until(begin);
  int until_race = operation;
  logs->before_operation = [&] {
    if (until_race-- == 0) play_until(end);
  };
  run();
  const bool has_raced = played == end;
  play_until(history.size());
  run();
  EXPECT_EQ(disk.Files()["/out"], logs->header + logs->written)
      << "steps " << begin << " to " << end << " at operation " << operation << ", start " << static_cast<int>(start);
  return has_raced;
}

// Side by side, since a flow that meets a rotation mostly sleeps.
void RaceEverywhere(const std::vector<Start>& starts, const History& history) {
  SetLogLevel(LogLevel::kWarning);
  testing::internal::CaptureStderr();
  std::vector<std::future<void>> races;
  for (const Start start : starts) {
    for (size_t begin = 0; begin < history.size(); ++begin) {
      races.push_back(std::async(std::launch::async, [&history, start, begin] {
        for (size_t end = begin + 1; end <= history.size(); ++end) {
          for (int operation = 0; Race(history, start, begin, end, operation);) ++operation;
        }
      }));
    }
  }
  for (std::future<void>& race : races) race.get();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Rotation, ByRenaming) {
  RaceEverywhere({Start::kNothing, Start::kLine},
                 {Write("a.log"), Move("a.log", "a.log.1"), Make("a.log"), Write("a.log.1"), Write("a.log"),
                  Move("a.log.1", "a.log.2"), Move("a.log", "a.log.1"), Make("a.log"), Write("a.log")});
}

TEST(Rotation, ByCopyingAndTruncating) {
  RaceEverywhere(
      {Start::kNothing, Start::kHeader, Start::kLine},
      {Write("a.log"), Make("a.log.1"), Copy("a.log", "a.log.1"), Truncate("a.log"), Write("a.log"), Write("a.log"),
       Move("a.log.1", "a.log.2"), Make("a.log.1"), Copy("a.log", "a.log.1"), Truncate("a.log"), Write("a.log")});
}

}  // namespace
}  // namespace millrace
