#include "net/http_server.h"

#include <fmt/core.h>
#include <httplib.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

constexpr size_t kLargestHead = 64 << 10;
constexpr std::chrono::seconds kPatience(5);

// The library sets no limit on the head of a request, nor on the framing of its chunks, and it percent-decodes the
// values of headers. So it reads through this, which counts the bytes and keeps the head as it was sent.
class MeteredStream final : public httplib::Stream {
 public:
  MeteredStream(httplib::Stream& socket, uint64_t max_body) : socket_(socket), max_body_(max_body) {}

  ssize_t read(char* into, size_t size) override {
    if (allowance_ == 0) return -1;
    const ssize_t count = socket_.read(into, std::min<uint64_t>(size, allowance_));
    if (count <= 0) return count;
    allowance_ -= count;
    if (in_head_) head_.append(into, count);
    return count;
  }

  std::vector<HttpHeader> EndHead() {
    in_head_ = false;
    allowance_ = 2 * max_body_ + kLargestHead;
    std::vector<HttpHeader> headers;
    for (const std::string_view line : Split(std::string_view(head_).substr(head_.find('\n')), '\n')) {
      if (std::optional<HttpHeader> header = ParseHeaderLine(line)) headers.push_back(std::move(*header));
    }
    return headers;
  }

  ssize_t write(const char* bytes, size_t size) override { return socket_.write(bytes, size); }
  bool is_readable() const override { return socket_.is_readable(); }
  bool is_writable() const override { return socket_.is_writable(); }
  void get_remote_ip_and_port(std::string& ip, int& port) const override { socket_.get_remote_ip_and_port(ip, port); }
  void get_local_ip_and_port(std::string& ip, int& port) const override { socket_.get_local_ip_and_port(ip, port); }
  socket_t socket() const override { return socket_.socket(); }

 private:
  httplib::Stream& socket_;
  uint64_t max_body_;
  uint64_t allowance_ = kLargestHead;
  bool in_head_ = true;
  std::string head_;
};

// What the thread of a connection knows of its request, beyond what the library passes to a handler.
struct Visit {
  std::vector<HttpHeader> headers;
  bool was_read_whole = false;  // If not, no other request can follow on the connection.
};
thread_local Visit visit;

void Send(HttpResponse response, httplib::Response& out) {
  out.status = response.status;
  for (const HttpHeader& header : response.headers) out.set_header(header.name, header.value);
  out.body = std::move(response.body);
}

}  // namespace

