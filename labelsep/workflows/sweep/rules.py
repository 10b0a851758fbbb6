"""Each rule's verdict on separating or aggregating, beside the measured winner."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from labelsep.theory import HALF_PI
from labelsep.theory._bounds import VACUOUS_VARIANCE


class Rule(NamedTuple):
    """Separates where an aggregate's value in this `column` is over `threshold` times that of `separate`."""

    title: str
    column: str
    threshold: float = 1.0
    vacuous: float = np.inf  # There is no verdict if both values reach this.


RULES = {
    "bias": Rule("bias theorems", "bias_proxy"),
    "variance": Rule("variance theorems", "variance_proxy", vacuous=VACUOUS_VARIANCE),
    "target_variance": Rule("target variance", "target_variance"),
    "half_pi": Rule("target variance, threshold pi/2", "target_variance", HALF_PI),
}
_SETTING = ["loss", "epsilon", "K"]
_COLUMNS = ["measure", *_SETTING, "rule", "verdict", "winner", "margin", "regret"]


def table(cells: pd.DataFrame, duels: pd.DataFrame, kinds: dict[str, str]) -> pd.DataFrame:
    """Returns a row for each duel and each rule that covers its loss.

    A rule sets the mean over seeds for `separate` against the lower of those for `majority` and `em`. A tie aggregates.

    Args:
        cells: The results, whose `loss` names the variant.
        duels: The lead of `separate` in each setting.
        kinds: Of the treatments, by name.
    """
    kind, rows = cells["treatment"].map(kinds), []
    for name, rule in RULES.items():
        separate, aggregate = (
            cells[kind.isin(own)].groupby([*_SETTING, "treatment"])[rule.column].mean().groupby(_SETTING).min()
            for own in (["separate"], ["majority", "em"])
        )
        values = pd.concat({"separate": separate, "aggregate": aggregate}, axis=1).dropna()
        values = values[values.min(axis=1) < rule.vacuous]
        if len(values) and len(duels):
            separates = values["aggregate"] > rule.threshold * values["separate"] * (1 + 1e-5)
            rows.append(duels.merge(separates.reset_index(name="separates"), on=_SETTING).assign(rule=name))
    if not rows:
        return pd.DataFrame(columns=_COLUMNS)
    found = pd.concat(rows, ignore_index=True)
    margin, separates = found["margin"], found["separates"]
    return found.assign(
        verdict=np.where(separates, "separate", "aggregate"),
        winner=np.select([margin > 0, margin < 0], ["separate", "aggregate"], "tie"),
        regret=margin.where(~separates, -margin).clip(lower=0) + 0.0,
    )[_COLUMNS]


def summary(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Returns each rule's settings, how many it got right, and its mean and largest regret, for one measure.

    The rules are scored on the settings that all of them cover, beside the two that always give one answer.
    """
    common = verdicts[verdicts.groupby(_SETTING)["rule"].transform("size") == verdicts["rule"].nunique()]
    margin = common.drop_duplicates(_SETTING)["margin"]
    regrets = {RULES[str(name)].title: part["regret"] for name, part in common.groupby("rule", sort=False)}
    regrets |= {"always aggregate": margin.clip(lower=0), "always separate": (-margin).clip(lower=0)}
    rows = [(title, len(own), int((own == 0).sum()), own.mean(), own.max()) for title, own in regrets.items()]
    return pd.DataFrame(rows, columns=["rule", "settings", "right", "mean_regret", "largest_regret"])
