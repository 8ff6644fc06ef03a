#include "format/packing/pgp.h"

#include <fmt/core.h>
#include <rnp/rnp.h>
#include <rnp/rnp_err.h>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/charset.h"

namespace millrace {
namespace {

constexpr uint32_t kAllKeys = RNP_LOAD_SAVE_PUBLIC_KEYS | RNP_LOAD_SAVE_SECRET_KEYS;

// Owns what a call of librnp hands back through a pointer.
template <typename Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr) kDestroy(handle_);
  }

  Handle* out() { return &handle_; }
  operator Handle() const { return handle_; }

 private:
  Handle handle_ = nullptr;
};

using Input = Owned<rnp_input_t, rnp_input_destroy>;
using Output = Owned<rnp_output_t, rnp_output_destroy>;
using Key = Owned<rnp_key_handle_t, rnp_key_handle_destroy>;

// Empty if the call fails.
template <typename Get, typename Handle>
std::string TextOf(Get get, const Handle& handle) {
  Owned<char*, rnp_buffer_destroy> text;
  return get(handle, text.out()) == RNP_SUCCESS && text != nullptr ? std::string(text) : "";
}

template <typename Get, typename... Arguments>
bool Holds(Get get, const Arguments&... arguments) {
  bool holds = false;
  return get(arguments..., &holds) == RNP_SUCCESS && holds;
}

std::string BytesOf(const Output& output) {
  uint8_t* bytes = nullptr;
  size_t size = 0;
  rnp_output_memory_get_buf(output, &bytes, &size, false);
  return {reinterpret_cast<const char*>(bytes), size};
}

std::string PrimaryFingerprint(const Key& key) {
  return TextOf(Holds(rnp_key_is_primary, key) ? rnp_key_get_fprint : rnp_key_get_primary_fprint, key);
}

// A password that only the holder of a key knows: the end of its secret numbers. Encrypting to the key itself would
// stop working on the day that it expires, while its files can still be read.
std::string SealFrom(const Key& key) {
  constexpr size_t kSize = 64;
  Owned<uint8_t*, rnp_buffer_destroy> packet;
  size_t size = 0;
  MILLRACE_CHECK(rnp_get_secret_key_data(key, packet.out(), &size) == RNP_SUCCESS && size >= kSize);
  return Base64({reinterpret_cast<const char*>(static_cast<uint8_t*>(packet)) + size - kSize, kSize});
}

class Keyring {
 public:
  Keyring() { MILLRACE_CHECK(rnp_ffi_create(ffi_.out(), RNP_KEYSTORE_GPG, RNP_KEYSTORE_GPG) == RNP_SUCCESS); }

  rnp_ffi_t get() const { return ffi_; }

  void Import(std::string_view file, uint32_t which) {
    file = WithoutByteOrderMark(file);
    Input input;
    if (rnp_input_from_memory(input.out(), reinterpret_cast<const uint8_t*>(file.data()), file.size(), false) !=
            RNP_SUCCESS ||
        rnp_import_keys(ffi_, input, which, nullptr) != RNP_SUCCESS) {
      throw Error(Fault::kUsage, "it holds no PGP key that can be read",
                  "give a file made by gpg --export or gpg --export-secret-keys");
    }
  }

  template <typename Visit>
  void ForEachKey(Visit visit) {
    Owned<rnp_identifier_iterator_t, rnp_identifier_iterator_destroy> keys;
    MILLRACE_CHECK(rnp_identifier_iterator_create(ffi_, keys.out(), "fingerprint") == RNP_SUCCESS);
    for (const char* name = nullptr; rnp_identifier_iterator_next(keys, &name) == RNP_SUCCESS && name != nullptr;) {
      Key key;
      if (rnp_locate_key(ffi_, "fingerprint", name, key.out()) == RNP_SUCCESS && key != nullptr) visit(key);
    }
  }

  std::string Export(uint32_t which) {
    Output output;
    if (rnp_output_to_memory(output.out(), 0) != RNP_SUCCESS ||
        rnp_save_keys(ffi_, RNP_KEYSTORE_GPG, output, which) != RNP_SUCCESS) {
      throw Error(Fault::kUsage, "its keys cannot be used");
    }
    return BytesOf(output);
  }

 private:
  Owned<rnp_ffi_t, rnp_ffi_destroy> ffi_;
};

// One pass over a message, on the caller's thread.
class Decryption {
 public:
  using Push = std::function<bool(std::string_view bytes)>;  // False gives up.

