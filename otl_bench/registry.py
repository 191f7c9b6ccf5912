"""The package's exports, and the components that configs name.

Each import below registers one export. Type checkers follow the imports; at run time they are only parsed, and a
module is imported on first use. A class that declares `config_name` is a component of its package's kind.
"""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from otl_bench._utils.declarations import read_class_declaration, read_declared_imports
from otl_bench._utils.parameters import Constraint

if TYPE_CHECKING:
    from otl_bench.adaptation.discrepancy import mmd as mmd
    from otl_bench.adaptation.importance import KLIEP as KLIEP
    from otl_bench.adaptation.importance import ULSIF as ULSIF
    from otl_bench.adaptation.importance import DomainClassifier as DomainClassifier
    from otl_bench.adaptation.subspace import PCA as PCA
    from otl_bench.adaptation.subspace import TCA as TCA
    from otl_bench.deployment.api import Deployment as Deployment
    from otl_bench.evaluation.prequential import evaluate_prequential as evaluate_prequential
    from otl_bench.experiment.api import run_experiment as run_experiment
    from otl_bench.experiment.task_data import load_tasks as load_tasks
    from otl_bench.learners.adapted import Adapted as Adapted
    from otl_bench.learners.adapted import AdaptedRegressor as AdaptedRegressor
    from otl_bench.learners.arow import AROW as AROW
    from otl_bench.learners.base import OnlineClassifier as OnlineClassifier
    from otl_bench.learners.baselines import PA as PA
    from otl_bench.learners.baselines import PAIO as PAIO
    from otl_bench.learners.baselines import SourceOnly as SourceOnly
    from otl_bench.learners.boosting import GradientBoosting as GradientBoosting
    from otl_bench.learners.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from otl_bench.learners.bottleneck import Bottleneck as Bottleneck
    from otl_bench.learners.cdol import CDOL as CDOL
    from otl_bench.learners.external import Incremental as Incremental
    from otl_bench.learners.external import IncrementalRegressor as IncrementalRegressor
    from otl_bench.learners.extra_trees import ExtraTrees as ExtraTrees
    from otl_bench.learners.extra_trees import ExtraTreesRegressor as ExtraTreesRegressor
    from otl_bench.learners.hetotl import HetOTL as HetOTL
    from otl_bench.learners.hetotl import HetOTL0 as HetOTL0
    from otl_bench.learners.homotl import HomOTL1 as HomOTL1
    from otl_bench.learners.homotl import HomOTL2 as HomOTL2
    from otl_bench.learners.least_squares import RLSRegressor as RLSRegressor
    from otl_bench.learners.logistic import JointLogistic as JointLogistic
    from otl_bench.learners.logistic import PriorLogistic as PriorLogistic
    from otl_bench.learners.marline import MARLINE as MARLINE
    from otl_bench.learners.melanie import Melanie as Melanie
    from otl_bench.learners.multisource import HetOTLMS as HetOTLMS
    from otl_bench.learners.multisource import HomOTLMS as HomOTLMS
    from otl_bench.learners.naive_bayes import NaiveBayes as NaiveBayes
    from otl_bench.learners.neighbors import KNN as KNN
    from otl_bench.learners.neighbors import KNNRegressor as KNNRegressor
    from otl_bench.learners.oddm import HomOTLODDM as HomOTLODDM
    from otl_bench.learners.pa_regressors import HomOTLMSRegressor as HomOTLMSRegressor
    from otl_bench.learners.pa_regressors import PAIORegressor as PAIORegressor
    from otl_bench.learners.pa_regressors import PARegressor as PARegressor
    from otl_bench.learners.pa_regressors import SourceOnlyRegressor as SourceOnlyRegressor
    from otl_bench.learners.regressor import OnlineRegressor as OnlineRegressor
    from otl_bench.learners.stack.estimator import StackOTL as StackOTL
    from otl_bench.learners.stack.estimator import StackOTLRegressor as StackOTLRegressor
    from otl_bench.learners.third_party import AdaptiveRandomForest as AdaptiveRandomForest
    from otl_bench.learners.third_party import AdaptiveRandomForestRegressor as AdaptiveRandomForestRegressor
    from otl_bench.learners.third_party import RiverLogistic as RiverLogistic
    from otl_bench.learners.third_party import VowpalWabbit as VowpalWabbit
    from otl_bench.learners.tradaboost import TrAdaBoost as TrAdaBoost
    from otl_bench.learners.trivial import Majority as Majority
    from otl_bench.learners.trivial import MeanRegressor as MeanRegressor
    from otl_bench.learners.trivial import NoChange as NoChange
    from otl_bench.learners.trivial import NoChangeRegressor as NoChangeRegressor
    from otl_bench.pipeline import TransferPipeline as TransferPipeline
    from otl_bench.preprocessing.embedding import TextEmbedder as TextEmbedder
    from otl_bench.preprocessing.fgm import FGM as FGM
    from otl_bench.preprocessing.paired import CCAMap as CCAMap
    from otl_bench.preprocessing.paired import Translation as Translation
    from otl_bench.preprocessing.scaling import RowMinMax as RowMinMax
    from otl_bench.preprocessing.scaling import Standardize as Standardize
    from otl_bench.preprocessing.scaling import UnitRows as UnitRows
    from otl_bench.preprocessing.tabular import TabularEncoder as TabularEncoder
    from otl_bench.preprocessing.tfidf import Tfidf as Tfidf
    from otl_bench.ratings.baselines import ClusterSmoothing as ClusterSmoothing
    from otl_bench.ratings.baselines import PearsonNeighbors as PearsonNeighbors
    from otl_bench.ratings.baselines import UserItemBiases as UserItemBiases
    from otl_bench.ratings.baselines import WeightedLowRank as WeightedLowRank
    from otl_bench.ratings.codebook import CodebookTransfer as CodebookTransfer
    from otl_bench.results.frames import load_results as load_results

