// Finds the records in a JSON document of any size.
//
// Around the records, the document is checked token by token against JSON's grammar, and nothing of it is kept but the
// open brackets. A record is one token here: a vector pass finds its end, and the parser checks it later, in parallel.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"
#include "data/json_scan.h"
#include "format/block_start.h"
#include "format/json_end.h"
#include "format/splitter.h"
#include "format/stream_path.h"

namespace millrace {
namespace {

// What the grammar allows next. Checkpoints hold these numbers.
enum class Expect : uint8_t {
  kDocument = 0,
  kAnotherDocument = 1,
  kValue = 2,
  kValueOrClose = 3,
  kKey = 4,
  kKeyOrClose = 5,
  kColon = 6,
  kCommaOrClose = 7,
};

constexpr size_t kUnfinished = JsonEndFinder::kUnfinished;

bool IsOpener(char byte) { return byte == '{' || byte == '['; }
char CloserOf(char opener) { return opener == '{' ? '}' : ']'; }

// Whether it ends a number, true, false or null.
bool EndsWord(char byte) {
  return byte == ',' || byte == ']' || byte == '}' || byte == ':' || byte == '"' || IsOpener(byte) || IsJsonSpace(byte);
}

bool StartsValue(char byte) {
  return IsOpener(byte) || (byte >= '0' && byte <= '9') || byte == '"' || byte == '-' || byte == 't' || byte == 'f' ||
         byte == 'n';
}

class JsonSplitter final : public Splitter {
 public:
  JsonSplitter(std::shared_ptr<const ReadOptions> options, const Value& saved)
      : options_(std::move(options)),
        watch_(WatchForKeys(*options_)),
        max_record_(std::min<uint64_t>(options_->max_record, UINT32_MAX)),
        path_(options_->path, saved["at"]),
        open_(saved["open"].text()),
        expect_(static_cast<Expect>(saved["expect"].uint64())) {}

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    if (block.layout == nullptr)
      block.layout = std::make_shared<BlockStart<JsonSplitter>>(options_, watch_, Save(), from);
    Scan(block.text.view(), from, at_end, block.records, [&] { return block.records.size() >= limit; });
    if (at_end && at_ == text_.size()) CheckEnd();
    return at_;
  }

  Value Save() const override {
    return Value::Object({{"open", open_}, {"expect", static_cast<int>(expect_)}, {"at", path_.Save()}});
  }

  // For BlockStart.
  void Replay(std::string_view text, size_t from, size_t to) {
    Records records;
    Scan(text, from, true, records, [&] { return at_ >= to; });
  }

 private:
  using Records = std::vector<Block::Span>;

  template <typename IsEnough>
  void Scan(std::string_view text, size_t from, bool at_end, Records& records, IsEnough is_enough) {
    text_ = text;
    at_ = from;
    at_end_ = at_end;
    do {
      while (at_ < text_.size() && IsJsonSpace(text_[at_])) ++at_;
    } while (at_ < text_.size() && !is_enough() && TakeToken(records));
  }

  // These three return false, with nothing changed that Save shows, if the token goes on past the text.

  bool TakeToken(Records& records) {
    const char byte = text_[at_];
    switch (expect_) {
      case Expect::kCommaOrClose:
        if (byte != ',') return Close(open_.back() == '{' ? "a comma or }" : "a comma or ]");
        return Pass(open_.back() == '{' ? Expect::kKey : Expect::kValue);
      case Expect::kColon:
        if (byte != ':') Unexpected("a colon");
        return Pass(Expect::kValue);
      case Expect::kKeyOrClose:
        return byte == '"' ? TakeKey() : Close("a key in double quotes");
      case Expect::kKey:
        if (byte != '"') Unexpected("a key in double quotes after the comma");
        return TakeKey();
      case Expect::kValueOrClose:
        return StartsValue(byte) ? TakeValue(records) : Close("a value");
      case Expect::kAnotherDocument:
        // Without a path, arrays in a row may be records or may hold them.
        if (byte == '{' || (byte == '[' && !path_.is_default())) return TakeValue(records);
        throw SplitError(
            at_, fmt::format("the JSON document is complete, but {} follows it", Found()),
            byte == ','   ? "put [ and ] around the records"
            : byte == '[' ? "if each array is a record, set the format to jsonl; if its items are, set the path to $[*]"
                          : "if each line of the file is a record, set the format to jsonl");
      default:
        if (!StartsValue(byte)) Unexpected(byte == ']' && open_.ends_with('[') ? "a value after the comma" : "a value");
        return TakeValue(records);
    }
  }

  bool TakeKey() {
    const size_t length = TokenLength();
    if (length == kUnfinished) return false;
    path_.OnKey(open_, CheckScalar(length));
    return Pass(Expect::kColon, length);
  }

  bool TakeValue(Records& records) {
    const char first = text_[at_];
    const bool is_record = path_.Selects(open_, first);
    if (!is_record && IsOpener(first)) return Open(first);
    const size_t length = TokenLength();
    if (length == kUnfinished) return false;
    if (is_record) {
      records.push_back({static_cast<uint32_t>(at_), static_cast<uint32_t>(at_ + length)});
    } else {
      CheckScalar(length);
    }
    path_.OnValue(open_, first);
    return Pass(AfterValue(), length);
  }

