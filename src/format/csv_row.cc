#include "format/csv_row.h"

#include <algorithm>

#include "format/lines.h"

namespace millrace {
namespace {

bool IsBlank(char byte) { return byte == ' ' || byte == '\t'; }

class RowScanner {
 public:
  RowScanner(std::string_view text, const CsvDialect& dialect) : text_(text), dialect_(dialect) {}

  RowScan Scan(size_t most_cells, std::vector<RawCell>& cells) {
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
        cells.push_back({TakeUnquoted()});
      }
      if (AtRowEnd()) return {RowScan::Stop::kRowEnd, at_};
      if (!AtDelimiter()) return {RowScan::Stop::kTextAfterQuote, at_};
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

  size_t FindClosingQuote() const {
    const char quote = text_[at_];
    size_t found = text_.find(quote, at_ + 1);
    while (found < text_.size() - 1 && text_[found + 1] == quote) found = text_.find(quote, found + 2);
    return found;
  }

  std::string_view TakeUnquoted() {
    const size_t begin = at_;
    while (!AtRowEnd() && !AtDelimiter()) ++at_;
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

size_t Unescape(std::string_view text, char quote, char* out) {
  size_t size = 0;
  while (!text.empty()) {
    const size_t count = std::min(text.find(quote), text.size() - 1) + 1;
    size += text.copy(out + size, count);
    text.remove_prefix(std::min(count + 1, text.size()));
  }
  return size;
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
