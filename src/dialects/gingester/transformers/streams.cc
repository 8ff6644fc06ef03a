// Bytes and streams.

#include "dialects/gingester/transformers/streams.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "dialects/gingester/catalog.h"
#include "engine/circuit/records.h"
#include "format/charset.h"
#include "format/repair.h"
#include "storage/descriptor.h"

namespace millrace::gingester {
namespace {

using circuit::Input;
using circuit::InputOf;
constexpr size_t kNowhere = std::string_view::npos;

Item Decode(const Item& in, const std::string& charset) {
  if (in.type() == kBytes && charset.empty()) return Item::Text(RepairUtf8(in.text()));
  if (charset.empty()) return Item::Text(RepairUtf8(in.input().ReadAll()));
  return Item::Text(Input(circuit::Decoded(in.type() == kBytes ? InputOf(in) : in, charset)).ReadAll());
}

Behaviour Decoding(Setup& s) {
  return [charset = s.Charset()](V v) { v.Emit(Decode(v.in, charset)); };
}

template <Type kTo>
Behaviour Encoding(Setup& s) {
  if (!s.Charset().empty()) s.traits = 0;
  return [charset = s.Charset()](V v) {
    const Item bytes = kTo == kInput && charset.empty() ? v.in : Item::Bytes(Encode(v.in.text(), charset));
    v.Emit(kTo == kInput ? InputOf(bytes) : bytes);
  };
}

void StdIn(V v) {
  const auto read = [](std::span<char> into) {
    circuit::Sleep(Duration::max(), STDIN_FILENO);
    return ReadSome(STDIN_FILENO, into, "standard input");
  };
  v.Emit(InputOf(read), "description", Item::Text("stdin"));
}

void InputToSink(V v) {
  const auto sink = EmitSink(v);
  v.in.input().Drain([&](std::string_view bytes) { sink->Write(bytes); });
  sink->Close();
}

void SinkToBytes(V v) {
  const auto bytes = std::make_shared<std::string>();
  v.in.sink().Attach(circuit::Destination(
      [bytes](std::string_view more) { bytes->append(more); },
      [bytes, out = v.out, context = v.context] { out.Emit(context, Item::Bytes(std::move(*bytes))); }));
}

Behaviour SinkToInput(Setup& /*setup*/) {
  return [open = std::make_shared<std::atomic<size_t>>()](V v) {
    // While an earlier pipe is open, the reader is busy with that, and there is no point in waiting for it.
    const Duration patience = std::chrono::milliseconds((*open)++ == 0 ? 500 : 0);
    const std::shared_ptr<void> counted(nullptr, [open](void*) { --*open; });
    const circuit::Pipe pipe = circuit::MakePipe(patience, /*is_fed_from_upstream=*/true);
    v.Emit(pipe.reader);
    v.in.sink().Attach(circuit::Destination([writer = pipe.writer](std::string_view bytes) { writer->Write(bytes); },
                                            [writer = pipe.writer, counted] { writer->Close(); }));
  };
}

Behaviour ToLines(Setup& s) {
  return [charset = s.Charset()](V v) {
    Input text(TextOf(v.in, charset));
    circuit::ReadRecords(text,
                         {.format = InputFormat::kText,
                          .splitter = MakeTextSplitter({.max_record = 1 << 30}, {}),
                          .encode =
                              [](Batch& batch, Encoded& out) {
                                for (const Row row : batch.selection()) {
                                  out.bytes.Append(batch.columns()[0].cells[row].text());
                                  out.bytes.Append('\n');
                                  out.EndRecord();
                                }
                              },
                          .take = EmitRecords(v, [](std::string_view line) { return Item::Text(std::string(line)); })});
  };
}

Behaviour SplitStream(Setup& s) {
  return [delimiter_of = s.Template("delimiter"), most = s.Integer("maxSplits", 0)](V v) {
    const std::string delimiter = delimiter_of(v);
    if (delimiter.empty()) Fail("the delimiter is empty");
    Input& whole = v.in.input();
    bool more = true;
    for (int64_t number = 0; std::exchange(more, false); ++number) {
      if (number == most && most > 0) return v.Emit(v.in, "description", Item::Text("remaining"));
      // What may be the start of a delimiter stays in the stream until more has come.
      const auto next = [&](size_t room) {
        const std::string_view ahead = more ? "" : whole.Peek(delimiter.size()).substr(0, room + delimiter.size());
        const size_t found = ahead.find(delimiter);
        const size_t safe = ahead.size() < delimiter.size() ? ahead.size() : ahead.size() - delimiter.size() + 1;
        const std::string_view piece = ahead.substr(0, std::min({found, safe, room}));
        more = more || found == piece.size();
        whole.Skip(piece.size() + (found == piece.size() ? delimiter.size() : 0));
        return piece;
      };
      EmitInline(v, [&](std::span<char> into) { return next(into.size()).copy(into.data(), into.size()); },
                 {{"description", Item::Long(number)}});
      while (!next(1 << 20).empty()) {
      }
      if (number % 4096 == 4095) circuit::HeedInterrupt();
    }
  };
}

Behaviour JoinStreams(Setup& s) {
  return [delimiter = s.String("delimiter"), sink = std::shared_ptr<circuit::Sink>(), is_first = true](V v) mutable {
    if (v.opening()) {
      sink = EmitSink(v);
      return;
    }
    if (v.finishing()) return sink->Close();
    if (!std::exchange(is_first, false)) sink->Write(delimiter);
    if (v.run == nullptr) return v.in.input().Drain([&](std::string_view bytes) { sink->Write(bytes); });
    const std::string_view lines = v.run->bytes.view().substr(0, v.run->bytes.size() - 1);
    if (delimiter == "\n") return sink->Write(lines);
    sink->Write(ReplaceAll(lines, "\n", delimiter));
  };
}

Item Concatenated(const Item& first, const Item& second) {
  return InputOf([first, second](std::span<char> into) {
    const size_t count = first.input().Read(into);
    return count > 0 ? count : second.input().Read(into);
  });
}

Behaviour SkipBytes(Setup& s) {
  return [count = s.Has("skip") ? s.Integer("skip", 0) : INT64_MAX](V v) {
    for (size_t left = count, size = 0; left > 0 && (size = std::min(left, v.in.input().Peek().size())) > 0;
         left -= size) {
      v.in.input().Skip(size);
    }
    v.Emit(v.in);
  };
}

// `cut` gives the size of the start that is wanted of a text, or kNowhere if it needs more.
Behaviour Peeking(Setup& s, std::function<size_t(std::string_view text)> cut, std::string (*tidy)(std::string)) {
  return [key = CheckStashKey(s.String("stash")), charset = s.Charset(), cut = std::move(cut), tidy](V v) {
    for (size_t wanted = 1;;) {
      const std::string_view ahead = v.in.input().Peek(wanted);
      const bool at_end = ahead.size() < wanted;
      const Item text = Decode(Item::Bytes(std::string(ahead)), charset);
      const size_t size = cut(text.text());
      if (size != kNowhere || at_end) return v.Emit(Item::Text(tidy(text.text().substr(0, size))), key, v.in);
      wanted = ahead.size() + std::max<size_t>(ahead.size() >= (64 << 10) ? ahead.size() : 0, 1);
    }
  };
}

Behaviour PeekString(Setup& s) {
  // The last character may be only the first bytes of one, so it is trusted only if it is ASCII.
  const auto cut = [length = static_cast<size_t>(s.Integer("length", 0))](std::string_view text) {
    const size_t size = FirstCharacters(text, length).size();
    return size < text.size() || (CountCharacters(text) == length && (size == 0 || text.back() > 0)) ? size : kNowhere;
  };
  return Peeking(s, cut, [](std::string text) { return text; });
}

Behaviour PeekLines(Setup& s) {
  const auto cut = [lines = s.Integer("lines", 1)](std::string_view text) {
    size_t end = 0;
    for (int64_t line = 0; line < lines; ++line) {
      end = text.find_first_of("\r\n", end);
      if (end == kNowhere) return end;
      end += text.substr(end).starts_with("\r\n") ? 2 : 1;
    }
    return end;
  };
  return Peeking(s, cut, [](std::string text) {
    text = ReplaceAll(ReplaceAll(text, "\r\n", "\n"), "\r", "\n");
    if (text.ends_with('\n')) text.pop_back();
    return text;
  });
}

}  // namespace

Input::Source TextOf(const Item& in, const std::string& charset) {
  const Item stream = in.type() == kInput ? in : InputOf(in);
  const std::string_view first = charset.empty() ? stream.input().Peek() : "";
  const bool may_be_marked = first.starts_with('\xFF') || first.starts_with('\xFE');
  return circuit::Decoded(stream, may_be_marked ? CharsetOfFile(stream.input().Peek(4), "") : charset);
}

void EmitInline(V v, Input::Source source, Stash stash) {
  const Item stream = InputOf(std::move(source));
  v.Emit(stream, std::move(stash));
  stream.input().Expire();
}

std::shared_ptr<circuit::Sink> EmitSink(V v, Stash stash) {
  auto sink = std::make_shared<circuit::Sink>();
  v.Emit(Item::Of(sink), std::move(stash));
  return sink;
}

std::function<void(const Encoded&)> EmitRecords(V v, Item (*make)(std::string_view),
                                                bool (*is_fit_run)(const Encoded&)) {
  return [&v, make, is_fit_run, number = int64_t{0}](const Encoded& run) mutable {
    if (v.out.takes_runs() && (is_fit_run == nullptr || is_fit_run(run))) {
      number += std::ssize(run.ends);
      return v.out.EmitRun(v.context, run);
    }
    size_t start = 0;
    for (const size_t end : run.ends) {
      v.Emit(make(run.bytes.view().substr(start, end - 1 - start)), "description", Item::Long(number++));
      start = end;
    }
  };
}

void ReadSinkWhenClosed(V v) {
  const circuit::Pipe pipe = circuit::MakePipe(Duration::zero());
  v.in.sink().Attach(circuit::Destination([pipe](std::string_view bytes) { pipe.writer->Write(bytes); },
                                          [pipe, out = v.out, context = v.context] {
                                            pipe.writer->Close();
                                            out.Emit(context, pipe.reader);
                                          }));
}

std::string Encode(const std::string& text, const std::string& charset) {
  if (charset.empty()) return text;
  // Java writes UTF-16 big-endian after a mark, and a question mark for what a charset lacks.
  const bool has_mark = EqualsIgnoringCase(charset, "UTF-16");
  const char* name = has_mark ? "UTF-16BE" : EqualsIgnoringCase(charset, "UTF-32") ? "UTF-32BE" : charset.c_str();
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(name, &status));
  ucnv_setSubstString(converter.getAlias(), u"?", 1, &status);
  const icu::UnicodeString wide = icu::UnicodeString::fromUTF8(has_mark && !text.empty() ? "\uFEFF" + text : text);
  std::string bytes(UCNV_GET_MAX_BYTES_FOR_STRING(wide.length(), ucnv_getMaxCharSize(converter.getAlias())), '\0');
  bytes.resize(wide.extract(bytes.data(), static_cast<int32_t>(bytes.size()), converter.getAlias(), status));
  return bytes;
}

