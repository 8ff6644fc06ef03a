// How an object is written: in one request, or as a multipart upload.

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "storage/s3/bucket.h"
#include "xml/document.h"

namespace millrace {
namespace {

constexpr uint64_t kPartSize = 8 << 20;
constexpr uint64_t kCopiedPartSize = 256 << 20;  // The store is silent while it copies one, so not the 5 GiB allowed.

// Amazon's limits.
constexpr uint64_t kSmallestPart = 5 << 20;  // The last may be smaller.
constexpr uint64_t kLargestCopy = 5ULL << 30;
constexpr uint64_t kMostParts = 10'000;

constexpr const char* kTokenHeader = "x-amz-meta-millrace-token";

uint64_t DivideUp(uint64_t total, uint64_t divisor) { return (total + divisor - 1) / divisor; }

}  // namespace

class S3Bucket::Writer {
 public:
  Writer(const S3Bucket& bucket, const std::string& path, const S3Content& content, bool replace,
         const std::string& token)
      : bucket_(bucket), path_(path), content_(content), replace_(replace), token_(token), unread_(content.length) {}

  void Run() {
    const uint64_t base_size = content_.base.size;
    if (base_size > 0 && content_.length == 0 && base_size <= kLargestCopy) return Copy();
    const bool copies_base = base_size >= kSmallestPart;
    if (base_size > 0 && !copies_base) part_ = FetchBase();
    if (!copies_base && part_.size() + unread_ <= kPartSize) {
      FillPart(kPartSize);
      Finish({.method = "PUT", .headers = {{kTokenHeader, token_}}, .body = part_}, "");
      return;
    }
    if (!TakeUpUpload()) StartUpload();
    if (copies_base) CopyParts();
    SendParts();
    Complete();
  }

 private:
  S3Reply Send(S3Request request) const {
    request.action = "write";
    if (request.path.empty()) request.path = path_;
    return bucket_.send_(request);
  }

  Error Failure(Fault fault, std::string_view reason) const {
    return bucket_.server_.Failure(fault, "write", path_, reason);
  }

  Error BaseChanged() const {
    return Failure(Fault::kChanged, bucket_.server_.Uri(content_.base_path) + " has changed");
  }

  std::string BaseTag() const { return '"' + content_.base.version + '"'; }

  std::vector<HttpHeader> CopyHeaders() const {
    return {{"x-amz-copy-source", PercentEncode("/" + bucket_.server_.host + content_.base_path, "/")},
            {"x-amz-copy-source-if-match", BaseTag()}};
  }

  // Unlike a copy in parts, this keeps the object's type and metadata.
  void Copy() const { Finish({.method = "PUT", .headers = CopyHeaders()}, "CopyObjectResult"); }

  std::string FetchBase() const {
    S3Reply reply = Send({.path = content_.base_path, .headers = {{"If-Match", BaseTag()}}, .expected = {"412"}});
    if (!reply.ok() || reply.http.body.size() != content_.base.size) throw BaseChanged();
    return std::move(reply.http.body);
  }

  void FillPart(uint64_t size) {
    const size_t start = part_.size();
    const uint64_t count = std::min(size - start, unread_);
    part_.resize(start + count);
    for (std::span<char> rest = std::span(part_).subspan(start); !rest.empty();) {
      const size_t read = content_.source->Read(rest);
      if (read == 0) throw Failure(Fault::kChanged, "the file being copied has shrunk");
      rest = rest.subspan(read);
    }
    unread_ -= count;
  }

  // Keys that may not list uploads and parts simply start anew.
  bool TakeUpUpload() {
    const std::string key = path_.substr(1);
    const S3Reply uploads =
        Send({.to_bucket = true, .query = {{"uploads", ""}, {"prefix", key}}, .expected = {"403", "404", "501"}});
    for (const S3Element& upload : uploads.xml.children) {
      if (upload.name == "Upload" && upload["Key"] == key) upload_id_ = upload["UploadId"];  // The latest comes last.
    }
    if (upload_id_.empty()) return false;
    for (std::string marker = "0";;) {
      const S3Reply page =
          Send({.query = {{"uploadId", upload_id_}, {"part-number-marker", marker}}, .expected = {"403", "404"}});
      if (!page.ok()) return false;
      for (const S3Element& part : page.xml.children) {
        if (part.name == "Part") held_[part["PartNumber"]] = WithoutQuotes(part["ETag"]);
      }
      const std::string next = page.xml["NextPartNumberMarker"];
      if (page.xml["IsTruncated"] != "true" || std::exchange(marker, next) == next) break;
    }
    LogInfo("resuming the upload of {}, of which {} parts have arrived", bucket_.server_.Uri(path_), held_.size());
    return true;
  }

