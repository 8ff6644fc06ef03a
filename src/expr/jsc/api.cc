#include "expr/jsc/api.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unicode/ustring.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "base/error.h"

namespace millrace::jsc {
namespace {

constexpr UChar32 kReplacement = 0xFFFD;

Error CannotLoad() {
  return {Fault::kUsage, fmt::format("cannot load JavaScriptCore, which scripts need: {}", dlerror()),
          "install the package libjavascriptcoregtk-4.1-0"};
}

template <typename Function>
Function Find(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) throw CannotLoad();
  return reinterpret_cast<Function>(address);
}

Functions Load() {
  void* library = dlopen("libjavascriptcoregtk-4.1.so.0", RTLD_LAZY);
  if (library == nullptr) throw CannotLoad();

  const auto set_option = Find<int (*)(const char*, int)>(library, "jsc_options_set_boolean");
  set_option("usePollingTraps", 1);          // Or it would stop scripts by patching them and catching SIGSEGV.
  set_option("useWasm", 0);                  // It cannot be stopped at the time limit.
  set_option("useJSONSourceTextAccess", 1);  // JSON.rawJSON, and the digits of a number for a reviver.
  // Each worker has a heap of its own and keeps a core busy, so helpers for the collector would only spin.
  Find<int (*)(const char*, unsigned)>(library, "jsc_options_set_uint")("numberOfGCMarkers", 1);

#define MILLRACE_FIND(name) Find<decltype(Functions::name)>(library, "JS" #name),
  return {MILLRACE_JSC_FUNCTIONS(MILLRACE_FIND)
              Find<decltype(Functions::RunPromiseJobs)>(library, "_ZN3JSC2VM15drainMicrotasksEv")};
#undef MILLRACE_FIND
}

// Widens runs of ASCII a vector at a time, where ICU goes byte by byte. There is a unit for each byte.
int32_t ToUtf16(std::string_view utf8, UChar* units) {
  const auto size = static_cast<int32_t>(utf8.size());
  constexpr int32_t kRun = 16;
  int32_t length = 0;
  for (int32_t at = 0; at < size;) {
    if (size - at >= kRun) {
      std::array<uint8_t, kRun> bytes;
      std::memcpy(bytes.data(), &utf8[at], kRun);
      const auto words = std::bit_cast<std::array<uint64_t, 2>>(bytes);
      if (((words[0] | words[1]) & 0x8080808080808080) == 0) {
        for (int32_t i = 0; i < kRun; ++i) (units + length)[i] = bytes[i];
        at += kRun;
        length += kRun;
        continue;
      }
    }
    UChar32 character = 0;
    U8_NEXT_OR_FFFD(utf8, at, size, character);  // NOLINT(bugprone-inc-dec-in-conditions): inside the macro.
    U16_APPEND_UNSAFE(units, length, character);
  }
  return length;
}

}  // namespace

const Functions& Api() {
  static const Functions functions = Load();
  return functions;
}

// Only the library's own decoder makes 8-bit strings, which names and short records gain from. But it stops at a NUL,
// and on a large text it takes as long as JSON.parse does, four times as long as ICU's.
String::String(std::string_view utf8) {
  constexpr size_t kShort = 64;
  if (utf8.size() <= kShort && std::ranges::all_of(utf8, [](signed char byte) { return byte > 0; })) {
    string_ = Api().StringCreateWithUTF8CString(std::string(utf8).c_str());
    return;
  }
  if (utf8.size() >= INT32_MAX) throw Error(Fault::kBadRecord, "a text of 2 GiB cannot be given to a script");
  const auto size = static_cast<int32_t>(utf8.size());
  const auto units = std::make_unique_for_overwrite<UChar[]>(size);
  const int32_t length = ToUtf16(utf8, units.get());
  string_ = Api().StringCreateWithCharacters(reinterpret_cast<const JSChar*>(units.get()), length);
}

JSValueRef MakeString(JSContextRef context, std::string_view utf8) {
  return Api().ValueMakeString(context, String(utf8));
}

std::string ToText(JSContextRef context, JSValueRef value) {
  const std::unique_ptr<OpaqueJSString, void (*)(JSStringRef)> string(Api().ValueToStringCopy(context, value, nullptr),
                                                                      Api().StringRelease);
  if (!string) return {};
  const size_t count = Api().StringGetLength(string.get());
  if (count > INT32_MAX / 3) throw Error(Fault::kBadRecord, "the script made a text that is too long to take");
  const auto* units = reinterpret_cast<const UChar*>(Api().StringGetCharactersPtr(string.get()));
  const auto room = static_cast<int32_t>(3 * count);
  const auto bytes = std::make_unique_for_overwrite<char[]>(room);
  int32_t length = 0;
  UErrorCode status = U_ZERO_ERROR;
  u_strToUTF8WithSub(bytes.get(), room, &length, units, static_cast<int32_t>(count), kReplacement, nullptr, &status);
  return {bytes.get(), static_cast<size_t>(length)};
}

JSValueRef Property(JSContextRef context, JSValueRef object, std::string_view name) {
  JSValueRef value = nullptr;
  if (Api().ValueGetType(context, object) == kJSTypeObject) {
    value = Api().ObjectGetProperty(context, const_cast<JSObjectRef>(object), String(name), nullptr);
  }
  return value != nullptr ? value : Api().ValueMakeNull(context);
}

}  // namespace millrace::jsc
