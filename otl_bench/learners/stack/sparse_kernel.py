"""The compiled loop of the sparse base learner: two naive Bayes models and two AROW models on one table.

A row of the table holds all that is known of one column, so a word costs one cache miss. The loop copies a document's
table rows into a transposed buffer, on which every sum is vectorised.
"""

import math

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.primitives import get_predicted_class
from otl_bench._numeric.rows import Array
from otl_bench.learners.arow import compute_step_size
from otl_bench.learners.stack.drift import DriftState, detect_drift
from otl_bench.learners.stack.gather import gather_rows
from otl_bench.learners.stack.sparse_view import VECTOR_LENGTH, compute_log, weight_row

# The table's columns: two frequencies; each class's counts on the reweighted view, then on the plain view; and for each
# output the mean and variance of the target-only weight and of the transfer weight, and each source's weight.
DOCUMENT_COUNT, COVERING_COUNT, FIRST_CLASS_COUNT = range(3)
TARGET_MEAN, TARGET_VARIANCE, TRANSFER_MEAN, TRANSFER_VARIANCE, FIRST_SOURCE = range(5)
# The scores: two for each naive Bayes model, then those of the AROW models.
TARGET_SCORE, TRANSFER_SCORE, N_SCORES = range(4, 7)
N_WORK_ROWS = 5  # of the buffer, after one row for each of the table's columns
_ZERO, _ONE = np.float32(0), np.float32(1)

type _Events = tuple[Array, Array, Array, Array, Array]  # three CSR arrays, the labels, the transfer model's gains
type _State = tuple[Array, Array, Array, Array, DriftState]
type _Outputs = tuple[Array, Array, Array]


@compile_vectorized_inline
def _add_counts(
    counts: Array, values: Array, document_counts: Array, n_entries: int, label: int, totals: Array
) -> None:
    """A column's prior count joins every class's total when the column first occurs, so unused columns do not count."""
    total = prior_total = _ZERO
    for q in range(n_entries):
        count = counts[q]
        value = max(values[q], _ZERO)
        total += value
        prior_total += count * max(_ONE - document_counts[q], _ZERO)
        counts[q] = count + value
    totals[label] += total
    for k in range(len(totals)):
        totals[k] += prior_total


@compile_vectorized_inline
def _score_naive_bayes(
    counts: Array, totals: Array, values: Array, n_entries: int, emphasis: float, work: Array, scores: Array
) -> None:
    """Write Σ x·r and Σ x·r·|r| for each output, where r is a word's log likelihood ratio.

    The ratio is that of the second class to the first or, with more classes, that of a class to all. The loop also
    adds `emphasis`·x·|r| to work[2].
    """
    denominators, ratios, emphasized = work[0], work[1], work[2]
    n_outputs = len(scores)
    first_class = len(totals) - n_outputs
    total = 0.0
    for q in range(n_entries):
        denominators[q] = 0
    for k in range(n_outputs):
        total += totals[k]
        for q in range(n_entries):
            denominators[q] += counts[k, q]
    for k in range(n_outputs):
        scale = np.float32(total / totals[first_class + k])
        for q in range(n_entries):
            ratios[q] = compute_log(scale * counts[first_class + k, q] / denominators[q])
        plain_sum = emphasized_sum = _ZERO
        for q in range(n_entries):
            term = max(values[q], _ZERO) * ratios[q]
            plain_sum += term
            emphasized_sum += term * abs(ratios[q])
            emphasized[q] += np.float32(emphasis) * values[q] * abs(ratios[q])
        scores[k, 0] = plain_sum
        scores[k, 1] = emphasized_sum


@compile_vectorized_inline
def _compute_score_moments(means: Array, variances: Array, values: Array, n_entries: int) -> tuple[float, float]:
    mean = variance = _ZERO
    for q in range(n_entries):
        mean += means[q] * values[q]
        variance += variances[q] * values[q] * values[q]
    return float(mean), float(variance)


@compile_vectorized_inline
def _update_weights(
    buffer: Array, field: int, values: Array, columns: Array, step: float, precision: float, floor: float, table: Array
) -> None:
    """Apply AROW's update to the means in `field` and to the variances in the next field."""
    means, variances = buffer[field], buffer[field + 1]
    for q in range(len(values)):
        product = values[q] * variances[q]
        means[q] += np.float32(step) * product
        variances[q] = max(variances[q] / (_ONE + np.float32(precision) * values[q] * product), np.float32(floor))
    for q in range(len(columns)):
        record = table[np.uintp(np.uint32(columns[q]))][np.uintp(field) :]
        record[0], record[1] = means[q], variances[q]


