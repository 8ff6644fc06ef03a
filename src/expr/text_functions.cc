#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <xxhash.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "expr/function.h"
#include "expr/letter_case.h"

namespace millrace::expr {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// The first `count` characters, or as many as there are.
std::string_view Head(std::string_view text, int64_t count) {
  return FirstCharacters(text, std::max<int64_t>(count, 0));
}

std::string_view Behead(std::string_view text, int64_t count) { return text.substr(Head(text, count).size()); }

std::string_view Tail(std::string_view text, int64_t count) {
  size_t start = text.size();
  while (start > 0 && count > 0) count -= StartsCharacter(text[--start]) ? 1 : 0;
  return text.substr(start);
}

int64_t CountAt(const Call& call, size_t i) {
  const int64_t count = call.integer(i);
  if (count < 0) throw Error(Fault::kBadRecord, "a length cannot be negative");
  return count;
}

std::string_view SeparatorAt(const Call& call, size_t i) {
  if (call.text(i).empty()) throw Error(Fault::kBadRecord, "the separator is empty");
  return call.text(i);
}

// Calls `visit` with each part of `text` between separators.
template <typename Visit>
void ForEachPart(std::string_view text, std::string_view separator, Visit visit) {
  for (size_t at = 0; (at = text.find(separator)) != kNowhere; text.remove_prefix(at + separator.size())) {
    visit(text.substr(0, at));
  }
  visit(text);
}

// The text of the pieces that `write(put)` hands over. It is called twice: to measure, and to copy.
template <typename Write>
Cell Assemble(Arena& arena, Write write) {
  uint64_t size = 0;
  write([&](std::string_view piece) { size += piece.size(); });
  CheckTextSize(size);
  char* start = arena.Allocate(size);
  char* end = start;
  write([&](std::string_view piece) { end += piece.copy(end, piece.size()); });
  return Cell::Of(Kind::kText, {start, end});
}

Cell Length(const Call& call) {
  const Cell value = call.cells[0];
  if (value.kind == Kind::kBytes) return call.Integer(value.size);
  return call.Integer(value.kind == Kind::kJson ? JsonSize(value, call.arena) : CountCharacters(value.text()));
}

template <bool kUpper>
Cell ChangeCase(const Call& call) {
  const std::string_view text = call.text(0);
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) {
    char* changed = call.arena.Allocate(text.size());
    constexpr char kFirst = kUpper ? 'a' : 'A';
    std::ranges::transform(text, changed, [](char c) { return c >= kFirst && c < kFirst + 26 ? c ^ 0x20 : c; });
    return Cell::Of(Kind::kText, {changed, text.size()});
  }
  return call.Text(kUpper ? UpperCase(text) : LowerCase(text));
}

template <bool kLeft, bool kRight>
Cell TrimEnds(const Call& call) {
  std::string_view text = call.text(0);
  const std::string_view unwanted = call.size() > 1 ? call.text(1) : " \t\r\n\f\v\u00a0";
  while (kLeft && !text.empty() && unwanted.find(Head(text, 1)) != kNowhere) text = Behead(text, 1);
  while (kRight && !text.empty() && unwanted.find(Tail(text, 1)) != kNowhere) text.remove_suffix(Tail(text, 1).size());
  return Call::Part(text);
}

Cell Substring(const Call& call) {
  const int64_t start = call.integer(1);
  if (start == 0) throw Error(Fault::kBadRecord, "characters count from 1, not from 0");
  const std::string_view text = call.text(0);
  const std::string_view rest = start > 0 ? Behead(text, start - 1) : Tail(text, -std::max(start, -INT64_MAX));
  return Call::Part(call.size() > 2 ? Head(rest, CountAt(call, 2)) : rest);
}

