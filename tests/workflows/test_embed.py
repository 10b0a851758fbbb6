"""`embed` with a tiny random ViT, in Hugging Face's format. test_embed_oracle.py has the real one."""

import json
import os
import shutil
import struct
import sys
import tracemalloc
import zlib

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.special
from PIL import Image

import labelsep
from labelsep.datasets import feature_cache
from labelsep.errors import InputError
from labelsep.inputs import pictures
from labelsep.inputs.encoders.vit import load as load_vit
from labelsep.workflows.embed import run as task

SIZE, PATCH, WIDTH, HEADS, DEPTH = 24, 8, 16, 2, 2
MEAN, DEVIATION = [0.4, 0.5, 0.6], [0.2, 0.3, 0.4]


def write_vit(folder, seed=0):
    rng, layers = np.random.default_rng(seed), {"embeddings.patch_embeddings.projection": (WIDTH, 3, PATCH, PATCH)}
    for layer in range(DEPTH):
        square = [*(f"attention.attention.{name}" for name in ("query", "key", "value")), "attention.output.dense"]
        shapes = dict.fromkeys(square, (WIDTH, WIDTH)) | dict.fromkeys(
            ["layernorm_before", "layernorm_after"], (WIDTH,)
        )
        shapes |= {"intermediate.dense": (40, WIDTH), "output.dense": (WIDTH, 40)}
        layers |= {f"encoder.layer.{layer}.{name}": shape for name, shape in shapes.items()}
    tensors = {
        "embeddings.cls_token": rng.normal(size=(1, 1, WIDTH)),
        "embeddings.position_embeddings": rng.normal(size=(1, 1 + (SIZE // PATCH) ** 2, WIDTH)),
    }
    for name, shape in (layers | {"layernorm": (WIDTH,)}).items():
        tensors[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        tensors[f"{name}.bias"] = rng.normal(size=shape[0]) / 4
    config = {
        "model_type": "vit",
        "image_size": SIZE,
        "patch_size": PATCH,
        "hidden_size": WIDTH,
        "layer_norm_eps": 0.01,
    }
    config |= {"num_hidden_layers": DEPTH, "num_attention_heads": HEADS, "intermediate_size": 40}
    steps = {"size": SIZE, "image_mean": MEAN, "image_std": DEVIATION}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(steps))
    safetensors.numpy.save_file({name: np.float32(x) for name, x in tensors.items()}, folder / "model.safetensors")
    return folder


@pytest.fixture
def vit(tmp_path, monkeypatch):
    """The tiny model's folder, which also stands in for the public sets' model."""
    monkeypatch.setattr(task, "VIT", str(tmp_path / "vit"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return write_vit(tmp_path / "vit")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def write_images(folder, *names):
    pixels = noise(len(names), 20, 30, 3)
    for name, image in zip(names, pixels, strict=True):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name, "PNG")
    return pixels


def by_hand(folder, pixels):
    """One image's features in float64, a patch and a head at a time."""
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")

    def dense(name, x):
        return x @ tensors[f"{name}.weight"].reshape(len(tensors[f"{name}.bias"]), -1).T + tensors[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 0.01)
        return standard * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    resized = np.asarray(Image.fromarray(pixels).resize((SIZE, SIZE), Image.Resampling.BILINEAR))
    planes, corners = ((resized / 255 - MEAN) / DEVIATION).transpose(2, 0, 1), range(0, SIZE, PATCH)
    patches = np.array([planes[:, y : y + PATCH, x : x + PATCH].ravel() for y in corners for x in corners])
    x = np.vstack([tensors["embeddings.cls_token"][0], dense("embeddings.patch_embeddings.projection", patches)])
    x += tensors["embeddings.position_embeddings"][0]
    for at in (f"encoder.layer.{layer}" for layer in range(DEPTH)):
        y = norm(f"{at}.layernorm_before", x)
        parts = [np.hsplit(dense(f"{at}.attention.attention.{name}", y), HEADS) for name in ("query", "key", "value")]
        heads = [scipy.special.softmax(q @ k.T / len(q.T) ** 0.5, axis=1) @ v for q, k, v in zip(*parts, strict=True)]
        x += dense(f"{at}.attention.output.dense", np.hstack(heads))
        y = dense(f"{at}.intermediate.dense", norm(f"{at}.layernorm_after", x))
        x += dense(f"{at}.output.dense", y * scipy.special.ndtr(y))
    return norm("layernorm", x)[0]


def assert_close(ours, expected):
    np.testing.assert_allclose(ours, expected, atol=5e-5)


@pytest.mark.parametrize("batch_size", [2, 32])
def test_features_match_numpy_whatever_the_batch(vit, batch_size):
    pixels = noise(5, 20, 30, 3)
    features = labelsep.embed(pixels, model=vit, batch_size=batch_size)
    assert features.dtype == np.float32
    assert_close(features, [by_hand(vit, image) for image in pixels])


def test_a_folder_is_read_in_natural_order_with_what_is_left_out_named(vit, cli, tmp_path):
    folder, good = tmp_path / "photos", ["2.png", "10.PNG", "deep/er/a.png", "no_extension"]
    pixels = write_images(folder, *good, ".hidden.png", ".thumbnails/x.png")
    for name, content in {".DS_Store": b"x", "._2.png": b"x", "notes.txt": b"x", "0.jpg": b"", "3.heic": b"x"}.items():
        (folder / name).write_bytes(content)
    Image.fromarray(noise(64, 64, 3)).save(folder / "4.jpg")
    os.truncate(folder / "4.jpg", 1500)
    header, png = b"IHDR" + struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0), (folder / "2.png").read_bytes()
    (folder / "5.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    Image.fromarray(np.ones((8, 8), np.float32)).save(folder / "6.tif")
    (folder / "7.png").symlink_to("gone.png")
    os.mkfifo(folder / "8.png")
    (folder / "deep/loop").symlink_to(folder)

    status, printed, _ = cli("embed", "--images", "photos", "--model", vit, "--config.batch_size=3")
    saved, summary = np.load("runs/embed/features.npz"), json.loads((tmp_path / "runs/embed/summary.json").read_text())
    assert status == 0
    assert list(saved["ids"]) == good
    assert_close(saved["features"], [by_hand(vit, image) for image in pixels[:4]])
    reasons = {"0.jpg": "empty", "3.heic": "format", "4.jpg": "truncated", "5.png": "too many pixels"}
    reasons |= {"6.tif": "32-bit", "7.png": "No such file", "8.png": "empty"}
    assert list(summary["skipped"]) == list(reasons)
    assert all(why in summary["skipped"][name] and f"Skipped {name!r}" in printed for name, why in reasons.items())
    assert summary["other_files"] == ["notes.txt"]
    assert printed.startswith("Embedded 4 images of photos, and skipped 7 unreadable files.")


def test_every_kind_of_pixel_looks_as_in_a_viewer(tmp_path):
    colour, grey = noise(SIZE, SIZE, 3), noise(SIZE, SIZE)
    palette, clear = Image.fromarray(colour).quantize(8), noise(SIZE, SIZE, 1, seed=1) < 128
    indices, shown = np.asarray(palette), np.reshape(palette.getpalette(), (-1, 3))
    (exif := Image.Exif())[0x0112] = 6  # To be turned a quarter clockwise.
    inks = np.dstack([255 - colour, 0 * grey])
    cases = {
        "grey.png": (Image.fromarray(grey), {}, grey[..., None]),
        "bits.png": (Image.fromarray(grey > 99), {}, 255 * (grey[..., None] > 99)),
        "deep.png": (Image.fromarray(grey.astype(np.uint16) * 257), {}, grey[..., None]),
        "deep.tif": (Image.fromarray((grey.astype(np.uint16) * 256).astype(">u2")), {}, grey[..., None]),
        "deep.pgm": (Image.fromarray(grey.astype(np.uint16) * 257), {}, grey[..., None]),
        "palette.png": (palette, {}, shown[indices]),
        "hole.png": (palette, {"transparency": 3}, np.where(indices[..., None] == 3, 255, shown[indices])),
        "alpha.png": (Image.fromarray(np.dstack([colour, np.uint8(255) * ~clear])), {}, np.where(clear, 255, colour)),
        "inks.tif": (Image.frombytes("CMYK", (SIZE, SIZE), inks.tobytes()), {}, colour),
        "turned.png": (Image.fromarray(np.rot90(colour)), {"exif": exif}, colour),
        "frames.tif": (Image.fromarray(colour), {"save_all": True, "append_images": [palette.copy()]}, colour),
    }
    for name, (image, options, expected) in cases.items():
        image.save(tmp_path / name, **options)
        read = pictures.read(tmp_path / name, SIZE, Image.Resampling.BILINEAR)
        np.testing.assert_array_equal(read, np.broadcast_to(expected, colour.shape), name)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [("path", ["a/007.png", "b/x.y.png"]), ("name", ["007.png", "x.y.png"]), ("Stem", ["007", "x.y"])],
)
def test_ids(vit, tmp_path, ids, expected):
    write_images(tmp_path / "photos", "a/007.png", "b/x.y.png")
    (tmp_path / "photos/a/007.json").write_text("{}")
    with pytest.warns(UserWarning, match="Ignored 1 other file: 'a/007.json'"):
        assert list(labelsep.embed(tmp_path / "photos", ids=ids, model=vit).index) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_spelt_out(vit, cli, tmp_path):
    write_images(tmp_path / os.fsdecode(b"\xe9t\xe9"), os.fsdecode(b"caf\xe9.png"), "café.png")
    assert cli("embed", "--images", os.fsdecode(b"\xe9t\xe9"), "--model", vit)[0] == 0
    assert set(np.load("runs/embed/features.npz")["ids"]) == {"caf\\xe9.png", "café.png"}


@pytest.mark.parametrize("container", [list, iter, np.array, pd.Series])
def test_a_list_of_paths_keeps_its_order(vit, tmp_path, container):
    pixels = write_images(tmp_path, "b.png", "a.png")
    paths = [str(tmp_path / name) for name in ("b.png", "gone.png", "a.png")]
    with pytest.warns(UserWarning, match="gone.png': No such file"):
        features = labelsep.embed(container(paths), model=vit)
    assert list(features.index) == paths[::2]
    assert_close(features, [by_hand(vit, image) for image in pixels])


def test_grey_arrays_are_repeated_over_the_colours(vit):
    grey = noise(2, 9, 7, 1)
    for pixels in (grey, grey[..., 0]):
        assert_close(labelsep.embed(pixels, model=vit), [by_hand(vit, image) for image in grey.repeat(3, axis=3)])


def test_memory_holds_a_batch_of_images_and_not_all(vit):
    pixels = noise(3000, 6, 6, 3)
    labelsep.embed(pixels[:32], model=vit)  # Compiles.
    tracemalloc.start()
    labelsep.embed(pixels, model=vit)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(pixels) * SIZE * SIZE * 3 / 3


@pytest.mark.slow
def test_the_features_go_straight_into_fit_and_predict(vit, cli, tmp_path):
    rng, rows = np.random.default_rng(0), []
    (tmp_path / "photos").mkdir()
    truth = pd.Series(rng.choice(["red", "blue"], 80), [f"{number:03}" for number in range(80)])
    for item, colour in truth.items():
        tint = {"red": (120, 0, 0), "blue": (0, 0, 120)}[colour]
        Image.fromarray(np.uint8(tint + rng.integers(130, size=(16, 16, 3)))).save(tmp_path / f"photos/{item}.jpg")
        rows += [(item, who, colour if rng.random() < 0.7 else rng.choice(["red", "blue"])) for who in "abc"]
    pd.DataFrame(rows[:180][::-1], columns=["item", "annotator", "label"]).to_csv("votes.csv", index=False)

    assert cli("embed", "--images", "photos", "--model", vit, "--config.images.ids=stem")[0] == 0
    quick = ["--config.model.name=linear", "--config.train.l2=0.01", "--config.report=False"]
    assert cli("fit", "--labels", "votes.csv", "--features", "runs/embed/features.npz", *quick)[0] == 0
    features = labelsep.embed("photos", ids="stem", model=vit)
    in_python = labelsep.fit("votes.csv", features[:60], model="linear", l2=0.01)
    for model in (labelsep.load_model("runs/fit/model"), in_python):
        for unseen in (model.predict(features)[60:], model.predict("runs/embed/features.npz")[60:]):
            assert (unseen == truth[60:]).mean() >= 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name your images"),
        (["--images", "nowhere"], "nowhere does not exist"),
        (["--images", "photos/a/1.png"], "is a file"),
        (["--images", "empty"], "empty has no images"),
        (["--images", "vit"], "vit has no images, only 'config.json'"),
        (["--images", "broken"], "No image in broken can be read. The first is 'x.jpg'"),
        (["--images", "photos", "--config.images.ids=name"], "'a/1.png' and 'b/1.png' in photos would both have"),
        (["--images", "photos", "--config.images.ids=stems"], "Did you mean 'stem'"),
        (["--images", "photos", "--config.batch_size=0"], "batch_size has 0"),
    ],
)
def test_bad_input_leaves_no_results(vit, cli, tmp_path, arguments, message):
    write_images(tmp_path / "photos", "a/1.png", "b/1.png")
    for name in ("empty", "broken"):
        (tmp_path / name).mkdir()
    (tmp_path / "broken/x.jpg").write_text("<html>")
    status, _, error = cli("embed", "--model", vit, *arguments)
    assert (status, message in error) == (2, True), error
    assert not list(tmp_path.glob("runs/embed/[!.]*"))


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (noise(9, 9, 3), r"image\[None\]"),
        (noise(2, 3, 9, 9), "channels first"),
        ([], "one or more paths"),
        (noise(2, 9, 9, 3) / 255, "float64, but must be uint8"),
        ([noise(9, 9, 3), noise(8, 9, 3)], "differ in shape"),
        (["a.png", "a.png"], "Leave one out"),
    ],
)
def test_bad_arrays_and_lists(vit, images, message):
    with pytest.raises(InputError, match=message):
        labelsep.embed(images, model=vit)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "clip"}, "model_type 'clip'"),
        ("config.json", {"hidden_act": "relu"}, "hidden_act 'relu'"),
        ("config.json", {"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
        ("config.json", {"intermediate_size": 41}, "does not fit"),
        ("config.json", {"num_attention_heads": 5}, "cannot be used"),
        ("config.json", b"[1", "not a JSON object"),
        ("preprocessor_config.json", {"do_center_crop": True}, "do_center_crop"),
        ("preprocessor_config.json", {"size": {"shortest_edge": SIZE}}, "shortest_edge"),
        ("model.safetensors", b"version https://git-lfs", "cannot be used"),
        ("model.safetensors", None, "has no model.safetensors"),
    ],
)
def test_a_model_that_would_be_misread_is_refused(vit, file, change, message):
    if isinstance(change, dict):
        change = json.dumps(json.loads((vit / file).read_text()) | change).encode()
    (vit / file).write_bytes(change) if change else (vit / file).unlink()
    with pytest.raises(InputError, match=message):
        load_vit(str(vit))


