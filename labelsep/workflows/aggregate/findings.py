"""The sentences and tables on agreement, rates and judges, which the reports of one and of several questions share."""

import numpy as np
import pandas as pd

from labelsep.inputs.files.names import count, listing, quote
from labelsep.report import Section, Table
from labelsep.report.formats import ROWS, aligned, number, percent, short, top
from labelsep.workflows.aggregate.result import Aggregate
from labelsep.workflows.aggregate.statistics import CLEARLY_HIGHER

_PRINTED_CLASSES = 7
_MEASURES = {
    "alpha_nominal": "Krippendorff's alpha, nominal",
    "alpha_ordinal": "Krippendorff's alpha, ordinal",
    "alpha_interval": "Krippendorff's alpha, interval",
    "fleiss_kappa": "Fleiss' kappa",
}


def coefficient(value: float, low: float, high: float) -> str:
    """Returns a coefficient with its interval, if it has one."""
    return number(value, "z.2f") + ("" if np.isnan(low) else f" ({low:z.2f} to {high:z.2f})")


def may_be_ratings(results: Aggregate) -> bool:
    """Returns whether numbers were taken as classes, though the annotators agree more if their order counts."""
    alphas = results.agreement["value"]
    return results.scale == "nominal" and alphas.get("alpha_ordinal", -np.inf) > results.alpha + CLEARLY_HIGHER


def scale_lines(results: Aggregate) -> list[str]:
    """Says whether the classes were taken as ordered, wherever that is a question."""
    if results.scale == "ordinal":
        values, classes = results._scale.values, results.annotations.classes
        assert values is not None
        line = f"Scale: ordinal, from {quote(classes[values.argmin()])} to {quote(classes[values.argmax()])}"
        why = f", as {results._scale.reason}. If they are only codes, set aggregation.scale=nominal"
        return [f"{line}{why if results._scale.reason else ''}."]
    if may_be_ratings(results):
        ordinal = coefficient(*results.agreement.loc["alpha_ordinal"])
        return [
            f"Scale: nominal. The classes may be ratings, whose ordinal alpha would be {ordinal}. If they are, set "
            "--config.aggregation.scale=ordinal (in Python, scale='ordinal')."
        ]
    return ["Scale: nominal, so the classes are taken as unordered."] if results._scale.values is not None else []


def agreement_lines(results: Aggregate) -> list[str]:
    """Gives alpha at the level of the scale."""
    if np.isnan(results.alpha):
        return []
    alpha = coefficient(*results.agreement.loc[f"alpha_{results.scale}"])
    return [f"Agreement: Krippendorff's {results.scale} alpha is {alpha}, where 1 is full and 0 is chance."]


def rates_lines(results: Aggregate) -> list[str]:
    """Gives the commonest classes' rates, and says what their interval rests on, or what would give them one."""
    from labelsep.workflows.aggregate import rates  # Not at the top, so that a command can read while JAX loads.

    table = results.rates
    if len(table) < 2 or (results.scale == "ordinal" and len(table) > 2 * _PRINTED_CLASSES):
        return []
    shown = table[table.index.isin(table["rate"].nlargest(_PRINTED_CLASSES).index)]
    listed = ", ".join(f"{quote(name, 20)} {_rate(*row)}" for name, *row in shown.itertuples())
    listed += f", and {len(table) - len(shown):,} more in rates.csv" if len(shown) < len(table) else ""
    if results.target == "opinions":
        return [f"Rates, of the answers: {listed}."]
    if results.gold.is_random:
        return [f"Rates: {listed}. The 95% intervals rest on the random sample of gold."]
    return [f"Rates: {listed}. {no_interval(rates.answers_needed(table, len(results.labels)), len(results.labels))}"]


def no_interval(needed: int, num_items: int) -> str:
    """Says how much gold would give the rates an interval."""
    from labelsep.workflows.aggregate import rates

    start = "These are the crowd's, so they have no interval."
    if needed >= num_items:
        return f"{start} With so few items, that takes gold for all."
    closer = (
        f", and {needed:,} would narrow it to ±{100 * rates.HALF_WIDTH:.0f} points"
        if needed > rates.LEAST_TO_TEST
        else ""
    )
    return f"{start} Gold for {rates.LEAST_TO_TEST} random items would give one{closer}."


def _rate(rate: float, low: float, high: float) -> str:
    return f"{percent(rate)}%" + ("" if np.isnan(low) else f" ({percent(low)} to {percent(high)})")