  Decryption(const PgpKeys& keys, PullBytes pull, Push push)
      : keys_(keys), pull_(std::move(pull)), push_(std::move(push)) {
    for (const std::string& file : keys.key_files) keyring_.Import(file, kAllKeys);
    rnp_ffi_set_pass_provider(keyring_.get(), GivePassphrase, this);
    MILLRACE_CHECK(rnp_input_from_callback(input_.out(), GiveInput, nullptr, this) == RNP_SUCCESS);
    MILLRACE_CHECK(rnp_output_to_callback(output_.out(), TakeOutput, nullptr, this) == RNP_SUCCESS);
    MILLRACE_CHECK(rnp_op_verify_create(operation_.out(), keyring_.get(), input_, output_) == RNP_SUCCESS);
    rnp_op_verify_set_flags(operation_, RNP_VERIFY_IGNORE_SIGS_ON_DECRYPT);  // They are judged below.
  }

  PgpVerdict Run() {
    const rnp_result_t result = rnp_op_verify_execute(operation_);
    // librnp stops after one message, and says nothing of another.
    const bool has_more = !input_error_ && TextOf(rnp_guess_contents, input_) == "message";
    if (input_error_) std::rethrow_exception(input_error_);
    if (result == RNP_ERROR_NO_SUITABLE_KEY || result == RNP_ERROR_BAD_PASSWORD) RefuseForWantOfKey();
    size_t signatures = 0;
    rnp_op_verify_get_signature_count(operation_, &signatures);
    Owned<char*, rnp_buffer_destroy> mode;
    bool is_intact = false;
    rnp_op_verify_get_protection_info(operation_, mode.out(), nullptr, &is_intact);
    const std::string_view protection = mode != nullptr ? static_cast<char*>(mode) : "";
    if (protection == "cfb") {
      Refuse("it is encrypted without an integrity check, so a change to it would go unseen",
             "have the sender turn on MDC, as any current PGP program does");
    }
    const bool was_read = result == RNP_SUCCESS || (result == RNP_ERROR_SIGNATURE_INVALID && signatures > 0);
    if (!was_read || (protection != "none" && !is_intact)) {
      Refuse("it fails PGP's integrity check: it is cut short, damaged or altered", "have it sent again");
    }
    if (has_more) Refuse("it holds more than one PGP message", "have each sent as a file of its own");
    return {protection != "none", JudgeSignatures(signatures, protection != "none")};
  }

 private:
  [[noreturn]] static void Refuse(const std::string& what, const char* hint) {
    throw Error(Fault::kBadFile, what, hint);
  }

  static bool GivePassphrase(rnp_ffi_t /*ffi*/, void* self, rnp_key_handle_t /*key*/, const char* /*purpose*/,
                             char* into, size_t size) {
    const std::string& passphrase = static_cast<Decryption*>(self)->keys_.passphrase;
    if (passphrase.empty() || passphrase.size() >= size) return false;
    into[passphrase.copy(into, size)] = '\0';
    return true;
  }

  static bool GiveInput(void* context, void* into, size_t size, size_t* count) {
    auto& self = *static_cast<Decryption*>(context);
    try {
      // librnp takes a short read for the end.
      for (*count = 0; *count < size;) {
        const size_t more = self.pull_({static_cast<char*>(into) + *count, size - *count});
        if (more == 0) break;
        *count += more;
      }
      return true;
    } catch (...) {
      self.input_error_ = std::current_exception();
      return false;
    }
  }

  static bool TakeOutput(void* self, const void* bytes, size_t size) {
    return static_cast<Decryption*>(self)->push_({static_cast<const char*>(bytes), size});
  }

  [[noreturn]] void RefuseForWantOfKey() const {
    std::string recipients;
    rnp_recipient_handle_t recipient = nullptr;
    for (size_t i = 0; rnp_op_verify_get_recipient_at(operation_, i, &recipient) == RNP_SUCCESS && i < 8; ++i) {
      recipients += (i > 0 ? " or " : "") + TextOf(rnp_recipient_get_keyid, recipient);
    }
    if (!recipients.empty()) {
      Refuse(fmt::format("it is encrypted to the PGP key {}, and no key that was given opens it", recipients),
             "give that secret key as pgp.key (--pgp-key for convert)");
    }
    Refuse(keys_.passphrase.empty() ? "it is encrypted with a PGP passphrase" : "the PGP passphrase does not open it",
           "give the right one as pgp.passphrase (--pgp-passphrase-file for convert)");
  }

