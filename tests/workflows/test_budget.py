"""`budget`, on simulated labels."""

import numpy as np
import pytest

import labelsep
from labelsep import InputError
from labelsep.workflows.advise.prepare import prepare
from labelsep.workflows.advise.validation import Study
from labelsep.workflows.budget import run as budget


@pytest.mark.slow
@pytest.mark.exhaustive
def test_clean_labels_are_better_spent_on_more_items(make_crowd):
    crowd = make_crowd(right=(0.97,) * 9, num_items=600)
    features = np.column_stack([crowd.features, np.random.default_rng(0).standard_normal((600, 40))])
    found = labelsep.budget(crowd.votes, features, num_labels=(1, 9), totals=(225, 450, 9000), model="linear")
    table = found.results.set_index(["total", "K"])
    assert table["num_items"].to_dict() == {(225, 1): 225, (225, 9): 25, (450, 1): 450, (450, 9): 50}
    assert table["clearly_worse"].tolist() == [False, True, False, True]
    assert table.loc[(450, 1), "score"] == pytest.approx(0.75, abs=0.05)
    assert "Label more items: 450 labels did best at 1 per item" in repr(found)
    assert "Left out the total 9,000" in repr(found)


@pytest.mark.slow
def test_second_opinions_win_where_they_expose_a_shared_bias(make_crowd):
    """Three of five annotators call class 1 class 0. Single labels cannot show that, and near items are not alike."""
    crowd = make_crowd(right=(0.95,) * 5, num_items=1500, spread=3)
    crowd.votes[:, :3] = np.where(crowd.votes[:, :3] == 1, 0, crowd.votes[:, :3])
    features = np.column_stack([crowd.features, np.random.default_rng(0).standard_normal((1500, 60))])
    found = labelsep.budget(crowd.votes, features, num_labels=(1, 5), totals=1000, gold=crowd.classes, model="linear")
    assert found.scored_on == "gold"
    assert "Label each item more often: 1,000 labels did best at 5 per item, on 200 items." in repr(found)


def test_a_draw_takes_real_labels_of_different_annotators(make_crowd):
    crowd = make_crowd(right=(0.6,) * 5)
    crowd.votes[::2, :2] = -1
    study = Study(*prepare("budget", crowd.votes, crowd.features, {}), lambda _: None)
    draw = budget._Draw(study, np.ones(300, bool), 3, seed=0)
    labels = draw.labels
    assert (crowd.votes[labels.item, labels.annotator] == labels.label).all()
    assert len({*zip(labels.item, labels.annotator, strict=True)}) == len(labels.item) == 900
    first = np.bincount(labels.annotator[(draw.turn == 0) & (labels.item % 2 == 1)])
    assert first.min() > 15  # Of 150 items, each of five annotators should come first on about 30.


def test_what_cannot_be_compared_is_refused(make_crowd):
    crowd = make_crowd()
    with pytest.raises(InputError, match="Hardly any item"):
        labelsep.budget(crowd.votes[:, :1], crowd.features)
    with pytest.raises(InputError, match=r"0 items .* have 7 labels or more"):
        labelsep.budget(crowd.votes, crowd.features, num_labels=(1, 7))
