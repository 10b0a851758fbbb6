"""The report of `theory`."""

import pandas as pd

from labelsep.inputs.files.names import count
from labelsep.report import Csv, Figure, Report, Section, Table, formats
from labelsep.report.formats import percent
from labelsep.workflows.theory.result import TheoryResults

OUTPUTS = ("results.csv", "table2.csv", "summary.json", "report.html", "figure1.png", "figure2.png", "figure3.png")

_RULES = {
    ("bias", "ce"): "bias, ce (Theorem 3.4)",
    ("bias", "backward"): "bias, backward (Theorem 4.2)",
    ("bias", "peer"): "bias, peer (Theorem 4.6)",
    ("variance", "ce"): "variance, ce (Theorem 3.6)",
    ("variance", "backward"): "variance, backward (Theorem 4.3)",
    ("variance", "peer"): "variance, peer (Theorem 4.7)",
    ("target_variance", "backward"): "target variance (not in the paper)",
    ("half_pi", "backward"): "target variance, threshold pi/2",
}
_RECOMMENDED = "half_pi"  # docs/winners.md has each rule's regret.
_SHORT = {"target_variance, backward": "target variance", "half_pi, backward": "with pi/2 (recommended)"}
_VERDICTS = {"separate": "separate", "aggregate": "aggregate", "tie": "tie", "none": "no verdict"}


def build(results: TheoryResults) -> Report:
    """Returns the report of the theory's verdicts."""
    return Report(
        conclusion=_conclusion(results),
        summary={
            "recommended": _recommended(results.verdicts),
            "verdicts": results.verdicts,
            "table2": results.crossovers,
        },
        files={"results.csv": Csv(results.verdicts), "table2.csv": Csv(results.crossovers)},
        wrapped=False,
        title="Aggregate or not? The theory",
        sections=lambda: _sections(results),
        credit=formats.WEI,
    )


def _conclusion(results: TheoryResults) -> list[str | Table]:
    problem, verdicts = results.settings, results.verdicts
    num_cases = len(problem.transitions) * len(problem.num_labels)
    lines: list[str | Table] = [
        f"Verdicts for N = {problem.num_items:,} and {len(problem.prior)} classes, against majority vote, in "
        f"{count(num_cases, 'case')} of noise and K:"
    ]
    for rule, part in verdicts.groupby(["rule", "loss"], sort=False):
        tally = part["verdict"].value_counts()
        said = ", ".join(f"{_VERDICTS[name]} in {n}" if num_cases > 1 else _VERDICTS[name] for name, n in tally.items())
        lines.append(Table([f"  {_RULES[rule]:<36}{said}"]))
        lines += [f"    {_VERDICTS[name]} at {_cases(part[part['verdict'] == name])}" for name in tally.index[1:]]
    lines.append("Table 2, the K past which Theorem 3.4 says aggregate (Breast 0.2, 0.4; German 0.2, 0.4):")
    for column, name in (("published", "published"), ("as_printed", "by the printed inequality"), ("corrected",) * 2):
        lines.append(Table([f"  {name:<36}{', '.join(map(_crossover, results.crossovers[column]))}"]))
    return [*lines, *_recommendation(_recommended(verdicts))]


