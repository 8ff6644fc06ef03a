#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/packing/unpacking.h"
#include "format/reader.h"

namespace millrace {

// Holds all that is unpacked from one stored file to the limits.
struct Allowance {
  void Check(uint64_t unpacked) const;  // Throws Fault::kBadFile.
  void CheckStop() const;

  const Unpacking& options;
  uint64_t stored = 0;  // As much of the file as is known to be there.
};

// What is around some bytes, all the way out to the stored file.
struct Wrapping {
  void Deepen(const Unpacking& options);               // Throws Fault::kBadFile past the limit.
  void RequireSigned(const Unpacking& options) const;  // Likewise, if there are signers and none has signed.

  uint64_t depth = 0;
  bool is_encrypted = false;  // These two once it has been verified.
  bool is_signed = false;
};

// A place inside a gzip file from which it can be unpacked with nothing that comes before.
struct RestartPoint {
  uint64_t stored = 0;
  uint64_t unpacked = 0;
  std::string state;
};

// The bytes of a file under all its layers of compression and PGP, which are known by their first bytes. Any offset can
// be read, but going back means unpacking from the top. A fault of the file is thrown as Fault::kBadFile.
class Content final : public ByteSource {
 public:
  // Reads the start of each layer.
  Content(ByteSource& file, std::string_view name, const Allowance& allowance, Wrapping outer = {});
  ~Content() override;

  // Goes through every PGP layer to its end. Nothing that is read may be trusted before this has returned.
  void Verify();

  size_t Read(uint64_t offset, std::span<char> into) override;

  // Reads it through, and adds to `size` as it goes.
  void Measure(uint64_t& size);

  std::string_view head() const;  // At least a tar header's worth, if there is so much.
  bool is_plain() const { return layers_.empty(); }
  const Wrapping& wrapping() const { return wrapping_; }

  // If gzip is its one layer, notes restart points from now on, and goes on from `saved` if there is one.
  void KeepRestartPoints(const std::optional<RestartPoint>& saved);

  // The last one that is not past `offset`, or null. Forgets those before it.
  std::shared_ptr<const RestartPoint> RestartPointFor(uint64_t offset);

 private:
  class Headed;
  class Layer;

  Headed& innermost() const { return *heads_.back(); }

  const Allowance& allowance_;
  Wrapping wrapping_;
  std::vector<std::unique_ptr<Headed>> heads_;  // Of the file, and then of each layer.
  std::vector<std::unique_ptr<Layer>> layers_;
};

// "orders.csv" for "orders.csv.gz.pgp": the name that tells the format.
std::string_view UnpackedName(std::string_view name);

}  // namespace millrace
