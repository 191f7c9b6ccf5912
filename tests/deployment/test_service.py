"""The real server, in its own process on loopback."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from otl_bench import Deployment, PriorLogistic
from tests.deployment.support import create_deployment, make_table, query_journal, start_server
from tests.support import invoke_cli

pytest.importorskip("fastapi")

X, y = make_table(160)
ROWS = X.astype(object).where(X.notna(), None).to_dict("records")


def test_concurrent_clients_and_a_kill_between_requests(tmp_path):
    create_deployment(tmp_path, PriorLogistic()).close()

    def predict_and_label(index):
        answer = server.send_request("/predict", {"ids": [index], "rows": [ROWS[index]]}).json()["predictions"][0]
        assert server.send_request("/labels", {"ids": [index], "labels": [y[index]]}).status_code == 200
        return answer

    with start_server(tmp_path) as server, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(predict_and_label, range(80)))
        server.process.kill()
    with start_server(tmp_path) as server, ThreadPoolExecutor(8) as pool:
        repeated = list(pool.map(predict_and_label, [*range(160), *range(80, 160)]))
        metrics = server.send_request("/metrics").json()
        server.process.terminate()
        assert server.process.wait() == 0
    assert repeated[:80] == answers
    assert repeated[80:160] == repeated[160:]
    mistake_count = sum(answer["prediction"] != label for answer, label in zip(repeated, y, strict=False))
    assert [metrics[key] for key in ("predicted", "labeled", "pending")] == [160, 160, 0]
    assert metrics["metrics"]["mistakes"] == pytest.approx(100 * mistake_count / 160)
    model = PriorLogistic().fit(*make_table(120, seed=1))
    for key, is_label in query_journal(tmp_path, "SELECT id, is_label FROM events ORDER BY position"):
        index = int(key)
        if is_label:
            model.partial_fit([ROWS[index]], [y[index]])
        else:
            assert list(repeated[index]["probabilities"].values()) == model.predict_proba([ROWS[index]])[0].tolist()
    assert not (tmp_path / "journal.sqlite-wal").exists()


def test_bad_requests_get_a_4xx_that_names_the_field(tmp_path):
    with create_deployment(tmp_path) as deployment:
        deployment.predict(X[:1], ["a"])
    row = ROWS[1]
    as_json = {"Content-Type": "application/json"}
    cases = [
        (422, "ids: field required", "/predict", {"body": {"rows": [row]}}),
        (422, "model: extra inputs", "/predict", {"body": {"ids": [1], "rows": [row], "model": "os:system"}}),
        (422, "rows: input should be a valid list", "/predict", {"body": {"ids": [1], "rows": row}}),
        (422, "rows[1]: expected values by column", "/predict", {"body": {"ids": [1, 2], "rows": [row, 5]}}),
        (422, "ids[0]: the id is missing", "/predict", {"body": {"ids": [{}], "rows": [row]}}),
        (422, "column 'age': 'old'", "/predict", {"body": {"ids": [1], "rows": [row | {"age": "old"}]}}),
        (422, "column 'plan'", "/predict", {"body": {"ids": [1], "rows": [row | {"plan": "\ud800"}]}}),
        (422, "column 'joined'", "/predict", {"body": {"ids": [1], "rows": [row | {"joined": {"a": 1}}]}}),
        (422, "uses: 'income'", "/predict", {"body": {"ids": [1], "rows": [{"age": 1}]}}),
        (409, "ids[0]: the id 'a' already has a row", "/predict", {"body": {"ids": ["a"], "rows": [row]}}),
        (422, "ids[0]: unknown id 'b'", "/labels", {"body": {"ids": ["b"], "labels": ["yes"]}}),
        (422, "labels[0]: a label must be", "/labels", {"body": {"ids": ["a"], "labels": [["yes"]]}}),
        (409, "labels[1]: the id 'a'", "/labels", {"body": {"ids": ["a", "a"], "labels": ["yes", "no"]}}),
        (422, "character 8: not valid JSON", "/labels", {"data": '{"ids": ', "headers": as_json}),
        (422, "Content-Type: application/json", "/labels", {"data": '{"ids": ["a"], "labels": ["no"]}'}),
        (413, "the limit is 2,000 bytes", "/predict", {"body": {"ids": ["x" * 2000], "rows": [row]}}),
        (413, "the limit is 2,000 bytes", "/predict", {"data": iter([b" " * 1500] * 2), "headers": as_json}),
        (403, "Host", "/metrics", {"headers": {"Host": "example.org"}}),
    ]
    with start_server(tmp_path, "--max-request-bytes", "2000") as server:
        for status, message, path, arguments in cases:
            response = server.send_request(path, **arguments)
            assert (response.status_code, message in response.text) == (status, True), (message, response.text)
        assert len(query_journal(tmp_path)) == 1
        schema = server.send_request("/openapi.json").json()
        assert list(schema["paths"]) == ["/predict", "/labels", "/metrics", "/health"]
        [example] = schema["paths"]["/predict"]["post"]["requestBody"]["content"]["application/json"]["schema"][
            "examples"
        ]
        assert server.send_request("/predict", example).json()["predictions"][0]["probabilities"] is None
        assert "swagger" in server.send_request("/docs").text
        with Deployment.open(tmp_path) as other:  # a second process on the directory
            other.update(["row-1"], ["maybe"])
        assert server.send_request("/labels", {"ids": ["row-1"], "labels": ["maybe"]}).json()["repeated"] == 1


def test_a_token_guards_all_data(tmp_path):
    create_deployment(tmp_path).close()
    assert "needs a token" in invoke_cli("serve", tmp_path, "--host", "0.0.0.0", "--token", "", status=1)
    body = {"ids": [1], "rows": ROWS[:1]}
    with start_server(tmp_path, OTL_BENCH_TOKEN="secret") as server:
        for headers in (
            {},
            {"Authorization": "Bearer other"},
            {"Authorization": "secret"},
            {"Authorization": "Bearer é"},
        ):
            for path, content in ("/predict", body), ("/labels", body), ("/metrics", None):
                assert server.send_request(path, content, headers=headers).status_code == 401
        assert server.send_request("/health").json() == {"status": "ok"}
        assert "income" not in server.send_request("/openapi.json").text
        assert server.send_request("/predict", body, headers={"Authorization": "Bearer secret"}).status_code == 200
