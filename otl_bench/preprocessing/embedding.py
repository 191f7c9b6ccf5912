"""The step `embed`: text columns as word features and the embeddings of a pretrained encoder."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike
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
from otl_bench._utils.parameters import Constraint, PositiveInt, require_integer, validate_parameters
from otl_bench.errors import InputError, format_truncated_list
from otl_bench.preprocessing.base import Step
from otl_bench.preprocessing.embedding_encode import EncoderSpec, encode_texts
from otl_bench.preprocessing.embedding_model import DEFAULT_MODEL, resolve_revision
from otl_bench.preprocessing.scaling import normalize_rows
from otl_bench.preprocessing.tabular import TabularEncoder
from otl_bench.preprocessing.tfidf import Tfidf
from otl_bench.schema.columns import ColumnType, declare_column_types, get_declared_types
from otl_bench.schema.frames import convert_to_frame, is_table_like

type TextInput = pd.DataFrame | Sequence[str] | MatrixLike


class TextEmbedder(Step):
    """Embeddings of text columns from a pretrained encoder, beside tf-idf words.

    The output holds the other columns as TabularEncoder encodes them. Each text column adds two blocks of unit
    norm: tf-idf weights of hashed words, and the embedding minus the sources' mean embedding. A missing or blank text
    is 0 in both. Embeddings are cached on disk; computing one needs the extra `encoders`.

    Parameters
    ----------
    model : str
        A sentence-transformers model with safetensors weights: its name on the Hugging Face hub, or a directory.
    revision : str, optional
        A branch, tag or commit of a hub model. By default, the main branch as of the first use.
    prefix : str
        Prepended to each text. The default is what E5 models expect; most other models expect "".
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

    Attributes
    ----------
    revision_ : str
        The commit hash of a hub model, or the content digest of a directory.
    mean_embeddings_ : dict
        The sources' mean embedding for each text column.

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

    model: Annotated[str, Constraint("a string", lambda value: isinstance(value, str), (), str)] = DEFAULT_MODEL
    revision: Annotated[str, Constraint("a string", lambda value: isinstance(value, str), (), str)] | None = None
    prefix: Annotated[str, Constraint("a string", lambda value: isinstance(value, str), (), str)] = "query: "
    max_tokens: Annotated[int, require_integer(4)] = 256
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    words: bool = True
    word_pairs: bool = False
    n_word_features: PositiveInt = 2**18

    def fit(
        self,
        X: TextInput,
        y: Any = None,
        coverage: ArrayLike | None = None,
        domain: ArrayLike | None = None,
    ) -> Self:
        """Fit as TabularEncoder does, on a table or a sequence of texts."""
        frame = _convert_to_frame(X)
        validate_data(self, frame, skip_check_array=True)
        self._encoder_spec = self._resolve_encoder_spec()
        self.revision_ = self._encoder_spec.revision
        encoder = TabularEncoder(n_word_features=self.n_word_features if self.words else 1, word_pairs=self.word_pairs)
        self.tabular_encoder_ = encoder.set_output(transform="default").fit(frame, y, coverage, domain)
        _check_text_columns(encoder.column_types_)
        frame = encoder.align_table(frame)
        row_counts = pd.Series(len(frame) if coverage is None else coverage, frame.columns)
        frame = frame if row_counts.any() else frame[:0]  # without sources, these rows have yet to arrive
        is_word = encoder.transform_feature_types(None) == WORD
        self._n_other_features = int(np.count_nonzero(~is_word))
        self._n_table_features = len(is_word) if self.words else self._n_other_features

        self.mean_embeddings_ = {}
        for label in encoder.text_columns_:
            embeddings = self._compute_embeddings(self._encoder_spec, _read_texts(frame[label]))
            text_count = np.count_nonzero(embeddings.any(axis=1))
            self.mean_embeddings_[label] = embeddings.sum(axis=0) / max(text_count, 1)

        self.tfidf_steps_ = []
        if self.words:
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
        if self.words:
            word_blocks = self._split_word_blocks(table_features)
            blocks += [tfidf.transform(block) for tfidf, block in zip(self.tfidf_steps_, word_blocks, strict=True)]
        for label, mean_embedding in self.mean_embeddings_.items():
            embeddings = self._compute_embeddings(self._encoder_spec, _read_texts(frame[label]))
            embeddings[embeddings.any(axis=1)] -= mean_embedding
            blocks.append(normalize_rows(embeddings))
        if self.words:
            return validate_matrix(sp.hstack([sp.csr_array(block) for block in blocks], format="csr"))
        return np.hstack([convert_to_dense_within_limit(block, "embed") for block in blocks])

    def cache_embeddings(self, frames: Iterable[TextInput]) -> None:
        """Encode the texts of the typed `frames` that the disk cache lacks, under one progress bar, without a fit."""
        texts = []
        for frame in map(_convert_to_frame, frames):
            types = get_declared_types(frame)
            _check_text_columns(types)
            texts += [text for name in types if types[name] == "text" for text in _read_texts(frame[name])]
        self._compute_embeddings(self._resolve_encoder_spec(), texts)

    def pin_model(self) -> None:
        """Set the parameters to the absolute path of a model directory, or to the commit of a hub model."""
        validate_parameters(self)
        if Path(self.model).is_dir():
            self.model = str(Path(self.model).resolve())
        else:
            self.revision = resolve_revision(self.model, self.revision)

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
        dimensions = [len(mean_embedding) for mean_embedding in self.mean_embeddings_.values()]
        return np.concatenate([table_mask, np.repeat(self.tabular_encoder_.select_text_columns(mask), dimensions)])

    def _split_word_blocks(self, table_features: Matrix) -> list[Matrix]:
        """TabularEncoder puts the word counts of each text column after all other features."""
        starts = range(self._n_other_features, self._n_table_features, self.n_word_features)
        return [table_features[:, start : start + self.n_word_features] for start in starts]

    def _resolve_encoder_spec(self) -> EncoderSpec:
        validate_parameters(self)
        return EncoderSpec(self.model, resolve_revision(self.model, self.revision), self.max_tokens, self.precision)

    def _compute_embeddings(self, spec: EncoderSpec, texts: list[str]) -> Array:
        """Return a row of unit norm for each text, and a row of zeros for a blank one."""
        # The prefix alone is always encoded, so the dimension is known without any text.
        vectors = encode_texts(spec, [self.prefix + text for text in ["", *texts]])[1:].astype(np.float64)
        vectors[[not text for text in texts]] = 0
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
    if values is None or values.ndim != 1 or not all(isinstance(value, str) for value in values[pd.notna(values)]):
        raise InputError(
            "embed: X must be a table with a text column or a sequence of texts; in a config, `embed` must be the "
            "first step, on raw text (the key `text`, `types`, or a kind such as `sentiment-text`)"
        )
    return declare_column_types(pd.DataFrame({"text": values}), {"text": "text"})


def _check_text_columns(types: Mapping[str, ColumnType]) -> None:
    if "text" not in types.values():
        columns = format_truncated_list(f"{name} ({column_type})" for name, column_type in types.items())
        raise InputError(f"embed: no column has the type text; declare one with `types`. The columns are: {columns}")


def _read_texts(column: pd.Series) -> list[str]:
    """Return the texts without surrounding white space, and "" for a missing value."""
    return [text.strip() for text in column.astype("str").fillna("")]
