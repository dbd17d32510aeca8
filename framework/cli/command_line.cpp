// Parses the command line, and maps outcomes to exit statuses.
#include "cli/command_line.hpp"

#include <malloc.h>
#include <tbb/global_control.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "cli/commands.hpp"
#include "session/front_end.hpp"

namespace midad {
namespace {

/// "90", "45s", "30m", "1.5h" or "1h30m".
double parse_duration(const std::string& text) {
  const std::map<std::string, double> units{{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  std::istringstream stream(CLI::detail::to_lower(text));
  double seconds = 0;
  for (double amount = 0; stream >> amount;) {
    std::string unit;
    while (std::isalpha((stream >> std::ws).peek())) unit += static_cast<char>(stream.get());
    if (unit.empty() && seconds == 0) unit = "s";
    if (!units.contains(unit) || amount < 0) break;
    seconds += amount * units.at(unit);
    if (stream.eof() && seconds > 0) return seconds;
  }
  throw Error("--time-limit " + text + ": expected a time such as 90s, 30m or 1h30m");
}

void parse_shard(const std::string& text, OutputOptions& options) {
  std::istringstream stream(text);
  int shard_number = 0, shard_count = 0;
  char slash = 0;
  if (!(stream >> shard_number >> slash >> shard_count) || slash != '/' || !stream.eof() || shard_number < 1 ||
      shard_number > shard_count)
    throw Error("--shard " + text + ": expected I/N, with I from 1 to N");
  options.shard_number = static_cast<size_t>(shard_number);
  options.shard_count = static_cast<size_t>(shard_count);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "midad " MIDAD_VERSION);
    app_.require_subcommand(1);

    auto* run = add_job_options(add_command("run", "Read images with a pipeline or model", run_run_command));
    run->add_option("INPUT", arguments_.inputs,
                    "Images, PDF, ALTO or PAGE files, manifests, directories, or - for a file or a list of paths on "
                    "standard input")
        ->required();
    OutputOptions& output = arguments_.output;
    run->add_option("--format", output.formats,
                    "text (the default), jsonl, csv, alto, page, hocr or pdf; several with commas")
        ->delimiter(',')
        ->allow_extra_args(false);
    run->add_option("-o,--output", output.target, "A file, or a directory (ending in /) with a file for each input");
    run->add_option("--stage", arguments_.output_stage_id,
                    "Output the result of this stage; --format png writes images")
        ->type_name("ID");
    run->add_flag("--resume", output.is_resuming, "Continue an interrupted run into -o");
    run->add_option("--existing-text", output.existing_text,
                    "For PDF pages that have text: replace (the default) an invisible layer, or skip the page")
        ->check(CLI::IsMember({"replace", "skip"}).description(""))
        ->type_name("replace|skip");
    run->add_flag("--pdfa", output.is_pdfa, "Write PDF output as PDF/A-2b");
    run->add_option_function<std::string>(
           "--shard", [&](const std::string& text) { parse_shard(text, output); },
           "Read only every Nth file, starting with the Ith")
        ->type_name("I/N");

    TrainingOptions& training = arguments_.training;
    auto* train =
        add_training_options(add_command("train", "Train a pipeline, or fine-tune a model", run_train_command));
    train->add_option("DATA", training.data,
                      "Labelled images, .synth recipes, or text for a language model; none to only calibrate on --val");
    train->add_option("--val", training.validation_data, "Validation data; without it, a tenth of DATA is held out")
        ->type_name("DATA");
    train
        ->add_option("--teacher", training.teacher_name,
                     "A model to learn from; it also labels the DATA that has no labels")
        ->type_name("MODEL");
    train->add_flag("--fold", training.folds_conventions, "Learn the labels as `eval --fold` sees them");

    auto* adapt = add_training_options(
        add_command("adapt", "Fine-tune a model on a collection's scans, without labels", run_train_command));
    adapt->preparse_callback([&](size_t) { training.is_adaptation = true; });
    adapt
        ->add_option("INPUT", training.data,
                     "Images, PDF, ALTO or PAGE files, manifests or directories; labels are ignored")
        ->required();
    adapt->add_option("--rounds", training.round_count, "Number of pseudo-labelling and fine-tuning rounds (default 4)")
        ->check(CLI::Range(1, 100).description(""));

    auto* align = add_overwrite_option(add_pipeline_options(
        add_command("align", "Convert page transcriptions to line ground truth", run_align_command)));
    align->add_option("DATA", arguments_.inputs, "Page images, each beside its NAME.gt.txt")->required();
    align->add_option("--format", output.formats, "alto (the default), page, lines or jsonl; several with commas")
        ->delimiter(',')
        ->allow_extra_args(false);
    align->add_option("-o,--output", output.target, "The directory to write")->type_name("DIRECTORY");

    auto* eval =
        add_job_options(add_command("eval", "Score a pipeline or model against ground truth", run_eval_command));
    eval->add_option("DATA", arguments_.inputs, "Labelled images")->required();
    eval->add_option("--vs", arguments_.compared_pipelines, "Another pipeline to score on the same data")
        ->allow_extra_args(false)
        ->type_name("PIPELINE");
    eval->add_flag("--fold", arguments_.folds_conventions,
                   "Ignore ligatures, digit shapes, quote styles and Arabic vowel signs");
    eval->add_flag("--json", arguments_.is_json, "Print one JSON object for each pipeline");

    ComparisonOptions& comparison = arguments_.comparison;
    auto* compare = add_overwrite_option(add_pipeline_options(
        add_command("compare", "Train and score a grid of settings, with error bars", run_compare_command)));
    compare->add_option("DATA", comparison.training.data, "Labelled images")->required();
    compare->add_option("--grid", comparison.axes, "The values of a variable or parameter; repeat it for more")
        ->allow_extra_args(false)
        ->type_name("KEY=A,B,C");
    auto* folds = compare->add_option("--folds", comparison.fold_count, "Folds of the cross-validation (default 5)")
                      ->check(CLI::Range(2, 1000).description(""));
    compare->add_option("--test", comparison.test_data, "Train on all DATA, and score on this")
        ->type_name("DATA")
        ->excludes(folds);
    compare->add_option("--val", comparison.training.validation_data, "Validation data for every training")
        ->type_name("DATA");
    compare
        ->add_option("--group", comparison.group_pattern,
                     "Finds the writer in a path (default: the name's prefix up to _ or -)")
        ->type_name("REGEX");
    compare->add_option("--seed", comparison.training.seed, "Random seed (default 1)");
    compare->add_option_function<std::string>(
        "--time-limit", [&](const std::string& text) { comparison.training.time_limit = parse_duration(text); },
        "For each training");
    compare->add_flag("--fold", comparison.training.folds_conventions,
                      "Learn and score the labels as `eval --fold` does");
    compare->add_option("--format", arguments_.comparison_format, "table (the default), csv or json")
        ->check(CLI::IsMember({"table", "csv", "json"}).description(""));
    compare->add_flag("--json", arguments_.is_json, "The same as --format json");
    compare->add_option("--report", arguments_.job.report_path, "Write a self-contained HTML page")
        ->type_name("FILE.html");

    auto* export_parser = add_pipeline_options(
        add_command("export", "Write a model's network for other engines, or a smaller model", run_export_command));
    add_overwrite_option(export_parser);
    export_parser->add_option("DATA", arguments_.conversion.calibration_inputs,
                              "Typical inputs to calibrate --precision int8 on; they need no labels");
    export_parser->add_option("-o,--output", arguments_.conversion.output_path, "The file to write")->required();
    auto* kind = export_parser->add_option_group("kind")->require_option(1);
    kind->add_option("--format", arguments_.conversion.format, "onnx");
    kind->add_option("--precision", arguments_.conversion.precision, "fp16 or int8");
    kind->add_option("--prune", arguments_.conversion.prune_fraction,
                     "Remove this fraction of the channels; then train with --teacher")
        ->check(CLI::Range(0.01, 0.95));

    auto* edit = add_command("edit", "Correct a directory's scans in a browser, and train on them", run_edit_command);
    edit->add_option("DIRECTORY", arguments_.inputs, "Scans, with or without ALTO or PAGE files")
        ->required()
        ->expected(1);
    edit->add_option("--pipeline", arguments_.pipeline, "A page pipeline or its model (default: auto)");
    edit->add_option("--set", arguments_.settings, "Set a variable (NAME=VALUE) or a parameter (STAGE.NAME=VALUE)")
        ->allow_extra_args(false)
        ->type_name("KEY=VALUE");
    edit->add_option("--format", arguments_.layout_format, "Of new layouts: alto (the default) or page");
    add_server_options(edit);

    SynthesisOptions& synthesis = arguments_.synthesis;
    synthesis.style = "print";
    auto* synth = add_overwrite_option(
        add_command("synth", "Render lines of a text, with their labels, to train on", run_synth_command));
    synth->add_option("CORPUS", synthesis.corpus_files, "Text files")->required();
    synth
        ->add_option("-o,--output", synthesis.output_path,
                     "A directory for the images, or NAME.synth for a recipe that `train` renders from")
        ->required();
    synth
        ->add_option("--font", synthesis.fonts,
                     "A font's family, a font file or a directory of them; adds to the style's")
        ->allow_extra_args(false);
    synth->add_option("--style", synthesis.style, "A shipped style or a .synth file to start from (default: print)");
    synth->add_option("--count", synthesis.sample_count, "Number of lines (default 1000)");
    synth->add_option("--seed", synthesis.seed, "Random seed (default 1)");
    synth->add_option("--set", synthesis.settings, "Set a parameter that `midad stages synth` lists")
        ->allow_extra_args(false)
        ->type_name("KEY=VALUE");

    ServiceOptions& service = arguments_.service;
    auto* serve = add_command("serve", "Read images and PDF files over HTTP", run_serve_command);
    serve->preparse_callback([&](size_t) { arguments_.http.port = 8080; });
    serve->add_option("PIPELINE", service.pipelines, "The pipelines to load; the first is the default (default: auto)");
    serve->add_option("--set", service.settings, "Set a variable or a parameter of every pipeline")
        ->allow_extra_args(false)
        ->type_name("KEY=VALUE");
    add_server_options(serve);
    serve->add_option("--queue", service.max_active_requests, "Requests that may be queued or running (default 128)")
        ->check(CLI::Range(1, 500).description(""));
    serve->add_option("--max-body", arguments_.http.max_body_bytes, "Largest request body (default 100MB)")
        ->transform(CLI::AsSizeValue(false).description(""))
        ->type_name("SIZE");
    serve->add_option_function<std::string>(
        "--time-limit", [&](const std::string& text) { service.time_limit = parse_duration(text); },
        "For each request (default 10m)");

    add_pipeline_options(add_command("check", "Check a pipeline's names, types and ranges", run_check_command));
    add_pipeline_options(add_command("graph", "Print a pipeline for Graphviz", run_graph_command));
    auto* stages = add_command("stages", "List the installed stages, or describe one", run_stages_command);
    stages->add_option("NAME", arguments_.stage_name, "A stage");
    stages->add_flag("--all", arguments_.describes_all_stages, "Describe every stage, in Markdown");
    add_command("schema", "Print the JSON Schema of pipeline files", run_schema_command);

    add_command("new-plugin", "Write a plugin's project to start from", run_new_plugin_command)
        ->add_option("DIR", arguments_.project_directory, "A new directory")
        ->required();
    auto* test =
        add_command("test-plugin", "Check that a plugin's stages satisfy the ABI's contract", run_test_plugin_command);
    test->add_option("LIBRARY", arguments_.plugin_test.library, "The plugin's .so file")->required();
    test->add_option("--fixtures", arguments_.plugin_test.fixtures_path, "Parameters and sample files for each stage")
        ->type_name("FILE.json");
    test->add_option("--set", arguments_.plugin_test.settings, "Set a parameter (STAGE.NAME=VALUE)")
        ->allow_extra_args(false)
        ->type_name("KEY=VALUE");
  }

  int run_command(int argc, char** argv, const std::filesystem::path& prefix) {
    if (argc > 1 && argv[1][0] != '-' && std::ranges::count(command_names_, argv[1]) == 0)
      throw Error(format_unknown_name("command", argv[1], command_names_));
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& exception) {
      if (argc == 1) std::cerr << app_.help();
      return argc > 1 && app_.exit(exception) == 0 ? 0 : 2;
    }
    RunContext context(thread_count_, {.is_cancelled = console::is_interrupted});
    // Arenas enforce the budget. A Scheduler's arena has no calling thread, so it needs one more worker.
    const tbb::global_control thread_limit(tbb::global_control::max_allowed_parallelism,
                                           static_cast<size_t>(context.get_thread_count()) + 1);
    for (const std::string& path : plugin_paths_) {
      if (path.ends_with(".py"))
        throw Error(path + ": Python stages need the Python package's command, `python3 -m midad`");
    }
    const Registry registry(prefix, {plugin_paths_.begin(), plugin_paths_.end()});
    int status = 0;
    context.execute([&] { status = command_(registry, context, arguments_); });
    return status;
  }

