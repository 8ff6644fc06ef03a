#include "storage/sftp/tunnel.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <libssh/libssh.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <tuple>

#include "net/curl.h"
#include "storage/uri.h"

namespace millrace::sftp {
namespace {

Descriptor Duplicate(int socket) {
  Descriptor copy(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (!copy) throw SystemError(errno, "duplicate", "a socket");
  return copy;
}

SshSession LogInToJumpHost(const SshOptions& options, const Stop& stop) {
  try {
    return {*options.jump, options, ConnectThroughProxy(*options.jump, options, stop)};
  } catch (const Reason& reason) {
    throw Reason(
        reason.fault(),
        fmt::format("at the jump host {}: {}", HostAndPort(options.jump->host, options.jump->port), reason.what()),
        reason.hint());
  }
}

}  // namespace

Descriptor ConnectThroughProxy(const SshLogin& server, const SshOptions& options, const Stop& stop) {
  if (options.proxy.empty()) return Descriptor();
  const ParsedUri proxy = ParseUri(options.proxy);
  const std::string address = HostAndPort(proxy.host, proxy.port);
  Curl curl({.connect_timeout = options.timeout, .stall_timeout = options.timeout}, stop);
  curl.Begin("http://" + HostAndPort(server.host, server.port));  // Only the host and the port are used.
  curl.Set(CURLOPT_PROXY, (proxy.scheme == "http" ? "http://" : "socks5h://") + address);
  curl.Set(CURLOPT_NOPROXY, "");
  if (!proxy.user.empty()) {
    curl.Set(CURLOPT_PROXYUSERNAME, proxy.user);
    curl.Set(CURLOPT_PROXYPASSWORD, proxy.password);
  }
  curl.Set(CURLOPT_HTTPPROXYTUNNEL, 1);
  curl.Set(CURLOPT_CONNECT_ONLY, 1);
  if (const int code = curl.TryPerform(); code != CURLE_OK) {
    long status = 0;
    long socks_error = 0;
    curl_easy_getinfo(curl.handle(), CURLINFO_HTTP_CONNECTCODE, &status);
    curl_easy_getinfo(curl.handle(), CURLINFO_PROXY_ERROR, &socks_error);
    const bool refused = status == 401 || status == 403 || status == 407 || socks_error == CURLPX_USER_REJECTED ||
                         socks_error == CURLPX_NO_AUTH || socks_error == CURLPX_REPLY_NOT_ALLOWED;
    throw Reason(refused ? Fault::kDenied : Fault::kUnavailable,
                 curl.Failure(code, "get through the proxy " + address).what(), "check connection.proxy");
  }
  curl_socket_t socket = CURL_SOCKET_BAD;
  curl_easy_getinfo(curl.handle(), CURLINFO_ACTIVESOCKET, &socket);
  return Duplicate(socket);
}

JumpHost::JumpHost(const SshOptions& options, const Stop& stop)
    : session_(LogInToJumpHost(options, stop)), channel_(ssh_channel_new(session_.get())) {
  if (ssh_channel_open_forward(channel_, options.target.host.c_str(), options.target.port, "127.0.0.1", 0) != SSH_OK) {
    throw Reason(Fault::kUnavailable,
                 fmt::format("the jump host did not forward the connection: {}", ssh_get_error(session_.get())));
  }
  jump_socket_ = Duplicate(ssh_get_fd(session_.get()));
  std::tie(near_end_, far_end_) = SocketPair();
  carrier_ = std::thread([this] {
    Carry();
    shutdown(near_end_.get(), SHUT_RDWR);
  });
}

JumpHost::~JumpHost() {
  shutdown(near_end_.get(), SHUT_RDWR);
  shutdown(jump_socket_.get(), SHUT_RDWR);
  carrier_.join();
}

void JumpHost::Carry() {
  constexpr uint32_t kSize = 256 << 10;
  Buffer buffer;
  char* const bytes = buffer.Room(kSize);
  for (;;) {
    const int down = ssh_channel_read_timeout(channel_, bytes, kSize, 0, 0);
    if (down == SSH_ERROR || (down <= 0 && ssh_channel_is_eof(channel_) != 0)) return;
    if (down > 0 && send(near_end_.get(), bytes, down, MSG_NOSIGNAL) != down) return;
    const bool unsent = (ssh_get_poll_flags(session_.get()) & SSH_WRITE_PENDING) != 0;
    std::array<pollfd, 2> ends{{{near_end_.get(), POLLIN, 0}, {jump_socket_.get(), POLLIN, 0}}};
    if (unsent) ends[1].events |= POLLOUT;
    poll(ends.data(), ends.size(), down > 0 ? 0 : -1);
    if (ends[0].revents == 0) continue;
    const ssize_t up = recv(near_end_.get(), bytes, kSize, 0);
    if (up <= 0 || ssh_channel_write(channel_, bytes, up) != up) return;
  }
}

}  // namespace millrace::sftp
