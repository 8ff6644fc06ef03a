#include "dialects/camel/manual.h"

#include <fmt/core.h>

#include "dialects/camel/eip/compiler.h"
#include "dialects/camel/format/data_format.h"
#include "dialects/camel/language/navigation.h"
#include "dialects/camel/language/operators.h"
#include "dialects/camel/language/simple.h"

namespace millrace::camel {
namespace {

std::string Head(std::string_view title, std::string_view second) {
  return fmt::format("\n### {}\n\n| Name | {} | Meaning |\n|---|---|---|\n", title, second);
}

std::string Listed(const std::vector<std::string_view>& names) {
  return names.empty() ? "" : "`" + Join(names, "`, `") + "`";
}

std::string RowOf(const Spec& spec, bool has_expression = false, const Spec* common = nullptr) {
  std::string options = has_expression ? "an expression" : "";
  for (const Option& option : spec.options) {
    if (common != nullptr && common->Find(option.name) != nullptr) continue;
    options += fmt::format("{}`{}{}{}`", options.empty() ? "" : ", ", option.name, option.fallback.empty() ? "" : "=",
                           option.fallback);
  }
  return fmt::format("| `{}` | {} | {} |\n", spec.name, options, spec.summary);
}

}  // namespace

std::string WhatRuns() {
  std::string text = Head("Steps", "Takes");
  for (const Eip& eip : Eips()) text += RowOf(eip.spec, eip.has_expression);
  text += RowOf(OnExceptionEip().spec);

  text += Head("Data formats", "Options");
  for (const DataFormat& format : DataFormats()) text += RowOf(format.spec);

  text += Head("Languages", "Options besides `resultType` and `trim`");
  for (const Language& language : Languages()) text += RowOf(language.spec, false, &Languages()[0].spec);

  text += Head("Simple", "Also spelled");
  for (const SimpleFunction& function : SimpleFunctions()) {
    const std::vector<std::string_view> names = Split(function.names, ' ');
    text +=
        fmt::format("| `{}` | {} | {} |\n", function.usage, Listed({names.begin() + 1, names.end()}), function.summary);
  }
  return fmt::format("{}\nOperators: {}.\n\nMethods: {}.\n", text.substr(1), Listed(OperatorNames()),
                     Listed(MethodNames()));
}

}  // namespace millrace::camel
