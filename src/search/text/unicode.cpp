#include "search/text/unicode.h"

#include <algorithm>
#include <array>
#include <new>

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/ubrk.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utext.h>
#include <unicode/utf8.h>

#include "base/error.h"

namespace omnigraph {
namespace {

// ICU's data is linked in, so nothing but memory can be lacking.
void require_success(UErrorCode status) {
  if (status == U_MEMORY_ALLOCATION_ERROR) throw std::bad_alloc();
  OG_ASSERT(U_SUCCESS(status));
}

// Removes the first character from `text`. Negative for bytes that are not UTF-8.
UChar32 take_code_point(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto available = static_cast<int32_t>(std::min<size_t>(text.size(), U8_MAX_LENGTH));
  int32_t size = 0;
  UChar32 code = 0;
  U8_NEXT(bytes, size, available, code);  // NOLINT(bugprone-inc-dec-in-conditions): ICU's macro
  text.remove_prefix(size);
  return code;
}

UScriptCode script_of(UChar32 code) {
  return static_cast<UScriptCode>(u_getIntPropertyValue(code, UCHAR_SCRIPT));
}

// Goes by script extensions, which take in signs that Hiragana and Katakana share.
bool is_cjk(UChar32 code) {
  constexpr std::array kScripts = {USCRIPT_HAN,    USCRIPT_HIRAGANA, USCRIPT_KATAKANA,
                                   USCRIPT_HANGUL, USCRIPT_BOPOMOFO, USCRIPT_YI};
  return std::ranges::any_of(
      kScripts, [&](UScriptCode script) { return uscript_hasScript(code, script) != 0; });
}

CharacterKind kind_of_character(UChar32 code) {
  using enum CharacterKind;
  constexpr UChar32 kFirstUnspacedScript = 0x0e00;  // Thai
  if (code < 0) return kSeparator;
  const int32_t word_break = u_getIntPropertyValue(code, UCHAR_WORD_BREAK);
  if (word_break == U_WB_EXTEND || word_break == U_WB_FORMAT || word_break == U_WB_ZWJ) {
    return kExtender;
  }
  const uint32_t category = U_GET_GC_MASK(code);
  if ((category & (U_GC_L_MASK | U_GC_N_MASK)) == 0) {
    // Radicals are symbols, but text copied from a PDF has them for the ideographs they resemble.
    return script_of(code) == USCRIPT_HAN ? kCjk : kSeparator;
  }
  if (code < kFirstUnspacedScript) return kSpaced;
  if (u_getIntPropertyValue(code, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT) {
    // Their modifier letters say to repeat a word, and are no part of it.
    return category == U_GC_LM_MASK ? kSeparator : kDictionary;
  }
  return is_cjk(code) ? kCjk : kSpaced;
}

template <const icu::Normalizer2* (*kForm)(UErrorCode&)>
std::string in_normal_form(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  // ICU keeps it too, but behind a check that ThreadSanitizer cannot see.
  static const icu::Normalizer2* const normalizer = [&] {
    const icu::Normalizer2* instance = kForm(status);
    require_success(status);
    return instance;
  }();
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  normalizer->normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink, nullptr,
                            status);
  require_success(status);
  return result;
}

// In other scripts, such as Devanagari and Thai, marks are vowels that are always written.
bool is_optional_mark(UChar32 mark, UScriptCode script) {
  constexpr UChar32 kBreve = 0x0306;
  if (script == USCRIPT_CYRILLIC) return mark != kBreve;  // й is a letter of its own
  return script == USCRIPT_LATIN || script == USCRIPT_GREEK || script == USCRIPT_ARABIC ||
         script == USCRIPT_HEBREW || script == USCRIPT_SYRIAC || script == USCRIPT_COMMON;
}

}  // namespace

int icu_major_version() { return U_ICU_VERSION_MAJOR_NUM; }

WordCharacter first_word_character(std::string_view text) {
  const size_t before = text.size();
  const UChar32 code = take_code_point(text);
  return {kind_of_character(code), before - text.size()};
}

std::string normalized(std::string_view text) {
  return in_normal_form<icu::Normalizer2::getNFKCCasefoldInstance>(text);
}

std::string without_optional_marks(std::string_view word) {
  constexpr UChar32 kTatweel = 0x0640;  // only stretches an Arabic word
  const std::string decomposed = in_normal_form<icu::Normalizer2::getNFDInstance>(word);
  std::string kept;
  UScriptCode script = USCRIPT_COMMON;
  for (std::string_view rest = decomposed; !rest.empty();) {
    const char* first = rest.data();
    const UChar32 code = take_code_point(rest);
    const bool is_mark = (U_GET_GC_MASK(code) & U_GC_M_MASK) != 0;
    if (!is_mark) script = script_of(code);
    if (u_isdigit(code) != 0) {
      kept += static_cast<char>('0' + u_charDigitValue(code));
    } else if (is_mark ? !is_optional_mark(code, script) : code != kTatweel) {
      kept.append(first, rest.data());
    }
  }
  return in_normal_form<icu::Normalizer2::getNFCInstance>(kept);
}

std::vector<std::string_view> dictionary_words(std::string_view run) {
  UErrorCode status = U_ZERO_ERROR;
  thread_local icu::LocalUBreakIteratorPointer breaks;
  if (breaks.isNull() != 0) breaks.adoptInstead(ubrk_open(UBRK_WORD, "", nullptr, 0, &status));
  const icu::LocalUTextPointer text(utext_openUTF8(nullptr, run.data(), std::ssize(run), &status));
  require_success(status);
  ubrk_setUText(breaks.getAlias(), text.getAlias(), &status);
  require_success(status);

  std::vector<std::string_view> words;
  int32_t start = 0;
  for (int32_t end = 0; (end = ubrk_next(breaks.getAlias())) != UBRK_DONE; start = end) {
    words.push_back(run.substr(start, end - start));
  }
  return words;
}

}  // namespace omnigraph
