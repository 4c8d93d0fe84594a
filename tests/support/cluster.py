"""A real Dask cluster on loopback."""

import time
from contextlib import contextmanager

import pytest


@contextmanager
def local_cluster(threads_per_worker=1, set_as_default=True, **options):
    """The client of two worker processes. A nanny restarts each if it dies."""
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=threads_per_worker,
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",  # Dask serves its health checks even without a dashboard, by default on 8787.
        scheduler_kwargs={"dashboard": False},
        **options,
    )
    # A cluster gives up on a worker that is not back within 15 s, and under the sanitizers a restart takes longer.
    patient = pytest.importorskip("dask").config.set({"distributed.deploy.lost-worker-timeout": "300s"})
    with patient, cluster, distributed.Client(cluster, set_as_default=set_as_default) as client:
        yield client


def left_on(client, expected=frozenset()):
    """The keys of the tasks, data and actors that the cluster has beyond `expected`, once it has had time to forget."""
    for _ in range(100):
        on_workers = client.run(
            lambda dask_worker: [*dask_worker.state.tasks, *dask_worker.data, *dask_worker.state.actors]
        )
        on_scheduler = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))
        if not (left := set(on_scheduler).union(*on_workers.values()) - set(expected)):
            break
        time.sleep(0.05)
    return left
