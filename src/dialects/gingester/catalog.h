#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/transformer.h"

namespace millrace::gingester {

const std::vector<Family>& Families();

// By any of its names. Throws Fault::kUsage for one that is unknown, or known and not supported.
const Transformer& TransformerNamed(std::string_view name);

// The transformer that is the first step of the shortest conversion, or null if there is none.
const Transformer* FirstBridge(Type from, Type to);

// In Markdown: what runs, and what is refused.
std::string CatalogTables();

// Each has a file in transformers/.
Family ArchiveTransformers();
Family CollectionTransformers();
Family ControlTransformers();
Family DatabaseTransformers();
Family DsvTransformers();
Family EncodingTransformers();
Family GroupTransformers();
Family HttpClientTransformers();
Family HttpServerTransformers();
Family JsonReadingTransformers();
Family JsonTransformers();
Family KafkaTransformers();
Family PathTransformers();
Family ProcessTransformers();
Family StashTransformers();
Family StreamTransformers();
Family TextTransformers();
Family TimeTransformers();
Family XmlTransformers();
Family YamlTransformers();

}  // namespace millrace::gingester
