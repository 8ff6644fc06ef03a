#pragma once

// JavaScriptCore's C API, for the JavaScript host alone. The library is opened on first use: linked in, it and GLib
// would slow and swell every run of the program.

#include <JavaScriptCore/JavaScript.h>

#include <string>
#include <string_view>

// Exported, but declared only in headers that are not installed.
extern "C" {
using JSScriptRef = struct OpaqueJSScript*;
JSScriptRef JSScriptCreateFromString(JSContextGroupRef group, JSStringRef url, int first_line, JSStringRef source,
                                     JSStringRef* error_message, int* error_line);
JSValueRef JSScriptEvaluate(JSContextRef context, JSScriptRef script, JSValueRef self, JSValueRef* exception);
void JSScriptRelease(JSScriptRef script);
void JSContextGroupSetExecutionTimeLimit(JSContextGroupRef group, double seconds,
                                         bool (*should_terminate)(JSContextRef context, void* data), void* data);
JSObjectRef JSGetMemoryUsageStatistics(JSContextRef context);
void JSLock(JSContextRef context);
void JSUnlock(JSContextRef context);
}

// clang-format off
#define MILLRACE_JSC_FUNCTIONS(F)                                                                                    \
  F(CheckScriptSyntax) F(ClassCreate) F(ContextGetGlobalObject) F(ContextGetGroup)                                   \
  F(ContextGroupSetExecutionTimeLimit) F(EvaluateScript) F(GetMemoryUsageStatistics) F(GlobalContextCreateInGroup)   \
  F(GlobalContextRelease) F(Lock) F(ObjectCallAsFunction) F(ObjectGetPrivate) F(ObjectGetProperty) F(ObjectMake)     \
  F(ObjectMakeError) F(ObjectSetProperty) F(ScriptCreateFromString) F(ScriptEvaluate) F(ScriptRelease)               \
  F(StringCreateWithCharacters) F(StringCreateWithUTF8CString) F(StringGetCharactersPtr) F(StringGetLength)          \
  F(StringRelease) F(Unlock) F(ValueGetType) F(ValueMakeNull) F(ValueMakeString) F(ValueProtect) F(ValueToBoolean)   \
  F(ValueToNumber) F(ValueToStringCopy) F(ValueCreateJSONString) F(ObjectMakeFunctionWithCallback)
// clang-format on

namespace millrace::jsc {

// Each function under its name without "JS".
struct Functions {
#define MILLRACE_DECLARE(name) decltype(&::JS##name) name;  // NOLINT(bugprone-macro-parentheses): it is a name.
  MILLRACE_JSC_FUNCTIONS(MILLRACE_DECLARE)
#undef MILLRACE_DECLARE

  // JSC::VM::drainMicrotasks, for which the C API has no name. A context group is a VM.
  void (*RunPromiseJobs)(JSContextGroupRef group);
};

// Throws Fault::kUsage if the library is not installed.
const Functions& Api();

class String {
 public:
  // Bytes that are not UTF-8 become U+FFFD.
  explicit String(std::string_view utf8);
  String(const String&) = delete;
  String& operator=(const String&) = delete;
  ~String() { Api().StringRelease(string_); }

  operator JSStringRef() const { return string_; }

 private:
  JSStringRef string_;
};

JSValueRef MakeString(JSContextRef context, std::string_view utf8);

// String(value), with U+FFFD for half of a surrogate pair. Empty if the conversion throws.
std::string ToText(JSContextRef context, JSValueRef value);

// Null if `object` is not one.
JSValueRef Property(JSContextRef context, JSValueRef object, std::string_view name);

// A context in a group of its own, and so with its own heap and its own lock.
class Context {
 public:
  Context() : context_(Api().GlobalContextCreateInGroup(nullptr, nullptr)) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { Api().GlobalContextRelease(context_); }

  operator JSContextRef() const { return context_; }

 private:
  JSGlobalContextRef context_;
};

}  // namespace millrace::jsc
