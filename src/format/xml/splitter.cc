// Finds the records in an XML document of any size.
//
// Around the records every token is checked, and nothing is kept but the names of the open elements. Inside a record
// only its own end tag is looked for. The parser checks the rest later, in parallel, so damage there costs one record.

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"
#include "format/block_start.h"
#include "format/charset.h"
#include "format/splitter.h"
#include "format/xml/layout.h"
#include "format/xml/path.h"
#include "format/xml/scanner.h"

namespace millrace {
namespace {

using Token = XmlToken::Kind;

// Every checkpoint holds the DOCTYPE and the names of the open elements.
constexpr size_t kLargestDoctype = 256 << 10;
constexpr size_t kLongestName = 1024;

constexpr size_t kSampleSize = 64 << 10;

// The size of a comment, a CDATA section or the like, or 0 if it is unfinished. Damage is left to the parser.
size_t SizeOfSection(std::string_view text) {
  try {
    return ScanXml(text).size;
  } catch (const Error&) {
    return 1;
  }
}

// The size of the element that `text` starts with, whose first token is `start`. 0 if it is unfinished.
size_t SizeOfElement(std::string_view text, const XmlToken& start) {
  size_t at = start.size;
  for (size_t depth = start.kind == Token::kStart ? 1 : 0; depth > 0;) {
    at = text.find('<', at);
    if (at >= text.size() - 1) return 0;
    const std::string_view rest = text.substr(at);
    const std::string_view name = rest.substr(rest[1] == '/' ? 2 : 1);
    size_t size = 1;
    if (rest[1] == '!' || rest[1] == '?') {
      size = SizeOfSection(rest);
    } else if (name.size() > start.name.size() && name[0] == start.name[0] && !IsXmlNameByte(name[start.name.size()]) &&
               name.starts_with(start.name)) {
      const XmlToken tag = ScanXml(rest);
      if (tag.kind == Token::kStart) ++depth;
      if (tag.kind == Token::kEnd) --depth;
      size = tag.size;
    }
    if (size == 0) return 0;
    at += size;
  }
  return at;
}

class XmlSplitter final : public Splitter {
 public:
  XmlSplitter(std::shared_ptr<const ReadOptions> options, const Value& saved)
      : options_(std::move(options)),
        max_record_(options_->max_record),
        watch_(WatchForKeys(*options_)),
        path_(options_->path, saved["at"]),
        doctype_text_(saved["doctype"].text()),
        doctype_(std::make_shared<XmlDoctype>(doctype_text_)),
        has_root_(saved["has_root"].boolean()) {
    for (const Value& name : saved["open"].items()) open_.push_back(name.text());
  }

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    if (block.layout == nullptr) block.layout = layout_ = LayoutFrom(from);
    charset_ = block.file->charset;
    at_end_ = at_end;
    try {
      Scan(block.text.view(), from, block.records, limit);
      if (at_end && at_ == text_.size()) CheckEnd();
    } catch (const Error& error) {
      throw SplitError(at_, error.what(), error.hint());
    }
    return at_;
  }

  void ExpectPause() override { pauses_ = true; }

  Value Save() const override {
    return Value::Object({{"open", Value::Array({open_.begin(), open_.end()})},
                          {"at", path_.Save()},
                          {"doctype", doctype_text_},
                          {"has_root", has_root_}});
  }

  // For BlockStart.
  void Replay(std::string_view text, size_t from, size_t to) {
    Records records;
    at_end_ = is_replay_ = true;
    Scan(text.substr(0, to), from, records, SIZE_MAX);
  }

 private:
  using Records = std::vector<Block::Span>;

  std::shared_ptr<XmlLayout> LayoutFrom(size_t from) const {
    auto layout = std::make_shared<BlockStart<XmlSplitter, XmlLayout>>(options_, watch_, Save(), from);
    layout->options = options_;
    layout->doctype = doctype_;
    return layout;
  }

