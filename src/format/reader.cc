#include "format/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "format/option_scope.h"
#include "format/signature.h"
#include "format/splitter.h"
#include "format/text_feed.h"
#include "format/xlsx/reader.h"
#include "format/xml/prolog.h"

namespace millrace {
namespace {

std::unique_ptr<Splitter> MakeSplitter(InputFormat format, const ReadOptions& options, const Value& saved) {
  switch (format) {
    case InputFormat::kCsv:
      return MakeCsvSplitter(options, saved);
    case InputFormat::kJson:
      return MakeJsonSplitter(options, saved);
    case InputFormat::kJsonLines:
      return MakeJsonLinesSplitter(options, saved);
    case InputFormat::kText:
      return MakeTextSplitter(options, saved);
    case InputFormat::kXml:
      return MakeXmlSplitter(options, saved);
    case InputFormat::kFixed:
      return MakeFixedSplitter(options, saved);
    case InputFormat::kXlsx:  // It has a reader of its own.
    case InputFormat::kBytes:
      break;
  }
  return MakeByteSplitter(options);
}

}  // namespace

SplitError ChunkTooLarge() {
  return {0, fmt::format("a chunk of records is larger than {}", FormatSize(kMostBlockBytes)),
          "make the chunks smaller"};
}

class BlockReader::Impl {
 public:
  Impl(ReadOptions options, std::string name, ByteSource& source, Position from, BlockLimits limits)
      : options_(std::move(options)),
        limits_(limits),
        grows_(source.grows()),
        feed_(source, from.offset),
        position_(std::move(from)) {
    file_->name = std::move(name);
    const std::optional<InputFormat> format = InputFormatOf(options_, file_->name);
    if (format && !options_.format && position_.offset == 0 && options_.rules.find_layout) {
      WarnOfOptionsNotFor(*format, options_, file_->name);
    }
    if (format == InputFormat::kXlsx) sheet_.emplace(options_, file_->name, source, position_, limits_);
  }

  void Next(Block& block) {
    if (sheet_) return sheet_->Next(block);
    block.Clear();
    block.file = file_;
    block.start = block.end = position_;
    if (splitter_ == nullptr && !Open(block)) return;
    block.follows_cr = follows_cr_;

    const size_t size = Fill(block);
    feed_.Finish(block, size);
    block.last = block.last || feed_.at_end();
    if (size > 0) follows_cr_ = is_text() && block.text.view().back() == '\r';
    if (!block.records.empty()) record_size_ = (size + size / 8) / block.records.size() + 1;
    block.end.records = position_.records + block.records.size();
    if (block.end.offset > 0) block.end.context = Context().ToJson();
    // A header alone says too little about the layout, so it is read again with the first record.
    if (grows_ && block.last && block.end.records == 0 && block.start.offset == 0) block.end = block.start;
    position_ = block.end;
  }

 private:
  bool is_text() const { return file_->format != InputFormat::kBytes; }

  // Settles the format and the charset, or else fails the file.
  bool Open(Block& block) {
    const std::optional<InputFormat> format = InputFormatOf(options_, file_->name);
    const Value saved = position_.context.empty() ? Value() : Value::Parse(position_.context);
    file_->charset = saved["charset"].text();
    follows_cr_ = saved["follows_cr"].boolean();
    const bool examines_head = position_.offset == 0 && format != InputFormat::kBytes;
    if (examines_head) feed_.Append(block, std::max(Appetite(block, 0, RecordLimit(limits_.records)), kSignatureSize));
    try {
      if (examines_head) ExamineHead(block.text.view(), format);
      if (!format) {
        throw Error(Fault::kBadFile, "its name does not tell its format",
                    "set format (--from for convert) to csv, jsonl, json, xml, xlsx, fixed, text or bytes");
      }
    } catch (const Error& error) {
      block.failure.emplace(Fault::kBadFile, fmt::format("cannot read {}: {}", file_->name, error.what()),
                            error.hint());
      block.last = true;
      return false;
    }
    file_->format = *format;
    if (!file_->charset.empty()) feed_.DecodeFrom(file_->charset, block);
    if (block.text.size() > limits_.bytes) feed_.Finish(block, 0);  // The head is more than a block may hold.
    splitter_ = MakeSplitter(*format, options_, saved["splitter"]);
    return true;
  }

