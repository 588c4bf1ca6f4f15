#include "storage/local/lock_trust.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/variables.h"
#include "storage/local/directories.h"
#include "storage/local/root_directory.h"
#include "storage/object_store.h"

namespace omnigraph {
namespace {

constexpr uint32_t kFuseMagic = 0x65735546;
constexpr uint32_t kPlan9Magic = 0x01021997;

// Some of these have locks that can work, but only under mount options and servers that cannot be
// seen from here. A log's mark also counts on one page cache.
constexpr std::pair<uint32_t, std::string_view> kSharedFileSystems[] = {
    {0x6969, "NFS"},        {0x517b, "SMB"},       {0xff534d42, "SMB"},
    {0xfe534d42, "SMB"},    {0x5346414f, "AFS"},   {0x6b414653, "AFS"},
    {0x73757245, "Coda"},   {0x564c, "NCP"},       {0x00c36400, "CephFS"},
    {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"},  {0x19830326, "BeeGFS"},
    {0x01161970, "GFS2"},   {0x7461636f, "OCFS2"}, {0x20030528, "OrangeFS"},
    {0xaad7aaea, "PanFS"}};

// A FUSE file system that has no locks of its own gets the kernel's, which end at the machine, and
// new ones for networks and buckets keep appearing. So it is the local ones that are listed: disks,
// layers, and the folders that a virtual machine such as Docker Desktop's has from its host.
constexpr std::string_view kLocalFuseTypes[] = {
    "fuseblk", "fuse-overlayfs", "bindfs",   "mergerfs", "shfs",  "gocryptfs",   "encfs",
    "cryfs",   "ext4",           "virtiofs", "grpcfuse", "osxfs", "vmhgfs-fuse", "prl_fsd"};

// Empty if there is none.
std::string mount_of(const File& directory) {
  struct stat status{};
  if (::fstat(directory.descriptor(), &status) != 0) return "";
  const std::string device = fmt::format("{}:{}", major(status.st_dev), minor(status.st_dev));
  const std::string mounts = read_file("/proc/self/mountinfo", 64 * kMiB).value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() > 2 && fields[2] == device) return std::string(line);
  }
  return "";
}

// Each open file has a lock of its own, even within one process.
Result<bool> lock_shuts_out(const File& directory) {
  const auto open_subject = [&] {
    auto stamp = directory.open_below(std::string(kStampKey), O_RDONLY);
    return stamp ? std::move(stamp) : directory.open_below(".", O_RDONLY);
  };
  const File first = OG_TRY(open_subject());
  const File second = OG_TRY(open_subject());
  if (::flock(first.descriptor(), LOCK_SH | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  return ::flock(second.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace

std::optional<std::string> shared_file_system(uint32_t magic, std::string_view mount) {
  for (const auto& [shared, name] : kSharedFileSystems) {
    if (magic == shared) return std::string(name);
  }
  // The type, the source and the options follow a lone dash.
  const size_t dash = mount.find(" - ");
  const std::string_view rest = dash == std::string_view::npos ? "" : mount.substr(dash + 3);
  // Without a network, this is how WSL, gVisor and QEMU reach their host's disk.
  if (magic == kPlan9Magic && (rest.contains("trans=tcp") || rest.contains("trans=rdma"))) {
    return "9P";
  }
  if (magic != kFuseMagic) return std::nullopt;
  const std::string_view type = rest.substr(0, rest.find(' '));
  const auto is_this_type = [&](std::string_view local) {
    return type == local || type == fmt::format("fuse.{}", local);
  };
  if (type.starts_with("fuseblk.") || std::ranges::any_of(kLocalFuseTypes, is_this_type)) {
    return std::nullopt;
  }
  return type.empty() ? "FUSE" : std::string(type);
}

Status check_locks_can_be_trusted(const std::string& directory) {
  std::string existing = directory;
  Result<File> opened = File::open(existing, O_PATH | O_DIRECTORY);
  while (!opened && opened.error().reason() == Reason::kNotFound &&
         parent_directory(existing) != existing) {
    existing = parent_directory(existing);
    opened = File::open(existing, O_PATH | O_DIRECTORY);
  }
  const File place = OG_TRY(std::move(opened));
  struct statfs status{};
  if (::fstatfs(place.descriptor(), &status) != 0) return file_failure("examine", existing);
  const auto magic = static_cast<uint32_t>(status.f_type);
  const bool needs_mount = magic == kFuseMagic || magic == kPlan9Magic;

  if (const auto shared = shared_file_system(magic, needs_mount ? mount_of(place) : "")) {
    if (OG_TRY(EnvironmentVariables::of_process().flag("OMNIGRAPH_ONE_MACHINE")) == true) return {};
    return fail(Reason::kInvalidInput,
                "cannot write to '{}': it is on {}, where file locks cannot be trusted between "
                "machines, and acknowledged writes could be lost. Keep the graph on a local disk "
                "and share it through omnigraph-server, or keep it on S3; `omnigraph backup` "
                "copies it there. If no other machine ever opens it, set OMNIGRAPH_ONE_MACHINE=1",
                directory, *shared);
  }
  if (OG_TRY(lock_shuts_out(place))) return {};
  return fail(Reason::kInvalidInput,
              "cannot write to '{}': file locks (flock) have no effect there, and acknowledged "
              "writes could be lost. Keep the graph on a local disk or on S3; `omnigraph backup` "
              "copies it there",
              directory);
}

}  // namespace omnigraph
