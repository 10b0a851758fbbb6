"""Each main program lowers for CUDA and for TPU, without float64, complex numbers or a call back to the host.

Lowering needs no such device, and nothing here is compiled. It does not show that a program compiles or runs on one.
"""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.sparse import BCOO
from scipy import sparse

import labelsep
from labelsep import aggregation, balancing, settings
from labelsep.inputs.encoders import bert
from labelsep.methods import LOSSES, Method
from labelsep.models import convolution, resnet, vectors
from labelsep.models.bert import Bert
from labelsep.models.vit import ViT
from labelsep.training import constraints, driver, mesh, sharded
from labelsep.treatments import TREATMENTS
from labelsep.workflows.advise import trials
from labelsep.workflows.advise.objectives import CORRECTION
from labelsep.workflows.advise.options import Learning
from labelsep.workflows.embed import run as embed
from labelsep.workflows.predict import classifier

PLATFORMS = ("cuda", "tpu")
FAULTS = {"float64": r"[<x]f64>", "complex": r"complex<"}
LABELS = np.arange(40, dtype=np.int32) % 2
FEATURES = np.random.default_rng(0).standard_normal((40, 5), np.float32)
EYE = np.eye(2, dtype=np.float32)
OBJECTIVE = LOSSES["ce"].objective(EYE[LABELS], CORRECTION)
KEY = jax.eval_shape(jax.random.key, 0)


class LoweredError(Exception):
    """Ends a workflow when it first runs a chunk, by which time it has lowered all of its programs."""


def lowered(traced, lower=jax.stages.Traced.lower):
    return [lower(traced, lowering_platforms=(platform,)) for platform in PLATFORMS]


def faults(programs):
    texts = [program.as_text() for program in programs]
    return [[name for name, pattern in FAULTS.items() if re.search(pattern, text)] for text in texts]


def assert_clean(programs, number=1):
    assert faults(programs) == [[]] * len(PLATFORMS) * number


