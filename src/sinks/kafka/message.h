#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/packing.h"

namespace millrace::kafka {

// Views of bytes that are held elsewhere. To Kafka, nothing and an empty text are different things.
struct Message {
  using Bytes = std::optional<std::string_view>;

  struct Header {
    std::string_view name;
    Bytes value;
  };

  std::string_view topic;
  Bytes key;
  Bytes value;
  std::vector<Header> headers;
  int32_t partition = -1;  // By default, the key decides. Not packed.

  // The bytes of a record batch that holds it alone, uncompressed, which is what a broker holds against its limit. It
  // adds less than this to a batch with others.
  uint64_t Size() const;

  void PackInto(Packer& out) const;
  void Unpack(std::string_view packed);
};

// Why a flow cannot write to a topic of this name, if it cannot.
std::optional<std::string> TopicNameProblem(std::string_view name);

}  // namespace millrace::kafka
