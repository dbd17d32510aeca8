// The parameters of synthetic data generation.
#pragma once

#include <midad/params.hpp>

namespace midad::synth {

struct Recipe {
  std::vector<std::string> corpus, fonts, exclude;
  int count = 1000, seed = 1, min_words = 1, max_words = 8;
  bool renders_pages = false;

  double shuffle = 0.1, scramble = 0.03, numbers = 0.02, punctuation = 0.03, capitals = 0.03, titles = 0.03;
  std::string marks = ".,:;!?-/", brackets = "()[]\"\"";
  double vowel_signs = 0, stretch = 0;

  double wobble = 0, pen = 0, spacing = 0.3;
  double paper = 0.5, rules = 0.1, neighbours = 0.3, binarized = 0.3, scene = 0, complexity = 0;

  void declare(Params& p) {
    const auto add_probability = [&](const char* name, double& field, const char* help) {
      p.add(name, field, help).range(0, 1);
    };
    p.add("corpus", corpus, "UTF-8 text files.");
    p.add("fonts", fonts, "Font families, files or directories. Entries have equal weight, and NAME*3 has weight 3.");
    p.add("exclude", exclude, "Words that must not occur in any line.");
    p.add("count", count, "The number of lines or pages.").range(1, 1e7);
    p.add("seed", seed, "The random seed.").range(0, 2e9);
    p.add("pages", renders_pages,
          "Render pages instead of lines. A page pipeline that trains on a recipe always gets pages.");
    p.add("least_words", min_words, "The minimum number of words in a line.").range(1, 100);
    p.add("most_words", max_words, "The maximum number of words in a line.").range(1, 100);
    add_probability("shuffle", shuffle, "The fraction of lines whose words are sampled uniformly from the vocabulary.");
    add_probability(
        "scramble", scramble,
        "The fraction of words with random letter substitutions, which prevents memorising the vocabulary.");
    add_probability("numbers", numbers, "The fraction of words that are replaced by numbers.");
    add_probability("punctuation", punctuation, "The fraction of words that get a punctuation mark or brackets.");
    p.add("marks", marks, "The marks that may follow a word.");
    p.add("brackets", brackets, "The pairs that may enclose a word.");
    add_probability("capitals", capitals, "The fraction of lines in upper case.");
    add_probability("titles", titles, "The fraction of lines in title case.");
    add_probability("vowel_signs", vowel_signs,
                    "The fraction of lines with Arabic vowel signs, which the labels omit.");
    add_probability("stretch", stretch,
                    "The fraction of lines with Arabic elongation (tatweel), which the labels omit.");
    p.add("wobble", wobble, "The amount of glyph and baseline distortion: 0 for print, about 1 for handwriting.")
        .range(0, 3);
    add_probability("pen", pen, "The fraction of lines that are skeletonised and rendered with a simulated pen.");
    add_probability("spacing", spacing, "The variation of letter and word spacing.");
    add_probability("paper", paper, "The maximum amount of stains, grain and fading.");
    add_probability("rules", rules, "The fraction of lines on ruled paper or in a form's box.");
    add_probability("neighbours", neighbours, "The fraction of lines that include parts of adjacent lines.");
    add_probability("binarized", binarized, "The fraction of lines that are binarised.");
    add_probability("scene", scene, "The fraction of lines that are rendered as scene text.");
    add_probability(
        "complexity", complexity,
        "How often pages have headings, tables, pictures, dark bands, show-through, dust and camera distortion.");
  }
};

}  // namespace midad::synth
