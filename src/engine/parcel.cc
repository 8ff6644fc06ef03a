#include "engine/parcel.h"

namespace millrace {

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
