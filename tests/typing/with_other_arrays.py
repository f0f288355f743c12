"""A user's program. mypy must report each line that ends in "error", and no other."""

from typing import assert_type

import dask.array as da
import numpy as np
import pandas as pd  # type: ignore[import-untyped, unused-ignore]
import xarray as xr

import cyact


def labelled(x: xr.DataArray, variables: xr.Dataset, plain: np.ndarray) -> None:
    assert_type(cyact.softmax(x, "kind", where=x > 0), xr.DataArray)
    assert_type(cyact.gelu(variables), xr.Dataset)
    assert_type(cyact.get("gelu").backward(x, 1.0), xr.DataArray)
    cyact.logsumexp(x, ("kind", "day")).sel(place=0)
    cyact.layer_norm(plain, None, x).sel(day=1)
    cyact.layer_norm(plain, bias=x).sel(day=1)
    cyact.gelu_backward(plain, x).sel(day=1)
    cyact.cross_entropy(x, x, axis="kind").sel(day=1)  # error


def lazy(x: da.Array) -> None:
    assert_type(cyact.relu(x), da.Array)


def tabular(frame: pd.DataFrame, column: "pd.Series[int]") -> None:
    cyact.softmax(frame, axis="columns").to_csv()
    cyact.logsumexp(frame).to_frame()
    cyact.sigmoid(column).to_frame()


def masked(x: np.ma.MaskedArray) -> None:
    cyact.tanh(x).harden_mask()
