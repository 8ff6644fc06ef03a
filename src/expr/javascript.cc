#include "expr/javascript.h"

#include <fmt/core.h>

#include <array>
#include <deque>

#include "base/error.h"
#include "base/text.h"
#include "expr/jsc/api.h"
#include "expr/jsc/source.h"
#include "expr/jsc/watchdog.h"

namespace millrace {
namespace {

using jsc::Api;

// Takes note of the globals, and yields the function that ends a run: it settles promises, and puts the globals back.
// One that `var` made cannot be deleted.
constexpr std::string_view kMakeSweeper = R"js(
((global, kept) => settle => {
  settle();
  for (const name in global) {
    if (!(name in kept) && !delete global[name]) global[name] = undefined;
  }
  for (const name in kept) {
    if (global[name] !== kept[name]) global[name] = kept[name];
  }
})(globalThis, {__proto__: null, ...globalThis})
)js";

struct Global {
  std::string name;
  HostFunction function;
  std::optional<Script> program;  // In place of a function.
};

JSValueRef CallHost(JSContextRef context, JSObjectRef callee, JSObjectRef /*self*/, size_t count,
                    const JSValueRef values[], JSValueRef* exception) {
  try {
    HostArguments arguments(count);
    for (size_t i = 0; i < count; ++i) {
      const JSType type = Api().ValueGetType(context, values[i]);
      if (type != kJSTypeUndefined && type != kJSTypeNull) arguments[i] = jsc::ToText(context, values[i]);
    }
    const auto result = (*static_cast<const HostFunction*>(Api().ObjectGetPrivate(callee)))(std::move(arguments));
    return result ? jsc::MakeString(context, *result) : Api().ValueMakeNull(context);
  } catch (const std::exception& error) {
    const JSValueRef message = jsc::MakeString(context, error.what());
    *exception = Api().ObjectMakeError(context, 1, &message, nullptr);
    return nullptr;
  }
}

// Left to itself, the library runs each promise job as a call of its own, with a fresh time limit, so an endless chain
// of them would never be stopped. From within a call they share its limit.
JSValueRef SettlePromises(JSContextRef context, JSObjectRef /*callee*/, JSObjectRef /*self*/, size_t /*count*/,
                          const JSValueRef /*values*/[], JSValueRef* /*exception*/) {
  Api().Lock(context);
  Api().RunPromiseJobs(Api().ContextGetGroup(context));
  Api().Unlock(context);
  return nullptr;
}

JSClassRef HostFunctionClass() {
  static const JSClassDefinition definition{.className = "Function", .callAsFunction = &CallHost};
  static const JSClassRef host_function = Api().ClassCreate(&definition);
  return host_function;
}

// The line of the innermost call in `file`, from a stack of lines like "name@file:line:column".
std::optional<int64_t> LineIn(std::string_view stack, std::string_view file) {
  const std::string marker = fmt::format("@{}:", file);
  const size_t at = stack.find(marker);
  if (at == std::string_view::npos) return std::nullopt;
  stack.remove_prefix(at + marker.size());
  return ParseInteger(stack.substr(0, stack.find(':')));
}

}  // namespace

// All that it takes to start a machine again.
struct JavaScript::Definitions {
  std::deque<Global> globals;  // Scripts hold the addresses of the functions.
  std::vector<Script> scripts;
};

class JavaScript::Machine {
 public:
  explicit Machine(ScriptLimits limits)
      : watchdog_(context_, limits),
        settle_(Keep(Api().ObjectMakeFunctionWithCallback(context_, nullptr, &SettlePromises))) {}

  ScriptResult Run(Definitions& definitions, Handle handle, std::span<const std::string_view> arguments) {
    const Script& script = definitions.scripts.at(handle);
    ScriptResult result;
    std::exception_ptr thrown;
    watchdog_.Enter();
    try {
      Install(definitions.globals);
      result = ResultOf(Call(Compiled(handle, script), script, arguments));
    } catch (...) {
      thrown = std::current_exception();
    }
    if (sweeper_ != nullptr) Api().ObjectCallAsFunction(context_, sweeper_, nullptr, 1, &settle_, nullptr);
    watchdog_.Leave();
    if (const auto& verdict = watchdog_.verdict()) {
      throw Error(Fault::kBadRecord, fmt::format("{}:{}: {}", script.file, script.first_line, *verdict));
    }
    if (thrown) std::rethrow_exception(thrown);
    return result;
  }

  // Stopped in the middle of something, by a limit or by a program that could not be prepared.
  bool spoiled() const { return watchdog_.verdict() || sweeper_ == nullptr; }

 private:
  struct ReleaseProgram {
    void operator()(JSScriptRef program) const { Api().ScriptRelease(program); }
  };

  // One of the two.
  struct Code {
    JSObjectRef function = nullptr;
    std::unique_ptr<OpaqueJSScript, ReleaseProgram> program;
  };