@pytest.fixture(autouse=True)
def accelerator(monkeypatch):
    """Has the code take the branches that are meant for an accelerator."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


@pytest.fixture
def chunks(monkeypatch):
    """Collects the programs of each `ChunkedMap`, lowered for the accelerators in place of the CPU."""
    programs = []

    def lower(traced, **_):
        programs.extend(lowered(traced))
        return programs[-1]

    def stop(*_):
        raise LoweredError

    monkeypatch.setattr(jax.stages.Traced, "lower", lower)
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda *_: None)
    monkeypatch.setattr(mesh.ChunkedMap, "__call__", stop)
    monkeypatch.setattr(driver, "_compile", driver._compile.__wrapped__)  # Other tests must not find these programs.
    return programs


def in_float64(x):
    with jax.enable_x64(True):
        return jnp.sin(x.astype(jnp.float64)).astype(x.dtype)


def loop_of(step):
    return jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda _, x: step(x), x)).trace(FEATURES)


@pytest.mark.parametrize(("fault", "step"), [("float64", in_float64), ("complex", lambda x: jnp.exp(1j * x).real)])
def test_an_unsuitable_dtype_inside_a_loop_is_found(fault, step):
    assert faults(lowered(loop_of(step))) == [[fault]] * len(PLATFORMS)


@pytest.mark.parametrize("step", [lambda x: jax.pure_callback(np.sin, x, x), lambda x: jax.debug.print("{}", x) or x])
def test_a_callback_inside_a_loop_does_not_lower(step):
    """A callback is registered with the backend at hand, so it would make each test below fail in this way."""
    with pytest.raises(ValueError, match="different from the lowering platform"):
        lowered(loop_of(step))


@pytest.mark.slow
def test_both_stages_of_a_sweep(chunks):
    with pytest.raises(LoweredError):
        labelsep.sweep((FEATURES, LABELS), num_seeds=1)
    assert_clean(chunks, 3)  # The labels' stage, the weighted losses and the likelihood.
    (objective, _), _ = chunks[2].args_info
    assert objective.targets.shape[0] > 200  # An accelerator takes all models of a form at once.


@pytest.mark.slow
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_the_chunks_of_advise(chunks, layout):
    options, split = Learning(), trials.FeatureSplit(layout(FEATURES), np.arange(30), np.arange(30, 40))
    methods = [Method(TREATMENTS["separate"], LOSSES[loss]) for loss in ("ce", "forward")]
    grid, trainer = trials.TuningGrid.of(options, 30, 40), trials.FoldTrainer(options, 2, 10, lambda _: None)
    with pytest.raises(LoweredError):
        trainer.sweep(split, grid, methods, lambda method: method.criterion.objective(EYE[LABELS], CORRECTION, EYE))
    assert_clean(chunks, len(methods) * len(options.networks))


@pytest.mark.slow
def test_the_step_of_a_resnet(monkeypatch):
    monkeypatch.delattr(convolution, "for_cpu")
    recipe = settings.Recipe("resnet8", batch_size=8).mirroring(True)
    trainer = sharded.Trainer(recipe, LOSSES["ce"].form(CORRECTION), len(LABELS), 2)
    pixels = sharded.Pixels(np.zeros((len(LABELS), 32, 32, 3), np.uint8), np.float32(128), np.float32(1 / 64))
    progress = trainer.start.eval_shape(0, OBJECTIVE, (32, 32, 3))
    programs = lowered(trainer.step.trace(progress, OBJECTIVE, pixels, trainer.order(0, 0), 0, trainer.flag(False)))
    assert_clean(programs)
    assert re.search(r"stablehlo\.convolution.*bf16>", programs[0].as_text())


@pytest.mark.slow
def test_the_predictions_of_a_resnet(monkeypatch):
    monkeypatch.delattr(convolution, "for_cpu")
    model = resnet.build("resnet8", 2)
    pixels = sharded.Pixels(np.zeros((8, 8, 8, 3), np.uint8), np.float32(128), np.float32(1 / 64))
    variables = jax.eval_shape(model.init, KEY, pixels.images * pixels.scale)
    assert_clean(lowered(sharded._classify.trace(model, 8, variables, pixels, 0)))


def test_the_predictions_of_an_mlp():
    model = vectors.build("mlp", 4, 2)
    assert_clean(lowered(classifier._apply.trace(model, {"params": vectors.shapes(model, 5)}, FEATURES)))


@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
def test_training_under_a_fairness_constraint(is_sparse):
    features = BCOO.from_scipy_sparse(sparse.csr_array(FEATURES)) if is_sparse else FEATURES
    model, constraint = vectors.build("mlp", 4, 2), constraints.Constraint(LABELS, LABELS, np.stack([EYE] * 2), 0.05)
    arguments = (vectors.shapes(model, 5), OBJECTIVE, constraint, features)
    assert_clean(lowered(constraints.constrain.trace(*arguments, model=model, learning_rate=0.01)))


def test_dense_em():
    assert_clean(lowered(aggregation.auto.trace(np.stack([LABELS] * 3, axis=1), 2)))


def test_the_search_for_neighbours():
    assert_clean(lowered(balancing.two_nearest.trace(KEY, FEATURES, LABELS)))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["by_agreement", "by_resampling", "by_group", "prior_free"])
def test_balancing(name):
    neighbours = np.stack([LABELS] * 2, axis=1)
    arguments = {"by_resampling": (FEATURES,), "by_group": (neighbours, LABELS, 2)}.get(name, (neighbours,))
    assert_clean(lowered(getattr(balancing, name).trace(KEY, LABELS, *arguments)))


@pytest.mark.parametrize("name", ["bert", "vit"])
def test_an_encoder_which_multiplies_at_the_highest_precision(name):
    tokens, pixels, scale = np.zeros((2, 8), np.int32), np.zeros((2, 8, 8, 3), np.uint8), np.ones(3, np.float32)
    apply, module, example, arguments = {
        "bert": (bert._apply, Bert(9, 8, 4, 1, 2, 8, 1e-12, 2), (tokens, tokens), (tokens, tokens)),
        "vit": (embed._apply, ViT(4, 4, 1, 2, 8, 1e-12), (pixels / scale,), (pixels, scale, scale)),
    }[name]
    programs = lowered(apply.trace(module, jax.eval_shape(module.init, KEY, *example)["params"], *arguments))
    assert_clean(programs)
    products = [line for own in programs for line in own.as_text().splitlines() if "stablehlo.dot_general" in line]
    assert {"precision = [HIGHEST, HIGHEST]" in line for line in products} == {True}
