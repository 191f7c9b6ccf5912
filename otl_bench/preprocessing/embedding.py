"""The step `embed`: text and image columns as the embeddings of pretrained models, and text also as word features."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from otl_bench._numeric.rows import (
    EMBEDDING,
    WORD,
    Array,
    Matrix,
    MatrixLike,
    convert_to_dense_within_limit,
    validate_matrix,
)
from otl_bench._utils.parameters import PositiveInt, String, require_integer, validate_parameters
from otl_bench.errors import InputError, format_truncated_list
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.embedding_encode import EncoderSpec, encode_items
from otl_bench.preprocessing.embedding_model import DEFAULT_MODELS, resolve_revision, select_models
from otl_bench.preprocessing.scaling import normalize_rows
from otl_bench.preprocessing.tabular import TabularEncoder
from otl_bench.preprocessing.tfidf import Tfidf
from otl_bench.schema.cells import Cells
from otl_bench.schema.columns import ColumnType, get_declared_types
from otl_bench.schema.frames import convert_to_frame, is_table_like
from otl_bench.schema.images import build_string_frame, get_table_directory, resolve_image_paths

type TextInput = pd.DataFrame | Sequence[str] | MatrixLike


class TextEmbedder(Step):
    """Embeddings of text and images from pretrained models, beside tf-idf words.

    The output holds the other columns as TabularEncoder encodes them. Each text column adds two blocks of unit
    norm: tf-idf weights of hashed words, and the embedding minus the sources' mean embedding. A column of image paths
    adds the second block only. A missing value is 0. Embeddings are cached on disk; computing one needs the extra
    `encoders`.

    Parameters
    ----------
    model : str, optional
        A model with safetensors weights: its name on the Hugging Face hub, or a directory. It encodes the text or,
        without a text column, the images. The defaults are "intfloat/e5-small-v2" and "facebook/dinov2-small".
    revision : str, optional
        A branch, tag or commit of a hub model. By default, the main branch as of the first use.
    image_model, image_revision : str, optional
        The same for the images, in a table that also has text.
    prefix : str
        Prepended to each text. The default is what E5 models expect; most other models expect "", with which
        a model's own default prompt applies.
    max_tokens : int
        A text is truncated to this many tokens, or to the model's limit if that is lower.
    precision : {"auto", "bfloat16", "float32"}
        The type in which the model computes. "auto" is bfloat16 where the hardware supports it.
    words : bool
        Whether to keep word features. Without them the output is dense.
    word_pairs : bool
        Whether the word features include pairs of adjacent words.
    n_word_features : int
        The number of hash buckets for the words of each text column.
    tabular : TabularEncoder, optional
        The encoder of the words and the other columns. Its parameters replace the last two.

    Attributes
    ----------
    revision_ : str
        The commit hash of a hub model, or the content digest of a directory. With two models, that of the text's.
    mean_embeddings_ : dict
        The sources' mean embedding for each text or image column.

    Examples
    --------
    >>> embedder = TextEmbedder(words=False)
    >>> embedder.fit_transform(["A fine blender", "It broke"]).shape  # doctest: +SKIP
    (2, 384)

    References
    ----------
    Wang et al., "Text embeddings by weakly-supervised contrastive pre-training", arXiv:2212.03533, 2022.
    """

    config_name: ClassVar[str] = "embed"
    accepts_tables: ClassVar[bool] = True
    preserves_columns: ClassVar[bool] = False
    requires_fit: ClassVar[bool] = False  # it can be fitted on zero source rows

    model: String | None = None
    revision: String | None = None
    image_model: String | None = None
    image_revision: String | None = None
    prefix: String = "query: "
    max_tokens: Annotated[int, require_integer(4)] = 256
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    words: bool = True
    word_pairs: bool = False
    n_word_features: PositiveInt = 2**18
    tabular: Any = None

    def fit(
        self,
        X: TextInput,
        y: Any = None,
        coverage: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> Self:
        """Fit as TabularEncoder does, on a table, or on a sequence of texts or of image paths."""
        frame = _convert_to_frame(X)
        validate_data(self, frame, skip_check_array=True)
        validate_parameters(self)
        default = TabularEncoder(n_word_features=self.n_word_features, word_pairs=self.word_pairs)
        encoder = clone(self.tabular or default)
        encoder.set_params(n_word_features=encoder.n_word_features if self.words else 1).set_output(transform="default")
        self.tabular_encoder_ = encoder.fit_layout(frame, y, coverage, domain)
        self._encoder_specs = self._resolve_encoder_specs(encoder.column_types_)
        self.revision_ = next(iter(self._encoder_specs.values())).revision
        frame = encoder.align_table(frame)
        row_counts = pd.Series(len(frame) if coverage is None else coverage, frame.columns)
        frame = frame if row_counts.any() else frame[:0]  # without sources, these rows have yet to arrive
        is_word = encoder.transform_feature_types(None) == WORD
        self._n_other_features = int(np.count_nonzero(~is_word))
        self._n_table_features = len(is_word) if self.words else self._n_other_features

        self.mean_embeddings_ = {}
        for label in (name for name, value in encoder.column_types_.items() if value in self._encoder_specs):
            embeddings = self._embed_column(frame, label)
            item_count = np.count_nonzero(embeddings.any(axis=1))
            self.mean_embeddings_[label] = embeddings.sum(axis=0) / max(item_count, 1)

        self.tfidf_steps_ = []
        if self.words and encoder.text_columns_:
            # Tfidf needs a row. With a coverage of 0, one empty row gives every word an idf of 1.
            counts = encoder.transform(frame) if len(frame) else sp.csr_array((1, len(is_word)))
            for label, block in zip(encoder.text_columns_, self._split_word_blocks(counts), strict=True):
                tfidf = Tfidf().set_output(transform="default")
                self.tfidf_steps_.append(tfidf.fit(block, coverage=np.full(block.shape[1], row_counts[label])))
        return self

    def transform(self, X: TextInput) -> Matrix:
        """Transform each row, independently of the other rows."""
        check_is_fitted(self, "tfidf_steps_")
        frame = self.tabular_encoder_.align_table(_convert_to_frame(X))
        table_features = self.tabular_encoder_.transform(frame)
        blocks = [table_features[:, : self._n_other_features]]
        if self.tfidf_steps_:
            word_blocks = self._split_word_blocks(table_features)
            blocks += [tfidf.transform(block) for tfidf, block in zip(self.tfidf_steps_, word_blocks, strict=True)]
        for label, mean_embedding in self.mean_embeddings_.items():
            embeddings = self._embed_column(frame, label)
            embeddings[embeddings.any(axis=1)] -= mean_embedding
            blocks.append(normalize_rows(embeddings))
        if self.words and sp.issparse(table_features):
            return validate_matrix(sp.hstack([sp.csr_array(block) for block in blocks], format="csr"))
        return np.hstack([convert_to_dense_within_limit(block, "embed") for block in blocks])

    def cache_embeddings(self, tables: Sequence[TextInput]) -> None:
        """Encode what the disk cache lacks of the equally typed `tables`, under one progress bar for each model."""
        frames = list(map(_convert_to_frame, tables))
        types = get_declared_types(frames[0])
        for column_type, spec in self._resolve_encoder_specs(types).items():
            names = [name for name in types if types[name] == column_type]
            items = [item for frame in frames for name in names for item in _read_items(frame, name, column_type)]
            self._compute_embeddings(spec, items)

    def pin_models(self, types: Mapping[str, ColumnType]) -> None:
        """Set the parameters to the absolute path of a model directory, or to the commit of a hub model."""
        validate_parameters(self)
        for model, revision, prefix in select_models(vars(self), types.values()).values():
            is_local = Path(model).is_dir()
            setattr(self, f"{prefix}model", str(Path(model).resolve()) if is_local else model)
            setattr(self, f"{prefix}revision", revision if is_local else resolve_revision(model, revision))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return TabularEncoder's names, then names such as `review_embedding17`."""
        check_is_fitted(self, "tfidf_steps_")
        names = list(self.tabular_encoder_.get_feature_names_out(input_features)[: self._n_table_features])
        for label, mean_embedding in self.mean_embeddings_.items():
            names += [f"{label}_embedding{index}" for index in range(len(mean_embedding))]
        return np.array(names, object)

    def transform_feature_types(self, input_types: Array | None = None) -> Array:
        table_types = self.tabular_encoder_.transform_feature_types(input_types)[: self._n_table_features]
        n_embedding_features = sum(map(len, self.mean_embeddings_.values()))
        return np.concatenate([table_types, np.full(n_embedding_features, EMBEDDING, np.int8)])

    def transform_feature_mask(self, mask: Array) -> Array:
        table_mask = self.tabular_encoder_.transform_feature_mask(mask)[: self._n_table_features]
        column_mask = self.tabular_encoder_.select_columns(mask, self.mean_embeddings_)
        dimensions = [len(mean_embedding) for mean_embedding in self.mean_embeddings_.values()]
        return np.concatenate([table_mask, np.repeat(column_mask, dimensions)])

    def _split_word_blocks(self, table_features: Matrix) -> list[Matrix]:
        """TabularEncoder puts the word counts of each text column after all other features."""
        width = self.tabular_encoder_.n_word_features
        starts = range(self._n_other_features, self._n_table_features, width)
        return [table_features[:, start : start + width] for start in starts]

    def _resolve_encoder_specs(self, types: Mapping[str, ColumnType]) -> dict[str, EncoderSpec]:
        """Return an encoder for each column type that needs one."""
        validate_parameters(self)
        if DEFAULT_MODELS.keys().isdisjoint(types.values()):
            columns = format_truncated_list(f"{name} ({column_type})" for name, column_type in types.items())
            raise InputError(
                f"embed: no column has the type text or image; declare one with `types`. The columns are: {columns}"
            )
        options = {"text": (self.max_tokens, not self.prefix), "image": ()}
        return {
            name: EncoderSpec(name, model, resolve_revision(model, revision), self.precision, options[name])
            for name, (model, revision, _) in select_models(vars(self), types.values()).items()
        }

    def _embed_column(self, frame: pd.DataFrame, name: str) -> Array:
        column_type = self.tabular_encoder_.column_types_[name]
        return self._compute_embeddings(self._encoder_specs[column_type], _read_items(frame, name, column_type))

    def _compute_embeddings(self, spec: EncoderSpec, items: list[str]) -> Array:
        """Return a row of unit norm for each item, and a row of zeros for a blank one."""
        prefix = self.prefix if spec.column_type == "text" else ""
        # A blank item is always encoded, so the dimension is known without any other.
        vectors = encode_items(spec, [prefix + item for item in ["", *items]])[1:].astype(np.float64)
        vectors[[not item for item in items]] = 0
        return normalize_rows(vectors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        return tags


def _convert_to_frame(X: TextInput) -> pd.DataFrame:
    if is_table_like(X):
        return convert_to_frame(X)
    values = None if sp.issparse(X) else np.asarray(X, object)
    is_vector = values is not None and values.ndim == 1
    if not (is_vector and all(isinstance(value, str | PathLike) for value in values[pd.notna(values)])):  # type: ignore[index]
        raise InputError(
            "embed: X must be a table with a text column or an image column, or a sequence of texts or of paths; in a "
            "config, `embed` must be the first step, on raw text (the key `text`, `types`, or a kind such as "
            "`sentiment-text`)"
        )
    return build_string_frame(values)


def _read_items(frame: pd.DataFrame, name: str, column_type: str) -> list[str]:
    """Return the texts without surrounding white space or the images' paths, and "" for a missing value."""
    if column_type == "image":
        return resolve_image_paths(Cells(frame[name]), get_table_directory(frame)).fillna("").tolist()
    return [text.strip() for text in frame[name].astype("str").fillna("")]
