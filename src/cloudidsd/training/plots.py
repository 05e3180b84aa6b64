"""Pictures of an evaluation. They need the `plots` extra."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from sklearn.metrics import auc, roc_curve

from cloudidsd.errors import InputError
from cloudidsd.model.bundle import Bundle
from cloudidsd.model.scorer import NORMAL
from cloudidsd.training.dataset import Dataset
from cloudidsd.training.evaluation import Evaluation, classify

_RANKED_FEATURES = 40
_EXPLAINED_ROWS = 100
_LINEAR_BELOW = 1e-3  # the false positive rate is drawn on a log scale above this


class _Selection(msgspec.Struct):
    ranking: dict[str, float] = {}
    convergence: list[tuple[int, float]] = []


def save_plots(folder: Path, bundle: Bundle, dataset: Dataset, evaluation: Evaluation) -> list[Path]:
    """Those that apply of roc.png, confusion.png, ranking.png and convergence.png."""
    try:
        from matplotlib import rc_context
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need matplotlib: pip install 'cloudidsd[plots]'") from None
    try:
        selection = msgspec.convert(bundle.provenance, _Selection)
    except msgspec.ValidationError:
        selection = _Selection()
    drawings: dict[str, Callable[[Any], None]] = {"confusion": lambda axes: _confusion(axes, evaluation)}
    if evaluation.tpr is not None and evaluation.fpr is not None:
        drawings["roc"] = lambda axes: _roc(axes, bundle, dataset, evaluation)
    if ranking := {name: score for name, score in selection.ranking.items() if name.isprintable()}:
        drawings["ranking"] = lambda axes: _ranking(axes, ranking, bundle, "Selector's score (dark: kept)")
    elif evaluation.tpr:
        shares = _influence(bundle, dataset)
        drawings["ranking"] = lambda axes: _ranking(axes, shares, bundle, "Mean log odds added to an attack")
    if selection.convergence:
        drawings["convergence"] = lambda axes: _convergence(axes, selection.convergence)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with rc_context({"text.parse_math": False}):  # names come from the bundle
            for name, draw in drawings.items():
                figure = Figure((7.5, 7), dpi=120, layout="constrained")
                figure.suptitle(bundle.name)
                draw(figure.subplots())
                figure.savefig(folder / f"{name}.png")
    except OSError as error:
        raise InputError(f"cannot write plots to {folder}: {error.strerror}") from error
    return [folder / f"{name}.png" for name in drawings]


def _roc(axes: Any, bundle: Bundle, dataset: Dataset, evaluation: Evaluation) -> None:
    fpr, tpr, _ = roc_curve(
        dataset.labels != NORMAL, classify(bundle, dataset)[1], sample_weight=dataset.weights
    )
    axes.plot(fpr, tpr, label=f"area under the curve {auc(fpr, tpr):.4f}")
    axes.plot(evaluation.fpr, evaluation.tpr, "o", label="at the bundle's thresholds", clip_on=False)
    axes.set_xscale("symlog", linthresh=_LINEAR_BELOW)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="False positive rate", ylabel="True positive rate", xlim=(0, 1), ylim=(0, 1.01))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")


def _confusion(axes: Any, evaluation: Evaluation) -> None:
    verdicts = list(next(iter(evaluation.confusion.values())))
    counts = np.array([list(row.values()) for row in evaluation.confusion.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(
            column, row, f"{count:,}\n{shares[row, column]:.1%}", ha="center", va="center", color=colour
        )
    axes.set_xticks(range(len(verdicts)), verdicts)
    axes.set_yticks(range(len(counts)), list(evaluation.confusion))
    axes.set(xlabel="Verdict", ylabel="Label")


def _influence(bundle: Bundle, dataset: Dataset) -> dict[str, float]:
    """For a bundle whose selector ranked nothing: what drove its verdicts on a spread of flagged rows."""
    scorer = bundle.bind(dataset.columns)
    verdicts = scorer.judge(dataset.X)[0]
    flagged = np.flatnonzero(verdicts)
    rows = flagged[:: -(-len(flagged) // _EXPLAINED_ROWS)]
    means = np.mean([scorer.explain(dataset.X[row], verdicts[row]) for row in rows], axis=0)
    return dict(zip(dataset.features, means.tolist(), strict=True))


def _ranking(axes: Any, scores: dict[str, float], bundle: Bundle, measure: str) -> None:
    names = sorted(scores, key=scores.__getitem__)[-_RANKED_FEATURES:]
    colours = ["tab:blue" if name in bundle.features else "lightgrey" for name in names]
    axes.barh(names, [scores[name] for name in names], color=colours)
    axes.set(xlabel=measure, ymargin=0.01)
    axes.tick_params("y", labelsize=8)


def _convergence(axes: Any, history: list[tuple[int, float]]) -> None:
    axes.step(*zip(*history, strict=True), where="post")
    axes.set(xlabel="Subsets tried", ylabel="Least cost so far")
    axes.grid(alpha=0.3)
