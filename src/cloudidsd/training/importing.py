"""A user's own scikit-learn pipeline as a bundle."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import InconsistentVersionWarning, NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from sklearn.utils.validation import check_is_fitted

from cloudidsd.errors import InputError
from cloudidsd.features.catalog import FEATURE_NAMES
from cloudidsd.model.bundle import Bundle, default_thresholds
from cloudidsd.model.parts import Column, Part
from cloudidsd.model.scorer import ANOMALY, ATTACK, CLASSES, NORMAL
from cloudidsd.model.stages import Rescale, Stage
from cloudidsd.training import kdd
from cloudidsd.training.base import floats
from cloudidsd.training.cells import CLASS_OF_LABEL, LABELS, BadCellError, Vocabulary, label_code
from cloudidsd.training.export import dense, export_stages
from cloudidsd.training.readers import KNOWN_FEATURES
from cloudidsd.training.tables import plain_name, quote

_LAYOUTS = {len(names): names for names in (FEATURE_NAMES, kdd.HEADER_FEATURES, kdd.COLUMNS)}


def import_pipeline(
    path: Path, name: str, features: Sequence[str] = (), classes: Sequence[str] = ()
) -> Bundle:
    """Unpickle a file, which runs whatever code it holds, and convert the pipeline in it."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", InconsistentVersionWarning)
            model = joblib.load(path)
    except InconsistentVersionWarning as mismatch:
        raise InputError(
            f"{path} was saved by scikit-learn {mismatch.original_sklearn_version}, and "
            f"{mismatch.current_sklearn_version} could misread it; import it where that version is installed"
        ) from None
    except Exception as error:  # unpickling can raise anything
        raise InputError(f"cannot load {path} with joblib: {error!r:.200}") from error
    bundle = convert(model, name, features, classes)
    return bundle.replace(provenance=bundle.provenance | {"imported_from": path.name})


def convert(model: Any, name: str, features: Sequence[str] = (), classes: Sequence[str] = ()) -> Bundle:
    """`features` names the pipeline's input columns and `classes` its classes, where it does not itself."""
    model = getattr(model, "best_estimator_", model)
    steps = _steps(model)
    if not (steps and hasattr(steps[-1], "__sklearn_tags__") and is_classifier(steps[-1])):
        raise InputError(
            f"the file holds a {type(model).__name__}, not a classifier or a pipeline that ends in one"
        )
    try:
        check_is_fitted(steps[-1])
    except NotFittedError:
        raise InputError("the pipeline has not been fitted") from None
    names = _input_names(steps[0], features)
    vocabularies = {n: Vocabulary(f.values) for n, f in KNOWN_FEATURES.items() if f.values}
    if isinstance(steps[0], ColumnTransformer):
        columns, stages = _branches(steps.pop(0), names, vocabularies)
    else:
        columns, stages = _numeric(names), []
    stages += [stage for step in steps for stage in _export(step)]

    labels = _class_names(steps[-1], classes)
    merged = tuple(label for label in CLASSES if label in labels)
    stages.append(dense([[label == target for label in labels] for target in merged], np.zeros(len(merged))))
    used = tuple(dict.fromkeys(column.feature for column in columns))
    try:
        return Bundle(
            name=name,
            features=used,
            vocabularies={n: tuple(vocabularies[n].values) for n in used if n in vocabularies},
            classes=merged,
            thresholds=default_thresholds(merged),
            parts=(Part(tuple(columns), tuple(stages), merged),),
            provenance={"classifier": type(steps[-1]).__name__},
        )
    except ValueError as error:
        raise InputError(f"the pipeline does not fit in a bundle: {error}") from error


def _steps(model: Any) -> list[Any]:
    """Without those that do nothing."""
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in _steps(step)]
    idle = (
        model is None or isinstance(model, str) or (isinstance(model, FunctionTransformer) and not model.func)
    )
    return [] if idle else [model]


def _export(step: Any) -> list[Stage]:
    if isinstance(step, FunctionTransformer) and step.func is np.log1p:
        width = step.n_features_in_
        return [Rescale(np.ones(width, bool), floats(np.zeros(width)), floats(np.ones(width)))]
    return export_stages(step)


