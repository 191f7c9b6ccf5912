"""The docs' tables of results, as Markdown. Every number comes from the tracked files in results/."""

from statistics import fmean, geometric_mean, stdev

from benchmarks.snapshots import RESULTS_DIRECTORY, read_means, read_replicates, read_rows
from benchmarks.tasks import LATER_METHODS, TABULAR_CONFIGS
from otl_bench.report.paper.comparison import Agreement, classify_agreement, read_published_values
from otl_bench.report.ratings import read_published_errors

CORPORA = {"20 Newsgroups": "newsgroups", "Amazon": "sentiment"}
PAPER_EXPERIMENTS = {5: "newsgroups", 6: "sentiment", 13: "newsgroups-hetero", 14: "sentiment-hetero"}
HELD_OUT_EXPERIMENTS = ("newsgroups-other", "newsgroups-four", "office-caltech", "digits", "digits-ten")


def format_grid(header, rows, text_column_count=1):
    alignments = ["---" if index < text_column_count else "---:" for index in range(len(header))]
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, alignments, *rows])


def format_value(value, best_value, decimals):
    text = f"{value:.{decimals}f}"
    return f"**{text}**" if value == best_value else text


def compute_corpus_means(suffix):
    """Return the geometric means over each corpus's four tasks and over all eight, by (algorithm, features)."""
    corpora = [read_means(f"{name}-{suffix}") for name in CORPORA.values()]
    means = {}
    for label, features in corpora[0]:
        # A label is unique in a config, but the two corpora may configure a step differently.
        rates = [next(tasks for key, tasks in corpus.items() if key[0] == label) for corpus in corpora]
        corpus_means = [geometric_mean(tasks.values()) for tasks in rates]
        means[label, features] = [*corpus_means, geometric_mean(corpus_means)]
    return means


def read_task_rates(*config_names):
    """Return the mistake rates by label and then by task. Each config must have one set of features."""
    rates = {}
    for name in config_names:
        for (label, _), tasks in read_means(name).items():
            rates.setdefault(label, {}).update({f"{name}/{task}": rate for task, rate in tasks.items()})
    return rates


def compute_common_means(rates, tasks=None, average=geometric_mean):
    """Return the mean over `tasks`, by default StackOTL's, of each algorithm that takes them all."""
    tasks = set(tasks or rates["StackOTL"])
    return {label: average(row[task] for task in tasks) for label, row in rates.items() if tasks <= row.keys()}


def compute_tabular_means():
    """Return the means over the tabular tasks with two classes, and over the others."""
    rates = read_task_rates(*TABULAR_CONFIGS)
    for row in read_rows(RESULTS_DIRECTORY / "capymoa.csv"):
        task = row.pop("task")
        for label, rate in row.items():
            rates.setdefault(label, {})[task] = float(rate)
    two_class_tasks = rates["CDOL"].keys()
    return [
        compute_common_means(rates, tasks) for tasks in (two_class_tasks, rates["StackOTL"].keys() - two_class_tasks)
    ]


def compute_drift_means():
    rows = read_rows(RESULTS_DIRECTORY / "stackotl-drift.csv")
    return {label: geometric_mean(map(float, rates)) for label, *rates in map(dict.values, rows)}


def format_later_table():
    labels = ("StackOTL", *LATER_METHODS)

    def format_row(title, rates):
        best_rate = min(rates[label] for label in labels if label in rates)
        return [title, *(format_value(rates[label], best_rate, 2) if label in rates else "" for label in labels)]

    def format_task_rows(*config_names):
        rates = read_task_rates(*config_names)
        return [
            format_row(task, {label: row[task] for label, row in rates.items() if task in row})
            for task in rates["StackOTL"]
        ]

    mean_row = format_row("Geometric mean of the 17 tasks with two classes", compute_tabular_means()[0])
    rows = [*format_task_rows(*TABULAR_CONFIGS), mean_row, *format_task_rows("cdol", "office-caltech-images")]
    return format_grid(["Mistake (%)", *labels], rows)


