#include "storage/ftp/connection.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "storage/ftp/listing.h"
#include "storage/memory_input.h"
#include "storage/path.h"
#include "storage/remote/listing_warnings.h"
#include "storage/utc.h"

namespace millrace {
namespace {

using Kind = FtpEntry::Kind;

// Ending a download early costs a new login, which takes longer than reading this much for nothing.
constexpr uint64_t kWorthDraining = 256 << 10;

constexpr int kNotLoggedIn = 530;
constexpr int kFileUnavailable = 550;
constexpr int kQuotaExceeded = 552;

bool HasControlCharacter(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' '; });
}

class FtpConnection final : public Connection {
 public:
  FtpConnection(const Server& server, const FtpSettings& settings) : server_(server), session_(server, settings) {}

  std::vector<FileStat> List(const std::string& folder) override {
    std::vector<FileStat> files;
    for (FtpEntry& entry : Entries(folder)) {
      const std::string& name = entry.stat.name;
      if (HasControlCharacter(name)) {
        warnings_.Warn(
            fmt::format("ignoring {} in {}: FTP cannot ask for such a name", Quoted(name), server_.Uri(folder)));
      } else if (entry.kind == Kind::kExact || !IsPlainName(name)) {
        files.push_back(std::move(entry.stat));
      } else if (std::optional<FileStat> file = AskAboutFile(JoinPath(folder, name))) {
        files.push_back(std::move(*file));
      } else if (entry.kind == Kind::kVague) {
        warnings_.Warn(fmt::format("ignoring {} in {}: the server lists it but does not give its size", Quoted(name),
                                   server_.Uri(folder)));
      }
    }
    return files;
  }

  std::optional<FileStat> Stat(const std::string& path) override {
    if (session_.Offers("mlst")) {
      const FtpReply reply = session_.Command("MLST " + Native(path));
      if (!reply.ok() && !reply.unknown_command()) return Missing(reply, path);
      // The facts are on the one line that stands between the first and the last.
      std::optional<FtpEntry> entry = reply.lines.size() > 2 ? ParseFacts(Trim(reply.lines[1])) : std::nullopt;
      if (entry && entry->kind == Kind::kExact) {
        entry->stat.name = NameOf(path);
        return entry->stat;
      }
    }
    if (std::optional<FileStat> file = AskAboutFile(path)) return file;
    const FtpReply reply = session_.Command("CWD " + Native(path));
    if (!reply.ok()) return Missing(reply, path);
    return FileStat{.name = std::string(NameOf(path)), .is_folder = true};
  }

  void Download(const std::string& path, const FileStat& file, uint64_t offset, uint64_t length,
                const Receiver& receive) override {
    const uint64_t end = offset + length;
    const bool drain = file.size - end <= kWorthDraining;
    uint64_t position = 0;
    const Receiver take = [&](std::string_view bytes) {
      const uint64_t skipped = std::min<uint64_t>(bytes.size(), offset - std::min(offset, position));
      const bool wanted = position >= end || receive(bytes.substr(skipped));
      position += bytes.size();
      return wanted && (position < end || (drain && position <= file.size));
    };
    const auto retrieve = [&](uint64_t start) {
      position = start;
      return session_.Retrieve(Native(path), start, take);
    };
    FtpReply reply = retrieve(offset);
    if (reply.code >= 400 && offset > 0) {
      LogDebug("{} cannot be read from byte {}, so it is read from the start", server_.Uri(path), offset);
      reply = retrieve(0);
    }
    if (reply.code >= 400) throw Refusal(reply, "read", path, /*needs=*/path);
  }

  bool Upload(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) override {
    if (offset == 0) {
      Replace(path, source, length);
    } else if (!Extend(path, offset, source, length)) {
      return false;
    }
    // The server takes a cut data connection for the end of the file, and reports success.
    const FtpReply reply = session_.Size(Native(path));
    const std::optional<int64_t> size = reply.ok() ? ParseInteger(reply.argument()) : std::nullopt;
    if (size && static_cast<uint64_t>(*size) != offset + length) {
      throw server_.Failure(Fault::kUnavailable, "write", path,
                            fmt::format("it has {} bytes instead of {}", *size, offset + length));
    }
    return true;
  }