 private:
  CLI::App* add_command(const char* name, const char* help, Command* command) {
    command_names_.emplace_back(name);
    auto* parser = app_.add_subcommand(name, help)->callback([this, command] { command_ = command; });
    parser->add_option("--plugin-path", plugin_paths_, "A plugin, or a directory of plugins")
        ->allow_extra_args(false)
        ->type_name("DIR");
    parser->add_option("--threads", thread_count_, "Threads to use (default: one for each core)")
        ->check(CLI::Range(1, 1024).description(""));
    return parser;
  }
  CLI::App* add_pipeline_options(CLI::App* parser) {
    parser->add_option("PIPELINE", arguments_.pipeline, "A JSON file, a model or a shipped name")->required();
    parser->add_option("--set", arguments_.settings, "Set a variable (NAME=VALUE) or a parameter (STAGE.NAME=VALUE)")
        ->allow_extra_args(false)
        ->type_name("KEY=VALUE");
    return parser;
  }
  CLI::App* add_job_options(CLI::App* parser) {
    add_pipeline_options(parser)->add_flag("--profile", arguments_.job.is_profiled, "Print the time of each stage");
    parser->add_option("--report", arguments_.job.report_path, "Write a self-contained HTML page")
        ->type_name("FILE.html");
    return add_overwrite_option(parser);
  }
  CLI::App* add_training_options(CLI::App* parser) {
    TrainingOptions& training = arguments_.training;
    add_job_options(parser);
    parser->add_option("-o,--output", training.model_path, "The model to write")->required()->type_name("MODEL");
    parser->add_option_function<std::string>(
        "--time-limit", [&](const std::string& text) { training.time_limit = parse_duration(text); },
        "Fit the schedule to this time: 90s, 30m, 1h30m");
    parser->add_flag("--resume", training.is_resuming, "Continue from MODEL.checkpoint");
    parser->add_option("--seed", training.seed, "Random seed (default 1)");
    parser
        ->add_option("--cache", training.cache_bytes,
                     "Memory for prepared samples (default 1GB); the rest goes to a temporary file")
        ->transform(CLI::AsSizeValue(false).description(""))
        ->type_name("SIZE");
    return parser;
  }
  void add_server_options(CLI::App* parser) {
    parser->add_option("--host", arguments_.http.host, "The IP address to listen on (default 127.0.0.1)");
    parser->add_option("--port", arguments_.http.port, "The port; 0 selects a free one")
        ->check(CLI::Range(0, 65535).description(""));
    parser
        ->add_option("--token", arguments_.http.token, "Required in every request; generated if --host is not loopback")
        ->envname("MIDAD_TOKEN");
  }
  CLI::App* add_overwrite_option(CLI::App* parser) {
    parser->add_flag("--overwrite", arguments_.job.allows_overwrite, "Replace files that this command did not write");
    return parser;
  }

  CLI::App app_{"Midad reads handwriting and print.", "midad"};
  std::vector<std::string> command_names_, plugin_paths_;
  Arguments arguments_;
  int thread_count_ = 0;
  Command* command_ = nullptr;
};

}  // namespace

int run_program(int argc, char** argv, const std::filesystem::path& prefix) {
  start_host();
#ifdef __GLIBC__
  // Images and activations are reallocated at once, and returning them to the kernel costs a page fault every 4 KB.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
#endif
  // A closed pipe and a full quota become errors with a message.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return CommandLine().run_command(argc, argv, prefix.empty() ? Registry::get_program_prefix() : prefix);
  } catch (const std::exception& exception) {
    console::clear_progress();
    if (get_error_code(exception) == MIDAD_CANCELLED) return 128 + SIGINT;
    console::print_message(std::string("midad: ") + exception.what());
    return 2;
  }
}

}  // namespace midad
