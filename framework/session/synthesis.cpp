#include "session/synthesis.hpp"

#include <format>
#include <midad/services.hpp>

#include "host/errors.hpp"
#include "host/parameters.hpp"
#include "host/spelling.hpp"
#include "pipeline/settings.hpp"
#include "storage/hash.hpp"
#include "storage/json_text.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

fs::path find_style_file(const Registry& registry, const std::string& style) {
  if (fs::is_regular_file(style)) return style;
  std::vector<std::string> names;
  for (const auto& [name, file] : registry.get_styles()) {
    if (name == style) return file;
    names.push_back(name);
  }
  throw Error(format_unknown_name("style", style, names));
}

/// Paths that are relative to `old_base` become relative to `new_base`. Font family names are unchanged.
std::vector<std::string> rebase_paths(std::vector<std::string> names, const fs::path& old_base,
                                      const fs::path& new_base) {
  for (std::string& name : names) {
    if (fs::exists(old_base / name.substr(0, name.rfind('*'))))
      name = fs::proximate(old_base / name, new_base).string();
  }
  return names;
}

/// The recipe's paths are relative to `directory`.
Value make_recipe(const Registry& registry, const StageType& type, const SynthesisOptions& options,
                  const fs::path& directory) {
  const fs::path file = find_style_file(registry, options.style);
  const Value style =
      call_with_location(file.string(), [&] { return check_parameters(type.parameters, read_json(file)); });
  for (const std::string& corpus : options.corpus_files) {
    if (!fs::is_regular_file(corpus)) throw Error("there is no file " + corpus);
  }
  auto fonts = rebase_paths(style["fonts"].as<std::vector<std::string>>(), file.parent_path(), directory);
  std::ranges::copy(rebase_paths(options.fonts, ".", directory), std::back_inserter(fonts));
  Record recipe(style);
  recipe.set("corpus", rebase_paths(options.corpus_files, ".", directory)).set("fonts", fonts);
  if (options.sample_count) recipe.set("count", *options.sample_count);
  if (options.seed) recipe.set("seed", *options.seed);
  CommandLineSettings settings(options.settings);
  for (const std::string& name : list_parameter_names(type.parameters)) {
    if (const auto setting = settings.find_variable(name)) recipe.set(name, setting->value);
  }
  settings.require_all_used();
  return check_parameters(type.parameters, recipe);
}

void write_output(const fs::path& path, std::string_view bytes, OverwritePolicy& policy, const Provenance& provenance) {
  OutputFile file(path);
  file.write(bytes);
  policy.commit_file(file, provenance);
}

void write_samples(const Stage& generator, size_t count, const fs::path& directory, OverwritePolicy& policy,
                   const Provenance& provenance) {
  const size_t digit_count = std::max<size_t>(6, std::to_string(count).size());
  const auto make_path = [&](size_t index, std::string_view suffix) {
    return directory / std::format("{:0{}}{}", index + 1, digit_count, suffix);
  };
  const auto generate_files = [&](size_t index) {
    return generator.call(std::array<Value, 2>{Record().set("index", index), Record().set("files", true)}).checked();
  };
  if (count == 0) return;
  const Value first_files = generate_files(0);
  for (size_t index = 0; index < count; ++index) {
    for (size_t i = 0; i < first_files.size(); ++i)
      policy.check_replaceable(make_path(index, first_files.name(i)), provenance);
  }
  std::atomic<size_t> written_count = 0;
  parallel_for(count, [&](size_t index) {
    RunContext::get_current().throw_if_cancelled();
    const Value files = index == 0 ? first_files : generate_files(index);
    for (size_t i = 0; i < files.size(); ++i)
      write_output(make_path(index, files.name(i)), files.items()[i].get_bytes(), policy, provenance);
    progress(static_cast<double>(++written_count) / static_cast<double>(count), "rendering lines");
  });
  RunContext::get_current().clear_progress();
}

}  // namespace

void synthesize_samples(const Registry& registry, RunContext& context, const std::string& generator_name,
                        const SynthesisOptions& options) {
  const StageType* type = registry.find_stage(generator_name);
  if (!type) throw registry.make_unknown_name_error("stage", generator_name, {});
  // The stage is created for a recipe too, so that a missing font is reported now and not when training starts.
  const Value settings = make_recipe(registry, *type, options, ".");
  const Stage generator(*type, settings);
  const fs::path& target = options.output_path;
  const bool is_recipe = std::ranges::any_of(
      registry.get_styles(), [&](const auto& style) { return style.second.extension() == target.extension(); });
  const Value recipe =
      make_recipe(registry, *type, options, is_recipe ? fs::absolute(target).parent_path() : fs::absolute(target));
  const uint64_t job = hash_value(recipe);
  const Provenance provenance{.command = job, .pipeline = job};
  OverwritePolicy policy(options.allows_overwrite);
  policy.add_input(find_style_file(registry, options.style));
  for (const auto* paths : {&options.corpus_files, &options.fonts}) {
    for (const std::string& path : *paths) policy.add_input(path);
  }
  if (is_recipe) return write_output(target, format_json(recipe, 2) + "\n", policy, provenance);
  context.execute([&] { write_samples(generator, settings["count"].as<size_t>(), target, policy, provenance); });
}

}  // namespace midad