Family StreamTransformers() {
  return {
      "Bytes and streams",
      {
          {"StdIn", kAny, kInput, "", StdIn},
          {"StringToBytes", kText, kBytes, "; charset", Encoding<kBytes>, kPassesRuns},
          {"StringToInputStream", kText, kInput, "; charset", Encoding<kInput>, kPassesRuns},
          {"BytesToString", kBytes, kText, "; charset", Decoding},
          {"InputStreamToString", kInput, kText, "; charset", Decoding},
          {"BytesToInputStream", kBytes, kInput, "", [](const Item& in) { return InputOf(in); }, kPassesRuns},
          {"InputStreamToBytes", kInput, kBytes, "", [](const Item& in) { return Item::Bytes(in.input().ReadAll()); }},
          {"InputStreamToOutputStream", kInput, kSink, "", InputToSink, kInline},
          {"BytesFromOutputStream", kSink, kBytes, "", SinkToBytes},
          {"InputStreamFromOutputStream", kSink, kInput, "", SinkToInput},
          {"BytesFilterEmptyOut", kBytes, kBytes, "",
           [](V v) {
             if (!v.in.text().empty()) v.Emit(v.in);
           }},
          {"InputStream.ToLines", kInput, kText, "; charset", ToLines},
          {"InputStreamSplit", kInput, kInput, R"([delimiter~="\n"] [maxSplits=0])", SplitStream, kInline},
          {"InputStream.Join", kInput, kSink, R"(delimiter="\n")", JoinStreams,
           kOpens | kFinishes | kInline | kTakesRuns},
          {"InputStreamAppend", kInput, kInput, R"(append~="\n")",
           [](Setup& s) -> Behaviour {
             return [text = s.Template("append")](V v) { v.Emit(Concatenated(v.in, InputOf(Item::Text(text(v))))); };
           }},
          {"InputStreamPrepend", kInput, kInput, R"(prepend~="\n")",
           [](Setup& s) -> Behaviour {
             return [text = s.Template("prepend")](V v) { v.Emit(Concatenated(InputOf(Item::Text(text(v))), v.in)); };
           }},
          {"InputStreamSkip", kInput, kInput, "skip#", SkipBytes},
          {"InputStreamDrain", kInput, kInput, "bufferSize#",
           [](const Item& in) {
             in.input().Drain([](std::string_view) {});
             return in;
           }},
          {"InputStream.PeekBytes", kInput, kBytes, "bytes# [reuseBuffer=false] stash=stash",
           [](Setup& s) -> Behaviour {
             return [count = s.Integer("bytes", 0), key = CheckStashKey(s.String("stash"))](V v) {
               v.Emit(Item::Bytes(std::string(v.in.input().Peek(count).substr(0, count))), key, v.in);
             };
           },
           kOrdinal},
          {"InputStream.PeekString", kInput, kText, "length# stash=stash ; charset", PeekString, kOrdinal},
          {"InputStream.PeekLines", kInput, kText, "lines# [bufferSize#] stash=stash ; charset", PeekLines, kOrdinal},
          {"OutputStream.Write", kAny, kSame, "target message~ newline!=true",
           [](Setup& s) -> Behaviour {
             return
                 [key = s.KeyOf("target"), message = s.Template("message"), end = s.Flag("newline") ? "\n" : ""](V v) {
                   key.Fetch(v.context, kOutput).output().Write(message(v) + end);
                   v.Emit(v.in);
                 };
           }},
          {"OutputStream.Close", kAny, kSame, "target",
           [](Setup& s) -> Behaviour {
             return [key = s.KeyOf("target")](V v) {
               key.Fetch(v.context, kOutput).output().Close();
               v.Emit(v.in);
             };
           }},
      }};
}

}  // namespace millrace::gingester
