#include "decode/pattern_automaton.hpp"

#include <charconv>
#include <format>
#include <midad/unicode.hpp>
#include <optional>

namespace midad {
namespace {

icu::UnicodeSet make_class(char32_t first, char32_t last) {
  return {static_cast<UChar32>(first), static_cast<UChar32>(last)};
}

bool is_ascii_digit(char32_t character) { return character >= U'0' && character <= U'9'; }

}  // namespace

/// Recursive descent. A counted repetition parses its atom again for each copy.
class PatternAutomaton::Parser {
 public:
  Parser(std::string_view pattern, PatternAutomaton& automaton)
      : pattern_(normalize(code_points(as_it_looks(pattern)))), automaton_(automaton) {}

  void parse_pattern() {
    const Fragment body = parse_alternation(0);
    if (!is_at_end()) fail("\")\" has no matching \"(\"");
    const Fragment pattern = concatenate({{}, {0}, false}, body);
    for (const size_t state : pattern.last_states) automaton_.states_[state].is_final = true;
  }

 private:
  /// A subexpression. The default matches only the empty text.
  struct Fragment {
    StateSet first_states, last_states;
    bool is_nullable = true;
  };
  static constexpr size_t unbounded = SIZE_MAX;

  [[noreturn]] void fail(const std::string& message, midad_error_code code = MIDAD_BAD_INPUT) const {
    throw Error(std::format("\"pattern\", character {}: {}", std::min(index_ + 1, pattern_.size()), message), code);
  }
  bool is_at_end() const { return index_ == pattern_.size(); }
  char32_t peek(size_t offset = 0) const { return index_ + offset < pattern_.size() ? pattern_[index_ + offset] : 0; }
  bool consume(std::u32string_view token) {
    if (!std::u32string_view(pattern_).substr(index_).starts_with(token)) return false;
    index_ += token.size();
    return true;
  }

  void add_transitions(const StateSet& sources, const StateSet& targets) {
    transition_count_ += sources.size() * targets.size();
    if (transition_count_ > max_transition_count)
      fail(std::format("the automaton exceeds the limit of {} transitions", max_transition_count),
           MIDAD_LIMIT_EXCEEDED);
    for (const size_t source : sources) automaton_.states_[source].successors.append_range(targets);
  }

  Fragment concatenate(Fragment left, Fragment right) {
    add_transitions(left.last_states, right.first_states);
    if (left.is_nullable) left.first_states.append_range(right.first_states);
    if (right.is_nullable) right.last_states.append_range(left.last_states);
    return {std::move(left.first_states), std::move(right.last_states), left.is_nullable && right.is_nullable};
  }

  Fragment parse_alternation(size_t depth) {
    if (depth > max_nesting_depth)
      fail(std::format("groups are nested more than {} deep", max_nesting_depth), MIDAD_LIMIT_EXCEEDED);
    Fragment alternation{{}, {}, false};
    do {
      const Fragment sequence = parse_sequence(depth);
      alternation.first_states.append_range(sequence.first_states);
      alternation.last_states.append_range(sequence.last_states);
      alternation.is_nullable |= sequence.is_nullable;
    } while (consume(U"|"));
    return alternation;
  }

  Fragment parse_sequence(size_t depth) {
    Fragment sequence;
    // The pattern always covers the whole line, so anchors at its ends are redundant.
    if (depth == 0) consume(U"^");
    while (!is_at_end() && peek() != U'|' && peek() != U')') {
      if (depth == 0 && (peek(1) == 0 || peek(1) == U'|') && consume(U"$")) break;
      sequence = concatenate(std::move(sequence), parse_repetition(depth));
    }
    return sequence;
  }

  Fragment parse_repetition(size_t depth) {
    const size_t atom_index = index_;
    std::vector copies{parse_atom(depth)};
    const auto [min_count, max_count] = parse_quantifier();
    const size_t end_index = index_;
    while (copies.size() < (max_count == unbounded ? min_count : max_count)) {
      index_ = atom_index;
      copies.push_back(parse_atom(depth));
    }
    index_ = end_index;
    if (max_count == unbounded) add_transitions(copies.back().last_states, copies.back().first_states);
    // x{1,3} is built as x(x(x)?)?, whose transition count is linear in the number of copies.
    Fragment repetition;
    for (size_t i = std::min(copies.size(), max_count); i-- > 0;) {
      repetition = concatenate(std::move(copies[i]), std::move(repetition));
      repetition.is_nullable |= i >= min_count;
    }
    return repetition;
  }

  /// Returns the minimum and maximum count.
  std::pair<size_t, size_t> parse_quantifier() {
    std::pair<size_t, size_t> counts{0, unbounded};
    if (consume(U"?")) {
      counts.second = 1;
    } else if (consume(U"+")) {
      counts.first = 1;
    } else if (consume(U"{")) {
      const std::optional<size_t> min_count = parse_count(), max_count = consume(U",") ? parse_count() : min_count;
      counts = {min_count.value_or(0), max_count.value_or(unbounded)};
      if ((!min_count && !max_count) || counts.first > counts.second || !consume(U"}"))
        fail("expected a count as in {2}, {2,} or {2,4}; write \\{ for a literal brace");
    } else if (!consume(U"*")) {
      return {1, 1};
    }
    consume(U"?");  // A lazy quantifier matches the same texts.
    return counts;
  }

  std::optional<size_t> parse_count() {
    if (!is_ascii_digit(peek())) return std::nullopt;
    size_t count = 0;
    while (is_ascii_digit(peek())) count = std::min(10 * count + (pattern_[index_++] - U'0'), max_atom_count + 1);
    return count;
  }

