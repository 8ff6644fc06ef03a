#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/destination.h"
#include "engine/flow.h"
#include "state/store.h"
#include "storage/locator.h"
#include "storage/testing/simulated_disk.h"

namespace millrace {

using Files = std::map<std::string, std::string>;
using Outage = SimulatedDisk::Outage;

// A flow with its state, its databases and its files, all on one simulated disk.
class Machine {
 public:
  struct Setup {
    Files inputs;
    std::string flow;
    size_t block_records = 2;
    bool on_server = false;
    std::vector<std::string> databases;  // Each takes the place of the next sink, and shows its ids in this file.
  };

  struct Database {
    std::string rows;
    std::vector<CommitRecord> records;
  };

  explicit Machine(const Setup& setup);

  // Runs the flow once, and returns whether the disk failed. Throws any error that the disk did not cause.
  bool Run(size_t threads = 1);

  // Rolled files are joined, as /out/part, since where they are cut depends on when runs ended.
  Files Contents() const;
  std::string Ledger();

  SimulatedDisk disk;

 private:
  TargetPlan PlanDatabase(const std::string& path);

  std::map<std::string, Database> databases_;
  Stop stop_;
  Locator locator_;
  std::unique_ptr<StateStore> store_;
  Flow flow_;
};

}  // namespace millrace
