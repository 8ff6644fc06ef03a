#pragma once

#include <memory>

#include "engine/sink.h"

namespace millrace {

// A sink with nothing to encode ahead of Write, which takes its rows from the packet's batch. As it is, it discards
// them.
class DirectSink : public Sink {
 public:
  std::unique_ptr<Encoder> MakeEncoder() final { return std::make_unique<IdleEncoder>(); }

 private:
  class IdleEncoder final : public Encoder {
   public:
    void Encode(Packet& packet, const RecordContext& /*context*/) override { packet.refused.clear(); }
  };
};

}  // namespace millrace
