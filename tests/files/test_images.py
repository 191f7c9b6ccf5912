"""Images: decoding, columns of paths and directories. tests_encoders/ has the real model."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from otl_bench import PAIO, StackOTL, TabularEncoder, TextEmbedder, TransferPipeline
from otl_bench._numeric.rows import EMBEDDING, NUMERIC, WORD
from otl_bench.datasets import load_files, load_images, load_office_caltech_images
from otl_bench.errors import DroppedColumnWarning, InputError
from otl_bench.io.images import read_image
from tests.image_support import install_pixel_encoder, write_images
from tests.support import (
    build_config_plan,
    compute_config_rates,
    execute_config,
    invoke_cli,
    needs_shared,
    write_config,
)

TABLE = {"kind": "files", "path": "photos/table.csv", "domain": "site"}
WHITE, RED = (255, 255, 255), (255, 0, 0)


@pytest.fixture
def encoded_items(monkeypatch, tmp_path):
    return install_pixel_encoder(monkeypatch, tmp_path)


@pytest.fixture
def table(tmp_path, encoded_items):
    frame = write_images(tmp_path / "photos")
    frame.to_csv(tmp_path / "photos/table.csv", index=False)
    return frame


def save_and_read(image, image_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return read_image(file, "photo")


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "CMYK"])
def test_every_mode_gives_the_same_rgb_pixels(mode):
    expected = np.repeat([[[0], [255]]], 3, axis=2).astype(np.uint8)
    assert np.array_equal(save_and_read(Image.fromarray(expected).convert(mode), "TIFF"), expected)


def test_sixteen_bits_are_scaled_instead_of_clipped():
    image = save_and_read(Image.fromarray(np.array([[0, 1000, 4000]], np.uint16)))
    assert np.asarray(image)[0, :, 0].tolist() == [0, 64, 255]


def test_transparent_pixels_are_white_whatever_colour_they_store():
    image = Image.fromarray(np.array([[(0, 0, 0, 0), (*RED, 255)]], np.uint8))
    assert np.array_equal(save_and_read(image), [[WHITE, RED]])
    palette = Image.frombytes("P", (2, 1), bytes([0, 1]))
    palette.putpalette([0, 0, 0, *RED])
    assert np.array_equal(save_and_read(palette, "GIF", transparency=0), [[WHITE, RED]])


def test_the_exif_orientation_is_applied():
    upright = Image.fromarray(np.arange(18, dtype=np.uint8).reshape(2, 3, 3))
    exif = Image.Exif()
    exif[274] = 6  # the viewer turns it clockwise
    assert np.array_equal(save_and_read(upright.transpose(Image.Transpose.ROTATE_90), exif=exif), upright)


@given(st.integers(0, 400), st.sampled_from(["PNG", "JPEG", "WEBP", "BMP"]))
def test_a_truncated_file_is_refused_by_name(length, image_format):
    file = io.BytesIO()
    Image.fromarray(np.random.RandomState(0).randint(0, 255, (32, 32, 3), np.uint8)).save(file, image_format)
    with pytest.raises(InputError, match=r"^photo: cannot read the image: ."):
        read_image(io.BytesIO(file.getvalue()[:length]), "photo")


@pytest.mark.parametrize(
    ("size", "message"),
    [((9000, 9000), "limit of 80,000,000"), ((20000, 20000), "limit of 80,000,000"), ((1, 5000), "1 × 5,000")],
)
def test_a_huge_image_is_refused_before_it_is_decoded(size, message):
    with pytest.raises(InputError, match=message):
        read_image(io.BytesIO(b"P4 %d %d\n" % size), "photo")


@pytest.mark.parametrize(
    "dataset", [TABLE, TABLE | {"types": {"photo": "image"}}, {"kind": "images", "path": "photos"}]
)
def test_a_study_adds_the_step_and_encodes_each_image_once(table, encoded_items, tmp_path, dataset):
    results = execute_config(write_config(tmp_path, dataset=dataset, algorithms=["PAIO", "StackOTL"]))
    assert {run.mistakes for cell in results.get_cells("north").values() for run in cell.runs} == {0}
    assert results.manifest.algorithms["PAIO"].features == "embed"
    assert len(results.manifest.encoder_revisions) == 1
    assert len(encoded_items) == len(table) + 1


def test_other_steps_follow_the_added_one(table, tmp_path):
    algorithms = [{"name": "PAIO", "label": name, "features": [name]} for name in ("unit", "tabular", "embed")]
    rates = compute_config_rates(write_config(tmp_path, dataset=TABLE, algorithms=algorithms))
    assert {rate for by_task in rates.values() for rate in by_task.values()} == {0}


def test_an_ignored_column_of_images_needs_no_model(table, encoded_items, tmp_path):
    table.assign(size=table.index % 5).to_csv(tmp_path / "photos/table.csv", index=False)
    features = [{"name": "tabular", "ignore": ["Photo"]}]
    manifest = execute_config(write_config(tmp_path, dataset=TABLE, features=features)).manifest
    assert "embed" not in manifest.algorithms["PA"].features
    assert not (encoded_items or manifest.encoder_revisions or manifest.get_failures())


def test_the_key_of_a_run_follows_the_content_of_an_image_and_not_its_path(table, tmp_path):
    keys = build_config_plan(write_config(tmp_path, dataset=TABLE)).work.keys()
    shutil.move(tmp_path / "photos", tmp_path / "moved")
    path = write_config(tmp_path, dataset=TABLE | {"path": "moved/table.csv"})
    assert build_config_plan(path).work.keys() == keys
    Image.new("RGB", (8, 8)).save(tmp_path / "moved/north/red/0.png")
    assert build_config_plan(path).work.keys().isdisjoint(keys)


def test_a_copy_of_a_source_image_counts_as_overlap(table, tmp_path):
    shutil.copy(tmp_path / "photos/south/red/3.png", tmp_path / "photos/north/red/0.png")
    assert build_config_plan(write_config(tmp_path, dataset=TABLE)).manifest.tasks["north"].overlap_fraction == 1 / 24


def test_images_mix_with_text_and_numbers_and_a_missing_one_is_zero(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "photos")
    X = table[["photo"]].assign(
        price=np.linspace(1, 2, len(table)), note=[f"a long note on item {x}" for x in table.index]
    )
    X.loc[0, "photo"] = None
    step = TextEmbedder(n_word_features=8)
    features, types = step.fit_transform(X).toarray(), step.transform_feature_types()
    assert [np.count_nonzero(types == value) for value in (NUMERIC, WORD, EMBEDDING)] == [1, 8, 12 + 5]
    is_image = np.char.startswith(step.get_feature_names_out().astype(str), "photo_")
    np.testing.assert_allclose(np.linalg.norm(features[:, is_image], axis=1), [0] + [1] * (len(X) - 1))


@pytest.mark.parametrize("model", [StackOTL(), TransferPipeline([TabularEncoder(types={"Photo": "image"}), PAIO()])])
def test_a_python_model_takes_a_column_of_paths(table, tmp_path, model):
    X = pd.DataFrame({"photo": [tmp_path / "photos" / name for name in table["photo"]]})
    model.fit(X[:24], table["label"][:24])
    assert model.predict(X[24:]).tolist() == table["label"][24:].tolist()
    assert model.predict([{"photo": str(X["photo"][25])}]).tolist() == ["red"]
    with pytest.raises(InputError, match=r"column 'photo': no such image file: .*absent\.png"):
        model.predict([{"photo": "absent.png"}])


def test_the_tabular_encoder_alone_says_that_it_drops_images(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "photos")
    with pytest.warns(DroppedColumnWarning, match="'photo' is dropped: TabularEncoder does not encode images"):
        TabularEncoder().fit(table)


def test_file_names_without_files_are_identifiers(table, tmp_path):
    table.assign(size=table.index % 3).to_csv(tmp_path / "features.csv", index=False)
    assert load_files(path=tmp_path / "features.csv", domain="site").column_names == ["size"]


def test_paths_from_windows_give_the_same_images(table, tmp_path):
    table.assign(photo=table["photo"].str.replace("/", "\\")).to_csv(tmp_path / "photos/windows.csv", index=False)
    first, second = (load_files(path=tmp_path / f"photos/{name}.csv", domain="site") for name in ("table", "windows"))
    assert first.domains["north"].X.equals(second.domains["north"].X)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "table.csv, row 9, column 'photo': no such image file"),
        (b"", "3.png: cannot read"),
        (b"<html>", "3.png: cannot read"),
    ],
)
def test_a_missing_or_corrupt_image_stops_the_run(table, tmp_path, content, message):
    path = tmp_path / "photos/north/red/3.png"
    path.unlink() if content is None else path.write_bytes(content)
    assert message in invoke_cli("run", write_config(tmp_path, dataset=TABLE), "--out", tmp_path / "out", status=1)


def test_directories_as_people_keep_them(table, tmp_path):
    root = tmp_path / "photos"
    fingerprint = load_images(path=root).domains["north"].fingerprint
    (root / "north").rename(tmp_path / "images")
    (root / "north").mkdir()
    (tmp_path / "images").rename(root / "north/images")
    (root / "south/red").rename(root / "south/Red")
    for name in ("south/blue/.DS_Store", "south/blue/._0.png", "south/blue/Thumbs.db", "south/blue/notes.txt"):
        (root / name).write_text("no image")
    (root / ".git").mkdir()
    actual = load_images(path=root)
    assert actual.classes == ["blue", "red"]
    assert actual.domains["north"].fingerprint == fingerprint
    assert actual.domains["south"].count_classes(2) == [12, 12]
    assert actual.notes == ["Left out, as they are no images or have no class: south/blue/notes.txt."]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "absent"}, "absent: no such directory"),
        ({"path": "photos/north"}, "blue: it has no subdirectories; `path` needs <domain>/<class>/<file>"),
        ({"domains": {"a": "photos/north", "b": "photos/south/red"}}, "`domains` needs <class>/<file>"),
        ({}, "give either `domains`"),
    ],
)
def test_another_layout_is_refused(table, tmp_path, keys, message):
    assert message in invoke_cli("run", write_config(tmp_path, dataset={"kind": "images", **keys}), status=1)


@needs_shared
def test_office_caltech_is_unpacked_and_a_changed_image_is_restored(tmp_path, monkeypatch):
    monkeypatch.setenv("OTL_BENCH_DATA", str(tmp_path))
    dataset = load_office_caltech_images()
    sizes = {name: len(domain.y) for name, domain in dataset.domains.items()}
    assert sizes == {"amazon": 958, "Caltech": 1123, "dslr": 157, "webcam": 295}
    assert len(dataset.classes) == 10
    fingerprint = dataset.domains["dslr"].fingerprint
    next(tmp_path.glob("office-caltech-images/dslr/mug/*")).write_bytes(b"")
    assert load_office_caltech_images().domains["dslr"].fingerprint == fingerprint