  void Scan(std::string_view text, size_t from, Records& records, size_t limit) {
    text_ = text;
    for (at_ = from; at_ < text_.size() && records.size() < limit;) {
      // Looks no further than the limit, so that which fault is found does not depend on how much text there is.
      const std::string_view window = text_.substr(at_, max_record_ + 1);
      const size_t size = window[0] == '<' ? TakeMarkup(window, records) : TakeText(window);
      if (size == 0) break;
      at_ += size;
    }
  }

  // The Take functions return how much they have dealt with: 0, with nothing changed, if they need more text.

  size_t TakeMarkup(std::string_view window, Records& records) {
    const XmlToken token = ScanXml(window);
    if (!IsWhole(token.size, window, "markup")) return 0;
    if (token.opens()) return TakeElement(window, token, records);
    if (token.kind == Token::kEnd) Close(token.name);
    if (token.kind == Token::kDoctype) ReadDoctype(token.body);
    if (token.kind == Token::kCData && open_.empty()) RefuseText();
    return token.size;
  }

  size_t TakeElement(std::string_view window, const XmlToken& tag, Records& records) {
    const size_t depth = open_.size();
    if (path_.needs_sample() && !is_replay_) {
      const std::string_view rest = text_.substr(at_);
      if (rest.size() < kSampleSize && !at_end_ && !pauses_) return 0;
      XmlPath::CheckDefault(rest.substr(0, kSampleSize));
    }
    CheckName(tag.name);
    const bool is_record = path_.Selects(depth, tag.name);
    const size_t size = is_record ? SizeOfElement(window, tag) : tag.size;
    if (!IsWhole(size, window, "element")) return 0;
    path_.OnStart(depth, tag.name);
    has_root_ = true;
    if (is_record) {
      records.push_back({static_cast<uint32_t>(at_), static_cast<uint32_t>(at_ + size)});
    } else if (tag.kind == Token::kEmpty) {
      path_.OnEnd(depth);
    } else if (depth < kMaxNesting) {
      open_.emplace_back(tag.name);
    } else {
      throw Error(Fault::kBadFile, fmt::format("XML nesting is deeper than {} levels", kMaxNesting));
    }
    return size;
  }

  size_t TakeText(std::string_view window) {
    if (open_.empty() && !IsXmlSpace(window[0])) {
      if (window[0] == '\x1A') return 1;                                     // DOS's end of file.
      if (window.starts_with(kByteOrderMark)) return kByteOrderMark.size();  // Where files were joined.
      if (!at_end_ && kByteOrderMark.starts_with(window) && window.size() <= max_record_) return 0;
      RefuseText();
    }
    if (window[0] == '&' && !is_replay_) return TakeReference(window);
    const auto ends = [&](char byte) { return open_.empty() ? !IsXmlSpace(byte) : byte == '<' || byte == '&'; };
    return std::find_if(window.begin() + 1, window.end(), ends) - window.begin();
  }

  // Text outside the records is dropped, but an entity there could stand for more of them.
  size_t TakeReference(std::string_view window) {
    const size_t end = std::find_if_not(window.begin() + 1, window.end(), IsXmlNameByte) - window.begin();
    if (!IsWhole(end < window.size() ? end : 0, window, "reference")) return 0;
    if (end == 1 || window[end] != ';') return 1;
    std::vector<std::string_view> texts{window.substr(0, end + 1)};
    for (size_t i = 0; i < texts.size(); ++i) {
      constexpr size_t kMostEntities = 256;
      if (texts[i].find('<') != std::string_view::npos || i == kMostEntities) {
        throw Error(Fault::kBadFile, fmt::format("{} may stand for records", Quoted(texts[0])), "write them out");
      }
      scratch_.Clear();
      for (std::string_view rest = texts[i]; !rest.empty();) {
        const std::string_view name = DecodeXml(rest, XmlPlace::kText, scratch_);
        if (!name.empty()) texts.push_back(doctype_->Entity(name));
      }
    }
    return end + 1;
  }