  void Install(std::deque<Global>& globals) {
    if (sweeper_ != nullptr && installed_ == globals.size()) return;
    sweeper_ = nullptr;
    for (; installed_ < globals.size(); ++installed_) {
      Global& global = globals[installed_];
      if (global.program) {
        Evaluate(global.program->text, *global.program);
      } else {
        Api().ObjectSetProperty(context_, Api().ContextGetGlobalObject(context_), jsc::String(global.name),
                                Api().ObjectMake(context_, HostFunctionClass(), &global.function),
                                kJSPropertyAttributeDontEnum, nullptr);
      }
    }
    sweeper_ = Keep(Evaluate(kMakeSweeper, {}));
  }

  const Code& Compiled(Handle handle, const Script& script) {
    if (handle >= compiled_.size()) compiled_.resize(handle + 1);
    Code& code = compiled_[handle];
    if (code.function != nullptr || code.program) return code;
    const auto body = script.form == Script::Form::kProgram ? jsc::AsFunctionBody(context_, script.text) : script.text;
    if (body) {
      code.function = Keep(Evaluate(jsc::AsFunction(script.parameters, *body), script));
      return code;
    }
    // The first line that this call takes does not reach stack traces.
    const std::string text =
        std::string(std::max(script.first_line, 1) - 1, '\n') + jsc::AsRepeatableProgram(script.text);
    code.program.reset(Api().ScriptCreateFromString(Api().ContextGetGroup(context_), jsc::String(script.file), 1,
                                                    jsc::String(text), nullptr, nullptr));
    if (code.program) return code;
    const ScriptMistake mistake = CheckSyntax(script).value_or(ScriptMistake{script.first_line, "SyntaxError"});
    throw Error(Fault::kBadRecord, fmt::format("{}:{}: {}", script.file, mistake.line, mistake.message));
  }

  JSValueRef Call(const Code& code, const Script& script, std::span<const std::string_view> arguments) {
    std::array<JSValueRef, 8> values{};  // On the stack, where the collector looks.
    MILLRACE_CHECK(arguments.size() <= values.size());
    for (size_t i = 0; i < arguments.size(); ++i) values[i] = jsc::MakeString(context_, arguments[i]);
    JSValueRef exception = nullptr;
    const JSValueRef result = code.program ? Api().ScriptEvaluate(context_, code.program.get(), nullptr, &exception)
                                           : Api().ObjectCallAsFunction(context_, code.function, nullptr,
                                                                        arguments.size(), values.data(), &exception);
    if (exception != nullptr) throw Failure(exception, script);
    return result;
  }

  JSValueRef Evaluate(std::string_view source, const Script& script) {
    JSValueRef exception = nullptr;
    const JSValueRef result = Api().EvaluateScript(context_, jsc::String(source), nullptr, jsc::String(script.file),
                                                   script.first_line, &exception);
    if (exception != nullptr) throw Failure(exception, script);
    return result;
  }

  // From the collector, for as long as the context lives.
  JSObjectRef Keep(JSValueRef function) {
    Api().ValueProtect(context_, function);
    return const_cast<JSObjectRef>(function);
  }

  ScriptResult ResultOf(JSValueRef value) {
    const JSType type = Api().ValueGetType(context_, value);
    if (type == kJSTypeString) return {.text = jsc::ToText(context_, value)};
    return {.is_false = type == kJSTypeBoolean && !Api().ValueToBoolean(context_, value)};
  }

  // Only an Error knows its line; anything else that is thrown is placed in the file alone.
  Error Failure(JSValueRef exception, const Script& script) {
    constexpr size_t kLongest = 1000;
    const auto line = LineIn(jsc::ToText(context_, jsc::Property(context_, exception, "stack")), script.file);
    std::string what = jsc::ToText(context_, exception);
    if (what == "[object Object]") {
      const JSStringRef json = Api().ValueCreateJSONString(context_, exception, 0, nullptr);
      if (json != nullptr) {
        what = jsc::ToText(context_, Api().ValueMakeString(context_, json));
        Api().StringRelease(json);
      }
    }
    if (what.size() > kLongest) what = Quoted(what);
    return {Fault::kBadRecord, line ? fmt::format("{}:{}: {}", script.file, *line, what) : script.file + ": " + what};
  }

  jsc::Context context_;
  jsc::Watchdog watchdog_;
  JSValueRef settle_;
  size_t installed_ = 0;
  JSObjectRef sweeper_ = nullptr;
  std::vector<Code> compiled_;
};

JavaScript::JavaScript(ScriptLimits limits) : limits_(limits), definitions_(std::make_unique<Definitions>()) {}

JavaScript::~JavaScript() = default;

void JavaScript::Define(std::string name, HostFunction function) {
  definitions_->globals.push_back({.name = std::move(name), .function = std::move(function)});
}

void JavaScript::Prepare(Script program) { definitions_->globals.push_back({.program = std::move(program)}); }

JavaScript::Handle JavaScript::Compile(Script script) {
  definitions_->scripts.push_back(std::move(script));
  return definitions_->scripts.size() - 1;
}

ScriptResult JavaScript::Run(Handle script, std::span<const std::string_view> arguments) {
  if (!machine_) machine_ = std::make_unique<Machine>(limits_);
  try {
    return machine_->Run(*definitions_, script, arguments);
  } catch (...) {
    if (machine_->spoiled()) machine_.reset();
    throw;
  }
}

}  // namespace millrace
