#pragma once

// What the transformers that read and write streams have in common.

#include "dialects/gingester/transformer.h"
#include "engine/circuit/streams.h"
#include "format/writer.h"

namespace millrace::gingester {

// A stream, a text or bytes in UTF-8. A byte-order mark of UTF-16 or UTF-32 stands in for an empty `charset`.
circuit::Input::Source TextOf(const Item& in, const std::string& charset = {});

// Emits a stream that is valid only during the emit.
void EmitInline(V v, circuit::Input::Source source, Stash stash = {});

// Emits a sink, which the caller then writes to and closes.
std::shared_ptr<circuit::Sink> EmitSink(V v, Stash stash = {});

// Emits each record as what `make` turns its text into, described by its number, unless they can go on as a run.
std::function<void(const Encoded& run)> EmitRecords(V v, Item (*make)(std::string_view record),
                                                    bool (*is_fit_run)(const Encoded& run) = nullptr);

// InputStreamFromOutputStream for a node that has no worker after it.
void ReadSinkWhenClosed(V v);

std::string Encode(const std::string& text, const std::string& charset);

}  // namespace millrace::gingester
