#include <gtest/gtest.h>

#include <array>

#include "format/flowfile.h"
#include "format/testing/read_all.h"
#include "storage/ftp/listing.h"
#include "storage/sftp/connection.h"
#include "storage/sftp/wire.h"
#include "targets.h"

namespace millrace::fuzz {
namespace {

void ReadFlowFiles(std::string_view input) {
  const ReadOptions options = FlowFileReading(1 << 10);
  const ReadResult result = ReadAll(input, options);
  EXPECT_EQ(ReadAll(input, options, {.limits = {.bytes = 9}, .read_size = 5, .restart = true}).Show(), result.Show());
  for (size_t i = 0; i < result.sources.size(); ++i) {
    if (result.records[i].starts_with('!')) continue;
    Attributes attributes;
    Attributes again;
    const std::string_view content = UnpackFlowFile(result.sources[i].raw, attributes);
    const std::string package = PackFlowFile(attributes, content);
    EXPECT_EQ(UnpackFlowFile(package, again), content);
    EXPECT_EQ(again, attributes);
  }
}

// Says its piece whatever it is asked, and hangs up.
class ScriptedServer final : public sftp::Channel {
 public:
  explicit ScriptedServer(std::string_view script) : script_(script) {}

  bool Receive(Buffer& into, std::chrono::milliseconds /*wait*/) override {
    if (script_.empty()) throw sftp::Reason(Fault::kUnavailable, "the server hung up");
    const std::string_view piece = script_.substr(0, 37);
    into.Append(piece);
    script_.remove_prefix(piece.size());
    return true;
  }

  void Send(std::string_view /*bytes*/) override {}

 private:
  std::string_view script_;
};

// A letter for what the client does, and then the server's bytes.
void SpeakSftp(std::string_view input) {
  if (input.empty()) return;
  const Stop stop;
  const Server server{
      .scheme = "sftp", .timeout = std::chrono::seconds(1), .retry = {.retries = 0}, .connections = 2, .stop = &stop};
  const auto storage = sftp::MakeStorage(server, sftp::Appends::kUnknown,
                                         [&] { return std::make_unique<ScriptedServer>(input.substr(1)); });
  if (input[0] == 'l') {
    for (const FileStat& file : storage->List("/in")) {
      EXPECT_TRUE(file.name != ".." && file.name.find('/') == std::string::npos) << file.name;
    }
  } else if (input[0] == 'r') {
    std::array<char, 100> bytes{};
    storage->OpenRead("/in/a", 0)->Read(bytes);
  } else if (input[0] == 'w') {
    const std::unique_ptr<OutputStream> file = storage->Create("/out/a");
    file->Write("bytes");
    file->Close();
  } else if (storage->Rename("/a", "/b")) {
    storage->MakeFolder("/c/d");
  }
}

void ReadFtpListing(std::string_view line) {
  for (const std::optional<FtpEntry>& entry : {ParseFacts(line), ParseListLine(line)}) {
    if (!entry) continue;
    EXPECT_NE(line.find(entry->stat.name), std::string_view::npos);
  }
}

}  // namespace

std::vector<Target> WireTargets() {
  return {{"flowfile", ReadFlowFiles}, {"sftp", SpeakSftp}, {"ftp", ReadFtpListing}};
}

}  // namespace millrace::fuzz