def test_a_classifier_in_half_precision_gives_its_backbone(vit):
    path, pixels = vit / "model.safetensors", noise(2, 9, 9, 3)
    halved = {name: x.astype(ml_dtypes.bfloat16) for name, x in safetensors.numpy.load_file(path).items()}
    safetensors.numpy.save_file({name: np.float32(x) for name, x in halved.items()}, path)
    expected = [by_hand(vit, image) for image in pixels]
    safetensors.numpy.save_file({f"vit.{name}": x for name, x in halved.items()} | {"classifier.bias": noise(3)}, path)
    assert_close(labelsep.embed(pixels, model=vit), expected)


def test_without_the_hub_or_the_extra_the_error_gives_the_remedy(vit, monkeypatch):
    with pytest.raises(InputError, match=r"hub cannot be reached.\nGo online"):
        load_vit("someone/some-vit")
    with pytest.raises(InputError, match="neither a folder nor"):
        load_vit(str(vit / "typo"))
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(InputError, match="pip install huggingface-hub safetensors"):
        labelsep.embed(noise(1, 9, 9, 3), model=vit)


@pytest.fixture
def computed(monkeypatch):
    """Makes blocks of 20 images, and lists the size of each that is computed."""
    sizes, encode = [], task._encode
    monkeypatch.setattr(feature_cache, "BLOCK", 20)
    monkeypatch.setattr(task, "_encode", lambda *arguments: sizes.append(len(arguments[1])) or encode(*arguments))
    return sizes