  Fragment parse_atom(size_t depth) {
    if (++atom_count_ > max_atom_count) {
      fail(std::format("it expands to more than the limit of {} characters, classes and groups", max_atom_count),
           MIDAD_LIMIT_EXCEEDED);
    }
    if (consume(U"(")) {
      if (!consume(U"?:") && peek() == U'?') fail("lookaround, named groups and flags are not supported");
      const Fragment group = parse_alternation(depth + 1);
      if (!consume(U")")) fail("expected \")\"");
      return group;
    }
    if (std::u32string_view(U"*+?{^$").contains(peek()))
      fail(std::format("\"{0}\" is not valid here; write \\{0} for the literal character", static_cast<char>(peek())));
    const icu::UnicodeSet character_class = consume(U"[")   ? parse_bracket_class()
                                            : consume(U".") ? make_class(0, UCHAR_MAX_VALUE)
                                                            : parse_class_item();
    auto& classes = automaton_.classes_;
    const auto class_index = static_cast<size_t>(std::ranges::find(classes, character_class) - classes.begin());
    if (class_index == classes.size()) classes.push_back(character_class);
    const StateSet states{automaton_.states_.size()};
    automaton_.states_.push_back({class_index});
    return {states, states, false};
  }

  icu::UnicodeSet parse_bracket_class() {
    const bool is_negated = consume(U"^");
    icu::UnicodeSet character_class;
    do {
      if (is_at_end()) fail("expected \"]\"");
      if (consume(U"[:")) fail("POSIX classes are not supported; use \\d, \\w or \\p{...}");
      icu::UnicodeSet item = parse_class_item();
      if (peek(1) != U']' && peek(1) != 0 && consume(U"-")) {
        const icu::UnicodeSet last = parse_class_item();
        if (item.size() != 1 || last.size() != 1 || item.charAt(0) > last.charAt(0))
          fail("a range needs two characters in ascending order; write \\- for a literal hyphen");
        item.add(item.charAt(0), last.charAt(0));
      }
      character_class.addAll(item);
    } while (!consume(U"]"));
    if (is_negated) character_class.complement();
    return character_class;
  }

  /// Parses a literal character or an escape sequence.
  icu::UnicodeSet parse_class_item() {
    const bool is_escaped = consume(U"\\");
    if (is_at_end()) fail("expected a character after \"\\\"");
    const char32_t character = pattern_[index_++];
    if (!is_escaped || character > 0x7F || !u_isalnum(static_cast<UChar32>(character)))
      return make_class(character, character);
    if (character == U'u') return parse_code_point();
    const UChar32 lower_case = u_tolower(static_cast<UChar32>(character));
    icu::UnicodeSet character_class = parse_named_class(lower_case);
    if (lower_case != static_cast<UChar32>(character)) character_class.complement();
    return character_class;
  }

  icu::UnicodeSet parse_code_point() {
    const std::string digits = utf8(std::u32string_view(pattern_).substr(index_, 4));
    uint32_t value = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr - digits.data() != 4)
      fail("expected four hexadecimal digits after \\u");
    index_ += 4;
    return make_class(value, value);
  }

  icu::UnicodeSet parse_named_class(UChar32 name) {
    std::u32string definition = name == 'd'   ? U"[\\p{Nd}]"
                                : name == 'w' ? U"[\\p{L}\\p{M}\\p{Nd}_]"
                                : name == 's' ? U"[\\p{White_Space}]"
                                              : U"";
    if (const size_t end = pattern_.find(U'}', index_); name == 'p' && peek() == U'{' && end != std::u32string::npos) {
      definition = U"\\p" + pattern_.substr(index_, end + 1 - index_);
      index_ = end + 1;
    }
    UErrorCode status = U_ZERO_ERROR;
    const icu::UnicodeSet character_class(to_icu(definition), status);
    if (U_FAILURE(status)) {
      --index_;
      fail(name == 'p' ? "expected a Unicode property as in \\p{Lu} or \\p{Arabic}"
                       : std::format("the escape sequence \\{} is not supported", static_cast<char>(peek())));
    }
    return character_class;
  }

  std::u32string pattern_;
  PatternAutomaton& automaton_;
  size_t index_ = 0, atom_count_ = 0, transition_count_ = 0;
};

PatternAutomaton::PatternAutomaton(std::string_view pattern) {
  constexpr size_t max_pattern_size = 10'000;
  if (pattern.size() > max_pattern_size)
    throw Error(std::format("\"pattern\" exceeds the limit of {} bytes", max_pattern_size), MIDAD_LIMIT_EXCEEDED);
  Parser(pattern, *this).parse_pattern();
}

PatternAutomaton::StateSet PatternAutomaton::advance(const StateSet& states, char32_t character) const {
  std::vector<bool> is_visited(states_.size());
  StateSet successors;
  for (const size_t state : states) {
    for (const size_t successor : states_[state].successors) {
      if (is_visited[successor]) continue;
      is_visited[successor] = true;
      if (classes_[states_[successor].class_index].contains(static_cast<UChar32>(character)))
        successors.push_back(successor);
    }
  }
  std::ranges::sort(successors);
  return successors;
}

bool PatternAutomaton::has_final_state(const StateSet& states) const {
  return std::ranges::any_of(states, [&](size_t state) { return states_[state].is_final; });
}

bool PatternAutomaton::matches(std::u32string_view text) const {
  StateSet states{0};
  for (const char32_t character : text) states = advance(states, character);
  return has_final_state(states);
}

}  // namespace midad
