"""Downloads, from a server on loopback."""

import gzip
import socket
from dataclasses import replace

import pytest

from otl_bench.datasets import download, sentiment
from otl_bench.datasets.corpus import Corpus, fetch_corpus
from otl_bench.datasets.download import check_equal
from otl_bench.errors import InputError
from tests.datasets.archive_support import build_tar
from tests.datasets.conftest import Reply
from tests.support import invoke_cli


def build_archive(reviews):
    return build_tar({"../../books/positive.review": reviews, "processed_acl/books/unlabeled.review": reviews})


ARCHIVE = build_archive("good:2 caf\u00e9\u2028au\x85lait:1 a:b:3 #label#:positive\n".encode())
VALID_REPLY = Reply(ARCHIVE)
TRANSIENT_FAILURES = {
    "truncated": Reply(ARCHIVE[:50], headers={"Content-Length": len(ARCHIVE)}),
    "truncated without a length": Reply(ARCHIVE[:50], headers={}),
    "checksum missing without a length": Reply(ARCHIVE[:-6], headers={}),
    "timeout": Reply(is_silent=True),
    "unavailable": Reply(status=503),
}
PERMANENT_FAILURES = {
    "web page": Reply(b"<html>Moved</html>"),
    "truncated archive": Reply(ARCHIVE[:-9]),
    "other content": Reply(build_archive(b"a:1 #label#:positive\n")),
    "not found": Reply(status=404),
}


def verify_sum(groups):
    check_equal("sum", groups["books/positive"].sum(), 6)


@pytest.fixture
def corpus(server):
    urls = (f"{server.url}/first/tiny.tgz", f"{server.url}/second/tiny.tgz")
    return Corpus("tiny", urls, sentiment.parse_archive, verify_sum)


def test_a_corpus_is_downloaded_once_and_not_unpacked(server, corpus, tmp_path):
    server.replies = [VALID_REPLY]
    for _ in range(2):
        assert sorted(fetch_corpus(corpus)["books/positive"].data) == [1, 2, 3]
    assert server.request_paths == ["/first/tiny.tgz"]
    assert not list(tmp_path.rglob("*.review"))


@pytest.mark.parametrize("failure", TRANSIENT_FAILURES)
def test_a_transient_failure_is_retried(server, corpus, failure, monkeypatch):
    if failure == "timeout":
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1)
    server.replies = [TRANSIENT_FAILURES[failure], VALID_REPLY]
    assert fetch_corpus(corpus)["books/positive"].sum() == 6
    assert server.request_paths == ["/first/tiny.tgz"] * 2


@pytest.mark.parametrize("failure", PERMANENT_FAILURES)
def test_a_permanent_failure_is_not_kept_and_the_next_url_is_tried(server, corpus, data_directory, failure):
    server.replies = [PERMANENT_FAILURES[failure]]
    with pytest.raises(InputError, match=r"(?s)tiny\.tgz.*/first/.*/second/.*by hand"):
        fetch_corpus(corpus)
    assert server.request_paths == ["/first/tiny.tgz", "/second/tiny.tgz"]
    assert not [path for path in data_directory.iterdir() if path.suffix != ".lock"]
    server.replies = [PERMANENT_FAILURES[failure], VALID_REPLY]
    assert fetch_corpus(corpus)["books/positive"].sum() == 6


@pytest.mark.parametrize("body", [ARCHIVE, gzip.compress(ARCHIVE)], ids=["the archive's own gzip", "compressed twice"])
def test_an_archive_with_content_encoding_gzip_is_accepted(server, corpus, data_directory, body):
    server.replies = [Reply(body, headers={"Content-Encoding": "gzip", "Content-Length": len(body)})]
    assert fetch_corpus(corpus)["books/positive"].sum() == 6
    (data_directory / "tiny-1.npz").unlink()
    assert fetch_corpus(corpus)["books/positive"].sum() == 6
    assert server.request_paths == ["/first/tiny.tgz"]


def test_the_message_names_each_url_with_its_status(server, corpus):
    server.replies = [Reply(status=403), *[Reply(status=503)] * 3]
    with pytest.raises(InputError) as caught:
        fetch_corpus(corpus)
    assert f"{corpus.urls[0]}: HTTP status 403\n  {corpus.urls[1]}: HTTP status 503\n" in str(caught.value)


def test_a_refused_connection_names_the_cause_and_the_manual_alternative(corpus, data_directory):
    with socket.socket() as unconnectable:
        unconnectable.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unconnectable.getsockname()[1]}/tiny.tgz"
        corpus = replace(corpus, urls=(url,))
        with pytest.raises(InputError) as caught:
            fetch_corpus(corpus)
        assert f"{url}: Connection refused" in str(caught.value)
        assert f"download {url} into {data_directory}" in str(caught.value)
        (data_directory / "tiny.tgz").write_bytes(ARCHIVE)
        assert fetch_corpus(corpus)["books/positive"].sum() == 6


def test_a_reply_past_the_size_limit_is_refused(server, corpus, monkeypatch):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 100)
    server.replies = [VALID_REPLY]
    with pytest.raises(InputError, match="exceeds the limit of 100 bytes"):
        fetch_corpus(corpus)


@pytest.mark.parametrize(
    "corrupt", [lambda cache: cache[:-40], lambda cache: cache.replace(b"\0\0\x08@", b"\0\0\x09@"), bytes.upper]
)
def test_a_corrupt_cache_and_archive_are_replaced(server, corpus, data_directory, corrupt):
    server.replies = [VALID_REPLY, VALID_REPLY]
    fetch_corpus(corpus)
    cache = data_directory / "tiny-1.npz"
    cache.write_bytes(corrupt(cache.read_bytes()))
    (data_directory / "tiny.tgz").write_bytes(ARCHIVE[:60])
    assert fetch_corpus(corpus)["books/positive"].sum() == 6
    assert (data_directory / "tiny.tgz").read_bytes() == ARCHIVE


def test_a_mirror_replaces_the_public_urls(server, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("OTL_BENCH_MIRROR", f"{server.url}/mirror/")
    with pytest.raises(InputError, match=r"mirror/tiny\.tgz: HTTP status 404"):
        fetch_corpus(corpus)
    monkeypatch.setenv("OTL_BENCH_MIRROR", str(tmp_path))
    with pytest.raises(InputError, match=r"tiny\.tgz: no such file"):
        fetch_corpus(corpus)
    (tmp_path / "tiny.tgz").write_bytes(ARCHIVE)
    assert fetch_corpus(corpus)["books/positive"].sum() == 6
    assert server.request_paths == ["/mirror/tiny.tgz"]


def test_a_missing_corpus_does_not_stop_the_other_configs(server, study, tmp_path, monkeypatch):
    monkeypatch.setenv("OTL_BENCH_MIRROR", server.url)
    assert "could not get reuters+rcv1" in invoke_cli("run", "reuters", study(), "--out", tmp_path, status=1)
    assert (tmp_path / "study/runs.csv").exists()
    assert "processed_acl.tar.gz: HTTP status 404" in invoke_cli("fetch", "sentiment", status=1)