def test_public_features_are_computed_once(vit, cifar, computed, cli, monkeypatch):
    train, test = task.public("cifar10", 30, 5)
    for ours, (pixels, labels), size in ((train, cifar.train, 30), (test, cifar.test, 5)):
        assert_close(ours.features, [by_hand(vit, image) for image in pixels[:size]])
        np.testing.assert_array_equal(ours.labels, labels[:size].astype(np.int32), strict=True)
        assert ours.groups is None
    assert computed == [20] * 3

    assert cli("embed", "--images", "cifar10", "--model", vit)[0] == 0
    assert computed == [20] * 7 + [13]
    saved = np.load("runs/embed/features.npz")
    assert list(saved["ids"][[0, 99, 100, -1]]) == ["0", "99", "test_0", "test_52"]
    np.testing.assert_array_equal(saved["labels"], np.concatenate([cifar.train[1], cifar.test[1]]))

    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    train, test = task.public("cifar10", 7, None)
    np.testing.assert_array_equal(np.vstack([train.features, test.features]), saved["features"][np.r_[:7, 100:153]])


def test_the_cache_follows_the_weights_and_names_a_damaged_block(vit, cifar, computed, offline):
    task.public("cifar10", 1, 1)
    write_vit(vit, seed=1)
    assert_close(task.public("cifar10", 1, 1)[0].features[0], by_hand(vit, cifar.train[0][0]))
    for block in offline.glob("features/*/*.npy"):
        os.truncate(block, 200)
    with pytest.raises(InputError, match=r"\.npy is damaged. Delete it"):
        task.public("cifar10", 1, 1)


