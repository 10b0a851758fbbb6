"""A sweep's means as a table for a paper."""

from typing import Any

import pandas as pd

from labelsep.report.formats import percent
from labelsep.workflows.sweep.options import Grid

_ESCAPES = {character: "\\" + character for character in "&%$#_{}"} | {"[": "{[}", "*": "{*}"}
_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def table(means: pd.DataFrame, plan: Grid) -> str:
    """Returns a `tabular` with a block of rows per noise rate and a column per K.

    The best mean of each is bold. Clean labels are no contestant, nor is a method that failed on some seeds.
    """
    sizes, num_seeds = sorted(set(means["K"])), plan.num_seeds
    is_clean = means["treatment"].isin([own.name for own in plan.treatments if own.kind == "clean"])
    shown = (100 * means["mean"]).round(1).where(~is_clean & (means["num_seeds"] == num_seeds))
    means = means.assign(is_best=shown == shown.groupby([means["epsilon"], means["K"]]).transform("max"))

    def text(cell: Any) -> str:
        if not cell.num_seeds:
            return "--"
        mean = rf"\textbf{{{percent(cell.mean)}}}" if cell.is_best else percent(cell.mean)
        error = rf" $\pm$ {percent(cell.standard_error)}" if cell.num_seeds > 1 else ""
        return mean + error + (f" ($n={cell.num_seeds}$)" if cell.num_seeds < num_seeds else "")

    lines = [
        r"% Test accuracy in percent: the mean over seeds and its standard error. It needs \usepackage{booktabs}.",
        rf"\begin{{tabular}}{{rll{'c' * len(sizes)}}}",
        r"\toprule",
        " & ".join(["Noise rate", "Treatment", "Loss", *(f"$K={k}$" for k in sizes)]) + r" \\",
    ]
    for rate, block in means.groupby("epsilon"):
        lines.append(r"\midrule")
        for method, row in block.groupby(["treatment", "loss"], sort=False):
            names = (name.translate(str.maketrans(_ESCAPES)) for name in method)
            lines.append(" & ".join([f"{rate:g}", *names, *map(text, row.sort_values("K").itertuples())]) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