template <bool kLeft>
Cell Pad(const Call& call) {
  const std::string_view text = call.text(0);
  const std::string_view fill = call.size() > 2 ? call.text(2) : " ";
  const int64_t missing = CountAt(call, 1) - static_cast<int64_t>(CountCharacters(text));
  if (missing <= 0 || fill.empty()) return Call::Part(text);
  if (missing > 65536) throw Error(Fault::kBadRecord, "cannot pad with more than 65536 characters");
  const int64_t width = CountCharacters(fill);
  return Assemble(call.arena, [&](auto put) {
    if (!kLeft) put(text);
    for (int64_t left = missing; left > 0; left -= width) put(Head(fill, left));
    if (kLeft) put(text);
  });
}

Cell Replace(const Call& call) {
  if (call.text(1).empty()) return Call::Part(call.text(0));
  const std::string_view replacement = call.text(2);
  return Assemble(call.arena, [&](auto put) {
    std::string_view between;
    ForEachPart(call.text(0), call.text(1), [&](std::string_view part) {
      put(std::exchange(between, replacement));
      put(part);
    });
  });
}

Cell Concat(const Call& call) {
  return Assemble(call.arena, [&](auto put) {
    for (const Cell cell : call.cells) put(cell.is_null() ? "" : ToText(cell));
  });
}

Cell JoinItems(const Call& call) {
  if (!call.cells[0].is_array()) throw Error(Fault::kBadRecord, "only an array can be joined");
  const std::string_view separator = call.text(1);
  return Assemble(call.arena, [&](auto put) {
    std::string_view between;
    for (JsonCursor item(call.cells[0], call.arena); item.Next();) {
      if (item.value().is_null()) continue;
      put(std::exchange(between, separator));
      put(item.value().text());
    }
  });
}

Cell SplitText(const Call& call) {
  thread_local JsonBuilder builder;
  builder.StartArray();
  const auto add = [](std::string_view part) { builder.Add(Call::Part(part)); };
  if (!call.text(0).empty()) ForEachPart(call.text(0), SeparatorAt(call, 1), add);
  return builder.Finish(call.arena);
}

Cell SplitPart(const Call& call) {
  int64_t wanted = call.integer(2);
  if (wanted == 0) throw Error(Fault::kBadRecord, "parts count from 1, not from 0");
  if (wanted < 0) {
    ForEachPart(call.text(0), SeparatorAt(call, 1), [&](std::string_view) { ++wanted; });
    ++wanted;
  }
  std::string_view found = call.text(0).substr(0, 0);
  int64_t number = 0;
  ForEachPart(call.text(0), SeparatorAt(call, 1), [&](std::string_view part) {
    if (++number == wanted) found = part;
  });
  return Call::Part(found);
}

Cell Position(const Call& call) {
  const size_t at = call.text(0).find(call.text(1));
  return call.Integer(at == kNowhere ? 0 : CountCharacters(call.text(0).substr(0, at)) + 1);
}

Cell Contains(const Call& call) {
  if (!call.cells[0].is_array()) return Cell::Boolean(call.text(0).find(call.text(1)) != kNowhere);
  for (JsonCursor item(call.cells[0], call.arena); item.Next();) {
    const Cell one = item.value();
    const Cell other = call.cells[1];
    const bool may_convert = one.kind == Kind::kNumber && (other.kind == Kind::kNumber || other.kind == Kind::kText);
    const bool same =
        may_convert ? Compare(one, other, Collation::kText) == 0 : !one.is_null() && one.text() == other.text();
    if (same) return Cell::Boolean(true);
  }
  return Cell::Boolean(false);
}

std::span<const unsigned char> BytesOf(Cell cell) {
  return {reinterpret_cast<const unsigned char*>(cell.data), cell.size};
}

// With a second argument, its HMAC under that key.
template <const EVP_MD* (*kAlgorithm)()>
Cell Digest(const Call& call) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  const auto bytes = BytesOf(call.cells[0]);
  const bool done = call.size() == 1
                        ? EVP_Digest(bytes.data(), bytes.size(), digest.data(), &size, kAlgorithm(), nullptr) == 1
                        : HMAC(kAlgorithm(), call.cells[1].data, static_cast<int>(call.cells[1].size), bytes.data(),
                               bytes.size(), digest.data(), &size) != nullptr;
  if (!done) throw Error(Fault::kBadRecord, "this machine's OpenSSL refuses the hash function");
  return call.Text(HexDigits(std::span(digest).first(size)));
}

