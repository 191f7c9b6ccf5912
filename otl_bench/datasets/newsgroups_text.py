"""20 Newsgroups as raw text, in the "bydate" release."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from otl_bench.datasets.archives import Members
from otl_bench.datasets.corpus import Corpus, TextGroups, fetch_corpus
from otl_bench.datasets.domain import Dataset
from otl_bench.datasets.download import check_equal
from otl_bench.datasets.names import NEWSGROUP_CLASSES, NEWSGROUPS, PAPER_NEWSGROUPS
from otl_bench.datasets.newsgroups import BASE_URLS, check_group_selection
from otl_bench.datasets.texts import build_text_dataset, compute_corpus_digest

_N_MESSAGES = 18_846
_CORPUS_DIGEST = "6e6926d54214067f9ae923ff"
_SUBJECT = re.compile(r"^Subject:(.*(?:\n[ \t].*)*)", re.MULTILINE)  # with its continuation lines


def load_newsgroups_text(
    domains: Mapping[str, Sequence[str]] = PAPER_NEWSGROUPS, classes: Sequence[str] = NEWSGROUP_CLASSES
) -> Dataset:
    """Load 20 Newsgroups as tables with one text column: each message's subject and body.

    Parameters
    ----------
    domains : mapping of str to list of str
        For each domain, one newsgroup for each class. The default is the four domains of Wu et al.
    classes : list of str
        The class names.
    """
    check_group_selection(domains, classes)
    groups = fetch_corpus(CORPUS)
    texts = {name: [groups[group] for group in group_names] for name, group_names in domains.items()}
    return build_text_dataset(texts, classes, credit='20 Newsgroups by K. Lang; "bydate" release by J. Rennie.')


def parse_message(content: bytes) -> str:
    """Return the subject and the body. The other headers can name the group."""
    headers, _, body = content.decode("latin-1").partition("\n\n")
    subject = _SUBJECT.search(headers)
    subject_words = subject[1].split() if subject else []
    return f"{' '.join(subject_words)}\n\n{body}".strip()


def parse_archive(members: Members) -> TextGroups:
    groups: TextGroups = {name: [] for name in NEWSGROUPS}
    for path, file in members:
        if path.parent.name in groups and path.name.isdigit():
            groups[path.parent.name].append(parse_message(file.read()))
    for texts in groups.values():
        # Copies of the release differ in their member order; results must not.
        texts.sort(key=lambda text: hashlib.sha256(text.encode()).digest())
    return groups


def verify_groups(groups: TextGroups) -> None:
    check_equal("messages", sum(map(len, groups.values())), _N_MESSAGES)
    check_equal("digest of the messages", compute_corpus_digest(groups), _CORPUS_DIGEST)


CORPUS = Corpus(
    "newsgroups-text", tuple(f"{url}/20news-bydate.tar.gz" for url in BASE_URLS), parse_archive, verify_groups
)
