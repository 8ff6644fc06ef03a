#include <fmt/core.h>
#include <libssh/libssh.h>

#include <optional>

#include "base/owned.h"
#include "base/text.h"
#include "storage/sftp/ssh_session.h"

namespace millrace::sftp {
namespace {

using Key = Owned<ssh_key_struct>;

// The passphrase is never null, for which OpenSSL would ask on the terminal.
Key LoadKey(const std::string& identity, const std::string& passphrase) {
  ssh_key key = nullptr;
  const auto import = IsKeyText(identity) ? ssh_pki_import_privkey_base64 : ssh_pki_import_privkey_file;
  const int result = import(identity.c_str(), passphrase.c_str(), nullptr, nullptr, &key);
  if (result == SSH_OK) return {key, ssh_key_free};
  const std::string name = IsKeyText(identity) ? "given as identity" : identity;
  if (result == SSH_EOF) throw Reason(Fault::kDenied, fmt::format("the key {} is missing or unreadable", name));
  throw Reason(Fault::kDenied, fmt::format("the key {} cannot be opened", name),
               "check connection.passphrase, and that it is a private key in OpenSSH or PEM form, not .pub or .ppk");
}

// Tries what it has, each thing once, in whatever order the server asks. A server may want two things in turn.
class Authenticator {
 public:
  Authenticator(ssh_session session, const SshLogin& login, const SshOptions& options)
      : session_(session), login_(login), passphrase_(options.passphrase) {
    for (const std::string& identity : login.identities) keys_.push_back(LoadKey(identity, passphrase_));
  }

  void Run() {
    for (std::optional<int> result = ssh_userauth_none(session_, nullptr); result; result = TryNext()) {
      if (*result == SSH_AUTH_SUCCESS) return;
      if (*result != SSH_AUTH_DENIED && *result != SSH_AUTH_PARTIAL) throw SshFailure(session_);
      half_way_ = *result == SSH_AUTH_PARTIAL;
      if (half_way_ && !tried_.empty()) tried_.back() += " (accepted, but not enough)";
    }
    throw Refusal();
  }

 private:
  bool Offers(int method) const { return (ssh_userauth_list(session_, nullptr) & method) != 0; }

  std::optional<int> TryNext() {
    if (Offers(SSH_AUTH_METHOD_PUBLICKEY) && keys_tried_ < keys_.size()) {
      const std::string& identity = login_.identities[keys_tried_];
      tried_.push_back(IsKeyText(identity) ? "the key" : "the key " + identity);
      return ssh_userauth_publickey(session_, nullptr, keys_[keys_tried_++].get());
    }
    if (!login_.password.empty() && Offers(SSH_AUTH_METHOD_PASSWORD) && !std::exchange(password_tried_, true)) {
      tried_.emplace_back("the password");
      return ssh_userauth_password(session_, nullptr, login_.password.c_str());
    }
    if (!login_.password.empty() && Offers(SSH_AUTH_METHOD_INTERACTIVE) && !std::exchange(prompts_tried_, true)) {
      tried_.emplace_back("the password at a prompt");
      return AnswerPrompts();
    }
    const bool password_refused = (password_tried_ || prompts_tried_) && !half_way_;
    if (keys_.empty() && !password_refused && Offers(SSH_AUTH_METHOD_PUBLICKEY) &&
        !std::exchange(own_keys_tried_, true)) {
      tried_.emplace_back("any keys in the agent and in ~/.ssh");
      return ssh_userauth_publickey_auto(session_, nullptr, passphrase_.c_str());
    }
    return std::nullopt;
  }

  // The password answers one hidden prompt. Rounds with no prompt only carry messages.
  int AnswerPrompts() {
    constexpr int kMostRounds = 8;
    bool answered = false;
    int result = ssh_userauth_kbdint(session_, nullptr, nullptr);
    for (int round = 0; result == SSH_AUTH_INFO && round < kMostRounds; ++round) {
      for (int prompt = 0; prompt < ssh_userauth_kbdint_getnprompts(session_); ++prompt) {
        char shown = 0;
        const char* question = ssh_userauth_kbdint_getprompt(session_, prompt, &shown);
        if (shown != 0 || std::exchange(answered, true)) {
          throw Reason(Fault::kDenied, "the server asks " + Quoted(question) + ", and only a password can be given",
                       "check the password, or log in with a key");
        }
        ssh_userauth_kbdint_setanswer(session_, prompt, login_.password.c_str());
      }
      result = ssh_userauth_kbdint(session_, nullptr, nullptr);
    }
    return result;
  }

  Reason Refusal() const {
    std::vector<std::string_view> wanted;
    if (Offers(SSH_AUTH_METHOD_PUBLICKEY)) wanted.emplace_back("a key (connection.identity)");
    if (Offers(SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE)) {
      wanted.emplace_back("a password (connection.password)");
    }
    const std::string tried = tried_.empty() ? "a login with nothing" : Join({tried_.begin(), tried_.end()}, ", then ");
    return {Fault::kDenied, "the server refused " + tried,
            wanted.empty() ? "have it allow a key or a password"
                           : "check the user name; the server wants " + Join(wanted, " or ")};
  }

  ssh_session session_;
  const SshLogin& login_;
  const std::string& passphrase_;
  std::vector<Key> keys_;
  size_t keys_tried_ = 0;
  bool password_tried_ = false;
  bool prompts_tried_ = false;
  bool own_keys_tried_ = false;
  bool half_way_ = false;
  std::vector<std::string> tried_;  // In words.
};

}  // namespace

void Authenticate(ssh_session session, const SshLogin& login, const SshOptions& options) {
  Authenticator(session, login, options).Run();
}

}  // namespace millrace::sftp
