#include "engine/parcel.h"

#include <algorithm>

#include "base/checksum.h"
#include "storage/transfer.h"

namespace millrace {

bool OpenFile::ReadEnds() {
  const uint64_t offset = entry.position.offset;
  if (offset == 0) return true;
  const size_t window = std::min<uint64_t>(offset, Fingerprint::kWindow);
  head = ReadRange(location, 0, window);
  tail = offset == window ? head : ReadRange(location, offset - window, window);
  return Checksum(head) == entry.fingerprint.head && Checksum(tail) == entry.fingerprint.tail;
}

void OpenFile::Advance(const Block& block, bool sums_all) {
  entry.position = block.end;
  if (block.end.offset == block.start.offset) return;
  constexpr size_t kWindow = Fingerprint::kWindow;
  const std::string_view bytes = block.source();
  if (sums_all) entry.fingerprint.whole = Checksum(bytes, entry.fingerprint.whole);
  head += bytes.substr(0, kWindow - head.size());
  tail.erase(0, std::max(tail.size() + bytes.size(), kWindow) - kWindow);
  tail += bytes.substr(bytes.size() - std::min(bytes.size(), kWindow));
  entry.fingerprint.head = Checksum(head);
  entry.fingerprint.tail = Checksum(tail);
}

Batch& Parcel::NewBatch() {
  if (batches_used_ == batches_.size()) batches_.emplace_back();
  return batches_[batches_used_++];
}

Packet& Parcel::NewPacket(NodeId sink, Batch& batch) {
  if (shipments_used_ == shipments_.size()) shipments_.emplace_back();
  Shipment& shipment = shipments_[shipments_used_++];
  shipment.sink = sink;
  shipment.packet.batch = &batch;
  return shipment.packet;
}

void Parcel::Refuse(const Batch& batch, Row row, Reject reject) {
  const Origin origin = batch.origin(row);
  lineage.Mark(origin, reject.stage == Reject::Stage::kParse ? Fate::kRejectedAtParse : Fate::kRejected);
  reject.records = lineage.RecordsOf(origin);
  if (reject.records.empty()) {
    const Cell record = batch.Record(row);
    reject.records.push_back({.raw = std::string(record.text()), .is_text = record.kind != Kind::kBytes});
  }
  rejects.push_back(std::move(reject));
}

void Parcel::Break(const Error& error) {
  DropResults();
  Position start = block.start;
  block.Clear();
  block.start = start;
  block.end = std::move(start);
  block.last = true;
  block.failure = error;
  lineage.Reset(block);
}

void Parcel::DropResults() {
  for (size_t i = 0; i < shipments_used_; ++i) {
    shipments_[i].packet.encoded.Clear();
    shipments_[i].packet.refused.clear();
  }
  shipments_used_ = 0;
  for (std::vector<Batch*>& batches : waiting) batches.clear();
  rejects.clear();
}

void Parcel::Clear() {
  DropResults();
  file.reset();
  first = barrier = closing = false;
  block.Clear();
  arena.Reset();
  batches_used_ = 0;
  step_changes.clear();
}

}  // namespace millrace
