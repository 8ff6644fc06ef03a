#pragma once

// JSON from a stream of UTF-8, which holds any number of documents of any kind, one after another.

#include <functional>
#include <memory>

#include "data/json_tree.h"
#include "format/lookahead.h"
#include "format/splitter.h"

namespace millrace {

// For InputFormat::kJson. Each document is a record.
std::unique_ptr<Splitter> MakeDocumentSplitter();

// Gives `take` what the path selects in each document, with its place, holding one match at a time. A step that cannot
// be decided on the way, such as a negative index, holds the value that it applies to. `make` turns a value that has
// been read into a tree. Throws Fault::kBadFile at the first syntax error.
void StreamJson(Lookahead::Source text, const JsonPath& path, JsonTree::Ptr (*make)(Cell value),
                const std::function<void(const JsonMatch& match)>& take);

}  // namespace millrace
