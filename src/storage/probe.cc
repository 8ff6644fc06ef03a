#include "storage/probe.h"

#include <functional>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

class Prober {
 public:
  explicit Prober(Location location) : location_(std::move(location)), storage_(*location_.storage) {}

  std::vector<ProbeResult> Run(Access access) {
    if (!storage_.is_local() && !Try("log in", [&] { LogIn(); })) return results_;
    if (access.read) TryReading();
    if (access.write) TryWriting();
    return results_;
  }

 private:
  bool Try(const char* action, const std::function<void()>& attempt) {
    results_.push_back({.action = action});
    try {
      attempt();
    } catch (const Error& error) {
      results_.back().failure = MaskSecrets(error.Describe());
    }
    return results_.back().failure.empty();
  }

  // A storage logs in on first use. A refusal is the login's only if another path meets it too.
  void LogIn() {
    try {
      storage_.Stat(location_.path);
    } catch (const Error& error) {
      if (error.fault() != Fault::kDenied) throw;
      storage_.Stat("/");
    }
  }

  void TryReading() {
    std::string sample;
    Try("list", [&] {
      const std::optional<FileStat> there = storage_.Stat(location_.path);
      if (there && !there->is_folder) {
        sample = location_.path;
        return;
      }
      for (const FileStat& entry : storage_.List(location_.path)) {
        if (!entry.is_folder && entry.size > 0 && !entry.name.starts_with('.')) sample = (location_ / entry.name).path;
      }
    });
    if (!sample.empty()) Try("read", [&] { ReadRange({location_.storage, sample}, 0, 1); });
  }

  void TryWriting() {
    std::string scratch;
    const bool created = Try("create", [&] {
      scratch = JoinPath(NearestFolder(), ".millrace-" + RandomToken() + ".probe");
      const std::unique_ptr<OutputStream> file = storage_.Create(scratch);
      file->Write("millrace check --connect wrote this file, and it can be removed.\n");
      file->Close();
    });
    if (!created) return;
    const std::string renamed = scratch + "d";
    Try("rename", [&] {
      if (storage_.Rename(scratch, renamed)) scratch = renamed;  // Otherwise moves are copies, which is no failure.
    });
    Try("remove", [&] { storage_.Remove(scratch); });
  }

  std::string NearestFolder() {
    std::string folder = location_.path;
    while (folder != "/" && !IsFolder({location_.storage, folder})) folder = ParentOf(folder);
    return folder;
  }

  Location location_;
  Storage& storage_;
  std::vector<ProbeResult> results_;
};

}  // namespace

std::vector<ProbeResult> Probe(const Location& location, Access access) { return Prober(location).Run(access); }

}  // namespace millrace