  // Whether something that `window` starts with has been found to end, `size` bytes on.
  bool IsWhole(size_t size, std::string_view window, std::string_view what) const {
    if ((size == 0 ? window.size() : size) > max_record_) {
      throw Error(Fault::kBadFile,
                  fmt::format("the {} that starts here is larger than max_record, {}", what, FormatSize(max_record_)),
                  "if it holds the records, set the path to them, as in $.orders.order[*]; otherwise look for a "
                  "missing end tag, or raise max_record");
    }
    if (size == 0 && at_end_) {
      throw Error(Fault::kBadFile, fmt::format("the file ends inside the {} that starts here", what),
                  "the file may have been cut short, or an end tag is missing");
    }
    return size > 0;
  }

  void CheckName(std::string_view name) const {
    if (name.size() > kLongestName) {
      throw Error(Fault::kBadFile, fmt::format("the name of an element is longer than {} bytes", kLongestName));
    }
    if (!IsUtf8(name)) throw Error(Fault::kBadFile, "the name of an element " + NotValidIn(charset_));
  }

  void Close(std::string_view name) {
    if (open_.empty() || open_.back() != name) {
      CheckName(name);
      throw Error(Fault::kBadFile,
                  open_.empty() ? fmt::format("not valid XML: </{}> closes nothing", name)
                                : fmt::format("not valid XML: expected </{}>, but found </{}>", open_.back(), name));
    }
    open_.pop_back();
    path_.OnEnd(open_.size());
  }

  void ReadDoctype(std::string_view text) {
    if (text.find('[') == std::string_view::npos || text == doctype_text_) return;
    if (has_root_) {
      throw Error(Fault::kBadFile, "a DOCTYPE has declarations that the top of the file lacks",
                  "put each document in a file of its own");
    }
    if (text.size() > kLargestDoctype) {
      throw Error(Fault::kBadFile, fmt::format("the DOCTYPE is larger than {}", FormatSize(kLargestDoctype)));
    }
    if (!IsUtf8(text)) throw Error(Fault::kBadFile, "the DOCTYPE " + NotValidIn(charset_));
    doctype_ = std::make_shared<XmlDoctype>(text);
    if (layout_) layout_->doctype = doctype_;
    doctype_text_ = text;
  }

  [[noreturn]] void RefuseText() const {
    throw Error(Fault::kBadFile,
                fmt::format("not valid XML: text stands {} the root element", has_root_ ? "after" : "before"),
                has_root_ ? "remove it" : "check the format, and remove any title above the XML");
  }

  void CheckEnd() const {
    if (!open_.empty()) {
      throw Error(Fault::kBadFile, fmt::format("the file ends before </{}>", open_.back()),
                  "it may have been cut short");
    }
    if (const std::optional<Error> miss = path_.Miss()) throw Error(*miss);
  }

  const std::shared_ptr<const ReadOptions> options_;
  const size_t max_record_;
  const std::shared_ptr<const DriftWatch> watch_;

  XmlPath path_;
  std::vector<std::string> open_;  // The elements around the current place, outermost first.
  std::string doctype_text_;       // Only if it declares something.
  std::shared_ptr<const XmlDoctype> doctype_;
  bool has_root_;

  std::shared_ptr<XmlLayout> layout_;  // Of the block that is being filled.
  bool pauses_ = false;
  bool is_replay_ = false;

  // Of the current call.
  std::string_view text_;
  std::string_view charset_;
  size_t at_ = 0;
  bool at_end_ = false;
  Buffer scratch_;
};

}  // namespace

std::shared_ptr<const Layout> RecallXmlLayout(const ReadOptions& options, const Value& saved) {
  auto layout = std::make_shared<XmlLayout>();
  layout->options = std::make_shared<const ReadOptions>(options);
  layout->doctype = std::make_shared<XmlDoctype>(saved["doctype"].text());
  return layout;
}

std::unique_ptr<Splitter> MakeXmlSplitter(const ReadOptions& options, const Value& saved) {
  return std::make_unique<XmlSplitter>(std::make_shared<const ReadOptions>(options), saved);
}

}  // namespace millrace
