#include "storage/http/curl.h"

#include <dlfcn.h>

namespace omnigraph {
namespace {

// The first release with CURLOPT_PROTOCOLS_STR; CURLOPT_PREREQFUNCTION is older.
constexpr unsigned kOldestCurl = 0x075500;

Result<Curl> bind_curl() {
  void* library = ::dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    return fail(Reason::kStorageUnavailable,
                "network access needs libcurl (the package libcurl4): {}", ::dlerror());
  }
  bool complete = true;
  const auto bind = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    complete = complete && function != nullptr;
  };
  Curl curl{};
  decltype(&curl_global_init) global_init = nullptr;
  decltype(&curl_version_info) version_info = nullptr;
  bind(global_init, "curl_global_init");
  bind(version_info, "curl_version_info");
  bind(curl.easy_init, "curl_easy_init");
  bind(curl.easy_cleanup, "curl_easy_cleanup");
  bind(curl.easy_setopt, "curl_easy_setopt");
  bind(curl.easy_getinfo, "curl_easy_getinfo");
  bind(curl.easy_pause, "curl_easy_pause");
  bind(curl.easy_strerror, "curl_easy_strerror");
  bind(curl.slist_append, "curl_slist_append");
  bind(curl.slist_free_all, "curl_slist_free_all");
  bind(curl.multi_init, "curl_multi_init");
  bind(curl.multi_cleanup, "curl_multi_cleanup");
  bind(curl.multi_setopt, "curl_multi_setopt");
  bind(curl.multi_add_handle, "curl_multi_add_handle");
  bind(curl.multi_remove_handle, "curl_multi_remove_handle");
  bind(curl.multi_perform, "curl_multi_perform");
  bind(curl.multi_fdset, "curl_multi_fdset");
  bind(curl.multi_poll, "curl_multi_poll");
  bind(curl.multi_wakeup, "curl_multi_wakeup");
  bind(curl.multi_info_read, "curl_multi_info_read");
  bind(curl.multi_strerror, "curl_multi_strerror");
  if (!complete || version_info(CURLVERSION_NOW)->version_num < kOldestCurl) {
    return fail(Reason::kStorageUnavailable, "network access needs libcurl 7.85 or later");
  }
  if (const CURLcode code = global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) {
    return fail(Reason::kStorageUnavailable, "cannot start libcurl: {}", curl.easy_strerror(code));
  }
  return curl;
}

}  // namespace

Result<const Curl*> load_curl() {
  static const Result<Curl> curl = bind_curl();
  if (!curl) return Failure(curl.error());
  return &*curl;
}

}  // namespace omnigraph