class HttpServer::Impl final : public httplib::Server {
 public:
  Impl(const HttpServerOptions& options, HttpServer::Handler handler)
      : address(options.address), max_body_(options.max_body), handler_(std::move(handler)) {
    new_task_queue = [threads = options.threads] { return new httplib::ThreadPool(threads); };
    set_tcp_nodelay(true);
    // In place of SO_REUSEPORT, with which a second process would silently get half of the requests.
    set_socket_options([](socket_t socket) {
      const int on = 1;
      setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    Route();

    errno = 0;
    const int port = Bind();
    if (port < 0) {
      throw millrace::Error(Fault::kUnavailable,
                            fmt::format("cannot listen on {}:{}: {}", address.host, address.port,
                                        errno == 0 ? "there is no such host" : std::strerror(errno)),
                            "give a free port, and an address of this machine");
    }
    address.port = port;
    ::listen(svr_sock_, SOMAXCONN);  // The library asks for a backlog of five.
    acceptor_ = std::jthread([this] { listen_after_bind(); });
    while (!is_running()) std::this_thread::yield();  // Until then, stop() would do nothing.
  }

  ~Impl() override {
    closing_.Request();
    stop();
  }

  ListenAddress address;

 private:
  // Returns the port, or -1.
  int Bind() {
    if (address.port == 0) return bind_to_any_port(address.host);
    return bind_to_port(address.host, address.port) ? address.port : -1;
  }

  void Route() {
    const auto bare = [this](const httplib::Request& in, httplib::Response& out) { Send(Answer(in, nullptr), out); };
    const auto with_body = [this](const httplib::Request& in, httplib::Response& out,
                                  const httplib::ContentReader& reader) { Send(Answer(in, &reader), out); };
    const std::string any = R"([\s\S]*)";
    Get(any, bare).Options(any, bare);
    Post(any, with_body).Put(any, with_body).Patch(any, with_body).Delete(any, with_body);
    set_post_routing_handler([](const httplib::Request& /*in*/, httplib::Response& out) {
      out.headers.erase("Keep-Alive");
      if (!visit.was_read_whole && !out.has_header("Connection")) out.set_header("Connection", "close");
    });
  }

  HttpResponse Answer(const httplib::Request& in, const httplib::ContentReader* reader) const {
    IncomingRequest request{.method = in.method,
                            .target = in.target,
                            .path = in.path,
                            .query = {in.params.begin(), in.params.end()},
                            .headers = std::move(visit.headers),
                            .peer = in.remote_addr};
    const auto length = in.get_header_value<uint64_t>("Content-Length");
    bool fits = length <= max_body_;
    const auto take = [&](const char* bytes, size_t size) {
      fits = request.body.size() + size <= max_body_;
      if (fits) request.body.append(bytes, size);
      return fits;
    };
    visit.was_read_whole = reader != nullptr ? fits && (*reader)(take) : length == 0 && !in.has_header(kChunked);
    if (!fits) return TextResponse(413, "the body is larger than " + FormatSize(max_body_));
    if (reader != nullptr && !visit.was_read_whole) return TextResponse(400, "the body is cut short or badly encoded");
    try {
      return handler_(std::move(request));
    } catch (const millrace::Error& error) {
      const bool is_clients = error.fault() == Fault::kBadRecord || error.fault() == Fault::kBadFile;
      return TextResponse(is_clients ? 400 : 503, error.Describe());
    } catch (const std::exception& error) {
      return TextResponse(500, error.what());
    }
  }

  bool process_and_close_socket(socket_t socket) override {
    for (bool goes_on = true; goes_on && IsSpokenTo(socket);) {
      const time_t wait = kPatience.count();
      goes_on = httplib::detail::process_client_socket(socket, wait, 0, wait, 0,
                                                       [this](httplib::Stream& stream) { return ServeOne(stream); });
    }
    // Closing with bytes unread would reset the connection, and the client might never see why it was refused.
    shutdown(socket, SHUT_WR);
    std::array<char, 16384> unread{};
    const Instant deadline = Now() + std::chrono::seconds(1);
    while (Now() < deadline && closing_.Sleep(deadline - Now(), socket) &&
           recv(socket, unread.data(), unread.size(), MSG_DONTWAIT) > 0) {
    }
    close(socket);
    return true;
  }

  bool IsSpokenTo(socket_t socket) const {
    char first = 0;
    return closing_.Sleep(kPatience, socket) && recv(socket, &first, 1, MSG_PEEK | MSG_DONTWAIT) > 0;
  }

  // Returns whether the connection can take another request.
  bool ServeOne(httplib::Stream& socket) {
    MeteredStream stream(socket, max_body_);
    visit = {};
    bool is_last = false;
    const bool answered = process_request(stream, false, is_last, [&](httplib::Request& in) {
      visit.headers = stream.EndHead();
      // By these the library would take a body apart, and cut or compress the response.
      in.headers.erase("Content-Type");
      in.headers.erase("Accept-Encoding");
      in.ranges.clear();
      if (!in.has_header("Content-Length")) in.set_header("Content-Length", "0");  // Chunks are read all the same.
    });
    return answered && visit.was_read_whole && !is_last;
  }

  static constexpr const char* kChunked = "Transfer-Encoding";

  const uint64_t max_body_;
  const HttpServer::Handler handler_;
  Stop closing_;
  std::jthread acceptor_;
};

ListenAddress ListenAddress::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const int64_t port = ParseInteger(text.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > UINT16_MAX || host.find('/') != std::string_view::npos) {
    throw Error(Fault::kUsage, Quoted(text) + " is no address to listen on", "a port, or HOST:PORT");
  }
  ListenAddress address{.port = static_cast<int>(port)};
  if (!host.empty()) address.host = host;
  return address;
}

HttpServer::HttpServer(const HttpServerOptions& options, Handler handler)
    : impl_(std::make_unique<Impl>(options, std::move(handler))) {}

HttpServer::~HttpServer() = default;

int HttpServer::port() const { return impl_->address.port; }

std::string HttpServer::url() const {
  const std::string& host = impl_->address.host;
  return fmt::format("http://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]", port());
}

HttpResponse TextResponse(int status, std::string_view line) {
  return {.status = status,
          .headers = {{"Content-Type", "text/plain; charset=utf-8"}, {"X-Content-Type-Options", "nosniff"}},
          .body = MaskSecrets(line) + "\n"};
}

}  // namespace millrace