@compile_vectorized_inline
def _run_rows(
    events: _Events,
    state: _State,
    settings: tuple[float, ...],
    outputs: _Outputs,
    source_scores: Array,
    steps: Array,
    target_scores: Array,
) -> int:
    indptr, indices, data, labels, transfer_gains = events
    table, class_totals, source_means, source_variances, drift_state = state
    rate_floor, emphasis, noise, shrinkage, min_variance = settings
    buffer, scores, weight_history = outputs
    n_classes, n_outputs, n_sources = class_totals.shape[1], scores.shape[1], len(source_means)
    n_fields, label_count = len(buffer) - N_WORK_ROWS, 0.0
    for count in drift_state[2]:  # the detector counts each class's rows since the restart
        label_count += count
    first_weight = FIRST_CLASS_COUNT + 2 * n_classes
    views, work = buffer[n_fields : n_fields + 2], buffer[n_fields + 2 :]
    reweighted, plain, emphasized = views[0], views[1], work[2]
    for t in range(len(labels)):
        label, start, stop = labels[t], indptr[t], indptr[t + 1]
        columns = indices[start:stop]
        n_entries = (len(columns) + VECTOR_LENGTH - 1) // VECTOR_LENGTH * VECTOR_LENGTH
        gather_rows(table, indices[start:], n_entries, buffer)
        for q in range(len(columns), n_entries):
            emphasized[np.uintp(q)] = 0
            buffer[DOCUMENT_COUNT, np.uintp(q)] = 1
        values = data[start:stop]
        for q in range(len(columns)):
            emphasized[q] = values[q]
        frequencies = buffer[DOCUMENT_COUNT], buffer[COVERING_COUNT]
        weight_row(emphasized[:n_entries], *frequencies, label_count, rate_floor, plain, reweighted)
        for view in range(2):
            for q in range(n_entries):
                emphasized[q] = plain[q]
            counts = buffer[FIRST_CLASS_COUNT + view * n_classes :]
            _score_naive_bayes(
                counts, class_totals[view], views[view], n_entries, emphasis / n_outputs, work, scores[t, :, 2 * view :]
            )
        for k in range(n_outputs):
            weights = buffer[first_weight + k * (FIRST_SOURCE + n_sources) :]
            mean, variance = _compute_score_moments(
                weights[TARGET_MEAN], weights[TARGET_VARIANCE], reweighted, n_entries
            )
            variance += noise
            scores[t, k, TARGET_SCORE] = target_scores[0, k] = mean / math.sqrt(variance)
            steps[k, 0] = compute_step_size(mean, variance, label, k, n_outputs)
            mean, variance = _compute_score_moments(
                weights[TRANSFER_MEAN], weights[TRANSFER_VARIANCE], emphasized, n_entries
            )
            variance += noise
            for s in range(n_sources):
                source_score = _ZERO
                for q in range(n_entries):
                    source_score += weights[FIRST_SOURCE + s, q] * emphasized[q]
                source_scores[k, s] = source_score
                mean += source_means[s] * source_score
                variance += source_variances[s] * source_score * source_score
                weight_history[t, s] = source_means[s]
            scores[t, k, TRANSFER_SCORE] = mean / math.sqrt(variance)
            steps[k, 1] = compute_step_size(mean, variance, label, k, n_outputs)
        if label < 0:
            continue
        for view in range(2):
            counts = buffer[FIRST_CLASS_COUNT + view * n_classes + label]
            _add_counts(counts, views[view], buffer[DOCUMENT_COUNT], n_entries, label, class_totals[view])
        fields = np.uintp(FIRST_CLASS_COUNT + label), np.uintp(FIRST_CLASS_COUNT + n_classes + label)
        for q in range(np.uintp(len(columns))):
            record = table[np.uintp(np.uint32(columns[q]))]
            record[DOCUMENT_COUNT] += _ONE
            record[fields[0]] = buffer[fields[0], q]
            record[fields[1]] = buffer[fields[1], q]
        for k in range(n_outputs):
            for model in range(2):
                if steps[k, model] != 0:
                    field = first_weight + k * (FIRST_SOURCE + n_sources) + 2 * model
                    values = (emphasized if model else reweighted)[:n_entries]
                    gain = transfer_gains[t] if model else 1.0
                    step, precision = gain * steps[k, model], gain * shrinkage / noise
                    _update_weights(buffer, field, values, columns, step, precision, min_variance, table)
            for s in range(n_sources if steps[k, 1] != 0 else 0):
                product = source_scores[k, s] * source_variances[s]
                source_means[s] += steps[k, 1] * product
                source_variances[s] /= 1 + shrinkage / noise * source_scores[k, s] * product
        label_count += 1
        if detect_drift(drift_state, label, get_predicted_class(target_scores, 0) != label):
            return t + 1
    return 0


@compile_vectorized
def run_sparse_models(events: _Events, state: _State, settings: tuple[float, ...], outputs: _Outputs) -> int:
    """Fill the scores and the source weights. Stop after a row that reveals concept drift, and return its count, or 0.

    The column indices extend VECTOR_LENGTH valid entries past the last row, and the buffer fits the longest padded
    document. The loop is a separate function, which omits reference counting.
    """
    n_outputs, n_sources = outputs[1].shape[1], outputs[2].shape[1]
    work = np.zeros((n_outputs, n_sources)), np.zeros((n_outputs, 2)), np.zeros((1, n_outputs))
    return _run_rows(events, state, settings, outputs, *work)
