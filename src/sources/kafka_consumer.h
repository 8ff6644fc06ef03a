#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "net/kafka_client.h"
#include "sources/kafka.h"

namespace millrace {

// Reads the committed messages of every partition of some topics. It keeps its offsets in a consumer group, but does
// not join it: partitions that moved between members could not be delivered exactly once.
class KafkaConsumer {
 public:
  using Partition = std::pair<std::string, int32_t>;
  using Offsets = std::map<Partition, int64_t>;  // Of the next message in each.

  KafkaConsumer(KafkaSourceOptions options, const Stop& stop);

  // Throws if a topic is missing.
  std::vector<Partition> FindPartitions();

  // Starts at `ours`, or at the group's offset where that is further.
  void Start(Offsets ours);

  // Appends the next message as a line of JSON, if one comes in time.
  void Poll(Duration patience, Buffer& lines);

  const Offsets& offsets() const { return offsets_; }
  bool is_behind() const { return !backlog_.empty(); }  // Messages that were there at the start are still to come.

  // Tells the group, and returns why that failed, if it did. May be called beside the others.
  std::string Commit(const Offsets& offsets);

 private:
  Offsets Ask(const std::string& action, const std::vector<Partition>& partitions, int64_t which);
  void Assign();
  void NoticeNewPartitions();

  const KafkaSourceOptions options_;
  const Stop& stop_;
  KafkaClient client_;
  Offsets offsets_;
  Offsets backlog_;  // Where it ends.
  Instant next_look_;
};

}  // namespace millrace