Cell Hexadecimal(const Call& call) {
  CheckTextSize(uint64_t{2} * call.cells[0].size);
  return call.Text(HexDigits(call.cells[0].text()));
}

Cell Hash(const Call& call) {
  return call.Integer(static_cast<int64_t>(XXH3_64bits(call.cells[0].data, call.cells[0].size) >> 1));
}

Cell DecodeBase64(const Call& call) {
  const std::optional<std::string> bytes = FromBase64(call.text(0));
  if (!bytes) throw Error(Fault::kBadRecord, Quoted(call.text(0)) + " is not base64");
  return Cell::Copy(IsUtf8(*bytes) ? Kind::kText : Kind::kBytes, *bytes, call.arena);
}

}  // namespace

std::vector<Function> TextFunctions() {
  using enum Type;
  using C = const Call&;
  return {
      Define("length(x)", {kAny}, kNumber, Length),
      Define("lower(text)", {kText}, kText, ChangeCase<false>),
      Define("upper(text)", {kText}, kText, ChangeCase<true>),
      Define("trim(text[, characters])", {kText}, kText, TrimEnds<true, true>),
      Define("ltrim(text[, characters])", {kText}, kText, TrimEnds<true, false>),
      Define("rtrim(text[, characters])", {kText}, kText, TrimEnds<false, true>),
      Define("substr(text, start[, length])", {kText, kNumber}, kText, Substring),
      Define("left(text, length)", {kText, kNumber}, kText,
             [](C c) { return Call::Part(Head(c.text(0), CountAt(c, 1))); }),
      Define("right(text, length)", {kText, kNumber}, kText,
             [](C c) { return Call::Part(Tail(c.text(0), CountAt(c, 1))); }),
      Define("lpad(text, length[, fill])", {kText, kNumber, kText}, kText, Pad<true>),
      Define("rpad(text, length[, fill])", {kText, kNumber, kText}, kText, Pad<false>),
      Define("replace(text, old, new)", {kText}, kText, Replace),
      SeeingNulls(Define("concat(text, ...)", {kText}, kText, Concat)),
      Define("||(text, text, ...)", {kText}, kText, Concat),
      Define("join(array, separator)", {kJson, kText}, kText, JoinItems),
      Define("split(text, separator)", {kText}, kJson, SplitText),
      Define("split_part(text, separator, number)", {kText, kText, kNumber}, kText, SplitPart),
      Define("strpos(text, part)", {kText}, kNumber, Position),
      Define("contains(x, part)", {kAny}, kBoolean, Contains),
      Define("starts_with(text, part)", {kText}, kBoolean,
             [](C c) { return Cell::Boolean(c.text(0).starts_with(c.text(1))); }),
      Define("ends_with(text, part)", {kText}, kBoolean,
             [](C c) { return Cell::Boolean(c.text(0).ends_with(c.text(1))); }),
      Define("md5(x)", {kAny}, kText, Digest<EVP_md5>),
      Define("sha1(x)", {kAny}, kText, Digest<EVP_sha1>),
      Define("sha256(x)", {kAny}, kText, Digest<EVP_sha256>),
      Define("sha512(x)", {kAny}, kText, Digest<EVP_sha512>),
      Define("hmac_sha256(x, key)", {kAny}, kText, Digest<EVP_sha256>),
      Define("hash(x)", {kAny}, kNumber, Hash),
      Define("hex(x)", {kAny}, kText, Hexadecimal),
      Define("to_base64(x)", {kAny}, kText, [](C c) { return c.Text(Base64(c.cells[0].text())); }),
      Define("from_base64(text)", {kText}, kAny, DecodeBase64),
  };
}

}  // namespace millrace::expr
