#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/parcel.h"
#include "format/packing/content.h"

namespace millrace {

// An input file as its reader sees it: without any compression or PGP.
//
// Blocks count in unpacked bytes, and the ledger in stored ones, so that a fingerprint is checked with nothing
// unpacked. The ledger's offset is as far as the stored file has been read, and its context holds the reader's own.
class Unwrapped final : public ByteSource {
 public:
  // Makes the first pass over a PGP file. Throws Fault::kBadFile.
  Unwrapped(ByteSource& stored, OpenFile& file, const Flow& flow);

  // For an archive, these are all there is to use.
  bool is_archive() const { return is_archive_; }
  Content& content() { return *content_; }
  const Allowance& allowance() const { return allowance_; }

  const Position& start() const { return start_; }
  size_t Read(uint64_t offset, std::span<char> into) override;

  // After each block. Nothing for a plain file, whose blocks say it all.
  std::optional<StoredSpan> SpanOf(const Block& block);

 private:
  // Passes on the stored bytes, and keeps a copy of those that the fingerprint does not cover yet.
  struct Tap final : ByteSource {
    Tap(ByteSource& file, Allowance& limits, uint64_t from) : stored(file), allowance(limits), end(from) {}

    size_t Read(uint64_t offset, std::span<char> into) override;

    ByteSource& stored;
    Allowance& allowance;
    bool is_on = true;
    std::string fresh;
    uint64_t end;           // Of `fresh`.
    uint64_t unpacked = 0;  // From `fresh`.
  };

  void Resume(const Position& saved);

  Allowance allowance_;
  Tap tap_;
  std::optional<Content> content_;
  bool is_archive_ = false;
  Position start_;
  std::shared_ptr<const RestartPoint> restart_point_;
  std::shared_ptr<const std::string> restart_json_;
};

// A reader's context holds the header, so that of an encrypted file is saved under the flow's own secrets.
void Seal(Position& position, const Flow& flow);

// Any other context is returned as it is. Throws Fault::kBadFile if the flow has other secrets by now.
std::string Unsealed(const std::string& context, const Flow& flow);

}  // namespace millrace
