"""The top of a page about labels, for someone who was not there: what to do next, the items, and the annotators."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from labelsep.annotations import ANSWER
from labelsep.inputs.files.names import count, listing
from labelsep.report import Card, Figure, Keyed, Lead, Section
from labelsep.report.formats import number, percent, short

_CARDS, _MOST_ANNOTATORS = 50, 10_000
LABELS = {
    "sound": "These labels can be used.",
    "check": "These labels need a check before you use them.",
    "unreliable": "These labels should not be used yet.",
}


def lead(
    headlines: Mapping[str, str], verdict: str, reasons: Sequence[str], facts: Sequence[str], steps: Sequence[str]
) -> Lead:
    """Returns the verdict with its headline, the reasons' findings and the `facts`, and then all next steps."""
    parts = [reason.partition(" Next: ") for reason in reasons]
    asked = [step[0].upper() + step[1:] for *_, step in parts if step]
    findings = [*(finding for finding, *_ in parts), *facts]
    return Lead(verdict, headlines[verdict], findings, list(dict.fromkeys([*asked, *steps])))


def steps(review: pd.DataFrame, annotators: pd.DataFrame, batch: pd.DataFrame, settled: bool | None) -> list[str]:
    """Returns what can be done with the review list, the spammers and the next batch."""
    found, spammers = [], annotators[annotators["spammer"]].sort_values("num_labels", ascending=False, kind="stable")
    if review[ANSWER].isna().any():
        found.append(
            f"Go down review.csv as far as you have time for, and type the right answers under {ANSWER}. Then run "
            "again with that file as --gold."
        )
    if len(spammers):
        found.append(
            f"Look at the work of {listing(spammers.index, 3)}, who may be guessing. To leave someone out, name them "
            "in --config.labels.exclude."
        )
    if num_new := int((batch["num_labels"] == 0).sum()):
        found.append(f"Have next_batch.csv labelled. It starts with {count(num_new, 'item')} that nobody has labelled.")
    elif settled:
        found.append("Stop buying labels for these items, as the last batches changed little.")
    elif len(batch):
        start = "Have next_batch.csv labelled, as more labels still change the result."
        found.append(start if settled is False else "If you buy more labels, start with the items in next_batch.csv.")
    return found


def progress_lines(batches: pd.DataFrame, settled: bool | None) -> list[str]:
    """Says whether more labels still change anything; nothing if the labels came in one batch."""
    if batches.empty:
        return []
    from labelsep.workflows.aggregate import progress  # Not at the top, so that a command can read while JAX loads.

    recent = progress.recent(batches)
    start = f"More labels: the last {count(len(recent), 'batch') if len(recent) > 1 else 'batch'}"
    opinions, changed = (int(recent[name].sum()) for name in ("num_opinions", "num_changed"))
    names = listing(recent.index)
    if settled is None:
        return [f"{start} ({names}) gave too few items another opinion to show whether that changes anything."]
    outcome = "The result has settled." if settled else "They are still worth buying; next_batch.csv lists the items."
    added = f"added {count(opinions, 'further opinion')}, which changed {count(changed, 'label')}"
    return [f"{start} ({names}) {added}. {outcome}"]


def review_section(review: pd.DataFrame, order: str) -> Section:
    """Returns the items to review as cards. `order` says how they were chosen and sorted."""
    listed = review[review[ANSWER].isna()]
    if listed.empty:
        return Section("Items to review", "No item is in doubt.")
    texts, cards = review.columns[1 : review.columns.get_loc("votes")], []
    for index, row in zip(listed.index[:_CARDS], listed.head(_CARDS).to_dict("records"), strict=True):
        facts = [("Result", f"{row['label']}, at {percent(row['confidence'])}% confidence")]
        facts += [("Score", number(row["score"], ".2f"))] if pd.notna(row.get("score")) else []
        facts += [("Model", str(row["prediction"]))] if "prediction" in row else []
        title = f"{index[1]} ({index[0]})" if listed.index.nlevels > 1 else str(index)
        shown = [
            (name if len(texts) > 1 else "", row[name]) for name in texts if isinstance(row[name], str) and row[name]
        ]
        cards.append(Card(title, shown, [("Votes", row["votes"].replace("; ", "\n")), *facts]))
    more = f" This page shows {_CARDS} of the {len(listed):,} in review.csv." if len(listed) > _CARDS else ""
    return Section("Items to review", f"{order}{more}", cards=cards)


def annotators_section(
    annotators: pd.DataFrame, confusions: pd.DataFrame | None, text: str, figure: Figure | None
) -> Section:
    """Returns every annotator by name, in a table that sorts and filters. Their mistakes are from any `confusions`."""
    order = "accuracy_high" if "accuracy_high" in annotators else "accuracy"
    people = annotators.nlargest(_MOST_ANNOTATORS, "num_labels")
    people = people.sort_values(
        ["spammer", "sharpness" if "sharpness" in people else order], ascending=[False, True], kind="stable"
    )

    def keyed(name: str, spec: str, scale: float = 1) -> list[Keyed]:
        return [Keyed(number(scale * value, spec), value) for value in people[name]]

    shown: dict[str, Sequence[object]] = {"annotator": short(people.index), "labels": keyed("num_labels", ",.0f")}
    shown["likely spammer"] = np.where(people["spammer"], "yes", "").tolist()
    shown |= {name: keyed(name, spec) for name, spec in (("offset", "+z.2f"), ("sharpness", "z.2f")) if name in people}
    shown["accuracy (%)"] = keyed("accuracy", ".1f", 100)
    if "accuracy_low" in people:
        bounds = zip(people["accuracy_low"], people["accuracy_high"], strict=True)
        shown["interval"] = [Keyed("-" if np.isnan(x) else f"{percent(x)} to {percent(y)}", x) for x, y in bounds]
    if people["num_gold"].any():
        on_gold = zip(people["gold_accuracy"], people["num_gold"], strict=True)
        shown["on gold (%)"] = [
            Keyed(f"{percent(right)} of {size:,}" if size else "-", right) for right, size in on_gold
        ]
    shown["skill"] = keyed("skill", "z.2f")
    if confusions is not None:
        mistakes = confusions[(confusions["true_class"] != confusions["label"]) & (confusions["count"] >= 1)]
        worst = mistakes.sort_values("count", kind="stable").drop_duplicates("annotator", keep="last")
        pairs = zip(short(worst["true_class"]), short(worst["label"]), strict=True)
        said = dict(zip(worst["annotator"], (f"{true} as {label}" for true, label in pairs), strict=True))
        shown["commonest mistake"] = [said.get(name, "") for name in people.index]
    if "weakest_question" in people:
        shown["weakest question"] = short(people["weakest_question"].fillna(""))
    more = f" These are the {len(people):,} busiest of {len(annotators):,}." if len(people) < len(annotators) else ""
    return Section("Annotators", f"{text}{more}", figure, listing=pd.DataFrame(shown))