  bool JudgeSignatures(size_t count, bool is_encrypted) const {
    bool is_signed = false;
    std::string stranger;
    for (size_t i = 0; i < count; ++i) {
      rnp_op_verify_signature_t signature = nullptr;
      Owned<rnp_signature_handle_t, rnp_signature_handle_destroy> details;
      Key key;
      rnp_op_verify_get_signature_at(operation_, i, &signature);
      rnp_op_verify_signature_get_handle(signature, details.out());
      rnp_op_verify_signature_get_key(signature, key.out());
      const std::string id = TextOf(rnp_signature_get_keyid, details);
      if (key == nullptr || std::ranges::count(keys_.signers, PrimaryFingerprint(key)) == 0) {
        stranger = id.empty() ? "unknown" : id;
      } else if (rnp_op_verify_signature_get_status(signature) == RNP_SUCCESS) {
        is_signed = true;
      } else {
        Refuse(fmt::format("its PGP signature by the key {} does not hold: the file was altered, the signature or the "
                           "key has expired or is revoked, or its hash is as weak as SHA-1",
                           id),
               "have it signed and sent again, or get the sender's current key");
      }
    }
    // With no signers, a flow cares only for what is encrypted.
    if (is_signed || stranger.empty() || (is_encrypted && keys_.signers.empty())) return is_signed;
    Refuse(fmt::format("it is signed by the PGP key {}, which is not among the signers", stranger),
           "if you trust that key, give it as pgp.signers (--pgp-signers for convert)");
  }

  const PgpKeys& keys_;
  const PullBytes pull_;
  const Push push_;
  std::exception_ptr input_error_;
  Keyring keyring_;
  Input input_;
  Output output_;
  Owned<rnp_op_verify_t, rnp_op_verify_destroy> operation_;
};

}  // namespace

void PgpKeys::AddSecretKeys(std::string_view file) {
  Keyring keyring;
  keyring.Import(file, kAllKeys);
  const size_t before = secret_keys.size();
  keyring.ForEachKey([&](const Key& key) {
    if (!Holds(rnp_key_have_secret, key) || !Holds(rnp_key_allows_usage, key, "encrypt")) return;
    if (Holds(rnp_key_is_protected, key) && rnp_key_unprotect(key, passphrase.c_str()) != RNP_SUCCESS) {
      throw Error(Fault::kUsage, passphrase.empty() ? "its key is locked" : "the passphrase does not unlock its key",
                  "give the key's passphrase as pgp.passphrase (--pgp-passphrase-file for convert)");
    }
    secret_keys.push_back(TextOf(rnp_key_get_fprint, key));
    seals.push_back(SealFrom(key));
  });
  if (secret_keys.size() == before) {
    throw Error(Fault::kUsage, "it holds no secret key that can decrypt", "make it with gpg --export-secret-keys");
  }
  key_files.push_back(keyring.Export(RNP_LOAD_SAVE_SECRET_KEYS));
}

void PgpKeys::AddSigners(std::string_view file) {
  Keyring keyring;
  keyring.Import(file, RNP_LOAD_SAVE_PUBLIC_KEYS);
  key_files.push_back(keyring.Export(RNP_LOAD_SAVE_PUBLIC_KEYS));
  keyring.ForEachKey([&](const Key& key) {
    if (Holds(rnp_key_is_primary, key)) signers.push_back(PrimaryFingerprint(key));
  });
}

std::string PgpKeys::Seal(std::string_view text) const {
  constexpr size_t kLeastStretch = 1024;  // Bytes hashed.
  constexpr size_t kPassphraseStretch = 16 << 20;
  const Keyring keyring;
  Input input;
  Output output;
  Owned<rnp_op_encrypt_t, rnp_op_encrypt_destroy> operation;
  rnp_input_from_memory(input.out(), reinterpret_cast<const uint8_t*>(text.data()), text.size(), false);
  rnp_output_to_memory(output.out(), 0);
  MILLRACE_CHECK(rnp_op_encrypt_create(operation.out(), keyring.get(), input, output) == RNP_SUCCESS);
  for (const std::string& seal : seals)
    rnp_op_encrypt_add_password(operation, seal.c_str(), nullptr, kLeastStretch, nullptr);
  if (seals.empty()) rnp_op_encrypt_add_password(operation, passphrase.c_str(), nullptr, kPassphraseStretch, nullptr);
  MILLRACE_CHECK(rnp_op_encrypt_execute(operation) == RNP_SUCCESS);
  return BytesOf(output);
}

