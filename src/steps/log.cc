#include "base/log.h"

#include "data/selection.h"
#include "expr/expression.h"
#include "expr/template.h"
#include "steps/record_steps.h"

namespace millrace {
namespace {

struct LogOptions {
  Template message;
  Expression when;
  LogLevel level;
};

// It only watches: what it cannot evaluate is a warning, and the record goes on.
class LogStep final : public Step {
 public:
  explicit LogStep(LogOptions options) : options_(std::move(options)) {}

  void Process(Batch& batch, Outlet& out) override {
    Batch& shown = out.CopyOf(batch);
    std::vector<RowError> errors;
    options_.when.Filter(shown, out, errors);
    Warn(batch, errors, out);
    const Cell* messages = options_.message.Render(shown, out, errors);
    Warn(batch, errors, out);
    Deselect(shown.selection(), errors);
    for (const Row row : shown.selection()) Log(options_.level, messages[row].text());
    out.Emit(batch);
  }

 private:
  static void Warn(const Batch& batch, std::span<const RowError> errors, const RecordContext& context) {
    for (const auto& [row, reason] : errors) {
      LogWarning("{}: cannot log record {}: {}", context.file().name, context.NumberInFile(batch.origin(row)), reason);
    }
  }

  LogOptions options_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  const std::string level = settings.Text("level");
  const LogOptions options{
      .message = Template::Compile(settings.Node("message"), Template::Escaping::kNone, settings.problems()),
      .when = Expression::CompileCondition(settings.Node("when"), settings.problems()),
      .level = level == "debug"     ? LogLevel::kDebug
               : level == "warning" ? LogLevel::kWarning
               : level == "error"   ? LogLevel::kError
                                    : LogLevel::kInfo};
  return {.make = [options] { return std::make_unique<LogStep>(options); }, .ordered = true};
}

}  // namespace

const StepComponent& LogComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "log",
       .summary = "Writes a line to the log for each record, in order. After a crash, lines may repeat.",
       .options = {{"message", kText, "A template.", "${$}"},
                   {"when", kText, "A condition. The other records go on without a line.", "true"},
                   {.name = "level",
                    .type = kChoice,
                    .help = "Of the line.",
                    .fallback = "info",
                    .choices = {"debug", "info", "warning", "error"}}},
       .shorthand = "message",
       .example = "log: {message: 'order ${order_id} is unpaid', when: not paid, level: warning}"},
      &Build};
  return component;
}

}  // namespace millrace
