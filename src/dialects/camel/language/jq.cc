#include <fmt/core.h>

#include <charconv>
#include <map>
#include <mutex>

#include "base/error.h"
#include "base/units.h"
#include "data/json.h"
#include "dialects/camel/language/queries.h"
#include "dialects/camel/message/exception.h"
#include "dialects/camel/program.h"

extern "C" {
#include <jq.h>
}

namespace millrace::camel {
namespace {

// Takes a value of jq's, and gives a string as it is and anything else as JSON.
std::string Spell(jv value) {
  if (jv_get_kind(value) != JV_KIND_STRING) value = jv_dump_string(value, 0);
  std::string text(jv_string_value(value), jv_string_length_bytes(jv_copy(value)));
  jv_free(value);
  return text;
}

// One compiled copy of a program, for one thread at a time.
class JqMachine {
 public:
  explicit JqMachine(const std::string& program) : state_(jq_init(), [](jq_state* state) { jq_teardown(&state); }) {
    if (!state_) throw std::bad_alloc();
    jq_set_error_cb(
        state_.get(), [](void* errors, jv message) { *static_cast<std::string*>(errors) += Spell(message) + "\n"; },
        &errors_);
    // Its library has no way to add functions, so the input brings along what they need.
    const std::string whole =
        ". as [$__body, $__headers, $__properties, $__variables] | def __or(d): if . == null then d else . end; "
        "def header($n): $__headers[$n | ascii_downcase]; def header($n; d): header($n) | __or(d); "
        "def property($n): $__properties[$n]; def property($n; d): property($n) | __or(d); "
        "def variable($n): $__variables[$n]; def variable($n; d): variable($n) | __or(d); "
        "def constant(v): v; def body: $__body; $__body | (" +
        program + "\n)";
    if (jq_compile(state_.get(), whole.c_str()) == 0) {
      const std::string_view first = std::string_view(errors_).substr(0, errors_.find(" at <top-level>"));
      throw Error(Fault::kUsage, std::string(first.substr(0, first.find('\n'))));
    }
  }

  // Returns its results as a JSON array.
  std::string Run(std::string_view input, uint64_t most_bytes) {
    const jv value = jv_parse_sized(input.data(), static_cast<int>(input.size()));
    if (jv_is_valid(value) == 0) Raise("JsonParseException", Spell(jv_invalid_get_msg(value)));
    jq_start(state_.get(), value, 0);
    std::string results;
    for (;;) {
      const jv result = jq_next(state_.get());
      if (jv_is_valid(result) == 0) {
        if (jv_invalid_has_msg(jv_copy(result)) != 0) Raise("JsonQueryException", Spell(jv_invalid_get_msg(result)));
        jv_free(result);
        RaiseIfHaltedInError();
        return "[" + results + "]";
      }
      results += (results.empty() ? "" : ",") + Spell(jv_dump_string(result, 0));
      if (results.size() > most_bytes) Raise("JsonQueryException", "its results are over " + FormatSize(most_bytes));
    }
  }

 private:
  // A plain `halt` has no message.
  void RaiseIfHaltedInError() {
    if (jq_halted(state_.get()) == 0) return;
    const jv message = jq_get_error_message(state_.get());
    if (jv_is_valid(message) != 0) Raise("JsonQueryException", Spell(message));
    jv_free(message);
  }

  std::string errors_;
  std::unique_ptr<jq_state, void (*)(jq_state*)> state_;
};

// Compiling takes tens of milliseconds, so machines are kept for whichever thread comes next.
class JqProgram {
 public:
  explicit JqProgram(std::string_view text) : text_(text) { idle_.push_back(std::make_unique<JqMachine>(text_)); }

  std::string Run(std::string_view input, uint64_t most_bytes) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<JqMachine>(text_));
    std::unique_ptr<JqMachine> machine = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    std::string results;
    const Object failure = Catching([&] { results = machine->Run(input, most_bytes); });
    lock.lock();
    idle_.push_back(std::move(machine));
    if (!failure.is_null()) throw Raised{failure};
    return results;
  }

 private:
  std::string text_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<JqMachine>> idle_;
};

std::string BagAsJson(const Bag& bag, bool lower_case) {
  std::vector<std::string> keys;
  std::vector<Object> items;
  for (const Bag::Entry& entry : bag.entries) {
    keys.push_back(lower_case ? AsciiLower(entry.name) : entry.name);
    items.push_back(entry.value);
  }
  return Object::Map(std::move(keys), std::move(items)).ToJson();
}

// jq holds numbers as doubles, which would change the last digits of a long id. This gives them back to those that
// only pass through the program.
class LongNumbers {
 public:
  explicit LongNumbers(std::string_view input) {
    ForEach(input, [&](std::string_view digits, double value) {
      const auto [known, is_new] = digits_.try_emplace(value, digits);
      if (!is_new && known->second != digits) known->second = {};
    });
  }

  std::string Restore(std::string output) const {
    if (digits_.empty()) return output;
    std::string restored;
    const char* done = output.data();
    ForEach(output, [&](std::string_view digits, double value) {
      const auto known = digits_.find(value);
      if (known == digits_.end()) return;
      if (known->second.empty()) {
        Raise("JsonQueryException", fmt::format("jq cannot tell apart the numbers near {}; use jsonpath", digits));
      }
      restored.append(done, digits.data()).append(known->second);
      done = digits.data() + digits.size();
    });
    return restored.append(output, done - output.data());
  }

 private:
  // Of the numbers in valid JSON, without their signs, those past the last that a double is sure to hold.
  template <typename Visit>
  static void ForEach(std::string_view json, Visit visit) {
    constexpr double kFirstInexact = 0x1p53;
    for (size_t at = 0; at < json.size(); ++at) {
      if (json[at] == '"') {
        for (++at; json[at] != '"'; ++at) at += json[at] == '\\' ? 1 : 0;
      } else if (json[at] >= '0' && json[at] <= '9') {
        double value = 0;
        const size_t size = std::from_chars(&json[at], json.data() + json.size(), value).ptr - &json[at];
        if (value >= kFirstInexact) visit(json.substr(at, size), value);
        at += size - 1;
      }
    }
  }

  std::map<double, std::string_view> digits_;  // Empty where two numbers make one double.
};

}  // namespace

Formula Jq(std::string_view program, Formula input) {
  return [compiled = std::make_shared<JqProgram>(program), input = std::move(input)](const Exchange& exchange) {
    Arena arena;
    const Object body = input(exchange);
    Buffer json;
    json.Append('[');
    AppendJson(body.is_binary() && body.text().empty() ? Cell::Null() : AsJson(body, arena), json);
    json.Append(fmt::format(",{},{},{}]", BagAsJson(exchange.headers, true), BagAsJson(exchange.properties, false),
                            BagAsJson(exchange.variables, false)));
    const uint64_t most = std::max<uint64_t>(exchange.trip->program.options.max_record, 4 * json.size());
    const std::string output = LongNumbers(json.view()).Restore(compiled->Run(json.view(), most));
    const Object results = Object::FromJson(ParseJson(output, arena), arena, true);
    return results.items().empty() ? Object() : results.items().size() == 1 ? results.items()[0] : results;
  };
}

}  // namespace millrace::camel