def _input_names(first: Any, given: Sequence[str]) -> list[str]:
    width = first.n_features_in_
    names = list(given or getattr(first, "feature_names_in_", _LAYOUTS.get(width, ())))
    if len(names) != width:
        raise InputError(f"the pipeline takes {width} columns; name them in order with --columns")
    return [plain_name(name) for name in names]


def _numeric(names: Sequence[str]) -> list[Column]:
    for name in names:
        if name not in KNOWN_FEATURES:
            raise InputError(
                f"the pipeline's column {quote(name)} is not a feature; rename it with --columns"
            )
        if KNOWN_FEATURES[name].values:
            raise InputError(
                f"{name} was turned into numbers outside the pipeline, so their meaning is unknown; "
                "start the pipeline with a ColumnTransformer that encodes it"
            )
    return [Column(name) for name in names]


def _branches(
    transformer: Any, names: Sequence[str], vocabularies: dict[str, Vocabulary]
) -> tuple[list[Column], list[Stage]]:
    """A branch may encode categories, then take logarithms, then scale."""
    if transformer.transformer_weights:
        raise InputError("ColumnTransformer with transformer_weights is not supported")
    columns: list[Column] = []
    rescales = []
    for key, branch, _ in transformer.transformers_:
        # The public attribute keeps a selection in whatever form the user gave it.
        inputs = [names[index] for index in transformer._transformer_to_input_indices[key]]
        if branch == "drop" or not inputs:
            continue
        steps = _steps(branch)
        encodes = bool(steps) and type(steps[0]) in (OneHotEncoder, OrdinalEncoder)
        made = _encoded(steps.pop(0), inputs, vocabularies) if encodes else _numeric(inputs)
        logged, centre, scale = np.zeros(len(made), bool), np.zeros(len(made)), np.ones(len(made))
        for position, step in enumerate(steps):
            stage = _export(step)[0]
            if not isinstance(stage, Rescale) or (position and stage.logged.any()):
                raise InputError(
                    f"{type(step).__name__} is not supported at its place in a ColumnTransformer"
                )
            logged, centre, scale = logged | stage.logged, centre + stage.centre / scale, scale * stage.scale
        columns += made
        rescales.append((logged, centre, scale))
    logged, centre, scale = map(np.concatenate, zip(*rescales, strict=True))
    return columns, [Rescale(logged, floats(centre), floats(scale))]


def _encoded(encoder: Any, names: Sequence[str], vocabularies: dict[str, Vocabulary]) -> list[Column]:
    if encoder.min_frequency or encoder.max_categories:
        raise InputError(f"{type(encoder).__name__} with infrequent categories is not supported")
    columns = []
    for index, (name, categories) in enumerate(zip(names, encoder.categories_, strict=True)):
        if (vocabulary := vocabularies.get(name)) is None:
            raise InputError(f"{quote(name)} is encoded as a category, but is no categorical feature")
        try:
            values = [vocabulary.values[vocabulary.code(str(category))] for category in categories]
        except BadCellError as error:
            raise InputError(f"{name}: {error}") from None
        if isinstance(encoder, OrdinalEncoder):
            unknown = encoder.unknown_value if encoder.handle_unknown == "use_encoded_value" else -1
            columns.append(
                Column(name, {value: float(code) for code, value in enumerate(values)}, float(unknown))
            )
        else:
            dropped = None if encoder.drop_idx_ is None else encoder.drop_idx_[index]
            columns += [Column(name, {value: 1.0}) for code, value in enumerate(values) if code != dropped]
    return columns


def _class_names(classifier: Any, given: Sequence[str]) -> list[str]:
    own = [str(label) for label in classifier.classes_]
    advice = f"say what its classes {quote(', '.join(own))} are with --classes, such as normal,attack"
    try:
        labels = [CLASS_OF_LABEL[LABELS[label_code(label)]] for label in given or own]
    except BadCellError as error:
        raise InputError(str(error) if given else advice) from None
    if len(labels) != len(own) or NORMAL not in labels or not set(labels) <= set(CLASSES):
        raise InputError(advice)
    binary = ATTACK in labels or set(labels) == {NORMAL, ANOMALY}
    return [ATTACK if binary and label != NORMAL else label for label in labels]
