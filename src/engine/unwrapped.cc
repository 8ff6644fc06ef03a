#include "engine/unwrapped.h"

#include <fmt/core.h>

#include "base/bytes.h"
#include "format/packing/entries.h"
#include "format/packing/pgp.h"

namespace millrace {

Position StoredSpan::PositionAfter(const Block& block) const {
  Position position{end, block.end.line, block.end.records};
  const std::string_view own = block.end.context;
  const bool restarts =
      restart_json && !block.last;  // A finished file stays in the ledger, so its entry is kept small.
  position.context = fmt::format(R"({{"unpacked":{},"restart":{}{}{})", block.end.offset,
                                 restarts ? std::string_view(*restart_json) : "null", own.empty() ? "" : ",",
                                 own.empty() ? "}" : own.substr(1));
  return position;
}

size_t Unwrapped::Tap::Read(uint64_t offset, std::span<char> into) {
  const size_t count = stored.Read(offset, into);
  allowance.stored = std::max(allowance.stored, offset + count);
  if (!is_on || end < offset || end >= offset + count) return count;
  fresh.append(into.data() + (end - offset), offset + count - end);
  end = offset + count;
  constexpr size_t kMostPadding = 64 << 20;
  if (fresh.size() > kMostPadding + 2 * unpacked) {
    throw Error(Fault::kBadFile, "more than 64 MiB of it unpack to nothing, which is the limit", "have it sent again");
  }
  return count;
}

Unwrapped::Unwrapped(ByteSource& stored, OpenFile& file, const Flow& flow)
    : allowance_{*flow.unpacking, file.entry.position.offset}, tap_(stored, allowance_, file.entry.position.offset) {
  Position& position = file.entry.position;
  Content& content = content_.emplace(tap_, file.entry.name, allowance_);
  tap_.is_on = false;
  content.Verify();
  is_archive_ = position.offset == 0 && IsArchive(file.entry.name, content.head());
  if (is_archive_) {
    allowance_.stored = std::max(allowance_.stored, file.entry.stat.size);
    return;
  }
  content.wrapping().RequireSigned(allowance_.options);
  if (content.is_plain()) {
    start_ = position;
    return;
  }
  position.context = Unsealed(position.context, flow);
  file.is_secret = content.wrapping().is_encrypted;
  tap_.is_on = true;
  Resume(position);
}

void Unwrapped::Resume(const Position& saved) {
  const Value context = saved.offset == 0 ? Value() : Value::Parse(saved.context);
  if (const uint64_t offset = context["unpacked"].uint64(); offset > 0) {
    std::vector<Value::Member> own = context.members();
    std::erase_if(own,
                  [](const Value::Member& member) { return member.name == "unpacked" || member.name == "restart"; });
    start_ = {offset, saved.line, saved.records, own.empty() ? "" : Value::Object(std::move(own)).ToJson()};
  }
  std::optional<RestartPoint> point;
  if (const Value& restart = context["restart"]; !restart.is_null()) {
    point = {restart["stored"].uint64(), restart["unpacked"].uint64(),
             FromBase64(restart["state"].text()).value_or("")};
  }
  content_->KeepRestartPoints(point);
}

size_t Unwrapped::Read(uint64_t offset, std::span<char> into) {
  tap_.unpacked += into.size();
  return content_->Read(offset, into);
}

std::optional<StoredSpan> Unwrapped::SpanOf(const Block& block) {
  if (!tap_.is_on) return std::nullopt;
  if (auto point = content_->RestartPointFor(block.end.offset); point && point != restart_point_) {
    restart_json_ = std::make_shared<const std::string>(fmt::format(
        R"({{"stored":{},"unpacked":{},"state":"{}"}})", point->stored, point->unpacked, Base64(point->state)));
    restart_point_ = std::move(point);
  }
  tap_.unpacked = 0;
  return StoredSpan{std::exchange(tap_.fresh, {}), tap_.end, restart_json_};
}

void Seal(Position& position, const Flow& flow) {
  if (position.context.empty()) return;
  position.context = Value::Object({{"sealed", Base64(flow.unpacking->pgp->Seal(position.context))}}).ToJson();
}

std::string Unsealed(const std::string& context, const Flow& flow) {
  if (!context.starts_with(R"({"sealed":)")) return context;
  const std::string sealed = FromBase64(Value::Parse(context)["sealed"].text()).value_or("");
  if (auto text = flow.unpacking ? flow.unpacking->pgp->Unseal(sealed) : std::nullopt) return *text;
  throw Error(Fault::kBadFile, "its checkpoint is encrypted under a PGP key or passphrase that the flow no longer has",
              "put that back");
}

}  // namespace millrace
