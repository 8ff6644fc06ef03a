#include "dialects/gingester/failures.h"

#include "base/text.h"
#include "dialects/gingester/console.h"
#include "engine/circuit/streams.h"

namespace millrace::gingester {
namespace {

std::string_view ExceptionType(const std::exception& exception) {
  if (const auto* thrown = dynamic_cast<const Thrown*>(&exception)) return thrown->type();
  const auto* error = dynamic_cast<const Error*>(&exception);
  switch (error != nullptr ? error->fault() : Fault::kUnavailable) {
    case Fault::kUsage:
    case Fault::kBadRecord:
      return "IllegalArgumentException";
    case Fault::kNotFound:
      return "NoSuchFileException";
    case Fault::kExists:
      return "FileAlreadyExistsException";
    case Fault::kDenied:
      return "AccessDeniedException";
    case Fault::kInterrupted:
      return "InterruptedException";
    default:
      return "IOException";
  }
}

std::string Entry(const Visit& visit) {
  const auto stashed = [&](const char* key) { return Display(Key(key).Find(visit.context)); };
  const std::string catcher = stashed("caughtBy");
  const Item hint = Descend(visit.in, "hint");
  return LogLine(LogLevel::kWarning,
                 fmt::format("{} during {}::{} of {}", Display(Descend(Descend(visit.in, "class"), "simpleName")),
                             stashed("transformer"), stashed("method"), Descriptions(visit.context))) +
         fmt::format("At {}{}\n{}\n{}", Trace(visit.context), catcher == "__seed__" ? "" : ", caught by " + catcher,
                     Printable(MaskSecrets(Display(visit.in))),
                     hint.is_null() ? "" : "  try: " + Printable(hint.text()) + "\n");
}

}  // namespace

Item DescribeFailure(const circuit::Failure& failure, Stash& stash) {
  const std::string type(ExceptionType(failure.error));
  const Item message = Item::Text(failure.error.what());
  const auto* error = dynamic_cast<const Error*>(&failure.error);
  Item exception =
      Bean(type + ": " + message.text(),
           {{"message", message},
            {"localizedMessage", message},
            {"hint", error != nullptr && !error->hint().empty() ? Item::Text(error->hint()) : Item()},
            {"class", Bean("class " + type, {{"simpleName", Item::Text(type)}, {"name", Item::Text(type)}})}});
  const char* method = failure.event == Visit::Event::kOpen     ? "prepare"
                       : failure.event == Visit::Event::kFinish ? "finish"
                                                                : "transform";
  stash = {{"transformer", Item::Text(failure.node.id)},
           {"method", Item::Text(method)},
           {"exception", exception},
           {"caughtBy", Item::Text(failure.caught_by.id)}};
  if (!failure.in.is_null()) stash.emplace_back("in", failure.in);
  return exception;
}

std::string SummaryOfFailure(const Visit& visit) {
  return fmt::format("{}: {}", Display(Key("transformer").Find(visit.context)), Display(visit.in));
}

Behaviour ErrorLog(std::optional<Key> stream) {
  return [stream = std::move(stream)](const Visit& visit) {
    try {
      if (stream) return stream->Fetch(visit.context, kOutput).output().Write(Entry(visit));
    } catch (const Error& error) {
      Say(LogLevel::kWarning, "cannot write the next entry where it belongs: " + error.Describe());
    }
    SayRaw(Entry(visit));
  };
}

}  // namespace millrace::gingester
