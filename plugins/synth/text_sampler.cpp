#include "synth/text_sampler.hpp"

#include <map>
#include <midad/services.hpp>
#include <unordered_set>

#include "lib/files/files.hpp"
#include "lib/text/bidi.hpp"
#include "synth/fonts.hpp"

namespace midad::synth {
namespace {

constexpr char32_t arabic_zero = 0x660;
constexpr size_t max_word_length = 40;
constexpr std::u32string_view number_separators = U"./-,";

char32_t to_upper(char32_t letter) { return static_cast<char32_t>(u_toupper(static_cast<UChar32>(letter))); }
size_t get_position_class(size_t index, size_t length) { return index == 0 ? 0 : index + 1 < length ? 1 : 2; }

}  // namespace

TextSampler::TextSampler(const Recipe& recipe, const std::filesystem::path& directory)
    : recipe_(recipe), marks_(code_points(recipe.marks)), brackets_(code_points(recipe.brackets)) {
  if (recipe.min_words > recipe.max_words) throw Error("\"least_words\" exceeds \"most_words\"");
  if (brackets_.size() % 2 == 1) throw Error("\"brackets\" must have an even number of characters");
  for (const std::string& file : recipe.corpus) {
    for (LineReader lines(directory / file); const auto line = lines.next();) {
      if (const std::u32string cleaned = clean_label(*line); !cleaned.empty()) text_.append(cleaned).push_back(U' ');
    }
  }
  words_ = words_of(text_);
  std::erase_if(words_, [](std::u32string_view word) { return word.size() > max_word_length; });
  is_rtl_ = 2 * std::ranges::count_if(text_, is_right_to_left) > std::ranges::count_if(text_, is_letter);
  for (const std::string& word : recipe.exclude) excluded_.insert(fold_conventions(clean_label(word)));
}

std::set<char32_t> TextSampler::get_alphabet() const {
  const std::unordered_set<char32_t> unique_items(text_.begin(), text_.end());
  std::set<char32_t> alphabet{tatweel, superscript_alef, deletion_mark};
  for (const char32_t letter : unique_items) alphabet.insert({letter, to_upper(letter)});
  for (char32_t digit = 0; digit < 10; ++digit) alphabet.insert({U'0' + digit, arabic_zero + digit});
  for (const auto extra : std::array<std::u32string_view, 4>{marks_, brackets_, vowel_signs, number_separators})
    alphabet.insert(extra.begin(), extra.end());
  return alphabet;
}

void TextSampler::restrict_alphabet(const std::function<bool(char32_t)>& is_renderable) {
  is_renderable_ = is_renderable;
  std::u32string missing;
  std::ranges::copy_if(std::unordered_set<char32_t>(text_.begin(), text_.end()), std::back_inserter(missing),
                       std::not_fn(is_renderable));
  std::ranges::sort(missing);
  const size_t removed_count = std::erase_if(
      words_, [&](std::u32string_view word) { return word.find_first_of(missing) != std::u32string::npos; });
  if (words_.empty())
    throw Error(removed_count == 0 ? "the corpus contains no words" : "the fonts can render no word of the corpus");
  if (removed_count > 0)
    log("midad: no font has " + utf8(missing.substr(0, 100)) + ", so " + std::to_string(removed_count) +
        " words of the corpus are skipped.");
  std::unordered_set<std::u32string_view> unique_items;
  std::ranges::copy_if(words_, std::back_inserter(vocabulary_),
                       [&](std::u32string_view word) { return unique_items.insert(word).second; });
  find_common_letters();
}

void TextSampler::find_common_letters() {
  std::array<std::map<char32_t, size_t>, 3> counts;
  for (const std::u32string_view word : vocabulary_) {
    for (size_t i = 0; i < word.size(); ++i)
      counts[get_position_class(i, word.size())][word[i]] += is_letter(word[i]) && word[i] != tatweel;
  }
  for (size_t position_class = 0; position_class < counts.size(); ++position_class) {
    for (const auto& [letter, count] : counts[position_class]) {
      if (count > vocabulary_.size() / (position_class == 1 ? 300 : 1500)) letters_[position_class] += letter;
    }
  }
}

std::u32string TextSampler::substitute_letters(std::u32string word, Random& random) const {
  for (size_t substitution_count = 1 + random.below(word.size()); substitution_count > 0; --substitution_count) {
    const size_t index = random.below(word.size());
    const std::u32string& choices = letters_[get_position_class(index, word.size())];
    if (!is_letter(word[index]) || choices.empty()) continue;
    const auto letter = static_cast<char32_t>(u_tolower(static_cast<UChar32>(random.pick(choices))));
    word[index] = u_isupper(static_cast<UChar32>(word[index])) ? to_upper(letter) : letter;
  }
  return word;
}

std::u32string TextSampler::sample_number(Random& random) const {
  const char32_t zero = is_rtl_ && random.chance(0.7) ? arabic_zero : U'0', separator = random.pick(number_separators);
  std::u32string digits;
  for (size_t group_count = random.chance(0.8) ? 1 : 2 + random.below(2); group_count > 0; --group_count) {
    for (size_t digit_count = 1 + random.below(4); digit_count > 0; --digit_count)
      digits += zero + static_cast<char32_t>(random.below(10));
    if (group_count > 1) digits += separator;
  }
  return digits;
}

std::u32string TextSampler::sample_words(Random& random) const {
  const bool is_shuffled = random.chance(recipe_.shuffle), is_upper_case = random.chance(recipe_.capitals),
             is_title_case = random.chance(recipe_.titles);
  // Arabic print often has a space before punctuation.
  const std::u32string gap = is_rtl_ && random.chance(0.25) ? U" " : U"";
  const size_t first = random.below(words_.size());
  const size_t count = static_cast<size_t>(recipe_.min_words) +
                       random.below(static_cast<size_t>(recipe_.max_words - recipe_.min_words) + 1);
  std::u32string text;
  for (size_t i = 0; i < count; ++i) {
    std::u32string word(is_shuffled ? random.pick(vocabulary_) : words_[(first + i) % words_.size()]);
    if (random.chance(recipe_.scramble)) word = substitute_letters(word, random);
    const bool is_numeric = random.chance(recipe_.numbers), is_unpunctuated = is_letter(word.back()) || is_numeric;
    if (is_numeric) word = sample_number(random);
    if (is_title_case) word[0] = to_upper(word[0]);
    if (is_upper_case) std::ranges::transform(word, word.begin(), to_upper);
    if (!brackets_.empty() && is_unpunctuated &&
        random.chance(std::min(0.5, recipe_.punctuation * (is_numeric ? 3 : 0.3)))) {
      const size_t pair = 2 * random.below(brackets_.size() / 2);
      const std::u32string inner_gap = is_numeric ? U"" : gap;
      word = std::u32string(1, brackets_[pair]).append(inner_gap).append(word).append(inner_gap) + brackets_[pair + 1];
    }
    if (!marks_.empty() && is_unpunctuated && random.chance(0.7 * recipe_.punctuation))
      word += gap + random.pick(marks_);
    text.append(word).push_back(U' ');
  }
  std::erase_if(text, std::not_fn(std::cref(is_renderable_)));
  return collapse_spaces(normalize(text));
}

std::u32string TextSampler::sample_line(Random& random) const {
  for (int attempt = 0; attempt < 1000; ++attempt) {
    std::u32string text = sample_words(random), folded = fold_conventions(text);
    if (folded.empty()) continue;
    std::ranges::replace_if(folded, std::not_fn(is_letter), U' ');
    if (std::ranges::none_of(words_of(folded), [&](std::u32string_view word) { return excluded_.contains(word); }))
      return text;
  }
  throw Error("the corpus has too few words outside \"exclude\"");
}

}  // namespace midad::synth
