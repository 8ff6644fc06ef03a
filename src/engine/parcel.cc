#include "engine/parcel.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "data/json.h"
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

void OpenFile::Advance(const Block& block, bool sums_all, const std::optional<StoredSpan>& stored) {
  entry.position = stored ? stored->PositionAfter(block) : block.end;
  if (replay) return;
  const std::string_view bytes = stored ? stored->bytes : block.source();
  if (bytes.empty()) return;
  constexpr size_t kWindow = Fingerprint::kWindow;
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
  if (reject.records.empty() || std::ranges::any_of(reject.records, &TracedRecord::detached)) {
    const Cell record = batch.Record(row);
    Buffer json;
    AppendJson(record, json);
    reject.row = json.view();
    if (reject.records.empty()) {
      reject.records.push_back({{.raw = std::string(record.text()), .is_text = record.kind != Kind::kBytes}});
    }
  }
  rejects.push_back(std::move(reject));
}

void Parcel::Split(Batch& batch, const std::string& step) {
  Origin* origins = arena.AllocateArray<Origin>(batch.rows());
  std::vector<char> is_owed(file->replay ? batch.rows() : 0, 1);
  for (Row begin = 0, end = 0; begin < batch.rows(); begin = end) {
    const Origin whole = batch.origin(begin);
    while (end < batch.rows() && batch.origin(end) == whole) ++end;
    const Row count = end - begin;
    if (file->replay) DropDelivered(batch, begin, step, std::span(is_owed).subspan(begin, count));
    if (count > 1 && lineage.IsSingle(whole)) {
      for (Row row = begin; row < end; ++row) origins[row] = lineage.PartOf(whole, step, row - begin, count);
    } else {
      std::fill_n(origins + begin, count, count > 1 ? lineage.Detach(whole) : whole);
    }
  }
  batch.set_origins(origins);
  if (file->replay) std::erase_if(batch.selection(), [&](Row row) { return is_owed[row] == 0; });
}

// `is_owed` is for the rows from `begin` on, which were all made from one.
void Parcel::DropDelivered(const Batch& batch, Row begin, const std::string& step, std::span<char> is_owed) {
  const Origin whole = batch.origin(begin);
  for (const TracedRecord& record : lineage.RecordsOf(whole)) {
    const auto names_step = [&](const Value& part) { return !part[step].is_null(); };
    if (record.parts.empty() || !std::ranges::all_of(record.parts, names_step)) continue;
    std::ranges::fill(is_owed, 0);
    for (const Value& part : record.parts) {
      const std::vector<Value>& place = part[step].items();
      if (lineage.IsSingle(whole) && place[1].uint64() == is_owed.size()) {
        is_owed[place[0].uint64()] = 1;
        continue;
      }
      std::ranges::fill(is_owed, 0);
      return Refuse(batch, begin,
                    {Reject::Stage::kStep, step,
                     fmt::format("it had {} items, of which some were delivered, and now it has {}; try: mend them "
                                 "in place, or remove \"parts\" from this line to send all that it has now",
                                 place[1].uint64(), is_owed.size())});
    }
  }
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
  control = {};
}

void Parcel::Clear() {
  DropResults();
  file.reset();
  archive.reset();
  stored.reset();
  first = barrier = closing = keeps_turns = false;
  recalled.clear();
  block.Clear();
  arena.Reset();
  batches_used_ = 0;
  step_changes.clear();
}

}  // namespace millrace