@pytest.fixture
def faces(tmp_path, monkeypatch):
    """An invented FairFace, and the pixels of its three training and two validation images."""
    monkeypatch.setenv("LABELSEP_DATA_DIR", str(tmp_path))
    tables = {
        "train": ["1.jpg,50-59,Male,East Asian,True", "2.jpg,3-9,Female,White,False", "10.jpg,0-2,Female,Indian,False"],
        "val": ["1.jpg,more than 70,Male,White,True", "2.jpg,20-29,Male,Latino_Hispanic,True"],
    }
    folder = tmp_path / "fairface"
    pixels = write_images(folder, *(f"{split}/{row.split(',')[0]}" for split in tables for row in tables[split]))
    for split, rows in tables.items():
        lines = ["file,age,gender,race,service_test", *(f"{split}/{row}" for row in rows)]
        (folder / f"fairface_label_{split}.csv").write_text("\n".join(lines))
    return folder, pixels


def test_fairface_keeps_its_splits_and_a_changed_file_is_embedded_again(vit, faces, computed):
    folder, pixels = faces
    resaved = folder / "fairface_label_val.csv"
    resaved.write_text("Faces\n\n" + resaved.read_text().lower().replace(",", "; "))
    train, test = task.public("fairface", None, None)
    assert_close(np.vstack([train.features, test.features]), [by_hand(vit, image) for image in pixels])
    assert [list(x) for x in (*train[1:], *test[1:])] == [[1, 0, 0], [1, 0, 1], [1, 1], [0, 1]]
    assert train.labels.dtype == train.groups.dtype == np.int32

    shutil.copy(folder / "train/2.jpg", folder / "val/1.jpg")
    train, test = task.public("fairface", 2, 1)
    assert computed == [3, 2, 2]
    assert [len(x) for x in (*train, *test)] == [2, 2, 2, 1, 1, 1]
    assert_close(test.features[0], train.features[1])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("fairface_label_val.csv", None, "fairface_label_val.csv is missing"),
        ("fairface_label_val.csv", "file,gender\nval/1.jpg,Male", "not a table with the columns file, gender, race"),
        ("fairface_label_val.csv", "file,gender,race\n", "has no rows"),
        ("fairface_label_val.csv", "file,gender,race\nval/1.jpg,Male,Other", "row 2, has 'Other' under race"),
        ("train/2.jpg", None, "lists 1 missing image, such as .*2.jpg"),
        ("train/2.jpg", "<html>", "2.jpg cannot be read"),
    ],
)
def test_a_faulty_fairface_says_where_to_get_it(vit, faces, file, content, message):
    (faces[0] / file).write_text(content) if content else (faces[0] / file).unlink()
    with pytest.raises(InputError, match=rf"(?s){message}.*github.com/joojs/fairface.*\$LABELSEP_DATA_DIR/fairface"):
        task.public("fairface", None, None)
