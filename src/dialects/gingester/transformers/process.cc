// Other programs.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <future>

#include "base/text.h"
#include "dialects/gingester/arguments.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/transformers/streams.h"
#include "storage/descriptor.h"

namespace millrace::gingester {
namespace {

// A child with pipes for its three standard streams. It is killed if it is dropped before it has been waited for.
class Process {
 public:
  Process(Arguments command, const std::string& folder) {
    if (command.empty()) Fail("the command is empty");
    std::array<Descriptor, 3> theirs;
    for (int stream = 0; stream < 3; ++stream) {
      std::array<int, 2> ends{};
      if (pipe2(ends.data(), O_CLOEXEC) != 0) throw SystemError(errno, "make a pipe for", command[0]);
      theirs[stream] = Descriptor(ends[stream == STDIN_FILENO ? 0 : 1]);
      pipes[stream] = Descriptor(ends[stream == STDIN_FILENO ? 1 : 0]);
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < 3; ++stream) posix_spawn_file_actions_adddup2(&actions, theirs[stream].get(), stream);
    if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    std::vector<char*> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string& argument) { return argument.data(); });
    const int code = posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) throw Thrown("IOException", SystemError(code, "run", command[0]).what());
  }

  ~Process() { Kill(); }

  pid_t pid() const { return pid_; }

  // As a shell gives it.
  int Wait() {
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }

  void Kill() {
    if (pid_ != 0 && kill(pid_, SIGKILL) == 0) Wait();
  }

  std::array<Descriptor, 3> pipes;

 private:
  pid_t pid_ = 0;
};

class Exec {
 public:
  enum Use : size_t { kYield, kLog, kIgnore };

  explicit Exec(Setup& s)
      : command_(s.Template("command")),
        folder_(s.Template("workDir")),
        uses_{UseOf(s, "stdout"), UseOf(s, "stderr")},
        feeds_(s.Flag("stdin")),
        logs_pid_(s.Flag("logPid")),
        checks_status_(!s.Flag("ignoreExitCode")) {
    if (!feeds_) s.in = kAny;
    if (uses_[0] != kYield && uses_[1] != kYield) s.out = kText;
  }

  void operator()(V v) const {
    const Item command = Item::Text(command_(v));
    std::vector<std::future<void>> copying;  // Outlives the process, whose end is what ends them.
    Process process(SplitArguments(command.text()), folder_(v));
    if (logs_pid_) Say(LogLevel::kInfo, fmt::format("{} has the pid {}", command.text(), process.pid()));
    if (feeds_) copying.push_back(std::async(std::launch::async, Feed, v.in, std::move(process.pipes[0])));
    process.pipes[0] = Descriptor();

    // The first stream that is yielded is read as it comes. A second is kept for afterwards.
    const size_t live = std::ranges::find(uses_, kYield) - uses_.begin();
    const circuit::Pipe kept = circuit::MakePipe(Duration::zero());
    for (size_t stream = 0; stream < 2; ++stream) {
      if (stream != live) {
        copying.push_back(
            std::async(std::launch::async, Take, std::move(process.pipes[stream + 1]), uses_[stream], kept.writer));
      }
    }
    const auto about = [&](size_t stream) -> Stash {
      return {
          {"description", command}, {"command", command}, {"stream", Item::Text(stream == 0 ? "stdout" : "stderr")}};
    };
    const bool was_cut_off = live < 2 && !EmitLive(v, std::move(process.pipes[live + 1]), about(live));
    if (live == 0 && uses_[1] == kYield) v.Emit(kept.reader, about(1));

    const int status = process.Wait();
    for (std::future<void>& copy : copying) copy.get();
    if (live == 2) v.Emit(Item::Text("exec finish signal"), {{"description", command}, {"command", command}});
    if (status != 0 && checks_status_ && !(was_cut_off && status == 128 + SIGPIPE)) {
      throw Thrown("IllegalStateException", fmt::format("{} ended with status {}", Quoted(command.text()), status));
    }
  }

 private:
  static Use UseOf(const Setup& s, std::string_view stream) {
    return static_cast<Use>(s.Choice(stream, {"YIELD", "LOG", "IGNORE"}));
  }

  static void Feed(const Item& in, Descriptor pipe) {
    const Descriptor closed_at_once = std::move(pipe);
    for (std::string_view bytes; !(bytes = in.input().Peek()).empty();) {
      const ssize_t count = write(closed_at_once.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return;  // It wants no more.
      in.input().Skip(std::max<ssize_t>(count, 0));
    }
  }

  static void Take(const Descriptor& pipe, Use use, const std::shared_ptr<OutputStream>& kept) {
    constexpr size_t kLongestLine = 64 << 10;
    std::string line;
    circuit::Input([&](std::span<char> into) {
      return ReadSome(pipe.get(), into, "a program's output");
    }).Drain([&](std::string_view bytes) {
      if (use == kYield) kept->Write(bytes);
      for (const char byte : use == kLog ? bytes : "") {
        if (byte != '\n') line += byte;
        if (byte == '\n' || line.size() == kLongestLine) Say(LogLevel::kInfo, std::exchange(line, {}));
      }
    });
    if (!line.empty()) Say(LogLevel::kInfo, line);
    if (use == kYield) kept->Close();
  }

  // Output that nobody reads is dropped. Output that was read in part is cut off, and then this returns false.
  static bool EmitLive(V v, Descriptor pipe, Stash stash) {
    const Descriptor closed_at_once = std::move(pipe);
    std::optional<size_t> last_read;
    const auto read = [&](std::span<char> into) {
      circuit::Sleep(Duration::max(), closed_at_once.get());
      return *(last_read = ReadSome(closed_at_once.get(), into, "a program's output"));
    };
    EmitInline(v, read, std::move(stash));
    if (!last_read) circuit::Input(read).Drain([](std::string_view) {});
    return last_read == 0;
  }

  Text command_;
  Text folder_;
  std::array<Use, 2> uses_;
  bool feeds_;
  bool logs_pid_;
  bool checks_status_;
};

Behaviour Speak(Setup& /*setup*/) {
  const char* path = std::getenv("PATH");
  const auto has_it = [](std::string_view folder) {
    return access(fmt::format("{}/espeak-ng", folder).c_str(), X_OK) == 0;
  };
  if (std::ranges::none_of(Split(path != nullptr ? path : "", ':'), has_it)) {
    Refuse("Speak needs espeak-ng, which is not on the PATH", "install espeak-ng");
  }
  return [](V v) {
    Process process({"espeak-ng", "--stdin"}, "");
    WriteAll(std::exchange(process.pipes[0], Descriptor()).get(), v.in.text(), "espeak-ng");
    const std::string complaint = circuit::Input([&](std::span<char> into) {
                                    return ReadSome(process.pipes[2].get(), into, "espeak-ng");
                                  }).ReadAll();
    if (process.Wait() != 0) Fail("espeak-ng failed: " + Quoted(complaint));
    v.Emit(v.in);
  };
}

}  // namespace

Family ProcessTransformers() {
  return {"Programs",
          {
              {"Exec.Exec", kInput, kInput,
               R"(command~ workDir~="" stdout=YIELD stderr=LOG stdin!=true logPid! ignoreExitCode!)",
               [](Setup& s) -> Behaviour { return Exec(s); }, kInline},
              {"Speak", kText, kText, "", Speak},
          }};
}

}  // namespace millrace::gingester
