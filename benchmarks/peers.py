"""Comparisons with other libraries on the same work. Our side includes its input validation."""

import copy
from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

import otl_bench as otl
from benchmarks.inputs import CORPORA, create_scikit_learn_pa, load_corpus, make_shaped_task
from benchmarks.measure import Timed, TimedSequence, bind_call, measure_speedup, measure_time_ratio
from benchmarks.tasks import fit_on_sources
from otl_bench._numeric.gaussian import compute_gram_matrix
from otl_bench._numeric.rows import compress_columns
from otl_bench.learners.row_by_row import iterate_dict_rows
from otl_bench.learners.third_party import format_vowpal_example

LABEL_DELAY = 48
NEWSGROUPS = "20 Newsgroups"


def _build_river_stream(task):
    return list(zip(iterate_dict_rows(task.X), (task.y > 0).tolist(), strict=True))


def _create_river_pa():
    from river import linear_model

    return linear_model.PAClassifier(C=5, mode=1, learn_intercept=False)


def _time_streams(models, tasks, **schedule):
    def time_stream(model, task):
        evaluate = partial(otl.evaluate_prequential, X=task.X, y=task.y, **schedule)
        return Timed(evaluate, partial(copy.deepcopy, model))

    return TimedSequence(map(time_stream, models, tasks, strict=True))


def _time_unfitted_pa(tasks):
    return bind_call(lambda: [otl.PA().prequential(task.X, task.y) for task in tasks])


def _time_scikit_learn_epoch(tasks):
    return bind_call(lambda: [create_scikit_learn_pa().fit(task.X, task.y) for task in tasks])


def _time_scikit_learn_experts(tasks):
    """The scores of each source's model and one PA epoch: the work of HomOTLMS, less its vote."""

    def time_task(task):
        masks = [task.domain == name for name in np.unique(task.domain)]
        source_models = [create_scikit_learn_pa().fit(task.X_source[mask], task.y_source[mask]) for mask in masks]

        def run_experts():
            create_scikit_learn_pa().fit(task.X, task.y)
            return [model.decision_function(task.X) for model in source_models]

        return bind_call(run_experts)

    return TimedSequence(map(time_task, tasks))


def _time_vowpal_wabbit(tasks):
    """Its examples are parsed outside the timer."""
    from vowpalwabbit import Workspace

    def parse_examples(lines):
        workspace = Workspace("--quiet --loss_function logistic")
        return workspace, [workspace.parse(line) for line in lines]

    def run_stream(prepared):
        workspace, examples = prepared
        for example in examples:
            workspace.predict(example)
            workspace.learn(example)

    def time_task(task):
        lines = [f"{2 * label - 1} {format_vowpal_example(row)}" for row, label in _build_river_stream(task)]
        return Timed(run_stream, partial(parse_examples, lines))

    return TimedSequence(map(time_task, tasks))


def _time_river(tasks):
    def run_streams(streams):
        for stream in streams:
            model = _create_river_pa()
            for row, label in stream:
                model.predict_one(row)
                model.learn_one(row, label)

    return bind_call(run_streams, list(map(_build_river_stream, tasks)))


def measure_whole_streams():
    """The optional peers come last, so that the other rows do not depend on them."""
    compare = partial(measure_speedup, published=True)
    corpora = {name: load_corpus(name) for name in CORPORA}
    dense_inputs = {name: [make_shaped_task(name)] for name in ("dense, 10 columns", "dense, 500 columns")}
    for name, tasks in (corpora | dense_inputs).items():
        min_ratio = 3 if name == NEWSGROUPS else 2
        yield compare(
            "PA", name, "scikit-learn's epoch", _time_unfitted_pa(tasks), _time_scikit_learn_epoch(tasks), min_ratio
        )
    for name, tasks in corpora.items():
        models = [fit_on_sources(otl.HomOTLMS(horizon=len(task.y)), task) for task in tasks]
        peer_name = "scikit-learn's PA epoch and source scores"
        yield compare("HomOTLMS", name, peer_name, _time_streams(models, tasks), _time_scikit_learn_experts(tasks), 3)
    for name, tasks in corpora.items():
        yield compare("PA", name, "river", _time_unfitted_pa(tasks), _time_river(tasks), 200)
    for name, tasks in corpora.items():
        yield compare("PA", name, "Vowpal Wabbit", _time_unfitted_pa(tasks), _time_vowpal_wabbit(tasks), 20)
    for name in corpora:
        tasks = load_corpus(name, tfidf=True)
        models = [fit_on_sources(otl.StackOTL(), task) for task in tasks]
        yield compare("StackOTL", name, "Vowpal Wabbit", _time_streams(models, tasks), _time_vowpal_wabbit(tasks), 2.5)


