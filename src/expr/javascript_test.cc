#include "expr/javascript.h"

#include <gmock/gmock.h>

#include <array>
#include <thread>

#include "base/error.h"

namespace millrace {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

Script Program(std::string text) { return {.text = std::move(text), .file = "flow.xml", .first_line = 10}; }

// The result as text, or the message of the error.
std::string Outcome(JavaScript& host, JavaScript::Handle script) {
  try {
    const ScriptResult result = host.Run(script);
    return result.text.value_or(result.is_false ? "(false)" : "(other)");
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::kBadRecord);
    return error.what();
  }
}

std::string Outcome(JavaScript& host, std::string program) {
  return Outcome(host, host.Compile(Program(std::move(program))));
}

TEST(JavaScript, AProgramYieldsItsLastValueEveryTime) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "(other)"},
      {"false", "(false)"},
      {"0", "(other)"},
      {"var a = 'x'; a + ';y';;\n", "x;y"},
      {"let a = 'x'\nconst b = a + 'y'\nb", "xy"},
      {"let a = 1; if (a) { false; } else { true; }", "(false)"},
      {"if (true) 'then'; else 'else';", "then"},
      {"'kept'; var a = 'lost';", "kept"},
      {"f(); function f() { return 'hoisted'; }", "hoisted"},
      {"f(); // note\nfunction f() { return 'hoisted' }", "hoisted"},
      {"'real' // not; 'this'", "real"},
      {"'real'; /* not; 'this' */", "real"},
      {"'real'; // not; (this\n", "real"},
      {"var s = ''; for (var i = 0; i < 3; i++) s += i;", "012"},
      {"1; {a: 'label'}", "label"},
      {"`a;${1 + 1}`", "a;2"},
  };
  JavaScript host;
  for (const auto& [program, expected] : cases) {
    const auto script = host.Compile(Program(program));
    for (int run = 0; run < 2; ++run) EXPECT_EQ(Outcome(host, script), expected) << program;
  }
}

TEST(JavaScript, NoVariableOutlivesItsRun) {
  JavaScript host;
  host.Prepare(Program("var shared = 'prepared';"));
  for (const char* ending : {"seen", "if (true) seen", "throw seen"}) {
    const auto script = host.Compile(Program(
        std::string("var seen = [typeof a, typeof b, typeof c, shared].join(); var a = 1; b = 2; globalThis.c = 3;"
                    "shared = 'changed';") +
        ending));
    for (int run = 0; run < 3; ++run) {
      EXPECT_THAT(Outcome(host, script), testing::EndsWith("undefined,undefined,undefined,prepared")) << ending;
    }
  }
}

TEST(JavaScript, TextCrossesUnchanged) {
  JavaScript host;
  host.Define("echo", [](HostArguments arguments) { return arguments.at(0); });
  const auto script = host.Compile(
      {.text = "return echo(text) + text.length", .form = Script::Form::kFunctionBody, .parameters = "text"});
  const std::vector<std::pair<std::string, int>> cases{
      {"", 0}, {"plain", 5}, {"é日😀", 4}, {std::string("a\0b", 3), 3}, {std::string(100'000, 'x') + "é", 100'001}};
  for (const auto& [text, length] : cases) {
    EXPECT_EQ(host.Run(script, std::array<std::string_view, 1>{text}).text, text + std::to_string(length));
  }
  EXPECT_EQ(Outcome(host, "[echo(null) === null, echo(undefined) === null, echo(1.5)].join()"), "true,true,1.5");
}

TEST(JavaScript, ErrorsNameTheLineOfTheScript) {
  JavaScript host;
  host.Define("fail", [](const HostArguments&) -> std::string { throw Error(Fault::kBadRecord, "from the host"); });
  host.Prepare({.text = "function helper() { fail(); }", .file = "library"});
  EXPECT_THAT(Outcome(host, "1;\n\nnull.x;"), StartsWith("flow.xml:12: TypeError"));
  EXPECT_THAT(Outcome(host, "if (true) {\n missing();\n}"), StartsWith("flow.xml:11: ReferenceError"));
  EXPECT_THAT(Outcome(host, "\nJSON.parse('{');"), StartsWith("flow.xml:11: SyntaxError"));
  EXPECT_THAT(Outcome(host, "\nvar = 1"), StartsWith("flow.xml:11: SyntaxError"));
  EXPECT_THAT(Outcome(host, "function f() { f(); }\nf()"), StartsWith("flow.xml:10: RangeError"));
  EXPECT_EQ(Outcome(host, "\nhelper()"), "flow.xml:11: Error: from the host");
  EXPECT_EQ(Outcome(host, "throw {code: 7}"), R"(flow.xml: {"code":7})");
}

TEST(JavaScript, SyntaxIsCheckedWithoutRunning) {
  EXPECT_FALSE(CheckSyntax(Program("for (;;);")));
  EXPECT_EQ(CheckSyntax(Program("1;\nreturn 2;")).value().line, 11);
  EXPECT_FALSE(CheckSyntax({.text = "return 2 // done", .form = Script::Form::kFunctionBody}));
  EXPECT_EQ(CheckSyntax({.text = "if (a) {\nb()\n", .form = Script::Form::kFunctionBody}).value().line, 2);
}

TEST(JavaScript, EndlessScriptsAreStopped) {
  JavaScript host({.time = 30ms});
  host.Prepare(Program("var ready = 'ready';"));
  for (const char* program :
       {"for (;;);", "for (;;) try { for (;;); } catch (e) {}", "(async () => { for (;;) await 1; })()",
        "function f() { Promise.resolve().then(f); } f();", "throw {toString() { for (;;); }}"}) {
    EXPECT_THAT(Outcome(host, program), HasSubstr("longer than its limit of 30ms")) << program;
    EXPECT_EQ(Outcome(host, "ready"), "ready");
  }
}

TEST(JavaScript, RunawayAllocationIsStopped) {
  JavaScript host({.time = 60s, .memory = 32 << 20});
  for (const char* item :
       {"{n: all.length}", "new Uint8Array(1e5).fill(1)", "(all.length + 'x'.repeat(1e4)).toUpperCase()"}) {
    EXPECT_THAT(Outcome(host, std::string("var all = []; while (all.length < 5e7) all.push(") + item + ");"),
                HasSubstr("more memory than its limit"))
        << item;
  }
}

TEST(JavaScript, ThereIsNoWayOut) {
  JavaScript host;
  EXPECT_EQ(Outcome(host,
                    "['require', 'process', 'fetch', 'XMLHttpRequest', 'load', 'readFile', 'setTimeout', "
                    "'WebAssembly'].filter(name => name in globalThis).join()"),
            "");
}

TEST(JavaScript, AHostCanMoveBetweenThreads) {
  JavaScript host;
  const auto script = host.Compile(Program("Array.from({length: 1e5}, (_, i) => ({i})).length + ''"));
  for (int turn = 0; turn < 3; ++turn) std::thread([&] { EXPECT_EQ(Outcome(host, script), "100000"); }).join();
}

}  // namespace
}  // namespace millrace
