#include "cli/line_editor.h"

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cwchar>
#include <filesystem>
#include <utility>

#include <fcntl.h>
#include <histedit.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/variables.h"
#include "cli/terminal.h"
#include "cli/terminal_signals.h"
#include "lang/source/source.h"
#include "storage/local/directories.h"

namespace omnigraph {
namespace {

constexpr int kHistoryEntries = 1000;
// The file is written whole for each entry, so pasted data stays out of it.
constexpr size_t kMostSavedEntryBytes = 16 * kKiB;
constexpr size_t kMostListedWords = 200;

// A terminal that is asked to puts marks around what is pasted ("bracketed paste").
constexpr std::string_view kMarkPastes = "\x1b[?2004h";
constexpr std::string_view kStopMarkingPastes = "\x1b[?2004l";
constexpr std::wstring_view kPasteEnd = L"\x1b[201~";

using EditHistory = std::unique_ptr<History, decltype(&history_end)>;

template <typename... Arguments>
int call_history(const EditHistory& entries, int operation, Arguments... arguments) {
  HistEvent event{};
  return history(entries.get(), &event, operation, arguments...);
}

EditHistory load_history(const std::string& path) {
  EditHistory entries(history_init(), history_end);
  call_history(entries, H_SETSIZE, kHistoryEntries);
  call_history(entries, H_SETUNIQUE, 1);
  if (!path.empty()) call_history(entries, H_LOAD, path.c_str());
  return entries;
}

// Reads the file again, under a lock, so that no other session's entries are lost.
Status add_to_history_file(const std::string& path, const std::string& entry) {
  OG_TRY(make_directories(parent_directory(path), 0700));
  const File file = OG_TRY(File::open(path, O_RDWR | O_CREAT, 0600));
  // It may be a link to /dev/null, whose mode libedit would change.
  if (std::error_code unknown; !std::filesystem::is_regular_file(path, unknown)) return {};
  if (::flock(file.descriptor(), LOCK_EX) != 0) return file_failure("lock", path);
  const EditHistory entries = load_history(path);
  call_history(entries, H_ENTER, entry.c_str());
  if (call_history(entries, H_SAVE, path.c_str()) < 0) return file_failure("write", path);
  return {};
}

std::string_view common_start(const std::vector<std::string>& sorted) {
  const std::string& first = sorted.front();
  auto size = static_cast<size_t>(std::ranges::mismatch(first, sorted.back()).in1 - first.begin());
  while (size > 0 && syntax::is_continuation_byte(first[size])) --size;
  return std::string_view(first).substr(0, size);
}

std::string in_columns(const std::vector<std::string>& words, size_t line_width) {
  const size_t shown = std::min(words.size(), kMostListedWords);
  size_t width = 0;
  for (size_t place = 0; place < shown; ++place) width = std::max(width, words[place].size() + 2);
  const size_t columns = std::max<size_t>(1, line_width / width);
  std::string lines;
  for (size_t place = 0; place < shown; ++place) {
    const bool ends_line = (place + 1) % columns == 0 || place + 1 == shown;
    lines += ends_line ? printable(words[place]) + '\n'
                       : fmt::format("{:<{}}", printable(words[place]), width);
  }
  if (shown < words.size()) lines += fmt::format("and {} more\n", words.size() - shown);
  return lines;
}

bool is_input_waiting() {
  int bytes = 0;
  return ::ioctl(STDIN_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

class LibeditEditor final : public LineEditor {
 public:
  LibeditEditor(std::string history_path, Suggest suggest)
      : history_path_(std::move(history_path)), suggest_(std::move(suggest)) {}
  LibeditEditor(const LibeditEditor&) = delete;
  LibeditEditor& operator=(const LibeditEditor&) = delete;
  ~LibeditEditor() override {
    if (editor_ != nullptr) el_end(editor_);
    ::uselocale(LC_GLOBAL_LOCALE);
    if (locale_ != nullptr) ::freelocale(locale_);
  }

  Status start() {
    // libedit drops what its locale cannot spell, and our text is UTF-8 whatever $LANG says.
    locale_ = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    if (locale_ == nullptr) return fail(Reason::kInternal, "the shell needs the locale C.UTF-8");
    ::uselocale(locale_);
    editor_ = el_init("omnigraph", stdin, screen_, stderr);
    if (editor_ == nullptr) return fail(Reason::kInternal, "cannot start the line editor");
    history_ = load_history(history_path_);

    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_HIST, history, history_.get());
    el_set(editor_, EL_PROMPT, +[](EditLine* editor) { return of(editor).prompt_.data(); });
    // libedit's own handling of signals would pass each on to the whole process group.
    el_wset(
        editor_, EL_GETCFN,
        +[](EditLine* editor, wchar_t* key) { return of(editor).read_key(*key); });
    el_set(editor_, EL_EDITOR, "emacs");
    bind("\\e[1;5C", "em-next-word");
    bind("\\e[1;5D", "ed-prev-word");
    bind("\\e[3~", "ed-delete-next-char");
    el_source(editor_, nullptr);
    // These come after ~/.editrc, whose choice of vi's keys undoes all bindings.
    add_action<&LibeditEditor::complete>(L"complete", L"^I");
    add_action<&LibeditEditor::paste>(L"paste", L"\\e[200~");
    return {};
  }

  std::optional<std::string> read(std::string prompt) override {
    prompt_ = std::move(prompt);
    // The terminal would otherwise echo what is typed right after the prompt appears.
    el_set(editor_, EL_PREP_TERM, 1);
    control(kMarkPastes);
    int size = 0;
    const char* line = el_gets(editor_, &size);
    control(kStopMarkingPastes);
    if (line != nullptr) return line;
    show("\n");
    return std::nullopt;
  }

  void remember(const std::string& entry) override {
    call_history(history_, H_ENTER, entry.c_str());
  }

  Status save(const std::string& entry) override {
    if (history_path_.empty() || entry.size() > kMostSavedEntryBytes) return {};
    Status saved = add_to_history_file(history_path_, entry);
    if (!saved) history_path_.clear();
    return saved;
  }

 private:
  static LibeditEditor& of(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return *static_cast<LibeditEditor*>(self);
  }

  void bind(const char* keys, const char* action) {
    el_set(editor_, EL_BIND, keys, action, nullptr);
  }

  template <unsigned char (LibeditEditor::*action)()>
  void add_action(const wchar_t* name, const wchar_t* keys) {
    el_wset(
        editor_, EL_ADDFN, name, name,
        +[](EditLine* editor, wint_t) { return (of(editor).*action)(); });
    el_wset(editor_, EL_BIND, keys, name, nullptr);
  }

  void show(std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), screen_);
    std::fflush(screen_);
  }

