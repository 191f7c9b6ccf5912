import subprocess
import sys

import numpy as np
import pytest
import sklearn.datasets

from otl_bench import datasets
from otl_bench._numeric.rows import WORD
from otl_bench.datasets import digits, newsgroups_text, sentiment_text
from otl_bench.datasets.texts import compute_corpus_digest
from otl_bench.errors import InputError
from tests.datasets.archive_support import build_tar
from tests.support import needs_shared


def test_the_digits_equal_those_of_scikit_learn():
    expected = sklearn.datasets.load_digits()
    images, labels = digits.read_digit_images()
    assert np.array_equal(images, expected.images)
    assert np.array_equal(labels, expected.target)


@pytest.mark.parametrize(
    ("loader", "arguments", "message"),
    [
        ("load_digits", {"classes": "tne"}, "the nearest is 'ten'"),
        ("load_newsgroups", {"column_order": "relase"}, "the nearest is 'release'"),
        ("load_newsgroups", {"domains": {"a": ["sci.med", "sci.spice"]}}, "the nearest is 'sci.space'"),
        ("load_newsgroups_text", {"domains": {"a": ["sci.med", "sci.med"]}}, "a different group for each"),
    ],
)
def test_an_invalid_argument_is_refused(loader, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(datasets, loader)(**arguments)


def test_a_message_keeps_only_its_subject_and_body():
    message = b"From: a@b\nSubject: Re: caf\xe9\n\tprices\nNewsgroups: sci.med\n\nSubject: quoted\n\nBody\n"
    assert newsgroups_text.parse_message(message) == "Re: caf\u00e9 prices\n\nSubject: quoted\n\nBody"


def test_a_review_keeps_only_its_text():
    review = b"<review>\n<rating>\n5.0\n</rating>\n<review_text>\nA &quot;5&quot; & <3\nok\n</review_text>\n</review>\n"
    assert sentiment_text.parse_reviews(review * 2) == ['A "5" & <3\nok'] * 2


def test_the_corpus_digest_ignores_only_order_and_white_space():
    digest = compute_corpus_digest({"a": ["x y", "z"], "b": ["w"]})
    assert digest == compute_corpus_digest({"b": ["w"], "a": ["z", "x\r\ny"]})
    assert digest != compute_corpus_digest({"a": ["x y", "w"], "b": ["z"]})


def test_other_reviews_in_the_same_layout_are_refused(mirror_directory):
    reviews = b"<review_text>good</review_text>" * 1000
    directories = ("books", "dvd", "electronics", "kitchen_&_housewares")
    members = {f"root/{name}/{label}.review": reviews for name in directories for label in ("negative", "positive")}
    (mirror_directory / "domain_sentiment_data.tar.gz").write_bytes(build_tar(members))
    with pytest.raises(InputError, match="digest of the reviews"):
        datasets.load_sentiment_text()


@needs_shared
@pytest.mark.parametrize(
    ("loader", "class_counts"),
    [
        ("load_sentiment_text", [[1000, 1000]] * 4),
        ("load_newsgroups_text", [[991, 985], [984, 982], [990, 963], [987, 988]]),
    ],
)
def test_a_raw_text_corpus_has_the_domains_of_its_word_counts(loader, class_counts):
    dataset = getattr(datasets, loader)()
    word_counts = getattr(datasets, loader.removesuffix("_text"))()
    assert (word_counts.feature_types == WORD).all()
    assert list(dataset.domains) == list(word_counts.domains)
    assert dataset.classes == word_counts.classes
    assert [domain.count_classes(2) for domain in dataset.domains.values()] == class_counts
    cached = getattr(datasets, loader)()
    assert all(domain.X.equals(cached.domains[name].X) for name, domain in dataset.domains.items())


@needs_shared
def test_cached_matrices_load_without_the_slow_imports():
    datasets.fetch_dataset("newsgroups")
    datasets.fetch_dataset("sentiment")
    program = (
        "import sys; from otl_bench.datasets import load_digits, load_newsgroups, load_sentiment\n"
        "load_digits(); load_newsgroups(); load_sentiment()\n"
        "print(sorted({'numba', 'pandas', 'requests', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
