// Text to JSON.

#include <algorithm>

#include "base/utf8.h"
#include "data/json.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/lenient_json.h"
#include "dialects/gingester/transformers/json.h"
#include "dialects/gingester/transformers/streams.h"
#include "engine/circuit/records.h"
#include "format/charset.h"
#include "format/json_lines_writer.h"
#include "format/json_stream.h"

namespace millrace::gingester {
namespace {

using circuit::Input;

void EncodeWithJavaNumbers(Batch& batch, Encoded& out) {
  std::vector<Batch::Column> columns = batch.columns();
  for (Batch::Column& column : columns) {
    Cell* cells = batch.arena().AllocateArray<Cell>(batch.rows());
    for (const Row row : batch.selection()) cells[row] = WithJavaNumbers(column.cells[row], batch.arena());
    column.cells = cells;
  }
  batch.Replace(batch.shape(), std::move(columns));
  EncodeJsonLines(batch, out);
}

// A string loses its quotes on the way to becoming text, so a run with one in it has to go item by item.
bool HasString(const Encoded& run) {
  return run.bytes.view().starts_with('"') || std::ranges::any_of(run.ends, [&](size_t end) {
           return end < run.bytes.size() && run.bytes.data()[end] == '"';
         });
}

void ReadStrictly(V v) {
  Input text(TextOf(v.in));
  circuit::ReadRecords(text, {.format = InputFormat::kJson,
                              .splitter = MakeDocumentSplitter(),
                              .encode = EncodeWithJavaNumbers,
                              .take = EmitRecords(v, JsonRecord, [](const Encoded& run) { return !HasString(run); })});
}

// Most texts are one document, which needs no reader.
bool EmitIfOneDocument(V v) {
  thread_local Arena arena;
  arena.Reset();
  Json only;
  try {
    only = TreeOf(ParseJson(v.in.text(), arena));
  } catch (const JsonError&) {
    return false;
  }
  v.Emit(Item::Json(only), "description", Item::Long(0));
  return true;
}

Behaviour ToJsonDocuments(Setup& s) {
  return [leniency = Leniency(s.Strings("features"))](V v) {
    if (leniency.is_strict()) {
      if (v.in.type() == kInput || !EmitIfOneDocument(v)) ReadStrictly(v);
      return;
    }
    Input text(TextOf(v.in));
    if (text.Peek().starts_with(kByteOrderMark)) text.Skip(kByteOrderMark.size());
    for (int64_t number = 0; const Json document = leniency.Read(text); circuit::HeedInterrupt()) {
      v.Emit(Item::Json(document), "description", Item::Long(number++));
    }
  };
}

Behaviour JsonStream(Setup& s) {
  const JsonPath path = ParseJsonPath(s.String("path"));
  if (EndsInFunction(path)) Refuse("a path that ends in a function cannot be streamed");
  return [path](V v) {
    StreamJson(TextOf(v.in), path, TreeOf, [&](const JsonMatch& match) {
      v.Emit(Item::Json(match.value), "description", Item::Text(match.place));
      circuit::HeedInterrupt();
    });
  };
}

void Interpret(JsonTree& json, const Leniency& leniency) {
  for (size_t i = 0; i < json.children().size(); ++i) {
    JsonTree& child = *json.children()[i].value;
    Interpret(child, leniency);
    const std::string& text = child.text();
    const bool is_word = text.empty() || text == "null" || text == "true" || text == "false";
    if (!child.is_text() || (!is_word && text.find_first_of("{[-0123456789") != 0)) continue;
    try {
      Input input(Item::Text(text.empty() ? "null" : text));
      json.SetAt(i, leniency.Read(input));
    } catch (const Error&) {
      continue;  // It stays text.
    }
  }
}

}  // namespace

Item JsonRecord(std::string_view json) {
  if (json[0] == '{' || json[0] == '[') {
    return Item::Json(JsonTree::Make(json[0] == '{' ? JsonType::kObject : JsonType::kArray, std::string(json)));
  }
  thread_local Arena arena;
  arena.Reset();
  return Item::Json(JsonTree::Of(ParseJson(json, arena)));
}

Family JsonReadingTransformers() {
  return {"Reading JSON",
          {
              {"InputStreamToJson", kInput, kJson, "features...", ToJsonDocuments},
              {"StringToJson", kText, kJson, "features...", ToJsonDocuments},
              {"BytesToJson", kBytes, kJson, "features...", ToJsonDocuments},
              {"JsonStream", kInput, kJson, "path", JsonStream},
              {"JsonDef", kAny, kJson, "json~",
               [](Setup& s) -> Behaviour { return [json = JsonTemplate(s)](V v) { v.Emit(Item::Json(json(v))); }; }},
              {"JsonInternpret", kJson, kJson, "features...",
               [](Setup& s) -> Behaviour {
                 return [leniency = Leniency(s.Strings("features"))](V v) {
                   Interpret(v.in.tree(), leniency);
                   v.Emit(v.in);
                 };
               }},
          }};
}

}  // namespace millrace::gingester
