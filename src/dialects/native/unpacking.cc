#include "dialects/native/unpacking.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "base/utf8.h"
#include "format/packing/pgp.h"
#include "format/packing/unpacking.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using enum OptionType;

uint64_t LimitFrom(const Settings& unpack, std::string_view name, int64_t most = INT64_MAX) {
  const int64_t limit = unpack.Integer(name);
  if (limit < 1) unpack.Refuse(name, fmt::format("{} is at least 1", name));
  if (limit > most) unpack.Refuse(name, fmt::format("{} is at most {}", name, most));
  return std::max<int64_t>(limit, 1);
}

// Hands `use` each file that an option names.
void ForEachFile(const Settings& pgp, std::string_view option, Locator& locator,
                 const std::function<void(std::string_view content)>& use) {
  constexpr size_t kLargest = 16 << 20;
  for (const std::string& path : pgp.TextList(option)) {
    // From ${env:...} or ${file:...}, it can be the key itself, which no message may show.
    const bool is_key = path.find("-----BEGIN PGP") != std::string::npos;
    try {
      use(is_key ? path : ReadRange(locator.Local(path), 0, kLargest));
    } catch (const Error& error) {
      pgp.Refuse(option, fmt::format("cannot use {}: {}", is_key ? "the key" : path, error.what()), error.hint());
    }
  }
}

std::shared_ptr<const PgpKeys> KeysFrom(const Settings& pgp, Locator& locator) {
  auto keys = std::make_shared<PgpKeys>();
  keys->passphrase = pgp.Text("passphrase");
  if (pgp.Has("passphrase") && pgp.Has("passphrase_file")) {
    pgp.Refuse("passphrase_file", "give either passphrase or passphrase_file");
  }
  ForEachFile(pgp, "passphrase_file", locator, [&](std::string_view text) {
    text = WithoutByteOrderMark(text);
    keys->passphrase = text.substr(0, text.find_first_of("\r\n"));
    RegisterSecret(keys->passphrase);
  });
  ForEachFile(pgp, "key", locator, [&](std::string_view file) { keys->AddSecretKeys(file); });
  ForEachFile(pgp, "signers", locator, [&](std::string_view file) { keys->AddSigners(file); });
  // An empty variable must not turn the check off.
  if (pgp.Has("signers") && pgp.TextList("signers").empty()) pgp.Refuse("signers", "signers names no key");
  return keys;
}

bool HasAny(const Settings& settings, const Spec& spec) {
  return std::ranges::any_of(spec.options, [&](const Option& option) { return settings.Has(option.name); });
}

}  // namespace

const Spec& UnpackSpec() {
  static const Spec spec{
      .name = "unpack",
      .summary = "Compressed files and archives are known by their content, and need none of this.",
      .options =
          {
              {"members", kTextList,
               "Globs, in any letter case, of which the name of a member of an archive must fit one. A glob with a `/` "
               "is held against its path in the archive."},
              {"max_expansion", kInteger, "Past 64MiB, a file may unpack to this many times its size.", "200"},
              {"max_nesting", kInteger, "The most layers of compression, PGP and archives around any record.", "5"},
              {"max_members", kInteger, "The most entries in an archive, with those of archives inside it.", "100000"},
          },
      .example = "unpack: {members: \"*.csv\"}",
  };
  return spec;
}

const Spec& PgpSpec() {
  static const Spec spec{
      .name = "pgp",
      .summary = "For files that are encrypted or signed.",
      .options =
          {
              {"key", kTextList, "Files of the secret keys that decrypt, armored or not."},
              {"passphrase", kSecret, "Unlocks those keys, and opens files that were encrypted with a passphrase."},
              {"passphrase_file", kText, "A file whose first line is the passphrase."},
              {"signers", kTextList, "Files of public keys. If there are any, every input must be signed by one."},
          },
      .example = "pgp: {key: keys/ours.asc, passphrase_file: keys/passphrase, signers: keys/partner.asc}",
  };
  return spec;
}

void PlanUnpacking(const Settings& unpack, const Settings& pgp, Locator& locator, const Stop& stop, Flow& flow) {
  if (flow.source.follow || flow.read.format == InputFormat::kBytes) {
    for (const auto& [settings, spec] : {std::pair(&unpack, &UnpackSpec()), std::pair(&pgp, &PgpSpec())}) {
      if (!HasAny(*settings, *spec)) continue;
      settings->problems().Add(settings->place(),
                               fmt::format("{} has no effect: {} are read as they are", spec->name,
                                           flow.source.follow ? "followed files" : "files in the format bytes"));
    }
    return;
  }
  constexpr int64_t kDeepest = 16;
  const Unpacking options{.members = unpack.TextList("members"),
                          .max_expansion = LimitFrom(unpack, "max_expansion"),
                          .max_nesting = LimitFrom(unpack, "max_nesting", kDeepest),
                          .max_members = LimitFrom(unpack, "max_members"),
                          .pgp = KeysFrom(pgp, locator),
                          .stop = &stop};
  flow.unpacking = std::make_shared<const Unpacking>(options);
  if (!HasAny(unpack, UnpackSpec()) && !HasAny(pgp, PgpSpec())) return;

  // So that a new key or limit gives failed files another try. Nothing may be learnt from it about a secret.
  std::string signature =
      fmt::format("{} {} {} {} {} {}", flow.read_signature, options.max_expansion, options.max_nesting,
                  options.max_members, options.pgp->passphrase.empty(), options.pgp->secret_keys.size());
  for (const auto* texts : {&options.members, &options.pgp->secret_keys, &options.pgp->signers}) {
    for (const std::string& text : *texts) signature += "\n" + text;
  }
  flow.read_signature = Hex(Checksum(signature));
}

}  // namespace millrace
