#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/packing/codec.h"

namespace millrace {

struct PgpKeys {
  // Each takes a key file, armored or not, and throws Fault::kUsage if it is of no use. Secret keys are unlocked here,
  // once, so set the passphrase first.
  void AddSecretKeys(std::string_view file);
  void AddSigners(std::string_view file);

  // Encrypts a little text so that any of the secret keys opens it, or if there are none the passphrase.
  std::string Seal(std::string_view text) const;
  std::optional<std::string> Unseal(std::string_view sealed) const;

  std::string passphrase;
  std::vector<std::string> key_files;
  std::vector<std::string> secret_keys;  // Their fingerprints.
  std::vector<std::string> seals;        // A password for each.
  std::vector<std::string> signers;      // The fingerprints of their primary keys.
};

// Whether a file that starts so is a PGP message: encrypted, signed or both.
bool IsPgpMessage(std::string_view head);

struct PgpVerdict {
  bool is_encrypted = false;
  bool is_signed = false;  // By one of the signers.
};

// Reads the content of a PGP message. Its integrity and its signatures are known only at the end: until Read has
// returned 0, nothing that it gave may be trusted.
class PgpReader {
 public:
  PgpReader(const PgpKeys& keys, PullBytes input);
  ~PgpReader();

  // Throws Fault::kBadFile; errors of `input` pass through.
  size_t Read(std::span<char> into);

  PgpVerdict verdict() const;  // At the end.

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