  void ExamineHead(std::string_view bytes, std::optional<InputFormat> format) {
    const std::string_view head = bytes.substr(0, kSignatureSize);
    if (format == InputFormat::kXml && options_.charset.empty()) options_.charset = DeclaredXmlCharset(head);
    if (options_.rules.find_layout) CheckSignature(head, format, options_);
    file_->charset = CharsetOfFile(head, options_.charset);
    if (!file_->charset.empty() && ResemblesUtf8(bytes)) {
      LogWarning("{}: it looks like UTF-8, but is read as {}; leave charset out if letters come out garbled",
                 file_->name, file_->charset);
    }
  }

  Value Context() const {
    Value context = Value::Object({{"splitter", splitter_->Save()}});
    if (!file_->charset.empty()) context.Set("charset", file_->charset);
    if (follows_cr_) context.Set("follows_cr", true);
    return context;
  }

  // Reads and splits until the block is full, and returns how much of its text has been dealt with.
  size_t Fill(Block& block) {
    size_t limit = RecordLimit(std::max<size_t>(limits_.records, 1));
    if (block.text.empty()) {
      feed_.Append(block, std::max(Appetite(block, 0, limit), position_.offset == 0 ? kByteOrderMark.size() : 1));
    }
    const bool has_mark = position_.offset == 0 && is_text() && block.text.view().starts_with(kByteOrderMark);
    size_t done = has_mark ? kByteOrderMark.size() : 0;
    try {
      for (;; feed_.Append(block, Appetite(block, done, limit))) {
        if (IsInsideCrlf(block, done)) ++done;
        const bool pauses = grows_ && feed_.at_end();
        if (pauses) splitter_->ExpectPause();
        done = splitter_->Split(block, done, feed_.at_end() && !grows_, limit);
        block.last = pauses && block.records.size() < limit;
        if (block.records.size() >= limit || feed_.at_end()) return done;
        if (block.text.size() < limits_.bytes || done == 0) continue;
        limit = RecordLimit(block.records.size());
        if (block.records.size() == limit) return done;
        if (block.text.size() > kMostBlockBytes + options_.max_record) throw ChunkTooLarge();
      }
    } catch (const SplitError& error) {
      block.Fail(error.at(), error);
      done = std::max<size_t>(done, block.records.empty() ? 0 : block.records.back().end);
      if (const auto saved = block.layout ? block.layout->SavedAt(block, done) : std::nullopt) {
        splitter_ = MakeSplitter(file_->format, options_, *saved);
      }
      return done;
    }
  }

  // A splitter takes a CR at the end of its text for a whole line end, and is spared the LF that may follow.
  bool IsInsideCrlf(const Block& block, size_t at) const {
    const std::string_view text = block.text.view();
    return is_text() && at < text.size() && text[at] == '\n' && (at > 0 ? text[at - 1] == '\r' : follows_cr_);
  }

  // The least count of records, `count` or more, with which the block may end.
  size_t RecordLimit(size_t count) const {
    const size_t over = (position_.records % limits_.multiple + count) % limits_.multiple;
    return over == 0 ? count : count + limits_.multiple - over;
  }

  // How much to add to the block. What it does not use is copied to the next, so this aims at just enough.
  size_t Appetite(const Block& block, size_t done, size_t limit) const {
    constexpr size_t kLeast = 4096;
    const size_t size = block.text.size();
    const size_t room = size < limits_.bytes ? limits_.bytes - size : limits_.bytes;
    const size_t expected = std::min(limit - block.records.size(), room) * record_size_;
    // A splitter starts an unfinished record over each time. Growing by half keeps that linear.
    const size_t held = size - done;
    const size_t growth = held <= options_.max_record ? std::min(held / 2, options_.max_record + 1 - held) : held / 2;
    return std::max(std::min(std::max(expected, kLeast), room), growth);
  }

  ReadOptions options_;
  const BlockLimits limits_;
  const bool grows_;
  const std::shared_ptr<Block::File> file_ = std::make_shared<Block::File>();
  TextFeed feed_;
  std::unique_ptr<Splitter> splitter_;
  std::optional<XlsxReader> sheet_;
  Position position_;
  bool follows_cr_ = false;
  size_t record_size_ = 128;  // A generous estimate.
};

BlockReader::BlockReader(const ReadOptions& options, std::string name, ByteSource& source, Position from,
                         BlockLimits limits)
    : impl_(std::make_unique<Impl>(options, std::move(name), source, std::move(from), limits)) {}

BlockReader::~BlockReader() = default;

void BlockReader::Next(Block& block) { impl_->Next(block); }

}  // namespace millrace
