"""A deployment with a column of images."""

import base64
import shutil

import pandas as pd
import pytest

from otl_bench import Deployment, StackOTL
from otl_bench.errors import ConflictError, InputError, StorageError
from tests.deployment.support import start_server
from tests.image_support import install_pixel_encoder, write_images
from tests.support import invoke_cli, write_config


@pytest.fixture
def table(tmp_path, monkeypatch):
    install_pixel_encoder(monkeypatch, tmp_path)
    frame = write_images(tmp_path / "photos")
    monkeypatch.chdir(tmp_path / "photos")
    return frame.assign(weight=frame.index % 5 / 2)


@pytest.fixture
def deployment(tmp_path, table):
    with Deployment.create(
        tmp_path / "model", StackOTL(), table[["photo", "weight"]][:24], table["label"][:24]
    ) as model:
        yield model


def test_a_replay_needs_none_of_the_callers_files(tmp_path, table, deployment, monkeypatch):
    X, y = table[["photo", "weight"]], table["label"]
    expected = StackOTL().fit(X[:24], y[:24]).partial_fit(X[24:40], y[24:40]).predict_proba(X[40:])
    deployment.update(range(24, 40), y[24:40], X[24:40])
    deployment.close()
    contents = [(tmp_path / "photos" / name).read_bytes() for name in X["photo"][40:]]
    rows = X[40:].assign(photo=[f"data:image/png;base64,{base64.b64encode(item).decode()}" for item in contents])
    monkeypatch.chdir(tmp_path)
    for name in ("photos", "data"):
        shutil.rmtree(tmp_path / name)
    (tmp_path / "model/snapshot.npz").unlink()
    with Deployment.open(shutil.move(tmp_path / "model", tmp_path / "moved")) as reopened:
        assert (reopened.predict(rows, range(40, 48)).filter(like="probability_") == expected).all(axis=None)


def test_a_refused_request_stores_no_image(tmp_path, table, deployment):
    stored = set((tmp_path / "model/stored-images").iterdir())
    (tmp_path / "photos/broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"broken\.png: cannot read the image"):
        deployment.predict([{"photo": name, "weight": 1} for name in (table["photo"][30], "broken.png")], [1, 2])
    assert set((tmp_path / "model/stored-images").iterdir()) == stored


def test_an_id_is_bound_to_the_content_of_its_image(table, deployment):
    row = {"photo": table["photo"][30], "weight": 1}
    assert deployment.predict([row, row | {"photo": None}], [1, 2])["prediction"][0] == "blue"
    shutil.copy(table["photo"][31], row["photo"])
    with pytest.raises(ConflictError):
        deployment.predict([row], [1])


def test_a_lost_copy_is_named(tmp_path, deployment):
    deployment.close()
    next((tmp_path / "model/stored-images").iterdir()).unlink()
    (tmp_path / "model/snapshot.npz").unlink()
    with pytest.raises(StorageError, match="this copy of an image is lost"):
        Deployment.open(tmp_path / "model")


def test_the_commands_read_paths_relative_to_the_file(tmp_path, table, monkeypatch, skip_drawing):
    table[24:].assign(id=range(24)).to_csv("new.csv", index=False)
    monkeypatch.chdir(tmp_path)
    table[:24].to_csv("photos/table.csv", index=False)
    config = write_config(tmp_path, dataset={"kind": "files", "path": "photos/table.csv", "domain": "site"})
    invoke_cli("fit", config, "--algorithm", "PAIO", "--out", "model")
    invoke_cli("predict", "model", "photos/new.csv", "--out", "predictions.csv")
    assert pd.read_csv("predictions.csv")["prediction"].tolist() == table["label"][24:].tolist()
    invoke_cli("update", "model", "photos/new.csv")
    assert "photo" in invoke_cli("report", "model")


def test_the_service_takes_the_content_of_an_image_and_never_a_path(tmp_path, table, deployment):
    pytest.importorskip("fastapi")
    path = tmp_path / "photos" / table["photo"][1]  # its embedding is cached, so the server needs no model
    content = base64.b64encode(path.read_bytes()).decode()
    digest = next((tmp_path / "model/stored-images").iterdir()).name
    with start_server(tmp_path / "model") as server:

        def send_photo(photo, key, route="/predict", **fields):
            return server.send_request(route, {"ids": [key], "rows": [{"photo": photo, "weight": 1}], **fields})

        for key, photo in enumerate([content, f"data:image/png;base64,{content}"]):
            assert send_photo(photo, key).json()["predictions"][0]["prediction"] == "red"
        for photo in (str(path), table["photo"][1], f"file://{path}", digest, content[:60]):
            for response in send_photo(photo, 2), send_photo(photo, 2, "/labels", labels=["red"]):
                assert response.status_code == 422
                assert response.json()["detail"].startswith("row 0, column 'photo': ")
        assert send_photo(str(path), 2).json() == send_photo(str(path.with_name("absent.png")), 2).json()


def test_a_relative_directory_survives_a_change_of_the_working_directory(tmp_path, table, monkeypatch):
    with Deployment.create("model", StackOTL(), table[["photo"]][:24], table["label"][:24]) as deployment:
        monkeypatch.chdir(tmp_path)
        predictions = deployment.predict([{"photo": f"photos/{table['photo'][30]}"}], [1])
    assert predictions["prediction"].tolist() == [table["label"][30]]


def test_a_file_of_labels_may_name_predicted_images_that_are_deleted(tmp_path, table, deployment):
    table[24:].assign(id=range(24)).to_csv("new.csv", index=False)
    invoke_cli("predict", tmp_path / "model", "new.csv")
    shutil.rmtree("south")
    assert "24 learned" in invoke_cli("update", tmp_path / "model", "new.csv")
    assert "no such image file" in invoke_cli("predict", tmp_path / "model", "new.csv", status=1)