def _recommended(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Returns the treatment to take at each noise rate and K. With a tie, one label is less to keep."""
    rows = verdicts[verdicts["rule"] == _RECOMMENDED]
    return rows[["epsilon", "K"]].assign(verdict=rows["verdict"].where(rows["verdict"] == "separate", "aggregate"))


def _recommendation(recommended: pd.DataFrame) -> list[str]:
    most, *others = recommended["verdict"].value_counts().index
    exception = "".join(f", but {x} at {_cases(recommended[recommended['verdict'] == x])}" for x in others)
    return [
        f"Recommended: {most}{exception}. That is the rule with a threshold of pi/2, which loses least in experiments; "
        "the theorems compare loose bounds, and predict poorly.",
        "The treatment likelihood usually beats both choices. A sweep, or advise, measures the answer on your data.",
    ]


def _cases(verdicts: pd.DataFrame) -> str:
    """Lists the cases, as in `noise 0.3, 0.4 with K = 3, 5; noise 0.2 with K = 3`."""
    ks = verdicts.groupby("epsilon")["K"].agg(lambda values: ", ".join(map(str, values)))
    return "; ".join(
        f"noise {', '.join(f'{rate:.4g}' for rate in same.index)} with K = {text}"
        for text, same in ks.groupby(ks, sort=False)
    )


def _crossover(k: int) -> str:
    return f"K > {k}" if k else "every K"


def _sections(results: TheoryResults) -> list[Section]:
    from labelsep.workflows.theory import figures  # Only a page needs matplotlib, which is slow to import.

    problem = results.settings
    table2 = results.crossovers.rename(columns={"epsilon": "noise rate", "as_printed": "printed inequality"})
    for column in ("published", "printed inequality", "corrected"):
        table2[column] = table2[column].map(_crossover)
    return [
        Section(
            "Verdicts",
            f"Each rule picks the treatment with the smaller bound. The bounds use δ = {problem.delta:g}, VC dimension "
            f"{problem.vc_dimension:g}, a loss range of {problem.loss_range:g} and a Lipschitz constant of "
            f"{problem.lipschitz:g}. There is no verdict where the peer loss's theorem does not cover the matrix, or "
            "where both variance proxies are vacuous, at their cap of 0.25.",
            tables=(("By noise rate and K", _overview(results.verdicts)),),
        ),
        Section(
            "The bounds behind them",
            "Each rule's value for separate labels and for their majority vote.",
            tables=tuple(
                (_RULES[rule], _verdict_table(part))
                for rule, part in results.verdicts.groupby(["rule", "loss"], sort=False)
            ),
        ),
        Section(
            "Noise after aggregation (the paper's Figure 1)",
            "Ten classes and symmetric noise; EM runs on simulated labels for 50,000 items. The paper says that EM "
            "often leaves less noise. With equal annotators and equal classes, though, the majority is the best guess.",
            Figure("figure1.png", figures.aggregated_noise(results.aggregated_noise)),
        ),
        Section(
            "Richness (the paper's Figure 2)",
            "η is how many independent items an item's K separate labels count for. It is separation's only advantage "
            "in the bounds, and it is 1 for every K up to 26, whatever δ is.",
            Figure("figure2.png", figures.richness(results.richness)),
        ),
        Section(
            "The bias theorems against K (the paper's Figure 3)",
            "For the problem above. The paper plots a / (b - s), whose denominator is zero or negative for K up to "
            "26. This is the same condition as a product.",
            Figure("figure3.png", figures.margins(results.margins)),
        ),
        Section(
            "Crossovers (the paper's Table 2)",
            "Where Theorem 3.4 prefers aggregation, among the odd K from 3 to 1,999. The printed inequality, with η "
            "not clamped, changes its answer only where its denominator changes sign. Corrected, it has no crossover.",
            tables=(("Aggregate when", table2),),
        ),
    ]


def _overview(verdicts: pd.DataFrame) -> pd.DataFrame:
    names = (verdicts["rule"] + ", " + verdicts["loss"]).replace(_SHORT)
    cases = verdicts.assign(name=names, verdict=verdicts["verdict"].map(_VERDICTS), rate=verdicts["epsilon"].round(6))
    table = cases.pivot_table("verdict", ["rate", "K"], "name", aggfunc="first", sort=False)
    return table.reset_index().rename(columns={"rate": "noise rate"})


def _verdict_table(verdicts: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "noise rate": verdicts["epsilon"].map(formats.number),
            "K": verdicts["K"],
            "wrong after the vote (%)": verdicts["majority_error"].map(percent),
            "η": verdicts["eta"].map(formats.number),
            "separate": verdicts["separate"].map(formats.number),
            "aggregate": verdicts["aggregate"].map(formats.number),
            "verdict": verdicts["verdict"].map(_VERDICTS),
        }
    )
