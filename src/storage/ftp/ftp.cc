#include "storage/ftp/ftp.h"

#include "storage/ftp/connection.h"
#include "storage/remote/remote_storage.h"
#include "storage/remote/tls.h"

namespace millrace {
namespace {

using Tls = FtpSettings::Tls;

constexpr int kPort = 21;
constexpr int kImplicitPort = 990;

Tls ChooseTls(const Server& server, const Settings& connection) {
  const bool implicit =
      connection.Has("implicit_tls") ? connection.Boolean("implicit_tls") : server.port == kImplicitPort;
  if (server.scheme == "ftps") return implicit ? Tls::kImplicit : Tls::kExplicit;
  if (connection.Boolean("implicit_tls")) connection.Refuse("implicit_tls", "ftp:// encrypts nothing", "use ftps://");
  return Tls::kNone;
}

std::shared_ptr<Storage> Open(const Server& server, const Settings& connection) {
  FtpSettings settings{.tls = ChooseTls(server, connection),
                       .port = server.port,
                       .encrypt_data = connection.Boolean("encrypt_data"),
                       .ca_file = CaFile(server, connection),
                       .passive = connection.Boolean("passive"),
                       .active_address = connection.Text("active_address")};
  if (settings.port == 0) settings.port = settings.tls == Tls::kImplicit ? kImplicitPort : kPort;
  if (settings.tls != Tls::kNone && settings.encrypt_data && !settings.passive && !CanEncryptActiveFtp()) {
    connection.Refuse("passive", "libcurl 7.87 and 7.88 cannot encrypt files in active mode",
                      "use passive mode, run with libcurl 8, or set encrypt_data: false to encrypt only the login");
  }
  if (settings.passive && connection.Has("active_address")) {
    connection.Refuse("active_address", "active_address is for active mode", "add passive: false");
  }
  if ((server.user + server.password).find_first_of("\r\n") != std::string::npos) {
    connection.Refuse("password", "an FTP user or password cannot hold a line break", "remove it");
  }
  return std::make_shared<RemoteStorage>(server, [server, settings] { return ConnectToFtp(server, settings); });
}

std::vector<Option> Options() {
  return {{"passive", OptionType::kBoolean,
           "FTP: whether millrace opens the data connections. With false, the server connects back.", "true"},
          {"active_address", OptionType::kText,
           "FTP: the address and the ports that the server connects back to, such as 203.0.113.7:50000-50100."},
          {"implicit_tls", OptionType::kBoolean,
           "FTPS: whether TLS starts with the connection, and not on AUTH TLS. By default it does on port 990."},
          {"encrypt_data", OptionType::kBoolean,
           "FTPS: whether files and listings are encrypted. The login and the commands always are.", "true"},
          CaFileOption()};
}

}  // namespace

Protocol FtpProtocol() { return {.scheme = "ftp", .default_port = kPort, .options = Options(), .open = Open}; }

// Its default port depends on implicit_tls.
Protocol FtpsProtocol() { return {.scheme = "ftps", .options = Options(), .open = Open}; }

}  // namespace millrace
