"""Trains the pipeline in iris.onnx on Fisher's irises, and prints its verdict on one flower."""

from pathlib import Path

import numpy as np
import skl2onnx
from sklearn.datasets import load_iris
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

iris = load_iris()
x = iris.data.astype(np.float32)
pipeline = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression())
pipeline.fit(x, iris.target_names[iris.target])
model = skl2onnx.to_onnx(pipeline, x[:1], name="iris", target_opset=17)
Path(__file__).with_name("iris.onnx").write_bytes(model.SerializeToString())
print(pipeline.predict_proba([[6.1, np.nan, 4.9, 1.6]]))