def measure_single_rows():
    task = load_corpus(NEWSGROUPS)[0]
    rows = [(task.X[t : t + 1], task.y[t : t + 1]) for t in range(len(task.y))]

    def run_rows(model):
        model.partial_fit(*rows[0], classes=[-1, 1])
        for row, label in rows[1:]:
            model.predict(row)
            model.partial_fit(row, label)

    compare = partial(measure_speedup, "PA, row by row", NEWSGROUPS, published=True)
    yield compare("scikit-learn", Timed(run_rows, otl.PA), Timed(run_rows, create_scikit_learn_pa), 10)
    yield compare("river", Timed(run_rows, otl.PA), _time_river([task]), 2)


def measure_delayed_labels():
    """The kernel learners and the baselines on a corpus. The group `measure_label_schedules` has the other learners."""
    tasks = load_corpus(NEWSGROUPS)[:1]
    learners = {
        "Gaussian PA": otl.PA(kernel="gaussian"),
        "Gaussian HomOTLMS": fit_on_sources(otl.HomOTLMS(kernel="gaussian"), tasks[0]),
        "KNN": otl.KNN(),
        "GradientBoosting": otl.GradientBoosting(n_estimators=10),
        "Majority": otl.Majority(),
        "NoChange": otl.NoChange(),
    }
    for name, learner in learners.items():
        delayed = _time_streams([learner], tasks, label_delay=LABEL_DELAY)
        work = f"{name}, label_delay {LABEL_DELAY}"
        yield measure_time_ratio(work, NEWSGROUPS, "immediate labels", delayed, _time_streams([learner], tasks), 3)

    from river import evaluate, metrics

    def run_river(stream):
        evaluate.progressive_val_score(stream, _create_river_pa(), metrics.Accuracy(), delay=LABEL_DELAY + 1)

    delayed = _time_streams([otl.PA()], tasks, label_delay=LABEL_DELAY)
    peer = bind_call(run_river, _build_river_stream(tasks[0]))
    work = f"PA, label_delay {LABEL_DELAY}"
    yield measure_speedup(work, NEWSGROUPS, "river's progressive_val_score", delayed, peer, 100, published=True)


def measure_kernel_matrices():
    def compute_view_matrices(task, compute_matrix):
        for mask in task.columns.values():
            for view in (mask, ~mask):
                compute_matrix(compress_columns(task.X, view))

    for name in CORPORA:
        task = load_corpus(name, "-hetero")[0]
        workload = bind_call(compute_view_matrices, task, partial(compute_gram_matrix, sigma=4.0))
        peer = bind_call(compute_view_matrices, task, partial(rbf_kernel, gamma=1 / 32))
        yield measure_speedup("A task's six kernel matrices", name, "rbf_kernel", workload, peer, 2, published=True)


def measure_classic_methods():
    """Both sides get the same hyperparameters, or select among equally many."""
    import skada

    rng = np.random.RandomState(0)
    X_source = rng.normal(size=(1000, 20))
    X_target = rng.normal(0.3, size=(200, 20))
    X = np.vstack([X_source, X_target])
    domain = np.repeat([1, -1], [1000, 200])
    gammas = [0.5 / (6.3 * factor) ** 2 for factor in (2, 1, 0.5, 0.25, 0.125)]
    pairs = {
        "KLIEP, one bandwidth": (otl.KLIEP(bandwidth=3, basis=100), skada.KLIEPReweightAdapter(gamma=1 / 18)),
        "KLIEP, five bandwidths": (otl.KLIEP(basis=100), skada.KLIEPReweightAdapter(gamma=gammas, cv=3)),
        "TCA": (otl.TCA(components=10, kernel="gaussian"), skada.TransferComponentAnalysisAdapter("rbf", 10)),
    }
    for name, (method, adapter) in pairs.items():
        workload = bind_call(method.fit, X_source, X_target)
        peer = bind_call(partial(adapter.fit, X, sample_domain=domain))
        yield measure_speedup(name, "dense, 20 columns", "skada", workload, peer, 2, published=True)
