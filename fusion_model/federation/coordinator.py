"""The coordinator: in each round it averages the sites' arrays and passes their texts round."""

import json
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from threading import Event, Lock
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from capture.errors import UserError
from fusion_model.federation import flower
from fusion_model.federation.security import OPTIONS, Identity
from fusion_model.models.settings import Settings
from fusion_model.progress import Say

MOST_SITES: Final = 100
_ROUNDS_A_REPORT: Final = 100


@dataclass(frozen=True)
class Federation:
    """How a training went. Each site that finished has the model."""

    joined: int
    finished: int
    rounds: int


class _Roll(flower.SimpleClientManager):
    """Admits sites until all are there. A later one would have missed the first rounds."""

    def __init__(self, wanted: int, report: Say) -> None:
        super().__init__()
        self.members: list[flower.ClientProxy] = []
        self.full = Event()
        self._wanted, self._report, self._lock = wanted, report, Lock()

    def register(self, client: flower.ClientProxy) -> bool:
        with self._lock:
            if self.full.is_set() or not super().register(client):
                return False
            self._report(f"{len(self)} of {self._wanted} sites have joined")
            if len(self) == self._wanted:
                self.members = list(self.all().values())
                self.full.set()
            return True


def coordinate_sites(
    address: str,
    identity: Identity | None,
    count: int,
    settings: Settings,
    patience_s: float,
    report: Say,
) -> Federation:
    """Wait for `count` sites, and serve rounds until they finish. A silent one is dropped."""
    roll = _Roll(count, report)
    with _listening(address, identity, roll) as port:
        report(f"listening on {address.rpartition(':')[0]}:{port}")
        roll.full.wait()
        sites, rounds = roll.members, 0
        texts = [version("gridrange"), settings.model_dump_json()]
        mean: list[NDArray[Any]] = []
        while True:
            task = flower.FitIns(flower.ndarrays_to_parameters(mean), {"texts": json.dumps(texts)})
            results, _ = flower.fit_clients(
                [(site, task) for site in sites], None, patience_s, rounds
            )
            answers = _sound(sorted(results, key=lambda result: sites.index(result[0])))
            if not answers:
                raise UserError(f"every site had dropped out by round {rounds + 1}")
            if len(answers) < len(sites):
                report(f"round {rounds + 1}: {len(answers)} of {count} sites are left")
            sites, rounds = list(answers), rounds + 1
            if all(answer.metrics.get("finished") for answer, _ in answers.values()):
                return Federation(count, len(sites), rounds)
            texts = [str(answer.metrics.get("text", "")) for answer, _ in answers.values()]
            mean = flower.aggregate(
                [(arrays, each.num_examples) for each, arrays in answers.values()]
            )
            if rounds % _ROUNDS_A_REPORT == 0:
                report(f"round {rounds}")


def _sound(
    results: list[tuple[flower.ClientProxy, flower.FitRes]],
) -> dict[flower.ClientProxy, tuple[flower.FitRes, list[NDArray[Any]]]]:
    """The answers that are finite and shaped as most are. One NaN would spoil every model."""
    answers = {
        site: (each, flower.parameters_to_ndarrays(each.parameters)) for site, each in results
    }
    shapes = {
        site: tuple(array.shape for array in arrays)
        for site, (answer, arrays) in answers.items()
        if answer.num_examples > 0 and all(np.isfinite(array).all() for array in arrays)
    }
    usual = [shape for shape, _ in Counter(shapes.values()).most_common(1)]
    return {site: answers[site] for site, shape in shapes.items() if shape in usual}


@contextmanager
def _listening(address: str, identity: Identity | None, roll: _Roll) -> Iterator[int]:
    grpc = flower.grpc
    server = grpc.server(ThreadPoolExecutor(2 * MOST_SITES), options=OPTIONS)
    flower.add_FlowerServiceServicer_to_server(flower.FlowerServiceServicer(roll), server)
    try:
        if identity is None:
            port = server.add_insecure_port(address)
        else:
            credentials = grpc.ssl_server_credentials(
                [(identity.key, identity.certificate)], identity.authority, require_client_auth=True
            )
            port = server.add_secure_port(address, credentials)
    except RuntimeError:
        raise UserError(
            f"cannot listen on {address}: it is in use, or not this machine's"
        ) from None
    server.start()
    try:
        yield port
    finally:
        server.stop(None).wait()
