"""What a sweep offers a paper: baselines, bias and variance, the rules, a held-out epoch, and its output."""

import io
import json
import struct
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import labelsep
from labelsep import InputError, Loss, noise, theory
from labelsep.training import journal
from labelsep.workflows import flatten
from labelsep.workflows.sweep import grid, jobs, rules

SMALL = {"num_labels": 3, "treatments": "separate", "losses": "ce", "num_seeds": 1, "epochs": 12, "chunk_size": 2}
SMALL |= {"learning_rate": 0.03, "batch_size": 100, "model": "linear"}
RNG = np.random.default_rng(0)
Y = np.tile(np.arange(3), 1000)
X = RNG.standard_normal((3000, 4)) + 2.5 * np.eye(3, 4)[Y]
DATA = (X[:1500], Y[:1500], X[1500:], Y[1500:])
pytestmark = pytest.mark.slow


def sweep(data=DATA, **options):
    return labelsep.sweep(data, **SMALL | options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sweep")


@pytest.fixture(scope="module")
def result(folder):
    treatments = ("clean", "majority", "em", "separate")
    options = {"rates": 0.5, "num_labels": (3, 25), "holdout": 0.2, "max_steps": 20, "method": "one_coin"}
    return sweep(treatments=treatments, losses=("ce", "backward"), workdir=folder, tensorboard=True, **options)


def test_bias_and_variance_stand_beside_their_proxies(result):
    cells = result.cells.query("K == 3 and loss == 'ce'").set_index("treatment")
    assert_allclose(cells["bias"], cells.loc["clean", "accuracy"] - cells["accuracy"])
    one = noise.symmetric(0.5, 3)
    for name, matrix in (("separate", one), ("majority", theory.majority_transition(one, 3))):
        own, right, wrong = cells.loc[name], matrix[0, 0].item(), matrix[0, 1].item()
        error = 1 - own["accuracy"] * right - (1 - own["accuracy"]) * wrong
        assert own["variance"] == pytest.approx(error * (1 - error), abs=0.003)
        case = (matrix, np.full(3, 1 / 3), theory.Problem(1200))
        assert own["bias_proxy"] == pytest.approx(theory.bias_proxy(*case, loss="ce").item(), abs=0.05)
        assert own["variance_proxy"] == pytest.approx(theory.variance_proxy(*case, loss="ce").item())
        expected = theory.target_variance(*case[:2]).item() / (3 if name == "separate" else 1)
        assert own["target_variance"] == pytest.approx(expected, rel=0.3)
    ceiling = cells.loc["clean"]
    assert ceiling["variance"] == pytest.approx(ceiling["accuracy"] * (1 - ceiling["accuracy"]))


def test_the_ceiling_is_trained_without_being_asked_for_and_is_no_contestant(result):
    alone = sweep(rates=0.5, holdout=0.2).cells
    assert alone["treatment"].tolist() == ["separate"]
    assert alone["bias"].item() == pytest.approx(
        result.cells.query("treatment == 'separate'")["bias"].iloc[0], abs=0.002
    )
    assert "clean" not in {
        *result.winners["best"].explode(),
        *result.winners["runner_up"],
        *result.tests["treatment_a"],
    }
    rows = [line for line in result.to_latex().splitlines() if line.startswith("0.5")]
    assert [r"\textbf" in line for line in rows if "clean" in line] == [False]
    assert sum(line.count(r"\textbf") for line in rows) >= 2


def test_results_say_whether_em_converged(result):
    assert result.cells["em_converged"].notna().tolist() == (result.cells["treatment"] == "em").tolist()
    assert result.cells["em_converged"].all()
    assert "not converged" not in repr(result)
    short = sweep(rates=0.5, treatments=("posterior", "separate"), max_steps=2, method="one_coin")
    assert short.cells[["em_steps", "em_converged"]].iloc[0].tolist() == [2, False]
    assert "EM had not converged after 2 rounds (aggregation.max_steps) for 1 of the 1 models" in repr(short)


def test_a_rules_regret_is_the_lead_that_it_gives_up():
    values = {"bias_proxy": [2.0, 1.0, 1.5], "variance_proxy": [0.1] * 3, "target_variance": [1.0, 9.0, 1.3]}
    setting = {"loss": "ce", "epsilon": 0.4, "K": 3}
    cells = pd.DataFrame({"treatment": ["all", "vote", "em"], **setting, **values})
    duels = pd.DataFrame({"measure": ["accuracy", "best_accuracy"], **setting, "margin": [0.02, -0.01]})
    table = rules.table(cells, duels, {"all": "separate", "vote": "majority", "em": "em"})
    assert table.query("measure == 'accuracy'")[["rule", "verdict", "winner", "regret"]].to_numpy().tolist() == [
        ["bias", "aggregate", "separate", 0.02],
        ["variance", "aggregate", "separate", 0.02],
        ["target_variance", "separate", "separate", 0],
        ["half_pi", "aggregate", "separate", 0.02],
    ]
    assert table.query("measure == 'best_accuracy'")["regret"].tolist() == [0, 0, 0.01, 0]
    vacuous = rules.table(cells.assign(variance_proxy=0.25), duels, {"all": "separate", "vote": "majority"})
    assert set(table["rule"]) - set(vacuous["rule"]) == {"variance"}


def test_the_sweeps_verdicts_are_the_theorys(result):
    verdicts = result.rules.query("measure == 'accuracy' and loss == 'backward'").set_index(["rule", "K"])["verdict"]
    assert verdicts["bias"].tolist() == ["aggregate"] * 2
    assert verdicts["target_variance", 3] == "separate"
    assert "over the 4 of those that all rules cover" in repr(result)


def test_the_epoch_is_chosen_by_held_out_labels_that_nothing_is_trained_on():
    """The features are the items' own, so a model can learn an item's label only by training on it."""
    classes = np.repeat([0, 1], 100)
    data = (np.eye(200), classes, np.eye(200), classes)
    result = sweep(data, rates=0, holdout=0.5, standardize=False)
    curves, cell = result.curves, result.cells.iloc[0]
    assert 0.35 < cell["agreement"] == curves["agreement"].max() < 0.65
    assert cell["accuracy"] == pytest.approx(0.5 + 0.5 * curves["agreement"].iloc[-1])
    assert cell["chosen_accuracy"] == curves.set_index("epoch")["accuracy"][cell["chosen_epoch"]]


def test_a_holdout_without_labels_chooses_nothing():
    votes = np.full((1500, 1), -1)
    votes[0] = Y[0]
    result = sweep(votes=votes, num_labels=(), holdout=0.001)
    assert result.cells[["chosen_epoch", "chosen_accuracy"]].isna().all(axis=None)
    assert "No held-out item has a label for 1 model" in repr(result)


def test_matrices_may_average_to_chance(make_sweep):
    matrices = (((0.9, 0.1), (0.1, 0.9)), ((0.1, 0.9), (0.9, 0.1)), ((0, 1), (1, 0)))
    plan = make_sweep(noise__matrices=matrices, noise__num_labels=(1, 2))
    assert plan.noise.rates == (0.5,)
    assert jobs._notices(plan, 2) == []


def test_the_chosen_epoch_is_the_first_with_the_most_agreement(result):
    best = result.curves.loc[result.curves.groupby(["K", "treatment", "loss"], sort=False)["agreement"].idxmax()]
    assert best["epoch"].nunique() > 1
    assert_allclose(best[["epoch", "accuracy"]], result.cells[["chosen_epoch", "chosen_accuracy"]].astype(float))


def test_tensorboard_has_each_models_curve(result, folder):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    (path,) = (folder / "tensorboard/eps0.5-K3-separate-ce-seed0").iterdir()
    stream, logged = io.BytesIO(path.read_bytes()), {}
    while header := stream.read(12):  # A record is its length, a checksum, the event and another checksum.
        event = events.Event.FromString(stream.read(struct.unpack("<QI", header)[0] + 4)[:-4])
        logged.update((event.step, x.simple_value) for x in event.summary.value if x.tag == "accuracy")
    curve = result.curves.query("K == 3 and treatment == 'separate' and loss == 'ce'")
    assert logged == pytest.approx(curve.set_index("epoch")["accuracy"].to_dict())


def test_vector_figures_replace_only_those_of_an_earlier_run(tmp_path):
    result = sweep(rates=0.5)
    (tmp_path / "figure4.svg").write_text("mine")
    result.save(tmp_path, figures="PDF")
    pdf = (tmp_path / "learning_curves.pdf").read_bytes()
    assert (pdf[:4], b"/Type3" in pdf) == (b"%PDF", False)
    assert (tmp_path / "accuracy.tex").read_text() == result.to_latex()
    with pytest.raises(InputError, match=r"figure4\.svg is not from an earlier run"):
        result.save(tmp_path, figures=("pdf", "svg"))
    (tmp_path / "methods.pdf").write_text("mine")
    result.save(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.glob("*.[ps][dv][fg]")} == dict.fromkeys(
        ("figure4.svg", "methods.pdf"), "mine"
    )


def test_losses_that_learn_the_annotators_see_through_a_biased_majority():
    """Two annotators mostly call class 0 class 1, and the third is nearly always right."""

    def forward(logits, targets, votes, learned):
        answers = jnp.einsum("bi,aij->baj", jax.nn.softmax(logits), jax.nn.softmax(learned))
        return -(jax.nn.one_hot(votes, 3) * jnp.log(answers)).sum(axis=(1, 2))

    def start(num_annotators, num_classes):
        return 2 * jnp.tile(jnp.eye(num_classes), (num_annotators, 1, 1))

    biased = [[0.3, 0.7, 0], [0, 1, 0], [0, 0, 1]]
    losses = {name: name for name in ("ce", "crowd_layer", "trace", "conal")} | {"own": Loss(forward, learned=start)}
    result = sweep(matrices=[np.eye(3) * 0.94 + 0.02, biased, biased], losses=losses, epochs=30, l2=1e-3)
    cells = result.cells.set_index("loss")
    assert (set(cells["noise"]), set(cells["epsilon"])) == ({"matrices"}, {0.169})
    assert cells.loc["ce", "bias"] > 0.08
    assert cells.drop("ce")["bias"].max() < 0.02


def test_the_other_baselines_train_and_their_parameters_count():
    losses = ["ce", "sce", Loss("smoothing", amount=(0.0, 1.0)), Loss("sampled_peer", alpha=(0.0, 1.0))]
    curves = (
        sweep(rates=0.4, losses=losses).curves.fillna(-1).groupby(["loss", "amount", "alpha"])["accuracy"].agg(list)
    )
    for twin in (("smoothing", 0, -1), ("sampled_peer", -1, 0)):
        assert_allclose(curves[twin], curves["ce", -1, -1], atol=0.002)
    assert curves["smoothing", 1, -1][-1] < 0.7
    assert curves["sampled_peer", -1, 1] != curves["sampled_peer", -1, 0]
    assert min(curves["sampled_peer", -1, 1][-1], curves["sce", -1, 0.1][-1]) > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"matrices": np.eye(2)}, r"has the shape \(2, 2\), but must be a 3 x 3 matrix"),
        ({"matrices": [[1, 0, 0], [1, 0]]}, "must be a 3 x 3 matrix"),
        ({"matrices": [[0.8, 0.5, 0], [0.2, 0.5, 0], [0, 0, 1]]}, "transpose"),
        ({"matrices": np.full((3, 3), np.nan)}, "sum to 1"),
        ({"matrices": np.eye(3), "rates": 0.2}, "leave out rates"),
        ({"matrices": np.eye(3), "noise": "spammers"}, r"Set noise\.matrices alone"),
        ({"noise": "matrices"}, "which needs it"),
        ({"noise": np.eye(3)}, r"go in noise\.matrices"),
        ({"noise": "pair", "rates": 0.6}, "rates below 0.5"),
        ({"holdout": 1e-5}, "none of the 1,500 training items"),
        ({"holdout": 10}, "a share from 0 to 0.5"),
        ({"tensorboard": True}, "needs a workdir"),
        ({"losses": "conal", "treatments": "majority"}, "with separate only"),
        ({"losses": Loss(lambda logits, targets: logits[:, 0], learned=lambda: 0.0)}, "an argument called learned"),
    ],
)
def test_bad_input_is_refused_before_training(options, message):
    with pytest.raises(InputError, match=message):
        sweep(**options)