def format_image_table():
    means = read_means("office-caltech-images")
    table = {label: [*tasks.values(), fmean(tasks.values())] for (label, _), tasks in means.items()}
    minima = [min(column) for column in zip(*table.values(), strict=True)]
    rows = [
        [label, *(format_value(*pair, 2) for pair in zip(rates, minima, strict=True))] for label, rates in table.items()
    ]
    return format_grid(["Mistake (%)", *next(iter(means.values())), "Arithmetic mean"], rows)


def format_corpus_table(suffix):
    means = compute_corpus_means(suffix)
    minima = [min(column) for column in zip(*means.values(), strict=True)]
    rows = [
        [*key, *(format_value(mean, minimum, 2) for mean, minimum in zip(row, minima, strict=True))]
        for key, row in means.items()
    ]
    return format_grid(["Mistake (%)", "Features", *CORPORA, "All eight"], rows, 2)


def compute_text_means(suffix):
    """Return each algorithm's geometric mean over the eight tasks, among those that have StackOTL's features."""
    means = compute_corpus_means(suffix)
    stack_features = next(features for label, features in means if label == "StackOTL")
    return {label: values[-1] for (label, features), values in means.items() if features == stack_features}


def format_summary_table():
    def format_best(means, labels):
        label = min(labels & means.keys(), key=means.get, default=None)
        return f"{means[label]:.2f} {label.removeprefix('CapyMOA ')}" if label else ""

    two_class_means, multiclass_means = compute_tabular_means()
    keel_rows = read_rows(RESULTS_DIRECTORY / "stackotl-keel.csv")
    studies = {
        "Text as tf-idf, 8 tasks": compute_text_means("best"),
        "The same with embeddings": compute_text_means("text"),
        "Images, 4 tasks †": compute_common_means(read_task_rates("office-caltech-images"), average=fmean),
        "Tables with two classes, 17 tasks": two_class_means,
        "Tables with more, 4 tasks": multiclass_means,
        "Set aside: text, 4 tasks": compute_common_means(read_task_rates("newsgroups-other")),
        "Set aside: drifting text, 3 tasks": compute_common_means(read_task_rates("cdol")),
        "Set aside: KEEL tables, 36 tasks †": {
            row["Learner"]: float(row["Set aside: mistakes (%)"]) for row in keel_rows
        },
        "Set aside: synthetic drift, 4 tasks": compute_drift_means(),
    }
    groups = {"HomOTLMS"}, set(LATER_METHODS), {"CapyMOA ARF", "CapyMOA SRP"}
    rows = []
    for title, means in studies.items():
        others = {label for label in means if not label.startswith("StackOTL")}.difference(*groups)
        rates = [f"{means[label]:.2f}" if label in means else "" for label in ("StackOTL", "HomOTLMS")]
        rows.append([title, *rates, *(format_best(means, labels) for labels in (*groups[1:], others))])
    return format_grid(
        ["Mistake (%)", "StackOTL", "HomOTLMS", "Best later method", "CapyMOA's best", "Best other"], rows, 6
    )


def get_published_rates(table):
    """Return the published mean and standard deviation of the mistake rate by (algorithm, task)."""
    return {
        (value.algorithm, value.task): (float(value.mean), float(value.std))
        for value in read_published_values()
        if value.table == table and value.metric == "mistakes"
    }


def format_reproduction_table():
    rows = []
    for table, name in PAPER_EXPERIMENTS.items():
        published = get_published_rates(table)
        link = f"[{table}](../results/{name}/comparison.md)"
        for (algorithm, _), tasks in read_replicates(name).items():
            agreements = [
                classify_agreement(*published[algorithm, task], fmean(rates), stdev(rates))
                for task, rates in tasks.items()
            ]
            published_mean = fmean(published[algorithm, task][0] for task in tasks)
            mean = fmean(map(fmean, tasks.values()))
            count = f"{agreements.count(Agreement.REPRODUCED)} of {len(tasks)}"
            rows.append([link, algorithm, f"{published_mean:.1f}", f"{mean:.1f}", count])
    return format_grid(["Table", "Algorithm", "Published, mean (%)", "Ours, mean (%)", "Values reproduced"], rows, 2)


