#include "format/flowfile.h"

#include <algorithm>

#include "base/units.h"
#include "format/read_options.h"
#include "format/splitter.h"

namespace millrace {
namespace {

constexpr uint64_t kLongLength = 0xffff;  // In two bytes, it says that four more follow.

void AppendNumber(uint64_t number, int width, std::string& out) {
  while (width-- > 0) out += static_cast<char>(number >> (8 * width));
}

void AppendLength(uint64_t length, std::string& out) {
  AppendNumber(std::min(length, kLongLength), 2, out);
  if (length >= kLongLength) AppendNumber(length, 4, out);
}

// Walks a package of which only the start may be there.
class Walk {
 public:
  explicit Walk(std::string_view bytes) : bytes_(bytes) {}

  // Returns the content.
  template <typename Visit>
  std::string_view Through(Visit attribute) {
    Take(kFlowFileMagic.size());
    for (uint64_t left = Length(); left > 0 && is_whole(); --left) {
      const std::string_view name = Take(Length());
      attribute(name, Take(Length()));
    }
    return Take(Number(8));
  }

  bool is_whole() const { return size_ <= bytes_.size(); }
  uint64_t size() const { return size_; }  // If it is not whole, the least that it can be.

 private:
  std::string_view Take(uint64_t count) {
    const uint64_t start = size_;
    size_ += std::min(count, UINT64_MAX - size_);
    return is_whole() ? bytes_.substr(start, count) : "";
  }

  uint64_t Number(int width) {
    uint64_t number = 0;
    for (const char byte : Take(width)) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
  }

  uint64_t Length() {
    const uint64_t length = Number(2);
    return length == kLongLength ? Number(4) : length;
  }

  std::string_view bytes_;
  uint64_t size_ = 0;
};

class FlowFileSplitter final : public Splitter {
 public:
  explicit FlowFileSplitter(uint64_t max_record) : max_record_(max_record) {}

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    while (from < block.text.size() && block.records.size() < limit) {
      const std::string_view rest = block.text.view().substr(from);
      if (!kFlowFileMagic.starts_with(rest.substr(0, kFlowFileMagic.size()))) {
        throw SplitError(from, "this is not the start of a FlowFile v3 package",
                         "pack the input with PackageFlowFile, or with MergeContent as \"FlowFile Stream, v3\"");
      }
      Walk walk(rest);
      walk.Through([](std::string_view /*name*/, std::string_view /*value*/) {});
      if (walk.size() > max_record_) {
        throw SplitError(from, "a FlowFile is larger than " + FormatSize(max_record_), "raise --max-record");
      }
      if (!walk.is_whole() && at_end) throw SplitError(from, "the last FlowFile is cut short");
      if (!walk.is_whole()) break;
      block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(from + walk.size())});
      from += walk.size();
    }
    return from;
  }

  Value Save() const override { return {}; }

 private:
  uint64_t max_record_;
};

}  // namespace

std::string PackFlowFile(const Attributes& attributes, std::string_view content) {
  std::string package(kFlowFileMagic);
  AppendLength(attributes.size(), package);
  for (const auto& [name, value] : attributes) {
    AppendLength(name.size(), package);
    package += name;
    AppendLength(value.size(), package);
    package += value;
  }
  AppendNumber(content.size(), 8, package);
  package += content;
  return package;
}

std::string_view UnpackFlowFile(std::string_view package, Attributes& attributes) {
  return Walk(package).Through(
      [&](std::string_view name, std::string_view value) { attributes.emplace_back(name, value); });
}

ReadOptions FlowFileReading(uint64_t max_record) {
  return {.format = InputFormat::kBytes, .max_record = max_record, .delimiter = std::string(kFlowFileMagic)};
}

std::unique_ptr<Splitter> MakeFlowFileSplitter(const ReadOptions& options) {
  return std::make_unique<FlowFileSplitter>(options.max_record);
}

}  // namespace millrace
