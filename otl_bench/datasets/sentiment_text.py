"""The multi-domain sentiment data: Amazon reviews as raw text."""

import html
import re

from otl_bench.datasets.archives import Members
from otl_bench.datasets.corpus import Corpus, TextGroups, fetch_corpus
from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.download import check_equal
from otl_bench.datasets.names import AMAZON_DIRECTORIES
from otl_bench.datasets.sentiment import BASE_URL, CLASSES, CREDIT
from otl_bench.datasets.texts import build_text_dataset, compute_corpus_digest

_DIRECTORIES = AMAZON_DIRECTORIES | {"kitchen": "kitchen_&_housewares"}
_GROUP_NAMES = [f"{directory}/{label}" for directory in _DIRECTORIES.values() for label in CLASSES]
_REVIEWS_PER_GROUP = 1000
_CORPUS_DIGEST = "fbdf1d33996ea25648123ea0"
_REVIEW_TEXT = re.compile(r"<review_text>(.*?)</review_text>", re.DOTALL)  # the files are not well-formed XML


def load_sentiment_text() -> Dataset:
    """Load Amazon reviews of books, DVDs, electronics and kitchen goods, as tables with one text column."""
    groups = fetch_corpus(CORPUS)
    texts = {name: [groups[f"{directory}/{label}"] for label in CLASSES] for name, directory in _DIRECTORIES.items()}
    return build_text_dataset(texts, CLASSES, CREDIT)


def parse_reviews(content: bytes) -> list[str]:
    """Return each review's text alone: its rating is the label."""
    return [html.unescape(text).strip() for text in _REVIEW_TEXT.findall(content.decode())]


def parse_archive(members: Members) -> TextGroups:
    groups = {}
    for path, file in members:
        name = f"{path.parent.name}/{path.stem}"
        if name in _GROUP_NAMES and path.suffix == ".review":
            groups[name] = parse_reviews(file.read())
    return groups


def verify_groups(groups: TextGroups) -> None:
    for name in _GROUP_NAMES:
        check_equal(f"reviews in {name}", len(groups[name]), _REVIEWS_PER_GROUP)
    check_equal("digest of the reviews", compute_corpus_digest(groups), _CORPUS_DIGEST)


CORPUS = Corpus("sentiment-text", (f"{BASE_URL}/domain_sentiment_data.tar.gz",), parse_archive, verify_groups)