  void Create(const std::string& path) override {
    MemoryInput nothing("");
    // Unlike STOR, APPE cannot empty a file that someone has just made.
    FtpReply reply = session_.Store(Native(path), 0, /*append=*/true, nothing, 0);
    if (!reply.ok()) reply = session_.Store(Native(path), 0, /*append=*/false, nothing, 0);
    if (!reply.ok()) throw Refusal(reply, "create", path, /*needs=*/ParentOf(path));
  }

  bool Rename(const std::string& from, const std::string& to) override {
    const std::string target = Native(to);
    FtpReply reply = session_.Command("RNFR " + Native(from));
    if (!reply.ok()) throw Refusal(reply, "rename", from, /*needs=*/from);
    reply = session_.Command("RNTO " + target);
    if (reply.ok()) return true;
    const Error refusal = Refusal(reply, "rename a file to", to, /*needs=*/ParentOf(to));
    // No reply code means "another device". If it is a permission after all, the copy will say so.
    if (refusal.fault() == Fault::kDenied && !reply.Says("denied") && ParentOf(from) != ParentOf(to)) return false;
    throw Error(refusal);
  }

  void Remove(const std::string& path) override {
    const FtpReply reply = session_.Command("DELE " + Native(path));
    if (!reply.ok()) throw Refusal(reply, "remove", path, /*needs=*/path);
  }

  void MakeFolder(const std::string& folder) override {
    const FtpReply reply = session_.Command("MKD " + Native(folder));
    if (!reply.ok() && !Stat(folder)) throw Refusal(reply, "make the folder", folder, /*needs=*/ParentOf(folder));
  }

  // Servers from before MFMT take a time in MDTM, or refuse it, which does no harm.
  void Touch(const std::string& path, WallTime modified) override {
    session_.Command(fmt::format("{} {} {}", session_.Offers("mfmt") ? "MFMT" : "MDTM", FormatUtc(modified, kFtpTime),
                                 Native(path)));
  }

 private:
  struct Listing {
    FtpReply reply;
    std::string lines;
  };

  // Always absolute, so that no name can be taken for an option or a time.
  std::string Native(const std::string& path) const {
    if (HasControlCharacter(path)) {
      throw server_.Failure(Fault::kDenied, "use", path, "FTP cannot carry a control character in a name");
    }
    if (path == "/~") return session_.login_folder();
    return path.starts_with("/~/") ? JoinPath(session_.login_folder(), path.substr(3)) : path;
  }

  std::vector<FtpEntry> Entries(const std::string& folder) {
    Listing exact;
    if (session_.Offers("mlst")) exact = AskForListing(folder, "MLSD");
    if (exact.reply.ok()) return Parse(folder, exact.lines, ParseFacts);
    Listing plain = AskForListing(folder, "LIST -a");
    if (plain.lines.empty()) plain = AskForListing(folder, "LIST");  // Some servers take -a for a name.
    if (!plain.reply.ok() && !plain.reply.Says("no files")) throw Refusal(plain.reply, "list", folder, folder);
    // To LIST, ProFTPD shows a folder that it cannot open as empty.
    if (plain.lines.empty() && exact.reply.Says("denied")) throw Failure(exact.reply, "list", folder);
    return Parse(folder, plain.lines, ParseListLine);
  }

  // The command has no argument, since servers expand wildcards in that of LIST.
  Listing AskForListing(const std::string& folder, const std::string& command) {
    const FtpReply entered = session_.Command("CWD " + Native(folder));
    if (!entered.ok()) throw Refusal(entered, "list", folder, /*needs=*/folder);
    Listing listing;
    listing.reply = session_.List(command, listing.lines);
    if (listing.reply.Says("failed to open")) listing.reply.code = kFileUnavailable;  // vsftpd says 226.
    if (!listing.lines.empty() && !listing.lines.ends_with('\n')) {
      throw server_.Failure(Fault::kUnavailable, "list", folder, "the listing broke off in the middle of a line");
    }
    return listing;
  }