  bool Open(char bracket) {
    if (open_.size() == kMaxNesting) TooDeep();
    path_.OnValue(open_, bracket);
    open_.push_back(bracket);
    return Pass(bracket == '{' ? Expect::kKeyOrClose : Expect::kValueOrClose);
  }

  bool Close(std::string_view expected) {
    if (text_[at_] != CloserOf(open_.back())) Unexpected(expected);
    path_.OnClose(open_);
    open_.pop_back();
    return Pass(AfterValue());
  }

  bool Pass(Expect next, size_t length = 1) {
    expect_ = next;
    at_ += length;
    return true;
  }

  Expect AfterValue() const { return open_.empty() ? Expect::kAnotherDocument : Expect::kCommaOrClose; }

  // Looks no further than the limit, so that which fault is found does not depend on how much text there is.
  size_t TokenLength() {
    const std::string_view window = text_.substr(at_, max_record_ + 1);
    const size_t length =
        IsOpener(window[0]) || window[0] == '"' ? finder_.Find(window, kMaxNesting - open_.size()) : WordLength(window);
    if (length == JsonEndFinder::kTooDeep) TooDeep();
    if ((length == kUnfinished ? window.size() : length) > max_record_) TooLarge();
    if (length == kUnfinished && at_end_) {
      throw SplitError(at_, "the file ends inside the JSON value that starts here",
                       "it may have been cut short, or the value lacks a closing quote or bracket");
    }
    return length;
  }

  // Inside a container, a number at the very end of the file may have lost digits.
  size_t WordLength(std::string_view window) {
    const size_t length = std::find_if(window.begin() + word_scanned_, window.end(), EndsWord) - window.begin();
    const bool is_whole = length < window.size() || (at_end_ && open_.empty());
    word_scanned_ = is_whole ? 0 : length;
    return is_whole ? length : kUnfinished;
  }

  // For a token outside the records. Returns its text, decoded.
  std::string_view CheckScalar(size_t length) {
    const std::string_view token = text_.substr(at_, length);
    if (IsJsonNumber(token) || token == "true" || token == "false" || token == "null") return token;
    if (!IsUtf8(token)) {
      throw SplitError(at_, "a key or a value is not valid in the file's charset",
                       "set the charset option to the one that the file was saved in");
    }
    if (token[0] == '"' && SkipPlainText(&token[1]) == &token.back()) return token.substr(1, length - 2);
    try {
      scratch_.Reset();
      return ParseJson(token, scratch_).text();
    } catch (const JsonError& error) {
      throw SplitError(at_ + error.at(), error.what());
    }
  }

  void CheckEnd() const {
    if (!open_.empty()) {
      throw SplitError(at_, fmt::format("the file ends before the closing {} of its JSON", CloserOf(open_.back())),
                       "it may have been cut short");
    }
    if (options_->rules.path_may_match_nothing) return;
    if (const std::optional<Error> miss = path_.Miss()) throw SplitError(at_, miss->what(), miss->hint());
  }

  // One byte is all that is sure to have been read, and a message must not depend on how the reads fell.
  std::string Found() const {
    return static_cast<uint8_t>(text_[at_]) < 0x80 ? Quoted(text_.substr(at_, 1)) : "a character that is not ASCII";
  }

  [[noreturn]] void Unexpected(std::string_view expected) const {
    throw SplitError(
        at_, fmt::format("not valid JSON: expected {}, but found {}", expected, Found()),
        expect_ == Expect::kDocument ? "check the format, and remove any title, comment or fence above the JSON" : "");
  }

  [[noreturn]] void TooDeep() const {
    throw SplitError(at_, fmt::format("JSON nesting is deeper than {} levels", kMaxNesting));
  }

  [[noreturn]] void TooLarge() const {
    throw SplitError(at_, fmt::format("a JSON value is larger than max_record, {}", FormatSize(max_record_)),
                     "if it holds the records, set the path to them, as in $.orders[*]; if it is one, look for a "
                     "missing quote or bracket, or raise max_record");
  }

  const std::shared_ptr<const ReadOptions> options_;
  const std::shared_ptr<const DriftWatch> watch_;
  const size_t max_record_;

  StreamPath path_;
  std::string open_;  // The brackets of the open containers, outermost first.
  Expect expect_;

  // How far an unfinished token has been scanned. A new splitter scans it again.
  JsonEndFinder finder_;
  size_t word_scanned_ = 0;

  // Of the current call.
  std::string_view text_;
  size_t at_ = 0;
  bool at_end_ = false;
  Arena scratch_;
};

}  // namespace

std::unique_ptr<Splitter> MakeJsonSplitter(const ReadOptions& options, const Value& saved) {
  return std::make_unique<JsonSplitter>(std::make_shared<const ReadOptions>(options), saved);
}

}  // namespace millrace