def format_baseline_diagnostics():
    experiments = {"All columns": "newsgroups", "FGM": "newsgroups-fgm", "Gaussian": "newsgroups-gaussian"}
    published = get_published_rates(5)
    distances = {}
    for name in experiments.values():
        for (algorithm, _), tasks in read_means(name).items():
            distance = fmean(abs(rate - published[algorithm, task][0]) for task, rate in tasks.items())
            distances.setdefault(algorithm, []).append(f"{distance:.1f}")
    rows = [[algorithm, *cells] for algorithm, cells in distances.items()]
    return format_grid(["Mean distance from Table 5 (points)", *experiments], rows)


def format_shuffled_diagnostic():
    release = read_means("newsgroups-hetero")
    shuffled = read_means("newsgroups-hetero-shuffled")
    rows = [
        [key[0], *(f"{rate:.1f} → {shuffled[key][task]:.1f}" for task, rate in tasks.items())]
        for key, tasks in release.items()
    ]
    return format_grid(["Mistake (%), release → shuffled", *next(iter(release.values()))], rows)


def compute_held_out_means():
    """Return the geometric mean over the tasks by (experiment, features) and then by learner."""
    means = {}
    for name in HELD_OUT_EXPERIMENTS:
        for (label, features), tasks in read_means(name).items():
            means.setdefault((name, features), {})[label.split()[0]] = geometric_mean(tasks.values())
    return means


def format_held_out_table():
    learners = ("PAIO", "HomOTLMS", "StackOTL")
    rows = [
        [f"`{name}`", features, *(f"{means[learner]:.2f}" for learner in learners)]
        for (name, features), means in compute_held_out_means().items()
    ]
    return format_grid(["Mistake (%)", "Features", *learners], rows, 2)


def format_cross_language_table():
    rows = [[*key, f"{tasks['english']:.1f}"] for key, tasks in read_means("cross-language").items()]
    return format_grid(["Learner", "Features", "Mistake (%)"], rows, 2)


def read_codebook_errors():
    """Return the mean absolute errors by (training users, given ratings) and then by predictor."""
    means = {label: tasks for (label, _), tasks in read_means("codebook", metric="mae").items()}
    errors = {}
    for (target, user_count, given_count, predictor), published_error in read_published_errors().items():
        if (target, predictor) == ("Book-Crossing", "CBT"):
            measured = {label: tasks[f"{user_count} users, given {given_count}"] for label, tasks in means.items()}
            errors[user_count, given_count] = {"Published CBT": published_error, **measured}
    return errors


def format_codebook_table():
    labels = ("Published CBT", "CBT", "CBT (shuffled)", "PCC", "CBS", "WLR", "Biases")
    rows = [
        [*map(str, sizes), *(format_value(errors[label], min(errors.values()), 3) for label in labels)]
        for sizes, errors in read_codebook_errors().items()
    ]
    return format_grid(["Training users", "Given", *labels], rows, 0)


def format_speed_table():
    ratios = {}
    for row in read_rows(RESULTS_DIRECTORY / "benchmark-full.csv"):
        peer = row["Measure"].removeprefix("speed over ")
        if row["Work"] in ("PA", "HomOTLMS", "StackOTL") and row["Input"] in CORPORA and peer != row["Measure"]:
            ratios.setdefault((row["Work"], peer), {})[row["Input"]] = f"{row['Ratio']}x"
    rows = [[*key, *(corpora.get(name, "") for name in CORPORA)] for key, corpora in ratios.items()]
    return format_grid(["A whole stream", "Speed over", *CORPORA], rows, 2)


def format_deployment_table():
    titles = ["Work", "Input", "Measure", "Ratio", "Target", "Our ms"]
    rows = read_rows(RESULTS_DIRECTORY / "benchmark-full.csv")
    rows = [
        row for row in rows if any(word in row["Work"].lower() for word in ("deployment", "dict by dict", "service"))
    ]
    return format_grid(titles, [[row[title] for title in titles] for row in rows], 3)


def format_csv_table(name):
    rows = read_rows(RESULTS_DIRECTORY / f"{name}.csv")
    return format_grid(list(rows[0]), [list(row.values()) for row in rows])


def format_safety_table():
    """The tasks' names are cut to their first word, so that the table fits a page."""
    rows = read_rows(RESULTS_DIRECTORY / "stackotl-safety.csv")
    return format_grid([title.split("_")[0] for title in rows[0]], [list(row.values()) for row in rows])