  void control(std::string_view sequence) {
    if (takes_sequences_) show(sequence);
  }

  // Returns 1, or 0 at the end of the input. Ctrl-C is read as Enter, so that libedit leaves the
  // line as it does any other.
  int read_key(wchar_t& key) {
    for (std::mbstate_t state{};;) {
      switch (wait_for_terminal()) {
        case TerminalEvent::kInterrupt:
          show("^C");
          key = L'\n';
          return 1;
        case TerminalEvent::kResized: el_resize(editor_); continue;
        case TerminalEvent::kContinued: redraw_after_pause(); continue;
        case TerminalEvent::kInput: break;
      }
      char byte = 0;
      if (::read(STDIN_FILENO, &byte, 1) != 1) return 0;
      const size_t size = std::mbrtowc(&key, &byte, 1, &state);
      if (size == static_cast<size_t>(-1)) key = L'\ufffd';
      if (size != static_cast<size_t>(-2)) return 1;
    }
  }

  // Another program has had the terminal, and has set its modes.
  void redraw_after_pause() {
    el_set(editor_, EL_PREP_TERM, 0);
    el_set(editor_, EL_PREP_TERM, 1);
    control(kMarkPastes);
    show("\r");
    el_set(editor_, EL_REFRESH);
  }

  unsigned char paste() {
    std::wstring text;
    wchar_t line_end = 0;  // the last key, if it ended a line: CR and LF together end only one
    for (wchar_t key = 0; !text.ends_with(kPasteEnd);) {
      if (read_key(key) != 1 || *first_interrupt()) return CC_REFRESH;
      const bool ends_line = key == L'\r' || key == L'\n';
      const bool is_second = ends_line && line_end != 0 && key != line_end;
      line_end = ends_line && !is_second ? key : L'\0';
      if (!is_second && key != 0) text += ends_line ? L'\n' : key;
    }
    text.resize(text.size() - kPasteEnd.size());
    el_winsertstr(editor_, text.c_str());
    return CC_REFRESH;
  }

  unsigned char complete() {
    const LineInfo* line = el_line(editor_);
    const std::string before(line->buffer, line->cursor);
    const std::string after(line->cursor, line->lastchar);
    // Where pastes are not marked, a pasted tab shows by the text that is waiting behind it.
    if (trim(before.substr(before.rfind('\n') + 1)).empty() || is_input_waiting()) {
      el_insertstr(editor_, "\t");
      return CC_REFRESH;
    }
    const auto [replaced_bytes, words] = suggest_(before, after);
    if (words.empty()) return CC_ERROR;
    const std::string common(common_start(words));
    if (words.size() > 1 && common.size() <= replaced_bytes) return list(words);
    const std::string_view replaced =
        std::string_view(before).substr(before.size() - replaced_bytes);
    const auto characters =
        std::ranges::count_if(replaced, std::not_fn(syntax::is_continuation_byte));
    el_deletestr(editor_, static_cast<int>(characters));
    el_insertstr(editor_, common.c_str());
    return CC_REFRESH;
  }

  unsigned char list(const std::vector<std::string>& words) {
    int columns = 0;
    el_get(editor_, EL_GETTC, "co", &columns, nullptr);
    show("\n");
    control("\x1b[J");  // erases the lines of the query that are below the cursor
    show(in_columns(words, static_cast<size_t>(std::max(columns, 0))));
    el_set(editor_, EL_REFRESH);
    return CC_NORM;
  }

  std::string history_path_;
  const Suggest suggest_;
  // Results may be going to a file.
  FILE* const screen_ = ::isatty(STDOUT_FILENO) != 0 ? stdout : stderr;
  const bool takes_sequences_ = process_variable("TERM") != "dumb";
  locale_t locale_ = nullptr;
  EditLine* editor_ = nullptr;
  EditHistory history_{nullptr, history_end};
  std::string prompt_;
};

}  // namespace

Result<std::unique_ptr<LineEditor>> LineEditor::open(std::string history_path, Suggest suggest) {
  auto editor = std::make_unique<LibeditEditor>(std::move(history_path), std::move(suggest));
  OG_TRY(editor->start());
  return editor;
}

Result<std::vector<std::string>> split_words(const std::string& command) {
  const std::unique_ptr<Tokenizer, decltype(&tok_end)> tokenizer(tok_init(nullptr), tok_end);
  int count = 0;
  const char** words = nullptr;
  if (tok_str(tokenizer.get(), command.c_str(), &count, &words) != 0) {
    return fail(Reason::kUsage, "a quote is never closed; a command is one line");
  }
  return std::vector<std::string>(words, words + count);
}

}  // namespace omnigraph