std::optional<std::string> PgpKeys::Unseal(std::string_view sealed) const {
  std::vector<std::string> candidates = seals;
  candidates.push_back(passphrase);
  for (const std::string& candidate : candidates) {
    std::string text;
    const auto push = [&](std::string_view bytes) {
      text += bytes;
      return true;
    };
    try {
      Decryption({.passphrase = candidate}, PullFrom(sealed), push).Run();
      return text;
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

bool IsPgpMessage(std::string_view head) {
  const std::string_view text = Trim(WithoutByteOrderMark(head));
  if (text.starts_with("-----BEGIN PGP MESSAGE-----") || text.starts_with("-----BEGIN PGP SIGNED MESSAGE-----")) {
    return true;
  }
  // The first packet: a tag, a length, and then a small number, which is a control character that no text has there.
  constexpr size_t kShortest = 12;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(head[at]); };
  if (head.size() < kShortest || byte(0) < 0x80) return false;
  const bool is_new_style = (byte(0) & 0x40) != 0;
  const int tag = is_new_style ? byte(0) & 0x3F : (byte(0) >> 2) & 0x0F;
  const size_t length_size = !is_new_style                     ? (1 << (byte(0) & 3)) % 8
                             : byte(1) == 255                  ? 5
                             : byte(1) >= 192 && byte(1) < 224 ? 2
                                                               : 1;
  const uint8_t first = byte(1 + length_size);
  enum Tag { kForKey = 1, kSignature = 2, kForPassphrase = 3, kOnePassSignature = 4, kCompressed = 8, kMarker = 10 };
  if (tag == kMarker) return head.substr(1 + length_size).starts_with("PGP");
  if (tag == kCompressed) return first >= 1 && first <= 3;
  if (first == 5) return tag == kForPassphrase && byte(2 + length_size) < 16;  // It is also a tab, in EBCDIC.
  return tag >= kForKey && tag <= kOnePassSignature && first >= 3 && first <= 6;
}

// librnp pushes its output, and readers pull. So it runs as a coroutine: on a thread that works only while Read waits.
class PgpReader::Impl {
 public:
  Impl(const PgpKeys& keys, PullBytes input)
      : thread_([this, &keys, input = std::move(input)] { Work(keys, input); }) {}

  ~Impl() {
    abandoned_ = true;
    Pass(Turn::kDecryption);
  }

  size_t Read(std::span<char> into) {
    room_ = into;
    if (!ended_) {
      Pass(Turn::kDecryption);
      Await(Turn::kReader);
    }
    if (error_) std::rethrow_exception(error_);
    return into.size() - room_.size();
  }

  PgpVerdict verdict() const { return verdict_; }

 private:
  enum class Turn { kReader, kDecryption };

  void Pass(Turn turn) {
    const std::lock_guard lock(mutex_);
    turn_ = turn;
    passed_.notify_one();
  }

  void Await(Turn turn) {
    std::unique_lock lock(mutex_);
    passed_.wait(lock, [&] { return turn_ == turn; });
  }

  void Work(const PgpKeys& keys, const PullBytes& input) {
    Await(Turn::kDecryption);
    try {
      const auto pull = [&](std::span<char> into) { return abandoned_ ? 0 : input(into); };
      verdict_ = Decryption(keys, pull, [this](std::string_view bytes) { return Hand(bytes); }).Run();
    } catch (...) {
      error_ = std::current_exception();
    }
    ended_ = true;
    Pass(Turn::kReader);
  }

  bool Hand(std::string_view bytes) {
    while (!abandoned_) {
      const size_t count = bytes.copy(room_.data(), room_.size());
      bytes.remove_prefix(count);
      room_ = room_.subspan(count);
      if (bytes.empty()) return true;
      Pass(Turn::kReader);
      Await(Turn::kDecryption);
    }
    return false;
  }

  std::mutex mutex_;
  std::condition_variable passed_;
  Turn turn_ = Turn::kReader;
  std::span<char> room_;
  bool abandoned_ = false;
  bool ended_ = false;
  PgpVerdict verdict_;
  std::exception_ptr error_;
  std::jthread thread_;
};

PgpReader::PgpReader(const PgpKeys& keys, PullBytes input) : impl_(std::make_unique<Impl>(keys, std::move(input))) {}

PgpReader::~PgpReader() = default;

size_t PgpReader::Read(std::span<char> into) { return impl_->Read(into); }

PgpVerdict PgpReader::verdict() const { return impl_->verdict(); }

}  // namespace millrace