# Which sources a learner gets in a config: all of them; all, if there are any; all with `pretrain: true` and otherwise
# none; one for each group of runs; or one for each group of runs if any source is heterogeneous.
type SourceMode = Literal["required", "optional", "pretrain", "each", "each_if_heterogeneous"]

_RUNNER_PARAMETERS = ("columns", "random_state", "source_models", "tabular")  # the runner sets these, not a config
_COMPONENT_PACKAGES = {
    "algorithm": "learners",
    "regressor": "learners",
    "step": "preprocessing",
    "method": "adaptation",
    "predictor": "ratings",
}


class ComponentSpec(NamedTuple):
    """A component's declarations. The fields with a default are class variables of the component."""

    class_name: str
    summary: str
    constraints: dict[str, Constraint | None]  # of the parameters that a config may set
    source_mode: SourceMode = "required"
    target_only_name: str = ""
    two_classes_only: bool = False
    required_module: str = ""  # an optional dependency
    holds_gil: bool = False  # it spends much of its time in Python, so concurrent runs need processes
    requires_pairs: bool = False
    requires_fit: bool = True
    accepts_tables: bool = False

    def load_class(self) -> Any:
        return load_export(self.class_name)

    @property
    def requires_sources(self) -> bool:
        return self.source_mode not in ("pretrain", "optional")

    def has_parameter(self, name: str) -> bool:
        return name in self.constraints


@cache
def get_exports() -> dict[str, str]:
    """Map each exported name to its module."""
    return read_declared_imports(__name__)


def load_export(name: str) -> Any:
    return getattr(import_module(get_exports()[name]), name)


@cache
def get_components(kind: Literal["algorithm", "regressor", "step", "method", "predictor"]) -> dict[str, ComponentSpec]:
    """Map each config name to its component. The kind "algorithm" is the classifiers."""
    components = {}
    for name, module in get_exports().items():
        if module.split(".")[1] != _COMPONENT_PACKAGES[kind] or name.endswith("Regressor") != (kind == "regressor"):
            continue
        declaration = read_class_declaration(module, name)
        if declaration is None or declaration.config_name is None:
            continue
        constraints = {key: value for key, value in declaration.constraints.items() if key not in _RUNNER_PARAMETERS}
        if kind == "method":
            constraints["warmup"] = _get_warmup_constraint()
        flags = {key: value for key, value in declaration.class_variables.items() if key in ComponentSpec._fields}
        components[declaration.config_name] = ComponentSpec(name, declaration.summary, constraints, **flags)
    return components


def _get_warmup_constraint() -> Constraint | None:
    """A config gives the `warmup` of Adapted beside the method's parameters."""
    declaration = read_class_declaration(get_exports()["Adapted"], "Adapted")
    return declaration.constraints["warmup"] if declaration else None


def find_plugins() -> dict[str, str]:
    """Map the name of each algorithm that an installed package provides to its `module:Class`."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="otl_bench.algorithms")}
