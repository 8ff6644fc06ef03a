#include "dialects/gingester/catalog.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "dialects/gingester/template/built_ins.h"

namespace millrace::gingester {
namespace {

struct Refusal {
  std::string_view why;
  std::string_view names;
};

constexpr std::array<Refusal, 2> kRefusals{{
    {"needs a JVM",
     "Eval Filter Groovy TernaryRoute ThrowIf XmlToObject ObjectToXml TimeFromDate ProtobufToJson ProtobufToJsonString "
     "ResourceOpen Tika HtmlToPdf Gcls"},
    {"is not supported",
     "AudioPlay BytesRandom BytesToKey ClaudeGcliExtractor ClaudeGcliHelper Decrypt ElasticsearchWrite Encrypt "
     "GcliToGraphTxt GcliToJsonGraph GenKeyPair Giterate HdfsSearch HtmlElementsContainingOwnText "
     "HtmlElementsContainingText HtmlFromString HtmlNextElementSibling HtmlSelect HtmlToString HttpBasicAuth "
     "HttpKeycloak HttpOAuth2 HttpOidc HttpProxy HttpRespondPath HttpSplit InputStreamPipe IntRandom "
     "JsonReplaceBytesWithPaths JsonStatistics KafkaGetPosition KafkaSeek KeyToBytes KeyToPem MapGetNullable Pbkdf2 "
     "PemToKey RabbitmqRead RabbitmqWrite RedisLPush RedisPublish RedisSet RedisSubscribe SmtpGetInlinePlainText "
     "SmtpParse SmtpSend SmtpServer StringStatistics ToSpeech XlsToCsv"},
}};

constexpr std::array<std::string_view, 10> kModules{"",     "Core",  "Base",   "Unpack", "Jetty",
                                                    "Jdbc", "Kafka", "Groovy", "Crypto", "Primitive"};

// Where two chains are equally short, the one that starts earlier in this list is taken.
constexpr std::string_view kBridges =
    "StringToBytes StringToInputStream StringToJson StringToBigDecimal BytesToString BytesToInputStream BytesToJson "
    "InputStreamToString InputStreamToBytes InputStreamToJson InputStreamToOutputStream XmlFromInputStream "
    "BytesFromOutputStream InputStreamFromOutputStream PathToInputStream PathToOutputStream JsonToString JsonAsInteger "
    "JsonAsLong JsonAsFloat JsonAsDouble JsonAsBoolean JsonAsBigDecimal ListToJson SetToJson MapToJson "
    "PrimitiveIntToString PrimitiveLongToString PrimitiveFloatToString PrimitiveDoubleToString "
    "PrimitiveBooleanToString RegexGroup0";

const std::map<std::string, const Transformer*, std::less<>>& ByName() {
  static const auto by_name = [] {
    std::map<std::string, const Transformer*, std::less<>> all;
    for (const Family& family : Families()) {
      for (const Transformer& transformer : family.transformers) {
        all.emplace(transformer.name(), &transformer);
        all.emplace(ReplaceAll(transformer.full_name, ".", ""), &transformer);
      }
    }
    return all;
  }();
  return by_name;
}

std::string InCode(const std::vector<std::string_view>& names, std::string_view mark = "") {
  return fmt::format("`{}{}`", mark, Join(names, fmt::format("`, `{}", mark)));
}

}  // namespace

const std::vector<Family>& Families() {
  static const std::vector<Family> families{
      ControlTransformers(), StashTransformers(),   CollectionTransformers(), GroupTransformers(),
      TextTransformers(),    StreamTransformers(),  EncodingTransformers(),   JsonReadingTransformers(),
      JsonTransformers(),    DsvTransformers(),     XmlTransformers(),        YamlTransformers(),
      PathTransformers(),    ArchiveTransformers(), HttpClientTransformers(), HttpServerTransformers(),
      ProcessTransformers(), TimeTransformers(),    DatabaseTransformers(),   KafkaTransformers()};
  return families;
}

const Transformer& TransformerNamed(std::string_view name) {
  for (const std::string_view module : kModules) {
    if (!name.starts_with(module)) continue;
    const std::string_view rest = name.substr(module.size());
    if (const auto found = ByName().find(rest); found != ByName().end()) return *found->second;
    for (const auto& [why, names] : kRefusals) {
      if (std::ranges::count(Split(names, ' '), rest) > 0) Refuse(fmt::format("the transformer {} {}", name, why));
    }
  }
  std::vector<std::string_view> names;
  for (const auto& [known, transformer] : ByName()) names.push_back(known);
  const std::optional<std::string_view> close = ClosestMatch(name, names);
  Refuse("there is no transformer " + Quoted(name),
         close ? fmt::format("did you mean {}?", *close) : "millrace gingester --help lists them");
}

const Transformer* FirstBridge(Type from, Type to) {
  // Bytes are as near to JSON as a stream is, but would hold all of it.
  if (from == kSink && to == kJson) return &TransformerNamed("InputStreamFromOutputStream");
  std::vector<std::pair<Type, const Transformer*>> reached{{from, nullptr}};
  for (size_t next = 0; next < reached.size(); ++next) {
    const auto [type, first] = reached[next];
    if (type == to) return first;
    for (const std::string_view name : Split(kBridges, ' ')) {
      const Transformer& bridge = TransformerNamed(name);
      const bool is_new = std::ranges::none_of(reached, [&](const auto& each) { return each.first == bridge.out; });
      if (bridge.in == type && is_new) reached.emplace_back(bridge.out, first != nullptr ? first : &bridge);
    }
  }
  return nullptr;
}

std::string CatalogTables() {
  std::string text = R"(## Transformers

The family in brackets may be written before a name. `=` passes the input on. A synced node keeps state for each scope,
and the node after an inline one cannot have workers. All parameters can be given by name, in one object, and those
before a `;` also in order.

| Mark | Means |
|---|---|
| `[name]`, `name=value` | It may be left out. |
| `name~`, `name#`, `name{}`, `name*` | A template, a number, an object, any value. |
| `name...` | A list. |
| `name!` | A flag that `name!` sets and `!name` clears. |
| `name?` | A flag that `name` sets and `!name` clears, after the values. |

)";
  for (const Family& family : Families()) {
    text += fmt::format("### {}\n\n| Name | In | Out | Parameters | |\n|---|---|---|---|---|\n", family.title);
    for (const Transformer& each : family.transformers) {
      const size_t dot = each.full_name.find('.');
      std::vector<std::string_view> traits;
      if ((each.traits & kSynced) != 0) traits.emplace_back("synced");
      if ((each.traits & kInline) != 0) traits.emplace_back("inline");
      text += fmt::format("| `{}`{} | {} | {} | {} | {} |\n", each.name(),
                          dot == std::string_view::npos ? "" : fmt::format(" ({})", each.full_name.substr(0, dot)),
                          TypeName(each.in), TypeName(each.out),
                          each.parameters.empty() ? "" : InCode({each.parameters}), Join(traits, ", "));
    }
    text += '\n';
  }
  text +=
      fmt::format("## Template built-ins\n\n{}\n\n## Refused at start-up\n\n| Because it | Transformers |\n|---|---|\n",
                  InCode(BuiltInNames(), "?"));
  for (const auto& [why, names] : kRefusals) text += fmt::format("| {} | {} |\n", why, InCode(Split(names, ' ')));
  return text;
}

}  // namespace millrace::gingester
