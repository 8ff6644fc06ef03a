#include "format/fixed_options.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace millrace {
namespace {

using Field = FixedOptions::Field;

constexpr int64_t kWidestRecord = 1 << 30;

// A width, for a field that starts at `begin`, or FIRST-LAST.
std::optional<Field> FieldFrom(const ConfigNode& entry, size_t begin) {
  const std::vector<std::string_view> parts = Split(entry.text, '-');
  const auto number = [](std::string_view text) {
    const int64_t value = ParseInteger(Trim(text)).value_or(0);
    return static_cast<size_t>(value <= kWidestRecord ? value : 0);
  };
  const size_t first = number(parts.front());
  const size_t last = number(parts.back());
  if (parts.size() > 2 || first == 0 || last < first) return std::nullopt;
  return parts.size() == 1 ? Field{entry.key, begin, begin + first} : Field{entry.key, first - 1, last};
}

void ReadFields(const Settings& settings, FixedOptions& options) {
  const ConfigNode fields = settings.Node("fields");
  size_t begin = 0;
  for (const ConfigNode& entry : fields.children) {
    const std::optional<Field> field = FieldFrom(entry, begin);
    if (!field) {
      settings.problems().Add(entry.place, fmt::format("{} is no place for a field", Quoted(entry.text)),
                              "give its width, as in 8, or its first and last position from 1, as in 13-20");
    } else if (std::ranges::count(options.fields, entry.key, &Field::name) > 0) {
      settings.problems().Add(entry.key_place, fmt::format("two fields are called {}", Quoted(entry.key)));
    } else {
      begin = field->end;
      options.length = std::max(options.length, field->end);
      if (!EqualsIgnoringCase(entry.key, "filler")) options.fields.push_back(*field);
    }
  }
}

void ApplyTypes(const Settings& settings, const std::vector<TypeRule>& types, std::vector<Field>& fields) {
  std::vector<std::string_view> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  for (const TypeRule& rule : types) {
    const auto field = std::ranges::find(fields, rule.column, &Field::name);
    if (field != fields.end()) {
      field->type = rule.type;
    } else {
      settings.Refuse("types", fmt::format("there is no field {}", Quoted(rule.column)),
                      SuggestName(rule.column, names));
    }
  }
}

}  // namespace

FixedOptions FixedOptionsFrom(const Settings& settings, const std::vector<TypeRule>& types) {
  FixedOptions options;
  ReadFields(settings, options);
  if (options.fields.empty()) {
    const bool is_wanted = settings.Text("format") == "fixed" || settings.Has("fields") ||
                           settings.Has("record_length") || settings.Has("width_unit");
    if (is_wanted && settings.Node("fields").children.empty()) {
      settings.Refuse("format", "fixed-width text needs fields",
                      "give each its width, as in fields: {id: 6, name: 20}");
    } else if (is_wanted && options.length > 0) {
      settings.Refuse("fields", "there is no field but the filler");
    }
    return options;
  }
  ApplyTypes(settings, types, options.fields);
  if (settings.Has("header")) options.header = settings.Boolean("header");
  if (settings.Has("record_length")) {
    options.record_length = settings.Integer("record_length");
    options.unit = FixedOptions::Unit::kBytes;
    if (options.record_length < options.length || options.record_length > settings.Size("max_record")) {
      settings.Refuse("record_length", fmt::format("record_length must be from {}, where the fields end, to max_record",
                                                   options.length));
    }
    if (settings.Has("skip_last_lines")) settings.Refuse("skip_last_lines", "with record_length there are no lines");
  }
  if (settings.Has("width_unit")) {
    options.unit =
        settings.Text("width_unit") == "bytes" ? FixedOptions::Unit::kBytes : FixedOptions::Unit::kCharacters;
  }
  return options;
}

}  // namespace millrace
