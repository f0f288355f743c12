"""Train a softmax classifier on two Dask worker processes, each holding half of the samples."""

from collections.abc import Callable

import numpy as np
from distributed import Client, LocalCluster

import cyact

STEPS, RATE = 40, 2.0

Shard = tuple[np.ndarray, np.ndarray]


def summed(shard: Shard, weights: np.ndarray, bias: np.ndarray) -> tuple:
    """Return a shard's loss and gradients. Sums, unlike means, add up over shards of any size."""
    x, labels = shard
    result = cyact.output_gradients(x, weights, labels, bias=bias, reduction="sum")
    return result.loss, result.weights, result.bias


def train(each_shard: Callable[..., list[tuple]], samples: int) -> tuple[float, np.ndarray]:
    weights, bias = np.zeros((10, 64)), np.zeros(10)
    for _ in range(STEPS):
        parts = zip(*each_shard(weights, bias), strict=True)
        loss, for_weights, for_bias = (sum(part) / samples for part in parts)
        weights, bias = weights - RATE * for_weights, bias - RATE * for_bias
    return loss, weights


def main() -> None:
    from sklearn.datasets import load_digits  # Here, since every worker imports this file.

    pixels, labels = load_digits(return_X_y=True)
    x = pixels / 16

    loss, alone = train(lambda *model: [summed((x, labels), *model)], len(x))
    print(f"One process: loss {loss:.12f}")

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        # The samples travel once. After that only the model and its gradients do.
        shards = client.scatter([(x[0::2], labels[0::2]), (x[1::2], labels[1::2])])

        def on_workers(weights: np.ndarray, bias: np.ndarray) -> list[tuple]:
            return client.gather(client.map(summed, shards, weights=weights, bias=bias))

        loss, shared = train(on_workers, len(x))
        workers = set().union(*client.who_has(shards).values())
    print(f"{len(workers)} workers:   loss {loss:.12f}")
    print(f"Largest difference in the weights: {np.abs(shared - alone).max():.1e}")


if __name__ == "__main__":
    main()
