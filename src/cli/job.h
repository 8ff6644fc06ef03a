#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "cli/commands.h"
#include "cli/flow_state.h"
#include "web/served_flow.h"

namespace millrace {

// One reading of a flow file. A reload stops it and makes another.
struct LoadedFile {
  LoadedFile(const std::string& path, const FlumeOptions& flume) : file(path, stop, flume) {}

  Stop stop;
  const FlowFile file;
};

// One flow of `millrace run`, on threads of its own.
class Job final : public web::ServedFlow {
 public:
  // Throws Fault::kUsage if the flow cannot run with these arguments, which must outlive it.
  Job(std::shared_ptr<LoadedFile> loaded, const Flow& flow, const RunArguments& arguments,
      std::shared_ptr<Monitor> monitor);

  // Takes the flow's state, unless another process has it and this one is to stand by.
  bool Lock();

  void Start(std::function<void()> on_end);
  bool has_ended() const { return has_ended_; }

  // Waits for its end, by which the state is free again.
  ExitStatus Join();

  const Flow& flow() const override { return flow_; }
  Monitor& monitor() const override { return *monitor_; }
  Progress progress() const override;
  web::Outlook outlook() const override;
  std::unique_ptr<StateStore> View() const override { return state_.View(); }
  std::vector<LaneStatus> Lanes() const override;
  bool StartReplay(const std::string& reject_file) override;
  Value replay() const override;

 private:
  ExitStatus Run();
  bool AwaitState();
  void KeepLookout();
  void Replay(const std::string& reject_file);

  const std::shared_ptr<LoadedFile> loaded_;
  const Stop& stop_;
  const Flow& flow_;
  const RunArguments& arguments_;
  const std::shared_ptr<Monitor> monitor_;
  const FlowState state_;
  std::unique_ptr<StateStore> store_;  // Unless it is in a cluster.
  ExitStatus status_ = kAllWell;
  std::atomic<bool> has_ended_ = false;
  Stop joining_;

  mutable std::mutex mutex_;
  Progress progress_;
  web::Outlook outlook_;
  Value replay_;

  std::jthread runner_;
  std::jthread lookout_;
  std::jthread replayer_;
};

}  // namespace millrace