def judges_lines(judged: pd.DataFrame, margin: float, scope: str = "") -> list[str | Table]:
    """Says which judges can stand in for a person, above a table of them all."""
    if judged.empty:
        return []
    passing, tested = judged.index[judged["stands_in"].astype(bool)], judged["num_people"].max()
    few = " Three people or more would make the test firmer." if tested < 3 else ""
    line = (
        f"Judges{scope}: {listing(passing, 8) if len(passing) else 'none'} can stand in for a person, by the "
        f"alternative annotator test against {tested:,} {'person' if tested == 1 else 'people'} with a margin of "
        f"{margin:g}.{few}"
    )
    return [line, Table(aligned(judges_table(judged)))]


def judges_table(judged: pd.DataFrame) -> pd.DataFrame:
    """Returns the judges as text, with whichever columns they have."""
    shown = {"judge": short(judged.index)}
    if "agreement" in judged:
        shown["agrees (%)"], shown["people do (%)"] = (
            list(map(percent, judged[x])) for x in ("agreement", "people_agreement")
        )
        shown["bias"] = [number(bias, "+z.2f") for bias in judged["bias"]]
    if "bias_class" in judged:
        leaning = zip(judged["bias"], judged["bias_class"], strict=True)
        shown["bias"] = [f"{percent(bias, True)} for {quote(name, 16)}" if bias > 0 else "-" for bias, name in leaning]
    for name in ("winning_rate", "advantage"):
        shown[name.replace("_", " ")] = [number(value, ".2f") for value in judged[name]]
    outcomes = zip(judged["num_people"], judged["stands_in"], strict=True)
    return pd.DataFrame(
        shown | {"stands in": [("yes" if passes else "no") if n else "untested" for n, passes in outcomes]}
    )


def judges_section(tables: list[tuple[str, pd.DataFrame]]) -> list[Section]:
    """Returns the section on judges, with a table for each caption that has any."""
    text = (
        "A judge agrees with a person on that share of their items, beside how often two people do. Bias is the mean "
        "rating above the people's, or the points by which the judge overuses a class. The winning rate is the share "
        "of the people whom the judge clearly matches to within the margin; at a half, the judge can stand in. The "
        "advantage is the share of items on which the judge is at least as near to the other people as a person is."
    )
    shown = [(caption, judges_table(judged)) for caption, judged in tables if len(judged)]
    return [Section("Can a judge stand in for a person?", text, tables=shown)] if shown else []


def classes_table(results: Aggregate) -> tuple[str, pd.DataFrame]:
    """Returns a caption, and the commonest classes with their items, rates and alphas."""
    rates = results.rates[results.rates.index.isin(results.rates["rate"].nlargest(ROWS).index)]
    table = {
        "class": short(rates.index),
        "items": results.labels["label"].value_counts().reindex(rates.index, fill_value=0).to_numpy(),
        "rate": [_rate(*row) for row in rates.itertuples(index=False)],
        "alpha against the rest": [coefficient(*row) for row in results.class_agreement.loc[rates.index].to_numpy()],
    }
    return top("Classes", len(results.rates), "rates.csv"), pd.DataFrame(table)


def agreement_section(results: Aggregate) -> list[Section]:
    """Returns the coefficients, and the pairs of annotators who share the most items."""
    if np.isnan(results.alpha):
        return []
    overall = {
        "coefficient": [_MEASURES[name] for name in results.agreement.index],
        "value (95% interval)": [coefficient(*row) for row in results.agreement.to_numpy()],
    }
    tables = [("All annotators", pd.DataFrame(overall))]
    if len(pairs := results.pairs.nlargest(ROWS, "num_items")):
        shown = {name: short(pairs.index.get_level_values(name)) for name in ("annotator", "other")}
        shown |= {"items": pairs["num_items"].tolist(), "agree (%)": list(map(percent, pairs["agreement"]))}
        for name in [name for name in ("kappa", "weighted_kappa") if name in pairs]:
            shown[name.replace("_", " ")] = [number(value, "z.2f") for value in pairs[name]]
        tables.append((top("Cohen's kappa, by shared items", len(results.pairs), "pairs.csv"), pd.DataFrame(shown)))
    shared = count(int((results.labels["num_labels"] > 1).sum()), "item")
    text = f"Full agreement is 1, and chance is 0. The intervals resample the {shared} with several labels."
    return [Section("How far the annotators agree", text, tables=tables)]


def agreement_file(results: Aggregate) -> pd.DataFrame:
    """Returns the coefficients of the whole question, and then those of each class."""
    by_class = results.class_agreement.rename(columns={"alpha": "value"}).reset_index().assign(measure="alpha_nominal")
    by_class["class"] = by_class["class"].astype(object)
    return pd.concat([results.agreement.reset_index(), by_class])[["measure", "class", "value", "low", "high"]]