@pytest.mark.parametrize("options", [{"losses": "crowd_layer"}, {"treatments": "clean"}])
def test_advise_refuses_what_only_an_experiment_has(options):
    with pytest.raises(InputError, match="sweep"):
        labelsep.advise(np.tile(Y[:60, None], 3), X[:60], **options)


def test_an_unfinished_run_of_version_0_1_goes_on_under_its_own_defaults(make_sweep, tmp_path, capsys):
    stored = json.loads((Path(__file__).parents[1] / "models/v1_unfinished.json").read_text())["breast"]
    plan = make_sweep()
    assert jobs.as_begun({}, tmp_path, plan) == ({}, plan)
    journal.Journal(tmp_path / "unfinished", {"version": labelsep.__version__, **stored}).begin()
    values, begun = jobs.as_begun({}, tmp_path, plan)
    assert json.loads(json.dumps(flatten(grid.identity(begun)))) == stored
    assert values == {"aggregation.decision": "posterior", "aggregation.method": "one_coin", "model.output": "random"}
    assert "goes on as it was begun" in capsys.readouterr().err
    assert jobs.as_begun({"model.output": "zero"}, tmp_path, plan, given=["model.output"])[1] == plan
    other = make_sweep(train__epochs=3)
    assert jobs.as_begun({}, tmp_path, other) == ({}, other)
