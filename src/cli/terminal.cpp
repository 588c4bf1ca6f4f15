#include "cli/terminal.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/limits.h"
#include "base/strings.h"
#include "cli/terminal_signals.h"
#include "lang/source/source.h"

namespace omnigraph {
namespace {

constexpr Microseconds kRedrawPause = std::chrono::milliseconds(100);
constexpr size_t kBarCells = 30;
constexpr size_t kMaxTypedBytes = 64 * kKiB;
// A slow terminal takes this much soon enough for Ctrl-C to seem immediate.
constexpr size_t kTerminalPieceBytes = 4 * kKiB;

void write_to_stderr(std::string_view text) {
  // There is nowhere to report this failing.
  std::ignore = DescriptorSink(STDERR_FILENO, "standard error").write(text);
}

// Byte by byte, so that what follows the line stays unread.
std::string read_typed_line() {
  std::string line;
  char each = 0;
  while (line.size() <= kMaxTypedBytes && ::read(STDIN_FILENO, &each, 1) == 1 && each != '\n') {
    line += each;
  }
  return std::string(trim(line));
}

bool steers_terminal(int32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape_of(int32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  return fmt::format("\\u{:04x}", code);
}

// How many bytes at the end of `text` may be the start of a character of UTF-8.
size_t unfinished_character_bytes(std::string_view text) {
  for (size_t count = 1; count <= std::min<size_t>(3, text.size()); ++count) {
    const char byte = text[text.size() - count];
    if (!syntax::is_continuation_byte(byte)) return static_cast<uint8_t>(byte) < 0x80 ? 0 : count;
  }
  return 0;
}

std::string progress_amount(uint64_t amount, bool in_bytes) {
  if (!in_bytes) return fmt::format("{} rows", amount);
  return fmt::format("{:.1f} MiB", static_cast<double>(amount) / kMiB);
}

}  // namespace

void prepare_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  pollfd standard[] = {{STDIN_FILENO}, {STDOUT_FILENO}, {STDERR_FILENO}};
  ::poll(standard, std::size(standard), 0);
  for (const pollfd& each : standard) {
    if ((each.revents & POLLNVAL) != 0) ::open("/dev/null", O_RDWR);
  }
}

void print_notice(std::string_view line) { write_to_stderr(printable(line, true) + '\n'); }

std::optional<bool> ask_user(std::string_view question) {
  if (::isatty(STDIN_FILENO) == 0 || ::isatty(STDERR_FILENO) == 0) return std::nullopt;
  write_to_stderr(printable(question) + " [y/N] ");
  TerminalEvent event = wait_for_terminal();
  while (event != TerminalEvent::kInput && event != TerminalEvent::kInterrupt) {
    event = wait_for_terminal();
  }
  if (event == TerminalEvent::kInterrupt) return false;
  const std::string answer = ascii_lower(read_typed_line());
  return answer == "y" || answer == "yes";
}

Result<std::string> read_secret(std::string_view prompt) {
  termios usual{};
  const bool on_terminal = ::tcgetattr(STDIN_FILENO, &usual) == 0;
  if (on_terminal) {
    termios silent = usual;
    silent.c_lflag = (silent.c_lflag & ~ECHO) | ECHONL;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &silent);
    write_to_stderr(prompt);
  }
  std::string secret = read_typed_line();
  if (on_terminal) ::tcsetattr(STDIN_FILENO, TCSANOW, &usual);
  if (secret.size() > kMaxTypedBytes)
    return over_limit("token bytes", kMaxTypedBytes, secret.size());
  return secret;
}

std::string printable(std::string_view text, bool keep_layout) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    int32_t code = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &code);
    const std::string_view character = text.substr(0, std::max<utf8proc_ssize_t>(size, 1));
    if (size < 1) {
      out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    } else if (steers_terminal(code) && !(keep_layout && (code == '\n' || code == '\t'))) {
      out += escape_of(code);
    } else {
      out += character;
    }
    text.remove_prefix(character.size());
  }
  return out;
}

Status StandardOutput::write(std::string_view bytes) {
  if (!is_terminal_) return sink_.write(bytes);
  while (!bytes.empty()) {
    if (stops_ && *first_interrupt()) return fail(Reason::kCancelled, "the output was stopped");
    const std::string_view piece = bytes.substr(0, kTerminalPieceBytes);
    bytes.remove_prefix(piece.size());
    is_in_line_ = !piece.ends_with('\n');
    held_ += piece;
    const size_t whole = held_.size() - unfinished_character_bytes(held_);
    OG_TRY(sink_.write(printable(std::string_view(held_).substr(0, whole), true)));
    held_.erase(0, whole);
  }
  return {};
}

Status StandardOutput::finish() {
  if (!std::exchange(is_in_line_, false)) return {};
  return sink_.write(printable(std::exchange(held_, {})) + '\n');
}

ProgressBar::ProgressBar(std::shared_ptr<Environment> environment)
    : environment_(std::move(environment)),
      next_drawing_(environment_->steady_time() + kRedrawPause) {}

void ProgressBar::show(const Progress& progress) {
  const std::lock_guard lock(mutex_);
  const Microseconds now = environment_->steady_time();
  if (now < next_drawing_) return;
  next_drawing_ = now + kRedrawPause;
  drawn_ = true;

  std::string line = fmt::format("\r{:<11}", progress.stage);
  if (progress.total.value_or(0) > 0) {
    const uint64_t done = std::min(progress.done, *progress.total);
    line += fmt::format("[{:<{}}] {:>3}% ", std::string(done * kBarCells / *progress.total, '='),
                        kBarCells, done * 100 / *progress.total);
  }
  if (progress.done > 0) line += progress_amount(progress.done, progress.in_bytes);
  write_to_stderr(line + "\x1b[K");
}

void ProgressBar::close() {
  const std::lock_guard lock(mutex_);
  next_drawing_ = Microseconds::max();
  if (std::exchange(drawn_, false)) write_to_stderr("\r\x1b[K");
}

}  // namespace omnigraph
