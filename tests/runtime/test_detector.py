import hashlib
import json

import numpy as np
import pytest

import partsight
from partsight.errors import ImageError, ModelError, PartsightError
from partsight.runtime.card import Caps
from partsight.runtime.detector import Detector
from partsight.runtime.model_folder import GRAPH, INT8_GRAPH, write_model
from partsight.runtime.preprocessing import Preprocessing
from partsight.runtime.session import CPU, CUDA, import_onnxruntime, open_graph
from tests.runtime.fake_model import fake_card, fake_parts, picture, write_fake_model


def test_boxes_are_in_pixels_of_the_original(tmp_path):
    detector = partsight.load(write_fake_model(tmp_path / "m", scale=0.5))
    doubled = picture({(3, 1): (255, 0)}).repeat(2, axis=0).repeat(2, axis=1)
    assert detector.detect(doubled).to_records() == [{"label": "nut", "score": 1, "box": [96, 32, 128, 64]}]


def test_a_warped_frame_maps_back_on_each_axis(tmp_path):
    detector = partsight.load(write_fake_model(tmp_path / "m", square=96))
    wide = picture({(3, 1): (255, 0)}, width=96).repeat(3, axis=1)
    assert detector.detect(wide).boxes.tolist() == [[144, 16, 192, 32]]


def test_each_class_has_its_own_threshold_unless_a_least_score_is_given(tmp_path):
    detector = partsight.load(write_fake_model(tmp_path / "m", thresholds=(0.3, 0.7)))
    rgb = picture({(0, 0): (128, 0), (2, 2): (0, 140)})
    assert detector.detect(rgb).names == ["nut"]
    assert detector.detect(rgb, min_score=0.4).names == ["bolt", "nut"]
    with pytest.raises(PartsightError, match="from 0 to 1, not 50"):
        detector.detect(rgb, min_score=50)


def test_one_object_is_not_counted_as_two_classes(tmp_path):
    detector = partsight.load(write_fake_model(tmp_path / "m"))
    assert detector.detect(picture({(1, 1): (160, 200)})).names == ["bolt"]


@pytest.mark.parametrize(
    ("thresholds", "scores", "reported"),
    [
        ((0.5, 0.5), (0.4, 0.2), [("nut", 0.6)]),  # neither alone reaches its threshold
        ((0.9, 0.4), (0.6, 0.4), [("bolt", 1.0)]),  # the better one is not reported, and lowers nothing
        ((0.9, 0.5), (0.4, 0.32), [("bolt", 0.72)]),
        ((0.5, 0.1), (0.8, 0.2), [("nut", 1.0)]),
        ((0.5, 0.5), (0.2, 0.2), []),
    ],
)
def test_doubt_about_the_kind_is_no_doubt_about_the_object(tmp_path, thresholds, scores, reported):
    detector = partsight.load(write_fake_model(tmp_path / "m", thresholds=thresholds))
    rgb = picture({(1, 1): np.multiply(scores, 255).round()})
    found, every = detector.detect(rgb), detector.detect(rgb, min_score=0.01)
    assert list(zip(found.names, found.scores.round(2), strict=True)) == reported
    assert every[every.scores >= np.array(thresholds)[every.labels]].to_records() == found.to_records()


def test_an_image_without_objects_gives_zero_rows(tmp_path):
    assert partsight.load(write_fake_model(tmp_path / "m")).detect(picture({})).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("caps", "scored"), [(Caps(per_image=200), 200), (Caps(per_class=30), 30), (Caps(min_score=0.9), 0)]
)
def test_a_papers_caps_apply_to_scoring_and_never_to_detect(tmp_path, caps, scored):
    graph = partsight.load(write_fake_model(tmp_path / "m")).graph
    detector = Detector(fake_card().model_copy(update={"evaluation_caps": caps}), graph)
    red = np.full((640, 800, 3), (200, 0, 0), np.uint8)
    assert len(detector.detect(red)) == 2000
    assert len(detector.detect_for_scoring(red, 0.001)) == scored