  void StartUpload() {
    held_.clear();
    upload_id_ =
        Send({.method = "POST", .query = {{"uploads", ""}}, .headers = {{kTokenHeader, token_}}}).xml["UploadId"];
    if (upload_id_.empty()) throw Failure(Fault::kUnavailable, "the store did not start an upload");
  }

  std::string NextPartNumber() const { return std::to_string(etags_.size() + 1); }

  void PutPart(S3Request request) {
    request.method = "PUT";
    request.query = {{"uploadId", upload_id_}, {"partNumber", NextPartNumber()}};
    request.expected = {"412"};
    const S3Reply reply = Send(std::move(request));
    if (!reply.ok()) throw BaseChanged();
    if (reply.etag().empty()) throw Failure(Fault::kUnavailable, "the store did not confirm a part");
    etags_.push_back(reply.etag());
  }

  // In parts of one size, so that none is too small.
  void CopyParts() {
    const uint64_t size = content_.base.size;
    const uint64_t count = std::min(DivideUp(size, kCopiedPartSize), kMostParts / 2);
    for (uint64_t part = 0; part < count; ++part) {
      std::vector<HttpHeader> headers = CopyHeaders();
      headers.push_back(
          {"x-amz-copy-source-range", fmt::format("bytes={}-{}", size * part / count, size * (part + 1) / count - 1)});
      PutPart({.headers = std::move(headers)});
    }
  }

  // The ETag of a part is its MD5, except under some kinds of encryption, where every part is then sent again.
  void SendParts() {
    const uint64_t part_size = std::max(kPartSize, DivideUp(part_.size() + unread_, kMostParts - etags_.size()));
    for (; !part_.empty() || unread_ > 0; part_.clear()) {
      FillPart(part_size);
      const auto held = held_.find(NextPartNumber());
      if (held != held_.end() && held->second == HexDigest("MD5", part_)) {
        etags_.push_back(held->second);
      } else {
        PutPart({.body = part_});
      }
    }
  }

  void Complete() const {
    std::string parts = "<CompleteMultipartUpload>";
    for (size_t part = 0; part < etags_.size(); ++part) {
      parts +=
          fmt::format("<Part><PartNumber>{}</PartNumber><ETag>\"{}\"</ETag></Part>", part + 1, EscapeXml(etags_[part]));
    }
    parts += "</CompleteMultipartUpload>";
    Finish({.method = "POST", .query = {{"uploadId", upload_id_}}, .body = parts}, "CompleteMultipartUploadResult");
  }

  // Sends the request that makes the object appear, whose reply is a document named `result`.
  void Finish(S3Request request, std::string_view result) const {
    const bool extends = content_.base.size > 0 && content_.base_path == path_;
    if (extends) request.headers.push_back({"If-Match", BaseTag()});
    if (!replace_) request.headers.push_back({"If-None-Match", "*"});
    request.expected = {"412", "PreconditionFailed", "NoSuchUpload"};
    const S3Reply reply = Send(std::move(request));
    if (reply.ok() && (result.empty() || reply.xml.name == result)) return;

    // A request that was sent again, because its reply was lost, is refused on account of its own work.
    const S3Reply there = bucket_.Head(path_);
    const bool is_copy = content_.length == 0 && content_.base.size > 0 && there.etag() == content_.base.version;
    if (there.ok() && (is_copy || there.http.Header(kTokenHeader) == token_)) return;
    if (reply.ok()) throw Failure(Fault::kUnavailable, "the reply broke off");
    if (!upload_id_.empty())
      Send({.method = "DELETE", .query = {{"uploadId", upload_id_}}, .expected = {"403", "404"}});
    if (there.ok() && !replace_) throw Failure(Fault::kExists, "it exists");
    if (reply.xml["Code"] == "NoSuchUpload")
      throw Failure(Fault::kUnavailable, "the upload was cancelled at the store");
    throw content_.base.size > 0 ? BaseChanged() : Failure(Fault::kExists, "it existed a moment ago");
  }

  const S3Bucket& bucket_;
  const std::string& path_;
  const S3Content& content_;
  const bool replace_;
  const std::string& token_;
  uint64_t unread_;
  std::string part_;  // Read, and not yet sent.
  std::string upload_id_;
  std::map<std::string, std::string> held_;  // The ETags of the parts that the upload had, by their numbers.
  std::vector<std::string> etags_;           // Of the parts so far.
};

void S3Bucket::Write(const std::string& path, const S3Content& content, bool replace, const std::string& token) const {
  Writer(*this, path, content, replace, token).Run();
}

}  // namespace millrace
