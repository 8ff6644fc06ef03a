#include "storage/s3/bucket.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"
#include "storage/path.h"
#include "storage/uri.h"
#include "storage/utc.h"

namespace millrace {
namespace {

std::string PrefixOf(const std::string& folder) { return folder == "/" ? "" : folder.substr(1) + "/"; }

// An object never grows, so another ETag is another file. The path is in the identity since copies share their ETag.
FileStat Describe(const std::string& path, uint64_t size, WallTime modified, const std::string& etag) {
  return {.name = std::string(NameOf(path)),
          .size = size,
          .modified = modified,
          .identity = Hex(Checksum(etag, Checksum(path))),
          .version = etag};
}

}  // namespace

std::vector<FileStat> S3Bucket::List(const std::string& folder) const {
  const std::string prefix = PrefixOf(folder);
  const auto malformed = [&](std::string_view how) { return server_.Failure(Fault::kDenied, "list", folder, how); };
  std::vector<FileStat> entries;
  std::map<std::string, std::string> query;
  for (;;) {
    const S3Element page = ListPage(folder, query);
    const bool encoded = page["EncodingType"] == "url";
    for (const S3Element& item : page.children) {
      const bool is_folder = item.name == "CommonPrefixes";
      if (!is_folder && item.name != "Contents") continue;
      std::string key = item[is_folder ? "Prefix" : "Key"];
      if (encoded) key = PercentDecode(ReplaceAll(key, "+", " "));
      if (!key.starts_with(prefix)) throw malformed(fmt::format("the store put {} in it", Quoted(key)));
      if (key == prefix) continue;  // The empty object with which consoles mark a folder.
      if (key.ends_with('/')) {
        entries.push_back({.name = key.substr(prefix.size(), key.size() - prefix.size() - 1), .is_folder = true});
        continue;
      }
      const std::optional<int64_t> size = ParseInteger(item["Size"]);
      const std::optional<WallTime> modified = ParseUtc(item["LastModified"], "%Y-%m-%dT%H:%M:%S");
      if (size < 0 || !modified) throw malformed(fmt::format("the store gave no size or time for {}", Quoted(key)));
      entries.push_back(Describe("/" + key, *size, *modified, WithoutQuotes(item["ETag"])));
      entries.back().name = key.substr(prefix.size());
    }
    if (page["IsTruncated"] != "true") return entries;
    const std::string next = page["NextContinuationToken"];
    if (next.empty() || next == std::exchange(query["continuation-token"], next)) {
      throw malformed("the store does not give the next page, as ListObjectsV2 should");
    }
  }
}

std::optional<FileStat> S3Bucket::Stat(const std::string& path) const {
  try {
    if (std::optional<FileStat> object = path == "/" ? std::nullopt : StatObject(path)) return object;
  } catch (const Error& error) {
    // A policy for "in/*" does not cover "in" itself, which may be a folder all the same.
    if (error.fault() != Fault::kDenied || IsListed(path)) throw;
  }
  const S3Element page = ListPage(path, {{"max-keys", "1"}});
  const auto is_entry = [](const S3Element& item) { return item.name == "Contents" || item.name == "CommonPrefixes"; };
  const bool has_keys = page["IsTruncated"] == "true" || std::ranges::any_of(page.children, is_entry);
  if (!has_keys && path != "/") return std::nullopt;
  return FileStat{.name = std::string(NameOf(path)), .is_folder = true};
}

std::optional<FileStat> S3Bucket::StatObject(const std::string& path) const {
  const S3Reply reply = Head(path);
  if (!reply.ok()) return std::nullopt;
  const std::optional<int64_t> size = ParseInteger(reply.http.Header("Content-Length").value_or(""));
  const std::optional<WallTime> modified = ParseHttpDate(std::string(reply.http.Header("Last-Modified").value_or("")));
  if (size < 0 || !modified || reply.etag().empty()) {
    throw server_.Failure(Fault::kDenied, "examine", path, "the reply lacks a size, a time or an ETag",
                          "check that the endpoint speaks S3");
  }
  return Describe(path, *size, *modified, reply.etag());
}

S3Element S3Bucket::ListPage(const std::string& folder, std::map<std::string, std::string> query) const {
  // XML cannot hold every character that a key can, hence the encoding.
  query.insert({{"list-type", "2"}, {"prefix", PrefixOf(folder)}, {"delimiter", "/"}, {"encoding-type", "url"}});
  S3Reply reply = send_({.action = "list", .path = folder, .to_bucket = true, .query = std::move(query)});
  if (reply.xml.name == "ListBucketResult") return std::move(reply.xml);
  throw server_.Failure(Fault::kUnavailable, "list", folder, "the reply is not a listing: " + reply.http.Describe(),
                        "check that the endpoint speaks S3");
}

// A key comes first among those that start with it.
bool S3Bucket::IsListed(const std::string& path) const {
  const S3Reply reply = send_({.action = "examine",
                               .path = path,
                               .to_bucket = true,
                               .query = {{"list-type", "2"}, {"prefix", path.substr(1)}, {"max-keys", "1"}},
                               .expected = {"AccessDenied"}});
  return std::ranges::any_of(reply.xml.children, [&](const S3Element& item) { return item["Key"] == path.substr(1); });
}

S3Reply S3Bucket::Head(const std::string& path) const {
  return send_({.action = "examine", .path = path, .method = "HEAD", .expected = {"404"}});
}

}  // namespace millrace