@pytest.mark.parametrize("scores", [[[np.nan, 0]], [[0.9, 0, 0]]])
def test_a_graph_that_does_not_fit_its_card_is_an_error_and_not_a_flawless_piece(scores):
    detector = Detector(fake_card(), lambda frame: (np.array([[0, 0, 9, 9.0]]), np.array(scores)))
    with pytest.raises(ModelError):
        detector.detect(picture({}))


@pytest.fixture
def gpu(monkeypatch):
    """Pretends that the CUDA provider is installed. It starts while `starts` is set."""
    onnxruntime = import_onnxruntime()

    class Session(onnxruntime.InferenceSession):
        starts, content = True, None

        def __init__(self, content, options, providers, **more):
            super().__init__(content, options, providers=[CPU], **more)
            self.asked = [CUDA, CPU] if self.starts and len(providers) > 1 else [CPU]
            Session.content = content

        def get_providers(self):
            return self.asked

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA, CPU])
    return Session


@pytest.mark.parametrize(
    ("int8", "device", "graph", "place"),
    [
        (True, None, INT8_GRAPH, "CPU"),
        (False, None, GRAPH, "CUDA"),
        (True, "cuda", GRAPH, "CUDA"),
        (False, "cpu", GRAPH, "CPU"),
    ],
)
def test_a_model_runs_the_graph_of_its_thresholds_and_says_which(tmp_path, gpu, int8, device, graph, place):
    parts = fake_parts() | {INT8_GRAPH: fake_parts()[GRAPH].replace(b"cells", b"celts")}
    write_model(tmp_path / "m", fake_card().model_copy(update={"int8": int8}), parts, overwrite=False)
    detector = partsight.load(tmp_path / "m", device=device)
    assert detector.detect(picture({(1, 1): (255, 0)})).names == ["nut"]
    assert (gpu.content, detector.engine) == (parts[graph], f"{graph} on {place}")


def test_a_gpu_that_cannot_start_is_never_passed_over_in_silence(tmp_path, gpu):
    gpu.starts, folder = False, write_fake_model(tmp_path / "m")
    with pytest.warns(UserWarning, match="runs on the CPU"):
        assert partsight.load(folder).engine == f"{GRAPH} on CPU"
    with pytest.raises(ModelError, match="cannot use a GPU"):
        partsight.load(folder, device="cuda")


def test_the_hash_is_of_the_card_that_was_parsed_even_if_it_is_replaced_at_once(tmp_path, monkeypatch):
    path = write_fake_model(tmp_path / "m") / "model.json"
    content, parse = path.read_bytes(), json.loads
    monkeypatch.setattr(json, "loads", lambda text: (path.write_bytes(content + b" "), parse(text))[1])
    assert partsight.load(path.parent).sha256 == hashlib.sha256(content).hexdigest()


@pytest.mark.parametrize(("usable", "asked", "threads"), [(64, None, 0), (3, None, 3), (3, 2, 2)])
def test_a_process_that_is_held_to_some_cores_starts_no_more_threads(monkeypatch, usable, asked, threads):
    onnxruntime, started = import_onnxruntime(), []

    class Session(onnxruntime.InferenceSession):
        def __init__(self, content, options, **more):
            super().__init__(content, options, **more)
            started.append(options.intra_op_num_threads)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(usable)), raising=False)
    open_graph(fake_parts()[GRAPH], asked)
    assert started == [threads]


def test_a_frame_past_the_limit_is_refused():
    with pytest.raises(ImageError, match="500 megapixels"):
        Preprocessing(scale=200).apply(picture({}))


def test_shrinking_does_not_skip_a_one_pixel_defect():
    for column in range(8):
        rgb = np.zeros((8, 64, 3), np.uint8)
        rgb[:, column] = 255
        assert Preprocessing(scale=0.25).apply(rgb).max() == 64


def test_the_long_side_limits_the_short():
    resizing = Preprocessing(short_side=600, long_side=1000)
    assert (resizing.frame_size(500, 375), resizing.frame_size(2000, 500)) == ((800, 600), (1000, 250))


def test_ace_runs_before_resizing():
    rgb = np.random.default_rng(0).integers(0, 90, (40, 60, 3), np.uint8)
    assert (
        Preprocessing(scale=0.5, ace_slope=5).apply(rgb) == Preprocessing(scale=0.5).apply(partsight.ace(rgb))
    ).all()
