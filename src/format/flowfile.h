#pragma once

// NiFi's FlowFile v3 stream: packages of attributes and content, one straight after another (docs/camel.md).

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace millrace {

class Splitter;
struct ReadOptions;

inline constexpr std::string_view kFlowFileMagic = "NiFiFF3";
inline constexpr std::string_view kFlowFileMediaType = "application/flowfile-v3";

using Attributes = std::vector<std::pair<std::string, std::string>>;

std::string PackFlowFile(const Attributes& attributes, std::string_view content);

// Of one whole package. Returns its content.
std::string_view UnpackFlowFile(std::string_view package, Attributes& attributes);

// Packages are read in the format bytes, with their magic as the delimiter. Each record is then one whole package.
ReadOptions FlowFileReading(uint64_t max_record);
std::unique_ptr<Splitter> MakeFlowFileSplitter(const ReadOptions& options);

}  // namespace millrace
