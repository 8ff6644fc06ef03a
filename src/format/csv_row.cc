#include "format/csv_row.h"

#include <algorithm>

#include "base/text.h"
#include "format/lines.h"

namespace millrace {
namespace {

bool IsBlank(char byte) { return byte == ' ' || byte == '\t'; }

// Past the escape at `at` and the byte after it, or both bytes of a CRLF.
size_t PastEscape(std::string_view text, size_t at) { return NextLine(text, at + 1); }

// What a byte stands for after an escape, or nothing if the two are text.
std::optional<char> Escaped(char byte, const CsvDialect& dialect) {
  if (IsLineEnd(byte) || byte == dialect.escape || byte == dialect.quote) return byte;
  if (dialect.delimiter.find(byte) != std::string::npos) return byte;
  const size_t letter = dialect.escape == '\\' ? std::string_view("nrt").find(byte) : std::string_view::npos;
  return letter != std::string_view::npos ? std::optional("\n\r\t"[letter]) : std::nullopt;
}

size_t UnescapeEach(RawCell cell, const CsvDialect& dialect, char* out) {
  const std::string_view text = cell.text;
  size_t size = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == dialect.escape && at + 1 < text.size();
    const std::optional<char> meant = is_escape ? Escaped(text[at + 1], dialect) : std::nullopt;
    out[size++] = meant.value_or(text[at]);
    if (meant || (cell.quoted && text[at] == dialect.quote)) ++at;
  }
  return size;
}

class RowScanner {
 public:
  RowScanner(std::string_view text, const CsvDialect& dialect) : text_(text), dialect_(dialect) {}

  RowScan Scan(size_t most_cells, std::vector<RawCell>& cells) {
    if (dialect_.framed) SkipFrame();
    for (cells.clear();; at_ += dialect_.delimiter.size()) {
      if (cells.size() == most_cells) return {RowScan::Stop::kTooManyCells, at_};
      if (dialect_.padded) SkipBlanks();
      if (at_ < text_.size() && text_[at_] == dialect_.quote) {
        const size_t closing = FindClosingQuote();
        if (closing == std::string_view::npos) return {RowScan::Stop::kOpenQuote, text_.size()};
        cells.push_back({text_.substr(at_ + 1, closing - at_ - 1), true});
        at_ = closing + 1;
        SkipBlanks();
      } else {
        cells.emplace_back().text = TakeUnquoted();
      }
      if (AtRowEnd()) return {RowScan::Stop::kRowEnd, at_};
      if (!AtDelimiter()) return {RowScan::Stop::kTextAfterQuote, at_};
      if (dialect_.framed && SkipClosingFrame()) return {RowScan::Stop::kRowEnd, at_};
    }
  }

 private:
  bool AtRowEnd() const { return at_ == text_.size() || IsLineEnd(text_[at_]); }

  bool AtDelimiter() const {
    const std::string_view delimiter = dialect_.delimiter;
    return text_[at_] == delimiter[0] && (delimiter.size() == 1 || text_.substr(at_).starts_with(delimiter));
  }

  void SkipBlanks() {
    while (at_ < text_.size() && IsBlank(text_[at_]) && !AtDelimiter()) ++at_;
  }

  void SkipFrame() {
    SkipBlanks();
    if (AtRowEnd() || !AtDelimiter()) return;
    at_ += dialect_.delimiter.size();
  }

  // Moves only if the delimiter here is the last thing in the row.
  bool SkipClosingFrame() {
    const size_t start = at_;
    SkipFrame();
    SkipBlanks();
    if (AtRowEnd()) return true;
    at_ = start;
    return false;
  }

  size_t FindClosingQuote() const {
    const char quote = text_[at_];
    if (dialect_.escape) {
      for (size_t at = at_ + 1; at < text_.size(); ++at) {
        if (text_[at] == quote && (at + 1 == text_.size() || text_[at + 1] != quote)) return at;
        if (text_[at] == quote || text_[at] == dialect_.escape) ++at;
      }
      return std::string_view::npos;
    }
    size_t found = text_.find(quote, at_ + 1);
    while (found < text_.size() - 1 && text_[found + 1] == quote) found = text_.find(quote, found + 2);
    return found;
  }

  std::string_view TakeUnquoted() {
    const size_t begin = at_;
    if (dialect_.escape) {
      while (!AtRowEnd() && !AtDelimiter()) at_ = text_[at_] == dialect_.escape ? PastEscape(text_, at_) : at_ + 1;
    } else {
      while (!AtRowEnd() && !AtDelimiter()) ++at_;
    }
    std::string_view cell = text_.substr(begin, at_ - begin);
    while (dialect_.padded && !cell.empty() && IsBlank(cell.back())) cell.remove_suffix(1);
    return cell;
  }

  const std::string_view text_;
  const CsvDialect& dialect_;
  size_t at_ = 0;
};

}  // namespace

RowScan ScanRow(std::string_view text, const CsvDialect& dialect, size_t most_cells, std::vector<RawCell>& cells) {
  return RowScanner(text, dialect).Scan(most_cells, cells);
}

size_t Unescape(RawCell cell, const CsvDialect& dialect, char* out) {
  if (dialect.escape || !cell.quoted) return UnescapeEach(cell, dialect, out);
  const char quote = *dialect.quote;
  std::string_view text = cell.text;
  size_t size = 0;
  while (!text.empty()) {
    const size_t count = std::min(text.find(quote), text.size() - 1) + 1;
    size += text.copy(out + size, count);
    text.remove_prefix(std::min(count + 1, text.size()));
  }
  return size;
}

bool IsDrawn(std::string_view line, const CsvDialect& dialect) {
  if (dialect.rule.empty()) return false;
  line = Trim(line);
  const bool is_border = line.size() >= 3 && line.find_first_not_of("+-=") == std::string_view::npos;
  return line == dialect.rule || line == kCodeFence || (is_border && dialect.delimiter == "|");
}

bool IsEmptyRow(std::string_view line, std::string_view delimiter) {
  if (line == "\x1A") return true;  // DOS's end of file.
  while (!line.empty()) {
    if (line.starts_with(delimiter)) {
      line.remove_prefix(delimiter.size());
    } else if (IsBlank(line[0])) {
      line.remove_prefix(1);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace millrace
