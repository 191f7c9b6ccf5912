"""Adapt the table of priors to a task: to its views, to how learnable its sources are, and to its number of classes."""

from collections.abc import Mapping, Sequence

from otl_bench.learners.stack.base import StackContext
from otl_bench.learners.stack.settings import (
    MAX_CLASS_FACTOR,
    MIN_SKILL,
    PRIORS,
    TARGET_ONLY,
    TYPICAL_SKILL,
    Prior,
)


def compute_view_shares(view_names: Sequence[str], context: StackContext) -> dict[str, float]:
    """Divide the prior weight among the views, by the skill that a model of the sources has with each."""
    weights = {}
    for name in dict.fromkeys(filter(None, view_names)):
        coverage = 1.0 if name in context.dense else context.layout.sparse_share + 1e-3
        weights[name] = coverage * max(context.skills[name], MIN_SKILL) ** 2
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}


def choose_prior(score_name: str, view_name: str, view_shares: Mapping[str, float], context: StackContext) -> Prior:
    prior = PRIORS[score_name]
    if prior.is_normalized and view_name:
        prior = _adjust_to_skill(prior, context.skills[view_name])
    class_factor = min(context.n_classes / 2, MAX_CLASS_FACTOR)  # with more classes, a weight is less certain
    return scale_prior(prior, view_shares.get(view_name, 1.0), bool(context.sources), class_factor)


def scale_prior(prior: Prior, share: float, has_sources: bool, class_factor: float = 1.0) -> Prior:
    """`share` is that of the score's view."""
    return prior._replace(
        mean=share * (prior.target_only_mean if prior.first_model == TARGET_ONLY and not has_sources else prior.mean),
        target_only_mean=share * prior.target_only_mean,
        variance=max(share, MIN_SKILL) * class_factor * prior.variance,  # the choice of view can still be corrected
        warmup=prior.warmup * class_factor if prior.needs_each_class else prior.warmup / class_factor,
    )


def _adjust_to_skill(prior: Prior, skill: float) -> Prior:
    """With less label noise, a model that starts on the target is reliable sooner, and its logits are larger."""
    if skill == 0:  # no source is usable, so there is no other model to wait for
        return prior._replace(warmup=prior.warmup * MIN_SKILL)
    if not prior.warmup:
        return prior._replace(mean=prior.mean * min(skill / TYPICAL_SKILL, 1))
    difficulty = max(1 - skill, MIN_SKILL) / (1 - TYPICAL_SKILL)
    return prior._replace(
        mean=prior.mean / difficulty,
        target_only_mean=prior.target_only_mean / difficulty,
        warmup=prior.warmup * difficulty,
    )