  std::vector<FtpEntry> Parse(const std::string& folder, std::string_view lines,
                              std::optional<FtpEntry> (*parse)(std::string_view)) {
    std::vector<FtpEntry> entries;
    std::vector<std::string_view> unread;
    bool understood = false;
    for (std::string_view line : Split(lines, '\n')) {
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (line.empty()) continue;
      std::optional<FtpEntry> entry = parse(line);
      understood = understood || entry;
      if (!entry) unread.push_back(line);
      if (entry && entry->kind != Kind::kNoFile) entries.push_back(std::move(*entry));
    }
    if (!understood && !unread.empty()) {
      throw server_.Failure(Fault::kDenied, "list", folder, "the listing is in an unknown style: " + Quoted(unread[0]),
                            "turn on MLSD or Unix-style listings at the server");
    }
    for (const std::string_view line : unread) {
      warnings_.Warn(fmt::format("ignoring the line {} in the listing of {}", Quoted(line), server_.Uri(folder)));
    }
    return entries;
  }

  // Nothing unless `path` is a file, or a link to one.
  std::optional<FileStat> AskAboutFile(const std::string& path) {
    const FtpReply reply = session_.Size(Native(path));
    if (reply.unknown_command()) {
      throw server_.Failure(Fault::kDenied, "examine", path, reply.Describe(), "allow SIZE or MLST at the server");
    }
    if (reply.code / 100 == 4) return Missing(reply, path);
    const std::optional<int64_t> size = reply.ok() ? ParseInteger(reply.argument()) : std::nullopt;
    if (size < 0) return std::nullopt;
    const FtpReply time = session_.Command("MDTM " + Native(path));
    if (!time.ok() && !time.unknown_command() && !time.Says("denied")) return Missing(time, path);
    return FileStat{.name = std::string(NameOf(path)),
                    .size = static_cast<uint64_t>(*size),
                    .modified = ParseUtc(time.argument(), kFtpTime).value_or(WallTime())};
  }

  void Replace(const std::string& path, InputStream& source, uint64_t length) {
    FtpReply reply = session_.Store(Native(path), 0, /*append=*/false, source, length);
    if (!reply.ok() && reply.Says("overwrit") && session_.Command("DELE " + Native(path)).ok()) {
      reply = session_.Store(Native(path), 0, /*append=*/false, source, length);
    }
    if (!reply.ok()) throw Refusal(reply, "write", path, /*needs=*/ParentOf(path));
  }

  // Prefers to name the offset. Then, if a broken session is still writing its last bytes, none can land twice.
  bool Extend(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) {
    const auto store = [&](bool append) { return session_.Store(Native(path), offset, append, source, length); };
    if (session_.Offers("rest stream") && store(/*append=*/false).ok()) return true;
    const FtpReply reply = store(/*append=*/true);
    if (reply.code / 100 == 4 && !reply.Says("not permitted")) throw Refusal(reply, "append to", path, path);
    return reply.ok();
  }

  // For a refusal to describe `path`, which is how a server says that it does not exist.
  std::nullopt_t Missing(const FtpReply& reply, const std::string& path) const {
    const bool denied = reply.Says("permission denied") || reply.Says("access is denied") || reply.code == kNotLoggedIn;
    if (denied || (reply.code < 500 && !reply.Says("no such file"))) throw Failure(reply, "examine", path);
    return std::nullopt;
  }

  // 550 stands for a missing path as well as for a permission, so it looks whether the path that it `needs` is there.
  Error Refusal(const FtpReply& reply, std::string_view action, const std::string& path, const std::string& needs) {
    if (Stat(needs)) return Failure(reply, action, path);
    return server_.Failure(Fault::kNotFound, action, path, needs == path ? "it does not exist" : "it has no folder");
  }

  Error Failure(const FtpReply& reply, std::string_view action, const std::string& path) const {
    if (reply.code < 500 || reply.code == kQuotaExceeded) {
      return server_.Failure(Fault::kUnavailable, action, path, reply.Describe());
    }
    return server_.Failure(Fault::kDenied, action, path, reply.Describe(), "check this user's permissions");
  }

  const Server server_;
  FtpSession session_;
  ListingWarnings warnings_;
};

}  // namespace

std::unique_ptr<Connection> ConnectToFtp(const Server& server, const FtpSettings& settings) {
  return std::make_unique<FtpConnection>(server, settings);
}

}  // namespace millrace
