"""The forms of the ai.onnx.ml operators that converters seldom write, against ONNX Runtime."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import numpy_helper

from .case import Array, Case, Fed, Noise, int64, node_case

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def case(name: str, operator: str, x: Array, outputs: str = "y", **attributes: Any) -> Case:  # noqa: ANN401
    return node_case(name, f"ai.onnx.ml:{operator}", [Fed(x)], outputs, **attributes)


def stumps(prefix: str, weights: list[float], targets: list[int]) -> dict[str, Any]:
    """Returns a stump for each test, with nodes numbered out of order. Every other takes NaN as true."""
    trees = range(len(MODES))
    return {
        "nodes_treeids": [t for t in trees for _ in range(3)],
        "nodes_nodeids": [0, 9, 4] * len(trees),
        "nodes_modes": [m for mode in MODES for m in (mode, "LEAF", "LEAF")],
        "nodes_featureids": [t // 3 for t in trees for _ in range(3)],
        "nodes_values": [0.1, 0.0, 0.0] * len(trees),
        "nodes_truenodeids": [4, 0, 0] * len(trees),
        "nodes_falsenodeids": [9, 0, 0] * len(trees),
        "nodes_missing_value_tracks_true": [1 - t % 2 for t in trees for _ in range(3)],
        f"{prefix}_treeids": [t for t in trees for _ in range(2)],
        f"{prefix}_nodeids": [4, 9] * len(trees),
        f"{prefix}_ids": targets,
        f"{prefix}_weights": weights,
    }


def trees(noise: Noise) -> Iterator[Case]:
    values = [-1, 0.1, 2, np.nan]
    x = np.array([[a, b] for a in values for b in values], np.float32)
    weights, spread = noise.attribute(12), [0, 1, 2] * 4
    for aggregate, transform in [("AVERAGE", "LOGISTIC"), ("MIN", "SOFTMAX_ZERO"), ("MAX", "NONE")]:
        forest = stumps("target", weights, spread)
        forest |= {"n_targets": 4, "base_values": [0.5, -1.0, 0.0, 0.0]}
        forest |= {"aggregate_function": aggregate, "post_transform": transform}
        yield case(f"trees_{aggregate.lower()}", "TreeEnsembleRegressor", x, **forest)

    precise = stumps("target", weights, [0] * 12)
    precise["nodes_values_as_tensor"] = numpy_helper.from_array(np.array(precise.pop("nodes_values")))
    doubles = np.array([[0.1, 0.1], [0.1 + 1e-12, 0.1 - 1e-12]])
    yield case("trees_float64", "TreeEnsembleRegressor", doubles, n_targets=1, **precise)

    positive = [abs(w) / 5 for w in weights]
    forms: list[tuple[str, list[float], int, dict[str, Any]]] = [
        ("margin", weights, 0, {}),
        ("probability", positive, 0, {"base_values": [-0.25]}),
        ("two_bases", weights, 0, {"base_values": [0.5, 0.0]}),
        ("second_column", weights, 1, {"post_transform": "LOGISTIC"}),
    ]
    for name, votes, column, more in forms:
        forest = stumps("class", votes, [column] * 12) | {"classlabels_strings": ["no", "yes"]}
        forest.update(more)
        yield case(f"trees_binary_{name}", "TreeEnsembleClassifier", x, "label scores", **forest)


def machines(noise: Noise) -> Iterator[Case]:
    x, draw = noise(8, 3), noise.attribute
    lone: dict[str, Any] = {"coefficients": draw(3), "intercepts": [0.25], "classlabels_ints": [4, 2]}
    yield case("linear_shared_score", "LinearClassifier", x, "label scores", **lone)
    kernel: dict[str, Any] = {"kernel_type": "RBF", "kernel_params": [0.3, 0.0, 0.0]}
    for name, classes, pairs in [("svm_margin", 2, 1), ("svm_margins", 4, 6)]:
        machine = kernel | {"vectors_per_class": [2] * classes, "support_vectors": draw(6 * classes)}
        machine |= {"coefficients": draw(2 * classes * (classes - 1)), "rho": [r / 9 for r in draw(pairs)]}
        yield case(name, "SVMClassifier", x, "label scores", classlabels_ints=range(classes), **machine)
    linear: dict[str, Any] = {"coefficients": draw(9), "rho": [0.5], "post_transform": "SOFTMAX"}
    yield case(
        "svm_linear", "SVMClassifier", x, "label scores", classlabels_ints=[5, 6, 7], **kernel, **linear
    )
    support: dict[str, Any] = {"n_supports": 2, "support_vectors": draw(6), "coefficients": [1.0, 0.5]}
    yield case("svm_one_class", "SVMRegressor", x, one_class=1, rho=[-0.3], **kernel, **support)


def preparation(noise: Noise) -> Iterator[Case]:
    x, codes = noise(3, 4), int64([[1, -1, 5], [-1, 2, 0]])
    yield case("normalizer_max", "Normalizer", np.vstack([x, -abs(x), x * 0]), norm="MAX")
    yield case("imputer_int64", "Imputer", codes, imputed_value_int64s=[7, 8, 9], replaced_value_int64=-1)
    yield case("category_mapper", "CategoryMapper", codes, cats_int64s=[5, 1], cats_strings=["five", "one"])
    words = np.array(["b", "z", "a"], object)
    yield case("label_encoder_1", "LabelEncoder", words, ml_opset=1, classes_strings=["a", "b"])
    floats = np.array([np.nan, 2, -0.0, 3], np.float32)
    yield case(
        "label_encoder_nan",
        "LabelEncoder",
        floats,
        ml_opset=4,
        keys_floats=[0.0, np.nan],
        values_int64s=[1, 2],
    )
    yield node_case(
        "feature_vectorizer",
        "ai.onnx.ml:FeatureVectorizer",
        [Fed(x), Fed(noise(3, 1))],
        inputdimensions=[3, 2],
    )


def cases() -> Iterator[Case]:
    for family in (trees, machines, preparation):
        yield from family(Noise())
